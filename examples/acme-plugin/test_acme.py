from pathlib import Path

import pytest

import callsift
from callsift.testing import check_case, check_round_trips, load_cases


@pytest.mark.parametrize("case", load_cases(Path(__file__).with_name("cases.jsonl")), ids=str)
def test_case(case):
    check_case(case)


def test_what_is_written_comes_back():
    check_round_trips(callsift.load("acme", "acme"))
