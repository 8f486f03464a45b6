"""`schemas="fit"` on real schemas: `python -m benchmarks.bfcl FOLDER`.

The folder holds the package `bfcl-eval`, of the Berkeley Function Calling Leaderboard (Apache-2.0).
Each expected call is parsed as it is, and once more with every value that is no string given as its
JSON. Exits 1 if a valid call is changed, or if a mended one is not the expected one.
"""

import json
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tests.support import calls_of, codes_of, load, streamed

_SETS = ("simple_python", "multiple", "parallel", "parallel_multiple")
_SETS += ("live_simple", "live_multiple", "live_parallel", "live_parallel_multiple")


def expected_calls(data: Path) -> Iterator[tuple[list, str, dict]]:
    for name in _SETS:
        (questions,) = data.glob(f"BFCL_v?_{name}.json")
        files = questions, data / "possible_answer" / questions.name
        lines = (file.read_text(encoding="utf-8").splitlines() for file in files)
        for question, answer in zip(*lines, strict=True):
            for call in json.loads(answer)["ground_truth"]:
                ((tool, choices),) = call.items()
                yield json.loads(question)["function"], tool, _first_choice(choices)


def _first_choice(value):
    """Each key has a list of the values that count as right, in which "" means to leave it out."""
    if isinstance(value, dict):
        listed = {key: each if isinstance(each, list) else [each] for key, each in value.items()}
        return {
            key: _first_choice(each[0]) for key, each in listed.items() if each and each[0] != ""
        }
    return [*map(_first_choice, value)] if isinstance(value, list) else value


def fitted(tools: list, name: str, arguments: dict):
    text = f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"
    pieces = (text[at : at + 4] for at in range(0, len(text), 4))
    return streamed(load("hermes"), pieces, tools=tools, schemas="fit")


def main(folder: str) -> int:
    counts = Counter(dict.fromkeys(("changed though valid", "mended wrongly"), 0))
    with warnings.catch_warnings(record=True) as unreadable:
        warnings.simplefilter("always")
        for tools, name, arguments in expected_calls(Path(folder) / "bfcl_eval" / "data"):
            counts["calls"] += 1
            if codes := codes_of(message := fitted(tools, name, arguments)):
                counts["that break their own schema"] += 1
                counts["of which are mended"] += "invalid_arguments" not in codes
                continue
            counts["changed though valid"] += calls_of(message) != [(name, arguments)]
            given = {k: v if isinstance(v, str) else json.dumps(v) for k, v in arguments.items()}
            if given != arguments:
                counts["given with strings"] += 1
                ((_, found),) = calls_of(message := fitted(tools, name, given))
                counts["restored"] += found == arguments
                counts["valid with the strings"] += (
                    found != arguments and "invalid_arguments" not in codes_of(message)
                )
                counts["mended wrongly"] += any(
                    found[k] not in (given[k], arguments[k]) for k in given
                )
    print(*(f"{label}: {count:,}" for label, count in counts.items()), sep="\n")
    print(f"schemas that cannot be read: {len(unreadable)}")
    return bool(counts["changed though valid"] or counts["mended wrongly"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
