"""`callsift parse --jsonl`: a file of recorded outputs, in constant memory."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from callsift import Parser, load
from callsift.cli._inputs import arriving_text, parse_json, tools_in
from callsift.cli._terminal import printable, to_json
from callsift.servers.openai import assistant_message

_TEXT_KEYS = ("text", "output", "completion", "response", "generated_text")
_load = cache(load)


def parse_lines(parser: Parser | None, name: str, defaults: dict[str, Any]) -> int:
    """Print one line for each line read. Return 1 if any could not be read.

    Without a `parser`, each line names its own.
    """
    from tqdm import tqdm

    problems: Counter[str] = Counter()
    outputs = calls = bad = 0
    size = None if name == "-" else Path(name).stat().st_size or None
    with tqdm(total=size, unit="B", unit_scale=True, disable=None, leave=False) as progress:
        for number, line in enumerate(
            _lines(arriving_text(name, "surrogateescape", progress.update)), 1
        ):
            if not line.strip():
                continue
            try:
                result = _parse_line(parser, line, defaults)
            except (ValueError, TypeError) as error:
                bad += 1
                progress.write(printable(f"callsift: line {number}: {error}"), file=sys.stderr)
                continue
            outputs, calls = outputs + 1, calls + len(result.get("tool_calls", ()))
            problems.update(problem["code"] for problem in result["problems"])
            print(to_json({"line": number, **result}))
    print(f"{outputs} outputs, {calls} calls, {bad} bad lines", file=sys.stderr)
    for code, count in problems.most_common():
        print(f"{code}: {count}", file=sys.stderr)
    return 1 if bad else 0


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    unfinished: list[str] = []
    for piece in pieces:
        *ends, rest = piece.split("\n")
        for end in ends:
            yield "".join([*unfinished, end])
            unfinished = []
        unfinished.append(rest)
    yield "".join(unfinished)


def _parse_line(parser: Parser | None, line: str, defaults: dict[str, Any]) -> dict[str, Any]:
    try:
        line.encode()
    except UnicodeError:
        raise ValueError("it is not UTF-8 text") from None
    record = parse_json(line.removeprefix("\ufeff"), "it")  # joined files keep their BOMs
    record = {"text": record} if isinstance(record, str) else record
    texts = [record.get(key) for key in _TEXT_KEYS] if isinstance(record, dict) else []
    text = next((text for text in texts if isinstance(text, str)), None)
    if text is None:
        raise ValueError(f"expected a string, or an object with one of {', '.join(_TEXT_KEYS)}")
    prompts = (record.get("prompt_tail"), record.get("prompt"), defaults["prompt"])
    finish = record.get("finish_reason") or record.get("finish") or defaults["finish_reason"]
    thinking = record.get("thinking")
    message = (parser or _named_by(record)).parse(
        text,
        tool_choice="none" if record.get("tool_choice") == "none" else "auto",
        thinking=thinking if isinstance(thinking, bool) else None,
        tools=defaults["tools"]
        if record.get("tools") is None
        else tools_in(record["tools"], "tools"),
        prompt=next((prompt for prompt in prompts if isinstance(prompt, str)), None),
        finish_reason="stop" if finish == "tool_calls" else finish,
    )
    return {
        **({"id": record["id"]} if "id" in record else {}),
        **assistant_message(message),
        "finish_reason": message.finish_reason,
        "problems": [asdict(problem) for problem in message.problems],
    }


def _named_by(record: dict[str, Any]) -> Parser:
    names = record.get("parser"), record.get("reasoning")
    if not any(names) or not all(isinstance(name, str | None) for name in names):
        raise ValueError("it names no parser; give --parser, --reasoning or both")
    return _load(*names)
