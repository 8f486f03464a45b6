from pathlib import Path

import pytest

from callsift.testing import check_case, load_cases


@pytest.mark.parametrize("case", load_cases(Path(__file__).with_name("cases.jsonl")), ids=str)
def test_case(case):
    check_case(case)
