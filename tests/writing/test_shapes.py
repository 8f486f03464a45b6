"""Formats that no built-in family has, each as a short declaration."""

import pytest

from callsift import Content, Form, Parser
from callsift.grammars import ElementParser, HeaderParser, RawBodyParser
from callsift.testing import Case, check_case, check_round_trips
from tests.support import calls_of, codes_of, load, tool, written
from tests.writing.test_round_trips import message


class Prompted(HeaderParser):
    name = "prompted"

    form = Form(">>>$name\n$arguments", answer=">>>all\n$content", prompted=">>>")
    opener_is_a_word = True


class Word(HeaderParser):
    name = "word"

    call_start = "CALL "
    opener_is_a_word = True


class Named(ElementParser):
    name = "named"

    form = Form(
        "<$name>\n$arguments</$name>",
        between="\n",
        argument="<$key>$value</$key>\n",
        preamble="$content\n",
    )


class React(RawBodyParser):
    name = "react"

    form = Form("Action: $name\nAction Input: $arguments", between="\n", preamble="$content\n")
    opener_is_a_word = True
    stop_tokens = "Observation:"


class Command(RawBodyParser):
    name = "command"

    form = Form('<run tool="$name">\n$arguments\n</run>')


TOOLS = [
    tool("search", query="string"),
    tool("wait", seconds="integer"),
    tool("read_file", path="string", lines={"type": "array", "items": {"type": "integer"}}),
    tool("ping"),
    tool("allocate"),
]
PARIS, PING = ("search", {"query": "Paris"}), ("ping", {})
SEARCH = "Action: search\nAction Input: "


@pytest.mark.parametrize(
    ("declaration", "text", "content", "calls"),
    [
        (Prompted, 'search\n{"query": "Paris"}>>>ping\n{}', None, [PARIS, PING]),
        (Prompted, "all\nOn it.>>>ping\n{}", "On it.", [PING]),
        (Prompted, "allocate\n{}", None, [("allocate", {})]),
        (Prompted, ">>>ping\n{}", None, [PING]),
        (Prompted, "all\nTry\n>>> print({1: 2})", "Try\n>>> print({1: 2})", []),
        (Prompted, "Just words {here}", "Just words {here}", []),
        (Word, 'So CALL search\n{"query": "Paris"}', "So ", [PARIS]),
        (Word, "CALL me {maybe}", "CALL me {maybe}", []),
        (
            Named,
            "Hm.\n<read_file><path>007</path><lines><item>3</item></lines></read_file>",
            "Hm.",
            [("read_file", {"path": "007", "lines": [3]})],
        ),
        (
            Named,
            "<wait><seconds>5</seconds></wait><ping></ping>",
            None,
            [("wait", {"seconds": 5}), PING],
        ),
        (
            Named,
            "<search><query><b>a</b></search></query></search>",
            None,
            [("search", {"query": "<b>a</b></search>"})],
        ),
        (
            Named,
            "If a < b, use <ping> or <p><b>c</b></p>",
            "If a < b, use <ping> or <p><b>c</b></p>",
            [],
        ),
        (Named, "Like `<ping></ping>`.", "Like `<ping></ping>`.", []),
        (React, f"Thought: look.\n{SEARCH}Paris", "Thought: look.", [PARIS]),
        (React, f"{SEARCH}Paris\nObservation:", None, [PARIS]),
        (React, f"{SEARCH}Paris\nObservation: sunny", "\nObservation: sunny", [PARIS]),
        (
            React,
            f"{SEARCH}Paris\nAction: wait\nAction Input:5\n",
            None,
            [PARIS, ("wait", {"seconds": 5})],
        ),
        (React, f"{SEARCH}a\nAction: none", None, [("search", {"query": "a\nAction: none"})]),
        (React, SEARCH + '{"query": "Paris"}', None, [PARIS]),
        (React, SEARCH + '{"a": 1}', None, [("search", {"query": '{"a": 1}'})]),
        (React, "Action: ping\nAction Input:", None, [PING]),
        (React, "Action: take a walk.", "Action: take a walk.", []),
        (Command, '<run tool="search">\nParis\n</run> Done.', " Done.", [PARIS]),
        (React, f"{SEARCH}an Observation: x", None, [("search", {"query": "an Observation: x"})]),
        (
            Command,
            '<run tool="search"><run tool="ping"></run></run>',
            None,
            [("search", {"query": '<run tool="ping"></run>'})],
        ),
    ],
)
def test_reading(declaration, text, content, calls):
    listed = [{"name": name, "arguments": arguments} for name, arguments in calls]
    expected = {"content": content, "tool_calls": listed, "problems": []}
    check_case(Case(text, text, expected, tools=TOOLS), Parser(declaration))


