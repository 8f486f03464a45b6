"""The files of a new plugin's package."""

import json
import re
from importlib.metadata import distribution

from callsift.cli._starting_point import StartingPoint
from callsift.testing import check_round_trips

_PYPROJECT = """\
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "callsift-{name}"
version = "0.1.0"
description = "callsift parsers for {name}"
requires-python = ">=3.11"
dependencies = ["callsift"]

[project.optional-dependencies]
test = ["pytest>=8"]

[project.entry-points."callsift.parsers"]
"{name}" = "{module}"

[tool.setuptools]
py-modules = ["{module}"]
"""
_TEST = """\
from pathlib import Path

import pytest

import callsift
from callsift.testing import check_case, check_round_trips, load_cases

CASES = load_cases(Path(__file__).with_name("cases.jsonl"))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_case(case):
    check_case(case)


def test_what_is_written_comes_back():
"""
_ANY_MESSAGE = "    check_round_trips(callsift.load({names}))\n"
_LISTED_MESSAGES = """\
    # The format cannot hold every message that the kit makes up, so these are the cases' own.
    parser = callsift.load({names})
    written = (case for case in CASES if case.id.startswith("written"))
    messages = [parser.parse(case.text, tools=case.tools, prompt="") for case in written]
    check_round_trips(parser, messages)
"""
_PRE_COMMIT = """\
repos:
  - repo: local
    hooks:
      - id: parser-lint
        name: parser-lint
        entry: parser-lint
        language: python
        additional_dependencies: [{callsift}]
        types: [python]
        require_serial: true
"""
_GITIGNORE = "__pycache__/\n*.egg-info/\n.pytest_cache/\n.venv/\nbuild/\ndist/\n"
_README = """\
# callsift-{name}

The parser `{name}` for callsift, declared in `{module}.py`. {origin}

```sh
pip install -e '.[test]'
pytest
```

Once it is installed, `callsift.load({names})` finds it, and vLLM and SGLang offer it as
`callsift_{name}`. Add the model's real outputs to `cases.jsonl`, which has none yet.

After you edit a form, `callsift new {name} --update-cases` writes the cases `written-...` and
`cut-off` anew, and keeps all others. The pre-commit hook installs its own callsift, from where
the author's came; change that in `.pre-commit-config.yaml` if others cannot reach it.
"""


def plugin_files(name: str, start: StartingPoint) -> dict[str, str]:
    stem = re.sub(r"\W", "_", name.lower())
    tool, style = (f'"{name}"' if half else None for half in start.halves)
    words = {"name": name, "module": f"callsift_{stem}", "origin": start.origin}
    words["names"] = f"{tool}, {style}" if style else f"{tool}"
    law = _ANY_MESSAGE if _holds_any_message(start) else _LISTED_MESSAGES
    return {
        "pyproject.toml": _PYPROJECT.format(**words),
        f"callsift_{stem}.py": start.halves.source(f"The format of {name}. {start.origin}"),
        "cases.jsonl": "".join(json.dumps(case) + "\n" for case in start.cases),
        f"test_{stem}.py": (_TEST + law).format(**words),
        ".pre-commit-config.yaml": _PRE_COMMIT.format(callsift=json.dumps(_own_requirement())),
        ".gitignore": _GITIGNORE,
        "README.md": _README.format(**words),
    }


def _own_requirement() -> str:
    """Name this callsift for pip: by its repository or its folder, if it came from one."""
    own = distribution("callsift")
    origin = json.loads(own.read_text("direct_url.json") or "{}")
    if commit := origin.get("vcs_info"):
        return f"callsift @ {commit['vcs']}+{origin['url']}@{commit['commit_id']}"
    return f"callsift @ {origin['url']}" if origin else f"callsift=={own.version}"


def _holds_any_message(start: StartingPoint) -> bool:
    try:
        check_round_trips(start.parser)
    except AssertionError:
        return False
    return True
