import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import product

import anthropic
import openai
import pytest
from langchain_openai import ChatOpenAI

from callsift import Vocab
from callsift.servers import _hosts
from tests.hosts.support import (
    FAMILIES,
    WHOLE_CALL_SETTINGS,
    assemble,
    cases_of,
    expected_of,
    reply_of,
    stand_in_model,
)
from tests.hosts.vllm_server import Script, vllm_server
from tests.support import tool, written

TOOLS = [tool("dim", room="string", pct="integer"), tool("ping")]
DIM = {"name": "dim", "arguments": {"room": "den", "pct": 40}}
CALL = written("hermes", **DIM)
TURN = f"<think>\nToo bright.\n</think>\n\nOn it.\n{CALL}"
REPLY = {"content": "On it.", "reasoning": "Too bright.", "tool_calls": [DIM]}
EITHER_WAY = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


class Server:
    def __init__(self, url, engine):
        self.url, self.engine = url, engine
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)

    def ask(self, script, stream, prompt="", tools=TOOLS, **options):
        self.engine.script = script
        messages = [{"role": "user", "content": prompt}]
        reply = self.client.chat.completions.create(
            model="m", messages=messages, tools=tools, stream=stream, **options
        )
        return assemble(reply) if stream else reply.choices[0].model_dump()


@contextmanager
def running(folder, parser, reasoning, flags=None, **model):
    stand_in_model(folder, parser, reasoning, **model)
    flags = flags or [name and f"callsift_{name}" for name in (parser, reasoning)]
    with vllm_server(folder, *flags) as started:
        yield Server(*started)


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    with running(tmp_path_factory.mktemp("model"), "hermes", "qwen3") as server:
        yield server


@pytest.fixture(scope="module")
def glm(tmp_path_factory):
    """A family whose calls have one closer only."""
    with running(tmp_path_factory.mktemp("model"), "glm47", None) as server:
        yield server


@pytest.fixture(scope="module")
def mistral(tmp_path_factory):
    """A family for which vLLM has no grammar of the format's own."""
    with running(tmp_path_factory.mktemp("model"), "mistral", "mistral") as server:
        yield server


@pytest.mark.parametrize(("parser", "reasoning"), FAMILIES)
def test_fixtures_at_every_delta_size(tmp_path, parser, reasoning):
    cases = cases_of(parser, reasoning)
    assert cases
    style = _hosts.callsift.load(parser, reasoning)._layout.reasoning
    opened = style._starts[0] if style and style.starts_inside != "no" else ""
    with running(tmp_path, parser, reasoning) as server:
        for case in cases:
            prompt = case.prompt_tail or (
                "" if reasoning and not case.reasoning and parser != "kimi_k3" else opened
            )
            size = len(server.engine.tokenizer.encode(case.text, add_special_tokens=False))
            options = {"max_tokens": size} if case.finish == "length" else {}
            for per_delta in (1, 4, 10_000, None):
                if per_delta is None and case.id == "hermes-draft-cut-off":
                    continue  # unstreamed, vLLM tells a parser nothing of why the output ended
                script = Script(case.text, per_delta or 1, case.finish)
                choice = server.ask(script, bool(per_delta), prompt, case.tools, **options)
                assert reply_of(choice["message"]) == expected_of(case), (case, per_delta)
                if case.finish == "length":
                    assert choice["finish_reason"] == "length"


@EITHER_WAY
def test_reasoning_opened_by_the_prompt(qwen, stream):
    choice = qwen.ask(Script(TURN.removeprefix("<think>\n")), stream, "<think>\n")
    assert (reply_of(choice["message"]), choice["finish_reason"]) == (REPLY, "tool_calls")


@EITHER_WAY
def test_include_reasoning_false(qwen, stream):
    choice = qwen.ask(Script(TURN), stream, extra_body={"include_reasoning": False})
    assert reply_of(choice["message"]) == {**REPLY, "reasoning": None}


@EITHER_WAY
def test_a_long_stop_string_loses_no_text(qwen, stream):
    script = Script("<think>Hm</think>Hello world <tool THE VERY END OF IT and more", 4)
    choice = qwen.ask(script, stream, stop=[" THE VERY END OF IT"])
    assert choice["message"]["content"] == "Hello world <tool"


@EITHER_WAY
def test_tool_choice_none_leaves_the_markup(qwen, stream):
    choice = qwen.ask(Script(TURN), stream, tool_choice="none")
    assert reply_of(choice["message"]) == {**REPLY, "content": f"On it.\n{CALL}", "tool_calls": []}