@pytest.mark.parametrize("declaration", [Prompted, Word, Named, React, Command])
def test_the_law(declaration):
    sent = [message(PARIS, PING, content="On it."), message(("wait", {"seconds": 5}))]
    check_round_trips(Parser(declaration), sent)
    if declaration in (Prompted, Named):  # a raw body cannot hold every string
        check_round_trips(Parser(declaration), count=40)


@pytest.mark.parametrize(
    ("declaration", "text"),
    [
        (Prompted, 'search\n{"query": "Paris"}'),
        (Named, "<search>\n<query>Paris</query>\n</search>"),
        (React, SEARCH + "Paris"),
    ],
)
def test_writing(declaration, text):
    assert Parser(declaration).write(message(PARIS)) == text


@pytest.mark.parametrize("reason", ["length", "unknown"])
def test_a_raw_body_that_may_have_been_cut_off_is_no_call(reason):
    cut = Parser(React).parse(SEARCH + "Par", tools=TOOLS, finish_reason=reason)
    assert (cut.tool_calls, codes_of(cut)) == ([], ["truncated_call"])


def test_but_one_that_a_stop_token_ends_is():
    whole = f"{SEARCH}Paris\nObservation:"
    assert calls_of(Parser(React).parse(whole, tools=TOOLS, finish_reason="unknown")) == [PARIS]


def test_a_raw_body_is_not_cut_at_a_closer_that_it_shows():
    parsed = Parser(Command).parse('<run tool="search">a</run>b</run>', tools=TOOLS)
    assert (calls_of(parsed), codes_of(parsed)) == (
        [("search", {"query": "a</run>b"})],
        ["repaired"],
    )


def test_a_raw_body_cannot_stand_for_several_arguments():
    parsed = Parser(React).parse("Action: read_file\nAction Input: a.py", tools=TOOLS)
    assert (parsed.tool_calls, codes_of(parsed)) == ([], ["malformed_call"])


@pytest.mark.parametrize(
    ("declaration", "text"), [(Prompted, "Try >>> import os and "), (Named, "So a < b ")]
)
def test_prose_after_an_opener_that_is_a_word_is_not_held_back(declaration, text):
    events = Parser(declaration).stream(tools=TOOLS).feed(text)
    assert "".join(event.text for event in events if isinstance(event, Content)) == text


def test_the_prompt_decides_whether_the_opener_has_been_written():
    parser = Parser(Prompted)
    for prompt, problems in (("assistant\n>>>", []), ("assistant\n", ["repaired"])):
        parsed = parser.parse("ping\n{}", tools=TOOLS, prompt=prompt)
        assert (calls_of(parsed), codes_of(parsed)) == ([PING], problems)


@pytest.mark.parametrize(
    ("name", "begun"),
    [
        ("hermes", "<tool_call>\n"),
        ("qwen3_coder", "<tool_call>\n"),
        ("qwen3_coder", "<tool_call>\n<function="),
        ("kimi_k2", "<|tool_calls_section_begin|>"),
        ("mistral", "[TOOL_CALLS]"),
    ],
)
def test_any_format_goes_on_from_an_opener_in_the_prompt(name, begun):
    rest, prompt = written(name, *PARIS).removeprefix(begun), "<|assistant|>" + begun
    expected = {"tool_calls": [{"name": "search", "arguments": PARIS[1]}], "problems": []}
    check_case(Case(name, rest, expected, tools=TOOLS, prompt_tail=prompt), load(name))
    assert load(name).write(message(PARIS), prompt=prompt) == rest
