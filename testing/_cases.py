"""The fixture format: one JSON object on each line."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from callsift import FinishReason
from callsift._text.files import read_text

_TEXT_OR_NULL = (str, type(None))
_FIELDS: dict[str, tuple[type, ...]] = {
    "id": (str,),
    "text": (str,),
    "expected": (dict,),
    "parser": _TEXT_OR_NULL,
    "reasoning": _TEXT_OR_NULL,
    "prompt_tail": _TEXT_OR_NULL,
    "tools": (list, type(None)),
    "finish": _TEXT_OR_NULL,
    "thinking": (bool, type(None)),
}


@dataclass(frozen=True, repr=False)
class Case:
    """An output, its request, and the message that it must give."""

    id: str
    text: str
    expected: dict[str, Any]
    parser: str | None = None
    reasoning: str | None = None
    prompt_tail: str | None = None
    tools: list[Any] | None = None
    finish: FinishReason = "stop"
    thinking: bool | None = None

    def __repr__(self) -> str:
        return self.id


def load_cases(path: str | os.PathLike[str]) -> list[Case]:
    """Read a fixture file, or every `.jsonl` file in a folder."""
    files = sorted(Path(path).glob("*.jsonl")) if Path(path).is_dir() else [Path(path)]
    cases = []
    for file in files:
        for number, line in enumerate(read_text(file).split("\n"), 1):
            try:
                cases += [_case(json.loads(line))] if line.strip() else []
            except ValueError as error:
                raise ValueError(f"{file}:{number}: {error}") from None
    if not cases:
        raise ValueError(f"{path} holds no case")
    return cases


def _case(record: object) -> Case:
    if not isinstance(record, dict):
        raise ValueError("a case must be a JSON object")
    for field, types in _FIELDS.items():
        if not isinstance(record.get(field), types):
            raise ValueError(f"{field!r} is missing or is no {types[0].__name__}")
    if (record.get("finish") or "stop") not in get_args(FinishReason):
        raise ValueError(f"'finish' must be one of {get_args(FinishReason)}")
    if unknown := set(record["expected"]) - {"content", "reasoning", "tool_calls", "problems"}:
        raise ValueError(f"'expected' has the unknown key {min(unknown)!r}")
    return Case(**{field: record[field] for field in _FIELDS if record.get(field) is not None})
