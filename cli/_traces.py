"""What the command shows of a trace."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

from callsift import Trace

_BROKEN = ("malformed", "truncated")


def trace_keywords(request: dict[str, Any]) -> dict[str, Any]:
    """No output is exact unless its schemas were checked."""
    return request | {"schemas": "check"} if request["schemas"] == "ignore" else request


def as_record(trace: Trace) -> dict[str, Any]:
    parts = {name: getattr(trace, name) for name in ("spans", "attempts", "deviations")}
    return {"is_exact": trace.is_exact} | {k: list(map(asdict, v)) for k, v in parts.items()}


def cut_call(trace: Trace) -> dict[str, Any] | None:
    """Return what the call in which an output ends had so far. It is for the eye, not to be run."""
    last = trace.attempts[-1] if trace.attempts else None
    if last and last.status == "truncated" and last.name:
        return {"name": last.name, "arguments": last.arguments}
    return None


def labelled(trace: Trace) -> Iterator[tuple[str, str]]:
    """Yield the text in pieces, each after its kind, or after `problem` if it is broken."""
    labels: list[str] = [span.kind for span in trace.spans for _ in range(*span.chars)]
    broken = [one.chars for one in trace.attempts if one.status in _BROKEN]
    in_calls = {one.chars for one in trace.attempts}
    strays = {one.chars for one in trace.deviations if one.code == "stray_marker"} - in_calls
    for start, end in (*broken, *strays):
        labels[start:end] = ["problem"] * (end - start)
    for label, run in groupby(zip(labels, trace.text, strict=True), key=lambda pair: pair[0]):
        yield label, "".join(char for _, char in run)
