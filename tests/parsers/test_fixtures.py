from collections import Counter

import pytest

from callsift.registry._discovery import catalog
from callsift.testing import check_case
from tests.support import all_cases, built_in, calls_of, load


@pytest.mark.parametrize("case", all_cases(), ids=str)
@pytest.mark.sweep(20)
def test_case(case):
    check_case(case, load(case.parser, case.reasoning))


def test_every_case_at_least_as_a_whole_text():
    for case in all_cases():
        options = {"tools": case.tools, "prompt": case.prompt_tail, "thinking": case.thinking}
        parser, expected = load(case.parser, case.reasoning), case.expected
        message = parser.parse(case.text, finish_reason=case.finish, **options)
        calls = [(call["name"], call["arguments"]) for call in expected["tool_calls"]]
        found = message.content, message.reasoning, calls_of(message)
        assert found == (expected["content"], expected["reasoning"], calls), case


def test_case_ids_are_unique():
    assert [name for name, count in Counter(map(str, all_cases())).items() if count > 1] == []


@pytest.mark.parametrize(("kind", "field"), [("tool", "parser"), ("reasoning", "reasoning")])
def test_every_built_in_parser_has_a_case(kind, field):
    names = {getattr(case, field) for case in all_cases()} - {None, "any"}
    assert set(built_in(kind)) - {catalog().find(kind, name) for name in names} == set()
