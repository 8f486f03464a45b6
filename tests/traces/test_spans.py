"""What each part of an output was, and each call that was begun."""

import pickle
from dataclasses import replace
from random import Random

import pytest

import callsift
from callsift import Limits, Parser, Request
from callsift.testing._round_trips import markers_of, reasons
from callsift.testing._traces import broken_invariant
from tests.mutations import TOOLS, mutated, sample_message
from tests.samples import FORMATS
from tests.support import ONE_OF_EACH, load, tool, written
from tests.writing.test_round_trips import STYLES
from tests.writing.test_shapes import Command, Named, Prompted, React, Word

DIM, PING = written("hermes", "dim", {"pct": 40}), written("hermes", "ping", {})
BROKEN = '<tool_call>\n{"name": "dim", "arguments": {"room": "den", oops}}\n</tool_call>'


def parts(trace):
    return [(span.kind, trace.text[slice(*span.chars)]) for span in trace.spans]


def attempts(trace):
    return [(one.status, one.name, one.arguments) for one in trace.attempts]


def test_a_turn_in_its_parts():
    text = f"<think>\nHm\n</think>\n\nOn it.\n{DIM}\n{PING}<|im_end|>"
    assert parts(load("hermes", "qwen3").trace(text)) == [
        *(("markup", "<think>\n"), ("reasoning", "Hm"), ("markup", "\n</think>\n\n")),
        *(("content", "On it."), ("markup", "\n"), ("call", DIM), ("markup", "\n")),
        *(("call", PING), ("markup", "<|im_end|>")),
    ]


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("pythonic", "ping()"),
        ("llama3_json", '{"name": "ping", "parameters": {}}'),
        ("xlam", '{"name": "ping", "arguments": {}}'),
        ("mistral", "[TOOL_CALLS]ping[ARGS]{}"),
        ("qwen3_coder", "<tool_call>\n<function=ping>\n</function>\n</tool_call>"),
        ("minimax_m2", '<invoke name="ping">\n</invoke>'),
        ("openai", "to=functions.ping<|channel|>commentary json<|message|>{}"),
    ],
)
@pytest.mark.parametrize("reader", [None, "any"])
def test_a_call_is_what_fills_its_form_wherever_it_stands(name, call, reader):
    text = load(name).write({"tool_calls": [{"function": {"name": "ping"}}] * 3})
    trace = load(reader or name).trace(text, tools=TOOLS)
    assert [part for part in parts(trace) if part[0] != "markup"] == [("call", call)] * 3


def test_the_newline_that_is_kept_is_the_one_after_the_call():
    trace = load("hermes").trace(f"A\n{PING}\nB")
    assert parts(trace) == [("content", "A"), ("markup", "\n"), ("call", PING), ("content", "\nB")]


def test_a_broken_call_is_an_attempt_through_its_closer():
    trace = load("hermes").trace(f"{DIM}\n{BROKEN}\n{PING}")
    assert attempts(trace) == [
        ("ok", "dim", {"pct": 40}),
        ("malformed", "dim", {"room": "den"}),
        ("ok", "ping", {}),
    ]
    assert [trace.text[slice(*one.chars)] for one in trace.attempts] == [DIM, BROKEN, PING]
    assert [len(one.problems) for one in trace.attempts] == [0, 1, 0]


def test_each_status():
    calls = (
        DIM,
        DIM.replace("40}", "40,}"),
        DIM.replace("40", "[]"),
        DIM.replace("dim", "dom"),
        "<tool_call>oops</tool_call>",
        DIM[:-14],
    )
    trace = load("hermes").trace("\n".join(calls), finish_reason="length", tools=TOOLS)
    statuses = ["ok", "repaired", "invalid_arguments", "unknown_tool", "malformed", "truncated"]
    assert [one.status for one in trace.attempts] == statuses
    assert trace.attempts[4].name is None


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_cut_call_has_its_arguments_so_far(name):
    text = written(name, "dim", {"pct": 40, "room": "the den"})
    trace = load(name).trace(text[: text.index("den")], finish_reason="length", tools=TOOLS)
    ((status, called, arguments),) = attempts(trace)
    assert (status, called, arguments["pct"]) == ("truncated", "dim", 40)
    assert "the ".startswith(arguments.get("room", ""))
    assert parts(trace)[-1][0] == "call"


