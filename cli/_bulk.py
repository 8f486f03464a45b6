"""`callsift parse --jsonl`: a file of recorded outputs, in constant memory."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from callsift import Message, Parser, Request, Vocab, available_reasoning, load
from callsift.cli._entries import entries
from callsift.cli._formats import is_any, read
from callsift.cli._inputs import arriving_text, parse_json, tools_in
from callsift.cli._records import LoggedOutput, outputs_in
from callsift.cli._terminal import printable, to_json
from callsift.cli._traces import as_record, cut_call, trace_keywords
from callsift.servers._repair.replay import replayed
from callsift.servers._reporting.capture import CAPTURE_VERSION
from callsift.servers.openai import assistant_message

_PROMPT_ID_KEYS = ("prompt_ids", "prompt_token_ids")
_OF_A_CAPTURE = ("tool_choice", "parallel_tool_calls", "stored")
_COMMONEST = 10  # deviations in the summary


class LogReader:
    """Without a `parser`, each entry may name its own. Without a `vocab`, only its text is read."""

    def __init__(
        self, parser: Parser | None, vocab: Vocab | None, defaults: dict[str, Any], *, traces: bool
    ) -> None:
        self._parser, self._vocab, self._defaults, self._traces = parser, vocab, defaults, traces
        self._load = cache(partial(load, vocab=vocab))
        self._outputs = self._calls = self._exact = self._bad = 0
        self._problems: Counter[str] = Counter()
        self._deviations: Counter[str] = Counter()  # outputs that have each

    def parse_lines(self, name: str) -> int:
        """Print one line for each output. Return 1 if any entry could not be read."""
        from tqdm import tqdm

        size = None if name == "-" else Path(name).stat().st_size or None
        with tqdm(total=size, unit="B", unit_scale=True, disable=None, leave=False) as progress:
            for number, entry in entries(arriving_text(name, "surrogateescape", progress.update)):
                try:
                    results = list(self._parse_entry(entry))
                except (ValueError, TypeError) as error:
                    self._bad += 1
                    progress.write(printable(f"callsift: line {number}: {error}"), file=sys.stderr)
                    continue
                for result in results:
                    self._count(result)
                    print(to_json({"line": number, **result}))
        print(*self._summary(), sep="\n", file=sys.stderr)
        return 1 if self._bad else 0

    def _count(self, result: dict[str, Any]) -> None:
        self._outputs += 1
        self._calls += len(result.get("tool_calls", ()))
        self._exact += result.get("is_exact", 0)
        self._problems.update(problem["code"] for problem in result["problems"])
        self._deviations.update(sorted({one["code"] for one in result.get("deviations", ())}))

    def _summary(self) -> Iterator[str]:
        yield f"{self._outputs} outputs, {self._calls} calls, {self._bad} bad lines"
        yield from (f"{code}: {count}" for code, count in self._problems.most_common())
        if self._traces and self._outputs:
            yield f"{self._exact} of {self._outputs} exact ({self._exact / self._outputs:.1%})"
            for code, count in self._deviations.most_common(_COMMONEST):
                yield f"deviation {code}: in {count} ({count / self._outputs:.1%})"

    def _parse_entry(self, entry: str) -> Iterator[dict[str, Any]]:
        try:
            entry.encode()
        except UnicodeError:
            raise ValueError("it is not UTF-8 text") from None
        outputs = outputs_in(record := parse_json(entry, "it"))
        record = record if isinstance(record, dict) else {}
        parser = self._parser or self._load(*_names_in(record))
        prompt_ids = next(filter(None, map(record.get, _PROMPT_ID_KEYS)), None)
        if self._vocab and isinstance(prompt_ids, list):
            record["prompt_tail"] = parser.prompt_from_ids(prompt_ids)
        request = _request(record, self._defaults)
        request = trace_keywords(request) if self._traces else request
        for output in outputs:
            result = {key: record[key] for key in ("id", "custom_id") if key in record}
            if output.choice is not None:
                result["choice"] = output.choice
            if isinstance(record.get("back_end"), list) and not self._traces:
                yield result | _replay(parser, record["back_end"], output, request)
            else:
                yield result | self._parse(parser, output, request)

    def _parse(
        self, parser: Parser, output: LoggedOutput, request: dict[str, Any]
    ) -> dict[str, Any]:
        ending: Any = output.ending or self._defaults["finish_reason"]
        trace = found = None
        if self._vocab and output.token_ids:  # they have all that a server took out of the text
            trace = parser.trace("", output.token_ids, ending, **request)
            output = output._replace(text=trace.text, parsed={})
        elif output.token_ids and not (output.text or output.parsed):
            raise ValueError("it has only token ids, which need --tokenizer")
        reasoning = output.parsed.get("reasoning_content") or output.parsed.get("reasoning")
        request = request | {"prompt": "", "thinking": False} if reasoning else request
        if self._traces and not trace:
            trace = parser.trace(output.text, None, ending, **request)
        if is_any(parser) or not trace:
            message, stream = read(parser, output.text, ending, request)
            found = is_any(parser) and stream.format_found
        if not trace and any(problem.code == "truncated_call" for problem in message.problems):
            trace = parser.trace(output.text, None, ending, **request)
        message = trace.message if trace else message
        result = assistant_message(message)
        if isinstance(reasoning, str):
            result["reasoning"] = reasoning + result.get("reasoning", "")
        if isinstance(parsed := output.parsed.get("tool_calls"), list) and parsed:
            result["tool_calls"] = parsed + result.get("tool_calls", [])
        if cut := trace and cut_call(trace):
            result["cut_call"] = cut
        return {
            **result,
            **({"format": found} if found else {}),
            **_outcome(message, has_calls="tool_calls" in result),
            **({"text": trace.text} | as_record(trace) if trace and self._traces else {}),
        }


def _replay(
    parser: Parser, given: list[object], output: LoggedOutput, keywords: dict[str, Any]
) -> dict[str, Any]:
    """The proxy's capture has all that the back end gave, which is repaired again."""
    ending = output.ending or "unknown"
    message = replayed(parser, keywords["request"], keywords["schemas"], given, ending)
    return assistant_message(message) | _outcome(message, has_calls=bool(message.tool_calls))


