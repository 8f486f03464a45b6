"""The checks that callsift's own parsers get, for a plugin's tests.

@pytest.mark.parametrize("case", load_cases("cases.jsonl"), ids=str)
def test_case(case):
    check_case(case)
"""

from callsift.testing._cases import Case, load_cases
from callsift.testing._checks import check_case, check_output
from callsift.testing._grammars import check_grammar
from callsift.testing._guard import forbid_tokenizers
from callsift.testing._round_trips import check_round_trips

__all__ = [
    "Case",
    "check_case",
    "check_grammar",
    "check_output",
    "check_round_trips",
    "forbid_tokenizers",
    "load_cases",
]
