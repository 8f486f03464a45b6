from collections import Counter

import pytest

from callsift.registry._discovery import catalog
from callsift.testing import check_case
from tests.support import all_cases, built_in, load


@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_case(case):
    check_case(case, load(case.parser, case.reasoning))


def test_case_ids_are_unique():
    assert [name for name, count in Counter(map(str, all_cases())).items() if count > 1] == []


@pytest.mark.parametrize(("kind", "field"), [("tool", "parser"), ("reasoning", "reasoning")])
def test_every_built_in_parser_has_a_case(kind, field):
    names = {getattr(case, field) for case in all_cases()} - {None, "any"}
    assert set(built_in(kind)) - {catalog().find(kind, name) for name in names} == set()
