import json

import pytest

from tests.ebnf import Recognizer
from tests.support import tool, written

FILES = {"t": json.dumps({"model": "m", "tools": [tool("dim", pct="integer"), tool("ping")]})}
DIM, LOOSE = (written("hermes", "dim", {"pct": value}) for value in (4, "many"))
TEXTS = {"text": "Hi", "dim": DIM, "two": DIM + DIM, "loose": LOOSE}
TEXTS["reasoned"] = f"<think>Hm</think>{DIM}"


@pytest.mark.parametrize(
    ("flags", "accepted"),
    [
        ("", "text dim two reasoned"),
        ("--tool-choice required", "dim two"),
        ("--tool-choice dim --no-strict", "dim loose"),
        ("--tool-choice required --single --reasoning qwen3", "dim reasoned"),
    ],
)
@pytest.mark.parametrize("kind", ["gbnf", "structural-tag"])
def test_either_kind_is_printed(callsift, kind, flags, accepted):
    status, out, _ = callsift(f"grammar --parser hermes --tools t --format {kind} {flags}", FILES)
    grammar = Recognizer(out if kind == "gbnf" else json.loads(out))
    assert (status, [key for key in TEXTS if grammar.accepts(TEXTS[key])]) == (0, accepted.split())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--parser any", "only reads"),
        ("--parser hermes --tool-choice none", "nothing to constrain"),
        ("--parser hermes --tool-choice dom", "not one of the tools"),
    ],
)
def test_misuse_is_one_line(callsift, flags, cause):
    status, out, error = callsift(f"grammar --tools t {flags}", FILES)
    assert (status, out, cause in error) == (2, "", True)
