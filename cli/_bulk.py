"""`callsift parse --jsonl`: a file of recorded outputs, in constant memory."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from callsift import Message, Parser, Request, available_reasoning, load
from callsift.cli._cut_calls import cut_call
from callsift.cli._entries import entries
from callsift.cli._formats import is_any
from callsift.cli._inputs import arriving_text, parse_json, tools_in
from callsift.cli._records import LoggedOutput, outputs_in
from callsift.cli._terminal import printable, to_json
from callsift.servers.openai import assistant_message

_load = cache(load)


def parse_lines(parser: Parser | None, name: str, defaults: dict[str, Any]) -> int:
    """Print one line for each output. Return 1 if any entry could not be read.

    Without a `parser`, each entry may name its own.
    """
    from tqdm import tqdm

    problems: Counter[str] = Counter()
    outputs = calls = bad = 0
    size = None if name == "-" else Path(name).stat().st_size or None
    with tqdm(total=size, unit="B", unit_scale=True, disable=None, leave=False) as progress:
        for number, entry in entries(arriving_text(name, "surrogateescape", progress.update)):
            try:
                results = list(_parse_entry(parser, entry, defaults))
            except (ValueError, TypeError) as error:
                bad += 1
                progress.write(printable(f"callsift: line {number}: {error}"), file=sys.stderr)
                continue
            for result in results:
                outputs, calls = outputs + 1, calls + len(result.get("tool_calls", ()))
                problems.update(problem["code"] for problem in result["problems"])
                print(to_json({"line": number, **result}))
    print(f"{outputs} outputs, {calls} calls, {bad} bad lines", file=sys.stderr)
    for code, count in problems.most_common():
        print(f"{code}: {count}", file=sys.stderr)
    return 1 if bad else 0


def _parse_entry(
    parser: Parser | None, entry: str, defaults: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    try:
        entry.encode()
    except UnicodeError:
        raise ValueError("it is not UTF-8 text") from None
    outputs = outputs_in(record := parse_json(entry, "it"))
    record = record if isinstance(record, dict) else {}
    parser, request = parser or _named_by(record), _request(record, defaults)
    for output in outputs:
        yield {
            **{key: record[key] for key in ("id", "custom_id") if key in record},
            **({} if output.choice is None else {"choice": output.choice}),
            **_parse(parser, output, request, defaults["finish_reason"]),
        }


def _request(record: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    prompts = (record.get("prompt_tail"), record.get("prompt"), defaults["prompt"])
    thinking, tools = record.get("thinking"), record.get("tools")
    keywords: dict[str, Any] = {
        "tool_choice": "none" if record.get("tool_choice") == "none" else "auto",
        "thinking": thinking if isinstance(thinking, bool) else None,
        "tools": defaults["tools"] if tools is None else tools_in(tools, "tools"),
        "prompt": next((prompt for prompt in prompts if isinstance(prompt, str)), None),
    }
    if response_format := record.get("response_format"):
        keywords = {"request": Request(**keywords, response_format=response_format)}
    return keywords | {"schemas": record.get("schemas") or defaults["schemas"]}


def _parse(
    parser: Parser, output: LoggedOutput, request: dict[str, Any], usual: Any
) -> dict[str, Any]:
    reasoning = output.parsed.get("reasoning_content") or output.parsed.get("reasoning")
    past_reasoning: dict[str, Any] = {"prompt": "", "thinking": False} if reasoning else {}
    request, ending = request | past_reasoning, output.ending or usual
    stream = parser.stream(**request, whole_calls=True)
    message = Message.from_events(stream.feed(output.text) + stream.finish(ending))
    result = assistant_message(message)
    if isinstance(reasoning, str):
        result["reasoning"] = reasoning + result.get("reasoning", "")
    if isinstance(parsed := output.parsed.get("tool_calls"), list) and parsed:
        result["tool_calls"] = parsed + result.get("tool_calls", [])
    if cut := cut_call(parser, output.text, ending, request, message):
        result["cut_call"] = cut
    has_called = message.finish_reason == "stop" and "tool_calls" in result
    return {
        **result,
        **({"format": stream.format_found} if is_any(parser) and stream.format_found else {}),
        "finish_reason": "tool_calls" if has_called else message.finish_reason,
        "problems": [asdict(problem) for problem in message.problems],
    }


def _named_by(record: dict[str, Any]) -> Parser:
    """In some logs `reasoning` is the text of it, and no name."""
    names = [record.get("parser"), record.get("reasoning")]
    if not names[0] and not (names[1] and names[1] in (*available_reasoning(), "any")):
        return _load("any")
    if not all(isinstance(name, str | None) for name in names):
        raise ValueError("its parser and its reasoning must be names")
    return _load(*names)