def _outcome(message: Message, *, has_calls: bool) -> dict[str, Any]:
    has_called = has_calls and message.finish_reason == "stop"
    return {
        "finish_reason": "tool_calls" if has_called else message.finish_reason,
        "problems": [asdict(problem) for problem in message.problems],
    }


def _request(record: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    prompts = (record.get("prompt_tail"), record.get("prompt"), defaults["prompt"])
    thinking, tools = record.get("thinking"), record.get("tools")
    capture_version = record.get("version", 1) if "problems" in record else None
    if isinstance(tools, str):  # as a data set keeps them, whose columns have one type each
        tools = parse_json(tools, "its `tools`") if tools.strip() else None
    if tools == [] and capture_version == 1:  # which lists unknown tools so
        tools = None
    request = Request(
        defaults["tools"] if tools is None else tools_in(tools, "tools"),
        "none" if record.get("tool_choice") == "none" else "auto",
        response_format=record.get("response_format") or None,
        prompt=next((prompt for prompt in prompts if isinstance(prompt, str)), None),
        thinking=thinking if isinstance(thinking, bool) else None,
    )
    if capture_version == CAPTURE_VERSION:
        request = replace(request, **{key: record[key] for key in _OF_A_CAPTURE if key in record})
    return {"request": request, "schemas": record.get("schemas") or defaults["schemas"]}


def _names_in(record: dict[str, Any]) -> list[Any]:
    """In some logs `reasoning` is the text of it, and no name."""
    names = [record.get("parser"), record.get("reasoning")]
    if not names[0] and not (names[1] and names[1] in (*available_reasoning(), "any")):
        return ["any"]
    if not all(isinstance(name, str | None) for name in names):
        raise ValueError("its parser and its reasoning must be names")
    return names
