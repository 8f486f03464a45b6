import inspect
import sys

import pytest
import regex

import callsift
from callsift import Limits, Parser
from callsift.parsers.gemma import FunctionGemmaParser
from callsift.testing import check_output
from tests.degenerate import TOOLS, loops
from tests.support import ONE_OF_EACH, calls_of, codes_of, load, written


def nested(depth):
    return [nested(depth - 1)] if depth > 1 else [1]


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize(
    ("limit", "arguments"),
    [("call_size", {"text": "x" * 900}), ("depth", {"rows": nested(4)})],
)
def test_a_limit_ends_the_call_and_the_stream_goes_on(name, limit, arguments):
    parser = callsift.load(name, limits=Limits(call_size=800, depth=4))
    text = written(name, "f", arguments) + "\n" + written(name, "f", {"rows": nested(3)})
    message = check_output(parser, text, tools=TOOLS)
    assert calls_of(message) == [("f", {"rows": nested(3)})]
    assert (message.problems[0].code, limit in message.problems[0].message) == (
        "limit_exceeded",
        True,
    )


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_default_depth_is_exact(name):
    def codes(depth):
        return codes_of(load(name).parse(written(name, "f", {"rows": nested(depth)}), tools=TOOLS))

    assert (codes(127), codes(128)[:1]) == ([], ["limit_exceeded"])


@pytest.mark.parametrize("name", sorted(set(ONE_OF_EACH) - {"llama3_json", "pythonic"}))
def test_a_name_that_never_ends_is_given_up_at_once(name):
    events = (
        load(name)
        .stream()
        .feed(written(name, "n" * 2000, {}).partition("n" * 2000)[0] + "n" * 1100)
    )
    assert "header_size" in events[0].message


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.sweep(1)
def test_looping_output(name):
    for _, parser, start, unit in loops(name):
        text = start + unit * (200 // len(unit) + 2)
        check_output(parser, [text[at : at + 7] for at in range(0, len(text), 7)], tools=TOOLS)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_lone_surrogates_and_nul_come_out_as_utf8(name):
    sent = {"text": "a\ud800\0b"}
    assert calls_of(check_output(load(name), written(name, "f", sent), tools=TOOLS)) == [
        ("f", sent)
    ]


def test_ten_thousand_calls():
    assert len(load("hermes").parse(written("hermes", "f", {}) * 10_000).tool_calls) == 10_000


def test_a_backtracking_pattern_cannot_hang_a_stream():
    class Careless(FunctionGemmaParser):
        name_pattern = regex.compile(r"call:(?P<name>(a|aa)+)")

    message = Parser(Careless).parse(written("functiongemma", "a" * 80 + "b", {}) * 2000)
    assert {problem.message for problem in message.problems} == {
        "the call is past the pattern time limit of 0.25"
    }


def test_limits_are_checked():
    with pytest.raises(ValueError, match=r"Limits\.depth"):
        Limits(depth=0)


@pytest.mark.parametrize("start", ["", "Hi", "<think>Hm", "<think>" + written("hermes", "f", {})])
@pytest.mark.parametrize("unit", ["\n", " \n"])
def test_whitespace_is_held_only_up_to_the_limits(start, unit):
    parser = callsift.load("hermes", "qwen3", limits=Limits(call_size=100, header_size=20))
    stream = parser.stream()
    events = [event for delta in (start, *[unit] * 500) for event in stream.feed(delta)]
    assert "".join(event.text for event in events).count("\n") >= 480
    check_output(parser, [start, *[unit] * 500, "Bye"])


def test_drafts_are_held_only_up_to_the_limit():
    parser = callsift.load("hermes", "qwen3", limits=Limits(call_size=100))
    drafts = written("hermes", "f", {}) * 2
    message = check_output(parser, f"<think>{drafts}</think>")
    assert (message.reasoning, message.tool_calls) == (drafts, [])
    assert codes_of(message) == ["limit_exceeded"]


def test_old_arguments_are_kept_only_up_to_the_limit():
    stream = callsift.load("hermes", limits=Limits(call_size=100)).stream()
    stream.feed(written("hermes", "f", {"text": "x" * 30}) * 5)
    assert [bool(stream.partial_arguments(i)) for i in range(5)] == [False] * 2 + [True] * 3


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_depth_needs_no_room_on_the_callers_stack(name):
    parser = callsift.load(name, limits=Limits(depth=256))
    text = written(name, "f", {"rows": nested(255)})

    def parse_from(depth):
        return parse_from(depth - 1) if depth else parser.parse(text, tools=TOOLS)

    message = parse_from(sys.getrecursionlimit() - len(inspect.stack(0)) - 80)
    assert calls_of(message) == [("f", {"rows": nested(255)})]


def test_a_message_that_is_set_aside_is_held_only_up_to_the_limit():
    parser = callsift.load("muse", limits=Limits(call_size=100))
    message = check_output(parser, f" to=developer<|message|>{'x' * 250}<|eom|>")
    assert [len(problem.text) for problem in message.problems] == [100, 100, 50]


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize("after", ["\n" * 900, "\n" + "and so on " * 90])
def test_what_follows_a_call_does_not_count_against_it(name, after):
    parser = callsift.load(name, limits=Limits(call_size=400))
    text = written(name, "f", {"text": "a"}) + "<|python_end|>" * (name == "pythonic") + after
    assert calls_of(check_output(parser, text, tools=TOOLS)) == [("f", {"text": "a"})]


@pytest.mark.parametrize("line", ["f()\n", "f{}\n", '{"name": "f", "arguments": {}}\n'])
def test_a_loop_of_calls_without_a_marker_is_refused_from_some_point_on(line):
    message = load("any").parse(line * 1100, tools=["f"], thinking=False)
    assert (len(message.tool_calls), message.content.count("f")) == (1024, 76)
    assert codes_of(message).count("limit_exceeded") == 1
