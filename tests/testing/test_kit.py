"""The kit must fail when a parser is wrong."""

import json

import pytest

from callsift import Form, Parser
from callsift.grammars import JsonParser
from callsift.parsers.hermes import HermesParser
from callsift.testing import Case, check_case, check_round_trips, load_cases


class Peeking(JsonParser):
    """Reads what happens to be at hand, instead of waiting."""

    call_start = "<go>"

    def read_call(self, source, call):
        name = source.text[source.pos : source.end]
        source.skip(name)
        call.begin(name)
        call.complete()
        yield from ()


PING = {"tool_calls": [{"name": "ping", "arguments": {}}]}


def test_a_failure_shows_the_smallest_split():
    with pytest.raises(AssertionError, match=r"fed \['<go>p', 'ing'\]"):
        check_case(Case("peek", "<go>ping", PING), Parser(Peeking))


@pytest.mark.parametrize(
    "expected",
    [{"content": "Hi"}, {"tool_calls": [{"name": "f", "arguments": {"a": True}}]}],
)
def test_a_wrong_expectation_fails(expected):
    text = '<tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>'
    with pytest.raises(AssertionError, match="expected"):
        check_case(Case("wrong", text, expected, "hermes"))


def test_a_fixture_file_may_have_a_bom_crlf_and_extra_keys(tmp_path):
    line = json.dumps({"id": "a", "text": "x\u2028", "expected": {}, "note": 1}, ensure_ascii=False)
    (tmp_path / "a.jsonl").write_bytes(f"{line}\r\n\r\n".encode("utf-8-sig"))
    assert load_cases(tmp_path) == [Case("a", "x\u2028", {})]


@pytest.mark.parametrize(
    "line", ["{", "[]", '{"id": "a"}', '{"id": "a", "text": "", "expected": {"calls": []}}']
)
def test_a_bad_case_is_named_by_its_line(tmp_path, line):
    (tmp_path / "a.jsonl").write_text(f"\n{line}")
    with pytest.raises(ValueError, match=r"a\.jsonl:2: "):
        load_cases(tmp_path / "a.jsonl")


def test_the_kit_fails_a_form_that_cannot_hold_ordinary_arguments():
    class Lossy(HermesParser):
        form = Form(HermesParser.form.call)

        def write_arguments(self, arguments, form):
            return json.dumps({key: str(value) for key, value in arguments.items()})

    check_round_trips(Parser(HermesParser), count=10)
    with pytest.raises(AssertionError, match="cannot hold the argument"):
        check_round_trips(Parser(Lossy), count=10)
