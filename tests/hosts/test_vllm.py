"""How outputs are read in vLLM's app."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import anthropic
import openai
import pytest
from langchain_openai import ChatOpenAI

from callsift import Content, Reasoning, Stream, Vocab
from tests.hosts.apis import check_a_broken_call, check_signs_of_life, raw_events
from tests.hosts.support import (
    CALL,
    DIM,
    EITHER_WAY,
    FAMILIES,
    TOOLS,
    WHOLE_CALL_SETTINGS,
    Script,
    cases_of,
    expected_of,
    prompt_for,
    reply_of,
    template_with,
)
from tests.hosts.vllm_server import running
from tests.support import written

TURN = f"<think>\nToo bright.\n</think>\n\nOn it.\n{CALL}"
REPLY = {"content": "On it.", "reasoning": "Too bright.", "tool_calls": [DIM]}


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    with running(tmp_path_factory.mktemp("model"), "hermes", "qwen3") as server:
        yield server


@pytest.fixture(scope="module")
def glm(tmp_path_factory):
    """A family whose calls have one closer only."""
    with running(tmp_path_factory.mktemp("model"), "glm47", None) as server:
        yield server


@pytest.mark.parametrize(("parser", "reasoning"), FAMILIES)
def test_fixtures_at_every_delta_size(tmp_path, parser, reasoning):
    cases = cases_of(parser, reasoning)
    assert cases
    with running(tmp_path, parser, reasoning) as server:
        for case in cases:
            prompt = prompt_for(case, parser, reasoning)
            size = len(server.engine.tokenizer.encode(case.text, add_special_tokens=False))
            options = {"max_tokens": size} if case.finish == "length" else {}
            options["extra_body"] = {"skip_special_tokens": False}  # some have one in their text
            for per_delta in (1, 4, 10_000, None):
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


@EITHER_WAY
def test_a_spelled_out_control_token_is_text(qwen, stream):
    ids = [i for char in CALL for i in qwen.engine.tokenizer.encode(char, add_special_tokens=False)]
    assert qwen.ask(Script(ids=ids), stream)["message"]["content"] == CALL


@pytest.mark.parametrize("per_delta", [None, 1, 3])
def test_a_stray_special_token_is_dropped_outside_of_arguments(qwen, per_delta):
    call = {"name": "dim", "arguments": {"room": "<|im_start|>"}}
    text = f"<think>H<|im_start|>m</think>On<|im_start|> it.{written('hermes', **call)}"
    choice = qwen.ask(Script(text, per_delta or 1), bool(per_delta), stop=["A LONG STOP STRING"])
    assert reply_of(choice["message"]) == {
        "content": "On it.",
        "reasoning": "Hm",
        "tool_calls": [call],
    }
    kept = qwen.ask(Script(text), bool(per_delta), extra_body={"skip_special_tokens": False})
    assert kept["message"]["content"] == "On<|im_start|> it."


@EITHER_WAY
def test_a_reply_that_stops_inside_a_call_is_not_empty(qwen, stream):
    text = CALL[: CALL.index("den")]
    assert reply_of(qwen.ask(Script(text), stream)["message"])["content"] == text


def test_running_usage_reads_each_token_once(qwen, monkeypatch):
    read, feed = [], Stream.feed
    monkeypatch.setattr(Stream, "feed", lambda self, *new: read.append(new[0]) or feed(self, *new))
    qwen.engine.script = Script(text := f"<think>{' so' * 200}</think>{CALL}")
    chunks = qwen.client.chat.completions.create(
        model="m",
        messages=[{"role": "user", "content": ""}],
        tools=TOOLS,
        stream=True,
        stream_options={"include_usage": True, "continuous_usage_stats": True},
    )
    *_, usage = (chunk.usage for chunk in chunks)
    assert usage.completion_tokens_details.reasoning_tokens == 200
    assert len(text) < len("".join(read)) <= 2 * len(text)  # for the reply, and for the count


@EITHER_WAY
@pytest.mark.parametrize("model_type", [["--hf-overrides", '{"model_type": "kimi_k2"}'], []])
def test_kimis_ids_count_the_calls_of_the_conversation(tmp_path, stream, model_type):
    """vLLM counts them itself only if it knows the model for a Kimi."""
    earlier = {"id": "functions.ping:0", "type": "function"}
    messages = [
        {
            "role": "assistant",
            "tool_calls": [earlier | {"function": {"name": "ping", "arguments": "{}"}}],
        },
        {"role": "tool", "tool_call_id": earlier["id"], "content": ""},
    ]
    with running(tmp_path, "kimi_k2", None, more_flags=model_type) as server:
        choice = server.ask(Script(written("kimi_k2", **DIM)), stream, messages=messages)
    assert [call["id"] for call in choice["message"]["tool_calls"]] == ["functions.dim:1"]


@pytest.mark.parametrize(("setting", "sent"), WHOLE_CALL_SETTINGS)
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_broken_call_is_held_or_fails_the_reply(qwen, monkeypatch, setting, sent, api):
    broken = CALL.replace("40", "4O")
    monkeypatch.setenv("CALLSIFT_WHOLE_CALLS", setting)
    for text, is_sent in zip((broken, broken.replace("den", "den " * 80)), sent, strict=True):
        qwen.engine.script = Script(text)
        check_a_broken_call(qwen.url, api, TOOLS, has_streamed=is_sent)


def test_a_held_call_comes_in_one_chunk_after_signs_of_life(qwen, monkeypatch):
    qwen.engine.script = Script(CALL.replace("den", "den " * 300))
    quiet = raw_events(qwen.url, "chat", TOOLS)
    monkeypatch.setattr("callsift.servers._wires.gate.PULSE_SECONDS", 0)
    lively = raw_events(qwen.url, "chat", TOOLS)
    assert (quiet.count("data: ") < 6, lively.count("data: ") > 300) == (True, True)


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_so_it_does_on_the_other_wires(qwen, monkeypatch, api):
    check_signs_of_life(qwen.url, api, qwen.engine, monkeypatch)


@EITHER_WAY
@pytest.mark.parametrize(("stop", "calls"), [("</tool_call>", [DIM]), ("<arg_key>pct", [])])
def test_a_stop_string_ends_a_call_only_if_it_is_its_closer(tmp_path, stream, stop, calls):
    with running(tmp_path, "glm47", None) as server:
        choice = server.ask(Script(written("glm47", **DIM)), stream, stop=["unseen", stop])
    assert reply_of(choice["message"])["tool_calls"] == calls


@pytest.mark.parametrize("event", [Content("Hi"), Reasoning("Hm")])
def test_a_delta_of_text_is_as_if_it_had_been_validated(event):
    from callsift.servers._wires.gate import Pulse
    from callsift.servers.vllm._deltas import delta_message, text_message

    assert text_message(event).__getstate__() == delta_message([event], Pulse()).__getstate__()


def test_a_cut_call_ends_as_length(qwen):
    choice = qwen.ask(Script(CALL.replace("den", "den " * 80)[:-30], finish="length"), True)
    assert (choice["message"]["tool_calls"], choice["finish_reason"]) == (None, "length")


def test_with_only_a_tool_parser_a_draft_does_not_run(tmp_path):
    with running(tmp_path, "hermes", None) as server:
        script = Script(f"Perhaps {CALL} No.</think>I will not.")
        assert not server.ask(script, True, prompt="<think>")["message"]["tool_calls"]


@pytest.mark.parametrize(("setting", "longest"), [("short", range(32, 48)), ("0", range(1, 16))])
def test_a_long_call_streams_in_pieces(qwen, monkeypatch, setting, longest):
    monkeypatch.setenv("CALLSIFT_WHOLE_CALLS", setting)
    qwen.engine.script = Script(CALL.replace("den", room := "den " * 300))
    messages = [{"role": "user", "content": ""}]
    chunks = qwen.client.chat.completions.create(
        model="m", messages=messages, tools=TOOLS, stream=True
    )
    calls = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or ()]
    pieces = [call.function.arguments for call in calls]
    assert json.loads("".join(pieces))["room"] == room
    assert max(map(len, pieces[1:])) in longest


@pytest.mark.parametrize(("server", "text"), [("qwen", CALL), ("glm", written("glm47", **DIM))])
def test_no_client_runs_a_call_that_was_cut(request, server, text):
    server = request.getfixturevalue(server)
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
        with messages.stream(tools=tools, **body) as events:
            run += [b.input for b in events.get_final_message().content if b.type == "tool_use"]
        assert run in ([], [DIM["arguments"]] * 3), (size, per_delta)
    assert run


@EITHER_WAY
def test_problems_are_logged_without_text_unless_asked(qwen, stream, caplog, monkeypatch):
    script = Script("<tool_call>{secret}</tool_call>".replace("secret", '"secret"!'))
    with caplog.at_level(logging.WARNING, "callsift"):
        qwen.ask(script, stream, extra_body={"request_id": "mine"})
        assert "callsift hermes: malformed_call in request 'mine'" in caplog.text
        assert "secret" not in caplog.text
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
def test_tools_in_a_namespace_and_custom_ones_keep_their_schemas(glm, stream):
    inner = {"type": "function", **TOOLS[0]["function"]}
    tools = [
        {"type": "namespace", "name": "home", "description": "", "tools": [inner]},
        {"type": "custom", "name": "shell"},
    ]
    text = written("glm47", "home__dim", {"room": "101", "pct": 40})
    glm.engine.script = Script(text + written("glm47", "shell", {"input": "true"}))
    reply = glm.client.responses.create(model="m", input="Hi", tools=tools, stream=stream)
    call, custom = (list(reply)[-1].response if stream else reply).output
    assert (call.namespace, call.name, custom.input) == ("home", "dim", "true")
    assert json.loads(call.arguments) == {"room": "101", "pct": 40}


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
    template = template_with("<tool_call>", "</tool_call>")  # so that these are not special tokens
    with running(tmp_path, "hermes", "qwen3", flags, template=template) as server:
        for stream in (False, True):
            choice = server.ask(Script(TURN), stream, tools=TOOLS if flags[0] else openai.omit)
            reply = reply_of(choice["message"])
            assert {k: v.strip() if isinstance(v, str) else v for k, v in reply.items()} == expected
