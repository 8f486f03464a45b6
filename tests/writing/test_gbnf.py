"""What is particular to GBNF, and how grammars are kept. See also `test_accepted.py`."""

import itertools
import json
import re
from random import Random

import pytest

import callsift
from callsift import Request
from callsift._constrain import builder
from callsift._ebnf.gbnf import GbnfRules
from tests.ebnf import Recognizer
from tests.support import load, tool, written
from tests.writing.test_structural_tag import STRICT, TOOLS, doubling, with_schema

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@pytest.mark.parametrize("markers", [{"<a>"}, {"aab", "ba"}, {"<<", "a<b", "aaa"}, {"a"}, set()])
@pytest.mark.parametrize("most", [None, 4])
def test_free_text_is_just_the_text_without_the_markers(markers, most):
    rules = GbnfRules({})
    grammar = Recognizer(rules.with_root(rules.free_text(markers, most)))
    for size in range(6):
        for text in map("".join, itertools.product("<ab>", repeat=size)):
            is_free = not any(marker in text for marker in markers) and size <= (most or size)
            assert grammar.accepts(text) == is_free, text


def test_there_is_none_when_nothing_is_to_be_constrained():
    assert [load("hermes").gbnf(TOOLS), load("hermes").gbnf(STRICT, "none")] == [None, None]


def test_with_a_vocab_a_control_token_is_named_by_its_id():
    parser = callsift.load("hermes", vocab={"<tool_call>": 7, "</tool_call>": 8})
    assert set(re.findall(r"<\[(\d+)\]>", parser.gbnf(STRICT))) == {"7", "8"}


@pytest.mark.parametrize(
    "options",
    [
        {"tools": TOOLS, "answer": CITY},
        {"tools": TOOLS, "answer": {"type": "json_schema", "json_schema": CITY}},
        {"tools": TOOLS, "answer": {"type": "regex", "pattern": r'\{\s*"city": "\w+"\s*\}'}},
        {"request": Request(TOOLS, response_format={"type": "json_schema", "schema": CITY})},
    ],
)
def test_an_answer_of_a_given_format_stands_beside_calls(options):
    grammar = Recognizer(load("hermes").gbnf(**options))
    texts = [json.dumps({"city": "Rome"}, indent=2), written("hermes", "ping", {}), "Rome", "{}"]
    assert list(map(grammar.accepts, texts)) == [True, True, False, False]


def test_an_answer_that_only_xgrammar_knows_is_refused():
    with pytest.raises(ValueError, match="give a JSON schema"):
        load("hermes").gbnf(answer={"type": "any_text"})


@pytest.mark.parametrize("build", ["structural_tag", "gbnf"])
def test_a_hundred_nested_objects_give_a_small_grammar(build):
    parts = {f"p{n}": tool("", **{f"k{n}{k}": "string" for k in "abcdefgh"}) for n in range(100)}
    properties = {key: part["function"]["parameters"] for key, part in parts.items()}
    grammar = getattr(load("hermes"), build)(with_schema({"properties": properties}))
    assert len(json.dumps(grammar)) < 150_000
    assert Recognizer(grammar).accepts(written("hermes", "f", {"p7": {"k7a": "", "k7h": ""}}))


@pytest.fixture
def builds(monkeypatch):
    made, real = [], builder.ArgumentsGrammar
    monkeypatch.setattr(builder, "ArgumentsGrammar", lambda *given: made.append(1) or real(*given))
    return made


def test_the_same_tools_are_built_once_and_changed_ones_anew(builds):
    parser, tools = callsift.load("hermes"), with_schema({"properties": {"a": {"const": 1}}})
    first = parser.structural_tag(tools)
    expected = json.dumps(first)
    first["format"].clear()
    assert (json.dumps(parser.structural_tag(tools)), len(builds)) == (expected, 1)
    tools[0]["parameters"]["properties"]["a"]["const"] = True
    others = [
        parser.structural_tag(tools),
        parser.structural_tag(tools, "required"),
        parser.structural_tag(tools, "required", strict=False),
        parser.structural_tag(tools, prompt="<tool_call>"),
        parser.gbnf(tools),
    ]
    assert len({expected, *map(json.dumps, others)}) == 6


_OPTIONS = {
    "tools": [TOOLS, STRICT, [tool("other", city="string")]],
    "tool_choice": ["auto", "required"],
    "parallel_tool_calls": [True, False],
    "strict": [True, False],
    "answer": [None, CITY],
    "thinking": [None, True, False],
    "prompt": [None, "<think>", "</think>", "</think><tool_call>"],
}


@pytest.mark.parametrize("build", ["structural_tag", "gbnf"])
@pytest.mark.parametrize("changed", _OPTIONS)
def test_a_kept_grammar_is_never_given_for_another_request(build, changed):
    """Requests that differ in one option follow each other, as a cache would confuse those."""
    shared, random, differences = callsift.load("hermes", "qwen3"), Random(changed), 0
    for _ in range(12):
        options = {name: random.choice(values) for name, values in _OPTIONS.items()}
        requests = [options | {changed: value} for value in _OPTIONS[changed]]
        expected = [getattr(callsift.load("hermes", "qwen3"), build)(**one) for one in requests]
        assert [getattr(shared, build)(**one) for one in requests] == expected
        differences += len(set(map(json.dumps, expected))) > 1
    assert differences


def test_only_so_many_are_kept(builds):
    parser = callsift.load("hermes")
    for number in (*range(33), 32, 0):
        parser.structural_tag([f"f{number}"], "required")
    assert len(builds) == 34


def test_a_schema_that_is_too_large_is_tried_once(builds):
    parser, tools = callsift.load("hermes"), with_schema(doubling(60))
    for _ in range(2):
        with pytest.raises(ValueError, match="too large"):
            parser.structural_tag(tools)
    assert len(builds) == 1


def test_a_schema_that_holds_itself_as_an_object():
    tree = {"type": "object", "properties": {}}
    tree["properties"] |= {"left": tree, "right": tree}
    grammar = Recognizer(load("hermes").gbnf(with_schema(tree)))
    assert grammar.accepts(written("hermes", "f", {"left": {"right": {}}}))
