"""Writing a plugin's generated cases anew, after its form has been edited."""

import json
import re
from pathlib import Path

import callsift
from callsift.cli._inputs import whole_text
from callsift.cli._starting_point import made_cases
from callsift.testing import check_case, load_cases

_IS_GENERATED = re.compile(r"written-\d+|cut-off").fullmatch


def update_cases(name: str, file: Path) -> str:
    """Keep every other line as it is, and return a report."""
    lines = [line for line in whole_text(str(file)).split("\n") if line.strip()]
    cases = load_cases(file)
    tool = name if name in callsift.available(broken=True) else None
    style = name if name in callsift.available_reasoning(broken=True) else None
    if not (tool or style):
        raise ValueError(f"no parser is called {name!r}; install its package with `pip install -e`")
    parser = callsift.load(tool, style)
    made = [json.dumps(case) for case in made_cases(parser, tool, style)]
    kept = {
        line: case for line, case in zip(lines, cases, strict=True) if not _IS_GENERATED(case.id)
    }
    draft = file.with_suffix(".new")
    draft.write_text("".join(f"{line}\n" for line in (*kept, *made)), "utf-8", newline="\n")
    draft.replace(file)
    report = f"Wrote {len(made)} cases in {file}, and kept {len(kept)}."
    for case in kept.values():
        try:
            check_case(case)
        except AssertionError:
            report += f"\nThe parser now fails {case.id}. Mend the form, or remove that case."
    return report