def test_a_spelled_out_control_token_is_text(qwen):
    ids = [i for char in CALL for i in qwen.engine.tokenizer.encode(char, add_special_tokens=False)]
    assert qwen.ask(Script(ids=ids), True)["message"]["content"] == CALL


NAMED = {"type": "function", "function": {"name": "dim"}}


@EITHER_WAY
@pytest.mark.parametrize("tool_choice", ["required", NAMED], ids=["required", "named"])
def test_a_forced_choice_uses_the_formats_own_grammar(qwen, stream, tool_choice):
    script = Script(f"<think>Hm</think>{CALL}")
    choice = qwen.ask(script, stream, tool_choice=tool_choice)
    assert reply_of(choice["message"]) == {"content": None, "reasoning": "Hm", "tool_calls": [DIM]}
    assert "<tool_call>" in script.requests[0][0].structured_outputs.structural_tag


@EITHER_WAY
@pytest.mark.parametrize("tool_choice", ["required", NAMED], ids=["required", "named"])
def test_a_forced_choice_falls_back_on_the_json_grammar(mistral, stream, tool_choice):
    arguments = {"room": "[TOOL_CALLS]ping[ARGS]{}[/THINK]", "pct": 40}
    answer = [{"name": "dim", "parameters": arguments}] if tool_choice == "required" else arguments
    script = Script(f"[THINK]Hm[/THINK]{json.dumps(answer)}")
    message = mistral.ask(script, stream, tool_choice=tool_choice)["message"]
    calls = [{"name": "dim", "arguments": arguments}]
    assert reply_of(message) == {"content": None, "reasoning": "Hm", "tool_calls": calls}
    assert re.fullmatch("[a-zA-Z0-9]{9}", message["tool_calls"][0]["id"])
    assert "pct" in json.dumps(script.requests[0][0].structured_outputs.json)


def test_the_grammar_waits_for_the_reasoning_of_this_turn(qwen):
    from vllm.reasoning import ReasoningParserManager

    tokenizer = qwen.engine.tokenizer
    half = ReasoningParserManager.get_reasoning_parser("callsift_qwen3")(tokenizer=tokenizer)
    prompt = tokenizer.encode("<think>Old</think>Hi<|im_end|>\n<|im_start|>assistant\n<think>\n")
    assert not half.is_reasoning_end(prompt)
    assert half.is_reasoning_end(prompt + tokenizer.encode("\n</think>\n\n"))
    output = tokenizer.encode("word " * 3000 + "</think>{")
    ended = [
        half.is_reasoning_end_streaming(prompt + output[: n + 1], [i]) for n, i in enumerate(output)
    ]
    assert ended == [False] * (len(output) - 2) + [True, True]


@pytest.mark.parametrize(("setting", "sent"), WHOLE_CALL_SETTINGS)
def test_whole_calls_from_the_environment(qwen, monkeypatch, setting, sent):
    broken = CALL.replace("40", "4O")
    monkeypatch.setenv("CALLSIFT_WHOLE_CALLS", setting)
    for text, is_sent in zip((broken, broken.replace("den", "den " * 80)), sent, strict=True):
        message = qwen.ask(Script(text), True)["message"]
        assert (message["content"], bool(message["tool_calls"])) == (text, is_sent)


@pytest.mark.parametrize(("server", "text"), [("qwen", CALL), ("glm", written("glm47", **DIM))])
def test_no_client_runs_a_call_that_was_cut(request, monkeypatch, server, text):
    server = request.getfixturevalue(server)
    monkeypatch.setenv("CALLSIFT_WHOLE_CALLS", "0")
    ids = server.engine.tokenizer.encode(text, add_special_tokens=False)
    chat = ChatOpenAI(model="m", api_key="none", base_url=f"{server.url}/v1").bind_tools(TOOLS)
    messages = anthropic.Anthropic(base_url=server.url, api_key="none").messages
    tools = [{"name": "dim", "input_schema": TOOLS[0]["function"]["parameters"]}]
    body = {"model": "m", "max_tokens": 500, "messages": [{"role": "user", "content": "Hi"}]}
    for size, per_delta in product(range(1, len(ids) + 1), (1, 10_000)):
        # The context ran out, so the request's own limit does not show that the output was cut.
        server.engine.script = Script("", per_delta, "length", ids[:size])
        first, *rest = chat.stream("Hi")
        replies = [sum(rest, first), chat.invoke("Hi")]
        run = [call["args"] for reply in replies for call in reply.tool_calls]
        with suppress(ValueError), messages.stream(tools=tools, **body) as events:
            run += [b.input for b in events.get_final_message().content if b.type == "tool_use"]
        assert run in ([], [DIM["arguments"]] * 3), (size, per_delta)
    assert run


