import json

import pytest

from callsift.servers import _hosts
from tests.clients import would_run
from tests.hosts.sglang_server import Server
from tests.hosts.support import (
    FAMILIES,
    WHOLE_CALL_SETTINGS,
    cases_of,
    expected_of,
    reply_of,
    stand_in_model,
)
from tests.support import load, tool, written

TOOLS = [tool("dim", room="string", pct="integer"), tool("ping")]
DIM = {"name": "dim", "arguments": {"room": "den", "pct": 40}}
CALL = written("hermes", **DIM)
EITHER_WAY = pytest.mark.parametrize("per_delta", [None, 1], ids=["whole", "streamed"])
# SGLang shows a parser neither the prompt nor why the output ended.
OUT_OF_REACH = ("hermes-draft-cut-off", "openai-opened-by-prompt")


def start(folder, parser, reasoning, flags=None, **model):
    tokenizer = stand_in_model(folder, parser, reasoning, **model)
    flags = flags or [name and f"callsift_{name}" for name in (parser, reasoning)]
    return Server(folder, tokenizer, *flags)


def reply(choice):
    return reply_of(choice["message"], "reasoning_content")


@pytest.fixture
def qwen(tmp_path):
    return start(tmp_path, "hermes", "qwen3")


@pytest.mark.parametrize(("parser", "reasoning"), FAMILIES)
def test_fixtures_at_every_delta_size(tmp_path, parser, reasoning):
    server = start(tmp_path, parser, reasoning)
    cases = [case for case in cases_of(parser, reasoning) if case.id not in OUT_OF_REACH]
    assert cases
    for case in cases:
        # SGLang learns from the template, not the prompt, whether reasoning is open.
        opened = (
            load(case.parser, case.reasoning).stream(prompt=case.prompt_tail)._output.in_reasoning
        )
        text = (
            "</think>" * (parser == "minimax_m2" and not case.reasoning) + case.text
        )  # it always reasons
        switch = {"enable_thinking": opened}
        for per_delta in (1, 4, 10_000, None):
            choice = server.ask(
                text, per_delta, case.finish, tools=case.tools, chat_template_kwargs=switch
            )
            assert reply(choice) == expected_of(case), (case, per_delta)


@EITHER_WAY
def test_a_plain_answer_is_not_forced_into_reasoning(qwen, per_delta):
    choice = qwen.ask("Hello <tool", per_delta, tools=TOOLS)
    assert reply(choice) == {"content": "Hello <tool", "reasoning": None, "tool_calls": []}


@EITHER_WAY
def test_tool_choice_none_leaves_the_markup(qwen, per_delta):
    choice = qwen.ask(CALL, per_delta, tools=TOOLS, tool_choice="none", skip_special_tokens=False)
    assert reply(choice) == {"content": CALL, "reasoning": None, "tool_calls": []}


@EITHER_WAY
@pytest.mark.parametrize(
    "tool_choice", ["required", {"type": "function", "function": {"name": "dim"}}]
)
def test_a_forced_choice_is_enforced_by_the_json_grammar(qwen, per_delta, tool_choice):
    text = "<think>Hm</think>" + json.dumps([{"name": "dim", "parameters": DIM["arguments"]}])
    choice = qwen.ask(text, per_delta, tools=TOOLS, tool_choice=tool_choice)
    assert reply(choice) == {"content": None, "reasoning": "Hm", "tool_calls": [DIM]}
    assert "pct" in qwen.manager.requests[0].sampling_params["json_schema"]


@pytest.mark.parametrize(("parser", "text"), [("hermes", CALL), ("glm47", written("glm47", **DIM))])
def test_no_client_runs_a_call_that_was_cut(tmp_path, monkeypatch, parser, text):
    monkeypatch.setenv("CALLSIFT_WHOLE_CALLS", "0")
    server = start(tmp_path, parser, None)
    for size in range(1, len(text) + 1):
        run = []
        for per_delta in (1, 10_000):
            server.ask(text[:size], per_delta, "length", tools=TOOLS)
            run += [call for client in would_run(server.frames) for call in client]
        whole = reply(server.ask(text[:size], None, "length", tools=TOOLS))
        run += [call["arguments"] for call in whole["tool_calls"]]
        assert run in ([], [DIM["arguments"]] * 5), text[:size]
    assert run


def test_no_client_runs_a_long_call_whose_request_was_aborted(qwen):
    text = written("hermes", "dim", {"room": "den " * 100})
    message = qwen.ask(CALL + text[:-30], 1, "abort", tools=TOOLS)["message"]
    assert len(message["tool_calls"]) == 2
    assert would_run(qwen.frames) == ([DIM["arguments"]], [DIM["arguments"]])


@pytest.mark.parametrize(("setting", "sent"), WHOLE_CALL_SETTINGS)
def test_whole_calls_from_the_environment(qwen, monkeypatch, caplog, setting, sent):
    broken = CALL.replace("40", "4O")
    monkeypatch.setenv("CALLSIFT_WHOLE_CALLS", setting)
    for text, is_sent in zip((broken, broken.replace("den", "den " * 80)), sent, strict=True):
        message = qwen.ask(text, 1, tools=TOOLS)["message"]
        assert (message["content"], bool(message["tool_calls"])) == (text, is_sent)
    assert ("malformed_call" in caplog.text, "den" in caplog.text) == (True, False)


@EITHER_WAY
def test_auto_reads_the_tokenizers_template(tmp_path, per_delta):
    template = (
        "{% for m in messages %}{% if m.reasoning_content %}<think>{{ m.reasoning_content }}"
        "</think>{% endif %}{{ m.content }}{% for c in m.tool_calls or [] %}"
        "<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}<|im_end|>{% endfor %}"
    )
    server = start(tmp_path, "hermes", "qwen3", ["callsift_auto"] * 2, template=template)
    choice = server.ask(f"<think>Hm</think>{CALL}", per_delta, tools=TOOLS)
    assert reply(choice) == {"content": None, "reasoning": "Hm", "tool_calls": [DIM]}
    assert choice["finish_reason"] == "tool_calls"


def test_every_reasoning_parser_gives_the_grammar_back_end_a_closer(qwen):
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    for name in _hosts.callsift.available_reasoning():
        detector = ReasoningParser(f"callsift_{name}").detector
        assert detector.get_think_end_token_ids(qwen.manager.tokenizer), name


def test_an_unsupported_version_is_named(qwen, monkeypatch):
    from sglang.srt.function_call.function_call_parser import FunctionCallParser

    from callsift.servers.sglang import _detectors

    _detectors._check_host.cache_clear()
    monkeypatch.setattr(_hosts, "version", lambda package: "0.5.0")
    with pytest.raises(RuntimeError, match=r"support sglang 1\.0\.x, but 0\.5\.0 is installed"):
        FunctionCallParser([], "callsift_hermes")
