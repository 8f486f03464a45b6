"""Coverage-guided fuzzing with atheris: `python -m tests.fuzz engine|short|linter [flags]`."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["callsift"]):
    from tests.fuzz import engine, linter, short_calls
    from tests.support import built_in

    built_in("tool")  # the declarations are imported on first use


def run(data: bytes) -> None:
    choices = atheris.FuzzedDataProvider(data)

    def below(limit: int) -> int:
        return choices.ConsumeIntInRange(0, limit - 1)

    if target == "engine":
        engine.exercise(below)
    elif target == "short":
        short_calls.exercise(below)
    else:
        linter.exercise(below, Path(scratch))


if sys.argv[1:2] not in (["engine"], ["short"], ["linter"]):
    sys.exit(__doc__)
target = sys.argv.pop(1)
with tempfile.TemporaryDirectory() as scratch:
    atheris.Setup(sys.argv, run)
    atheris.Fuzz()