@EITHER_WAY
def test_problems_are_logged_without_text_unless_asked(qwen, stream, caplog, monkeypatch):
    script = Script("<tool_call>{secret}</tool_call>".replace("secret", '"secret"!'))
    with caplog.at_level(logging.WARNING, "callsift"):
        qwen.ask(script, stream)
        assert ("malformed_call" in caplog.text, "secret" in caplog.text) == (True, False)
        monkeypatch.setenv("CALLSIFT_LOG_TEXT", "1")
        qwen.ask(script, stream)
    assert "secret" in caplog.text


@EITHER_WAY
def test_responses_api(qwen, stream):
    qwen.engine.script = Script(TURN)
    tools = [{"type": "function", **one["function"]} for one in TOOLS]
    reply = qwen.client.responses.create(model="m", input="Hi", tools=tools, stream=stream)
    reasoning, text, call = (list(reply)[-1].response if stream else reply).output
    assert (reasoning.content[0].text, text.content[0].text) == ("Too bright.", "On it.")
    assert {"name": call.name, "arguments": json.loads(call.arguments)} == DIM


@EITHER_WAY
def test_anthropic_messages_api(qwen, stream):
    qwen.engine.script = Script(TURN)
    messages = anthropic.Anthropic(base_url=qwen.url, api_key="none").messages
    tools = [{"name": "dim", "input_schema": TOOLS[0]["function"]["parameters"]}]
    request = {"model": "m", "max_tokens": 500, "messages": [{"role": "user", "content": "Hi"}]}
    if stream:
        with messages.stream(tools=tools, **request) as events:
            reply = events.get_final_message()
    else:
        reply = messages.create(tools=tools, **request)
    thought, text, call = reply.content
    assert (thought.thinking, text.text, reply.stop_reason) == ("Too bright.", "On it.", "tool_use")
    assert {"name": call.name, "arguments": call.input} == DIM


def test_200_requests_at_concurrency_50_take_no_snapshot(qwen, monkeypatch):
    script = Script(TURN)
    qwen.ask(script, True)
    monkeypatch.delattr(Vocab, "from_tokenizer")
    with ThreadPoolExecutor(50) as threads:
        choices = list(threads.map(lambda n: qwen.ask(script, n % 2 == 0), range(200)))
    assert [reply_of(choice["message"]) for choice in choices] == [REPLY] * 200


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["hermes", "callsift_qwen3"], REPLY),
        (["callsift_hermes", "qwen3"], REPLY),
        ([None, "callsift_qwen3"], {**REPLY, "content": f"On it.\n{CALL}", "tool_calls": []}),
    ],
)
def test_one_half_works_without_the_other(tmp_path, flags, expected):
    with running(tmp_path, "hermes", "qwen3", flags) as server:
        for stream in (False, True):
            choice = server.ask(Script(TURN), stream, tools=TOOLS if flags[0] else openai.omit)
            reply = reply_of(choice["message"])
            assert {k: v.strip() if isinstance(v, str) else v for k, v in reply.items()} == expected


def test_auto_reads_the_tokenizers_template(tmp_path, caplog):
    template = (
        "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls or [] %}"
        "<longcat_tool_call>{{ c.function | tojson }}</longcat_tool_call>{% endfor %}<|im_end|>"
        "{% endfor %}"
    )
    with running(tmp_path, "longcat", None, ["callsift_auto"] * 2, template=template) as server:
        assert "chose tool parser longcat" in caplog.text
        caplog.clear()
        for stream in (False, True):
            choice = server.ask(Script(CALL.replace("tool_call", "longcat_tool_call")), stream)
            assert reply_of(choice["message"])["tool_calls"] == [DIM]
    assert "chose" not in caplog.text  # it was settled at start-up


def test_every_name_is_offered_and_vllms_own_are_untouched(qwen):
    from vllm.tool_parsers import ToolParserManager

    names = set(ToolParserManager.list_registered())
    assert {f"callsift_{name}" for name in _hosts.callsift.available()} < names
    assert ToolParserManager.get_tool_parser("hermes").__module__.startswith("vllm.")


def test_an_unsupported_version_is_named(qwen, monkeypatch):
    from vllm.tool_parsers import ToolParserManager

    monkeypatch.setattr(_hosts, "version", lambda package: "0.12.0")
    with pytest.raises(RuntimeError, match=r"support vllm 0\.35\.x, but 0\.12\.0 is installed"):
        ToolParserManager.get_tool_parser("callsift_ergo")