def test_a_call_that_was_cut_while_it_waited_is_truncated_and_its_text_is_content():
    text = '{"name": "dim", "arguments": {"pct": 40}}'
    trace = load("hermes").trace(text, finish_reason="length", tools=TOOLS)
    assert (attempts(trace), parts(trace)) == (
        [("truncated", "dim", {"pct": 40})],
        [("content", text)],
    )


@pytest.mark.parametrize("text", [f"Never `{DIM}`.", f"<think>{DIM} No.</think>Hi", '{"a": 1}'])
def test_what_was_never_meant_is_no_attempt(text):
    assert load("hermes", "qwen3").trace(text, tools=TOOLS).attempts == ()


def test_an_attempt_has_what_fit_has_made_of_it():
    text = written("hermes", "functions.dim", {"pct": "40"})
    trace = load("hermes").trace(text, tools=TOOLS, schemas="fit")
    assert (attempts(trace), trace.is_exact) == ([("repaired", "dim", {"pct": 40})], False)


def test_a_trace_pickles():
    trace = load("hermes").trace(DIM + BROKEN)
    assert pickle.loads(pickle.dumps(trace)) == trace


def check_invariants(parser, reader, seed, count):
    random = Random(seed)
    requests = [
        {"tools": TOOLS},
        {},
        {"tools": TOOLS, "tool_choice": "none"},
        {"request": Request(TOOLS, "ping")},
        {"request": Request(TOOLS, parallel_tool_calls=False)},
    ]
    for _ in range(count):
        thinking = reasons(parser) and random.random() < 0.5
        text = parser.write(sample_message(random, thinking))
        for _ in range(random.randrange(4)):
            text = mutated(text, random, [*markers_of(parser), "`", "\n\n", text])
        request = random.choice(requests) | {"thinking": thinking}
        request |= {"finish_reason": random.choice(("stop", "length"))}
        request |= {"schemas": random.choice(("check", "fit"))}
        assert not broken_invariant(reader.trace(text, **request), reader.parse(text, **request)), (
            text
        )


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(6)
def test_the_laws_hold_on_mutated_outputs(name):
    parser = load(name, STYLES.get(name))
    check_invariants(parser, parser, 0, 150)
    check_invariants(parser, load("any"), 1, 50)
    tight = callsift.load(name, STYLES.get(name), limits=Limits(call_size=70, header_size=24))
    check_invariants(parser, tight, 2, 50)


@pytest.mark.parametrize("declaration", [Prompted, Word, Named, React, Command])
def test_and_for_plugins(declaration):
    parser, random = Parser(declaration), Random(0)
    good = parser.write({"tool_calls": [{"function": {"name": "find", "arguments": {"q": "a"}}}]})
    tools = [tool("find", q="string")]
    assert parser.trace(good, tools=tools).is_exact
    for text in (mutated(good, random, markers_of(parser)) for _ in range(200)):
        parsed = parser.parse(text, tools=tools, schemas="check")
        assert not broken_invariant(parser.trace(text, tools=tools), parsed), text


def test_the_kit_notices_each_broken_law():
    trace = load("hermes").trace(f"Hi\n{DIM}")
    content, markup, call = trace.spans
    for change, invariant in (
        ({"spans": (content, call)}, "tile the text"),
        ({"spans": (content, replace(markup, kind="content"), call)}, "content spans spell"),
        ({"spans": (content, markup, replace(call, kind="markup"))}, "call spans"),
        ({"attempts": ()}, "attempts are not the calls"),
        ({"message": replace(trace.message, content="")}, "parse gives"),
    ):
        assert invariant in broken_invariant(replace(trace, **change), trace.message)
