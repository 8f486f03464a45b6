"""Which grammar a request gets in vLLM, and when it begins."""

import json
import re

import pytest

from callsift.servers._hosts.grammar import grammar_kind_of
from callsift.servers.vllm import _backend
from callsift.testing._walks import Walker
from tests.hosts.support import (
    CALL,
    DIM,
    EITHER_WAY,
    FORCED,
    NAMED,
    TOOLS,
    Script,
    reply_of,
)
from tests.hosts.vllm_server import running
from tests.samples import FORMATS
from tests.support import load, written


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    with running(tmp_path_factory.mktemp("model"), "hermes", "qwen3") as server:
        yield server


@pytest.fixture
def half(qwen):
    from vllm.reasoning import ReasoningParserManager

    return ReasoningParserManager.get_reasoning_parser("callsift_qwen3")(qwen.engine.tokenizer)


def test_every_format_gets_its_own_grammar(qwen):
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.parser.parser_manager import ParserManager

    for name in FORMATS:
        request = ChatCompletionRequest(messages=[], tools=TOOLS, tool_choice="required")
        ParserManager.get_parser(f"callsift_{name}", None, True)(None).adjust_request(request)
        grammar = Walker(json.loads(request.structured_outputs.structural_tag), (), is_harsh=False)
        thought = "Hm" if load(name).reasoning_style else None  # where the format brings its own
        turn = load(name).write({"reasoning": thought, "tool_calls": [{"function": DIM}]})
        assert grammar.accepts(turn), name
        assert not grammar.accepts(""), name


@pytest.mark.parametrize("name", ["glm47", "minimax_m2", "hermes"])
def test_auto_is_constrained_where_vllms_own_parser_constrains_it(tmp_path, name):
    def is_constrained(flag):
        with running(tmp_path, name, None, [flag, None]) as server:
            server.ask(script := Script("Hi"), False)
        return script.requests[0][0].structured_outputs is not None

    assert is_constrained(f"callsift_{name}") == is_constrained(name)


def test_the_operators_strict_level_holds(tmp_path):
    with running(tmp_path, "hermes", None, more_flags=["--tool-strict-level=parameter"]) as server:
        scripts = [Script(text, is_enforced=True) for text in (CALL, CALL.replace("40", '"x"'))]
        for script in scripts:
            server.ask(script, False)
    assert [script.is_refused for script in scripts] == [False, True]


def test_tags_have_the_checkpoints_suffix(tmp_path):
    text = written("hy_v4", **DIM).replace(":opensource", ":6124c78e")
    tags, flags = re.findall("<.*?>", text), ["callsift_hy_v4", None]
    with running(tmp_path, "pythonic", None, flags, more_tokens=tags) as server:
        choice = server.ask(Script(text, is_enforced=True), False, tool_choice="required")
    assert reply_of(choice["message"])["tool_calls"] == [DIM]


@FORCED
def test_a_back_end_without_a_grammar_of_ours_forces_a_call_with_json(
    tmp_path, monkeypatch, tool_choice
):
    monkeypatch.setattr(_backend, "current", _backend.current)  # a real process has one server
    arguments = {"room": "[TOOL_CALLS]ping[ARGS]{}[/THINK]", "pct": 40}
    answer = [{"name": "dim", "parameters": arguments}] if tool_choice == "required" else arguments
    calls = [{"name": "dim", "arguments": arguments}]
    with running(tmp_path, "mistral", "mistral") as server:
        _backend.current = _backend.Backend(grammar_kind_of("outlines"))  # which is not installed
        for stream in (False, True):
            script = Script(f"[THINK]Hm[/THINK]{json.dumps(answer)}")
            message = server.ask(script, stream, tool_choice=tool_choice)["message"]
            assert reply_of(message) == {"content": None, "reasoning": "Hm", "tool_calls": calls}
            assert re.fullmatch("[a-zA-Z0-9]{9}", message["tool_calls"][0]["id"])
            assert "pct" in json.dumps(script.requests[0][0].structured_outputs.json)


@EITHER_WAY
def test_a_call_to_another_tool_is_not_delivered_even_if_no_grammar_held(qwen, stream):
    script = Script(written("hermes", "ping", {}) + CALL)
    assert reply_of(qwen.ask(script, stream, tool_choice=NAMED)["message"])["tool_calls"] == [DIM]


def test_a_budget_cannot_run_out_inside_a_call(qwen):
    for budget, is_refused in (({}, False), ({"thinking_token_budget": 9}, True)):
        script = Script(f"Hm\n{CALL}", is_enforced=True)
        qwen.ask(script, False, "<think>", tool_choice="required", extra_body=budget)
        assert script.is_refused == is_refused


def test_the_grammar_waits_for_the_reasoning_of_this_turn(qwen, half):
    tokenizer = qwen.engine.tokenizer
    prompt = tokenizer.encode("<think>Old</think>Hi<|im_end|>\n<|im_start|>assistant\n<think>\n")
    assert not half.is_reasoning_end(prompt)
    assert half.is_reasoning_end(prompt + tokenizer.encode("\n</think>\n\n"))
    output = tokenizer.encode("word " * 3000 + "</think>{")
    ended = [
        half.is_reasoning_end_streaming(prompt + output[: n + 1], [i]) for n, i in enumerate(output)
    ]
    assert ended == [False] * (len(output) - 2) + [True, True]


def test_the_scheduler_is_told_that_an_opener_ends_reasoning_and_begins_the_grammar(qwen, half):
    ends = [
        half.find_reasoning_end(qwen.engine.tokenizer.encode(f"so{marker}{{"))
        for marker in ("</think>", "<tool_call>")
    ]
    assert ends == [(1, False), (1, True)]
