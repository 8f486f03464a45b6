"""The invariants that every trace keeps."""

from itertools import pairwise
from typing import Any

from callsift import Message, Trace

_BROKEN = ("malformed", "truncated")


def broken_invariant(trace: Trace, parsed: Message) -> str:
    """Describe the first invariant that a trace breaks, given what `parse` made of its output."""
    message, spans = trace.message, trace.spans
    if _without_ids(message) != _without_ids(parsed):
        return f"the trace has the message {message!r}, and parse gives {parsed!r}"
    if not _is_tiling([span.chars for span in spans], len(trace.text)):
        return f"the spans do not tile the text: {spans!r}"
    tokens = [span.tokens for span in spans if span.tokens]
    if tokens and not _is_tiling(tokens, tokens[-1][1]):
        return f"the spans do not tile the tokens: {spans!r}"
    for kind in ("content", "reasoning"):
        spelled = "".join(trace.text[slice(*span.chars)] for span in spans if span.kind == kind)
        if spelled != (getattr(message, kind) or ""):
            return f"the {kind} spans spell {spelled!r}, and not {getattr(message, kind)!r}"
    made = [
        attempt
        for attempt in trace.attempts
        if attempt.status not in _BROKEN
        and all(problem.code != "refused_call" for problem in attempt.problems)
    ]
    if [attempt.name for attempt in made] != [call.name for call in message.tool_calls]:
        return f"the attempts are not the calls of the message: {trace.attempts!r}"
    calls = {span.chars for span in spans if span.kind == "call"}
    if not {one.chars for one in made} <= calls <= {one.chars for one in trace.attempts}:
        return f"the call spans are not the attempts: {spans!r}, {trace.attempts!r}"
    if any(one.chars[1] > later.chars[0] for one, later in pairwise(trace.attempts)):
        return f"attempts overlap: {trace.attempts!r}"
    places = [one.chars for one in trace.attempts] + [one.chars for one in trace.deviations]
    if not all(0 <= start <= end <= len(trace.text) for start, end in places):
        return f"a place lies outside the text: {places!r}"
    return "it is exact in spite of a problem" if message.problems and trace.is_exact else ""


def _is_tiling(ranges: list[tuple[int, int]], size: int) -> bool:
    borders = [0, *(end for _, end in ranges)]
    return ranges == list(pairwise(borders)) and borders == sorted(borders) and borders[-1] == size


def _without_ids(message: Message) -> tuple[Any, ...]:
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    return message.content, message.reasoning, calls, message.finish_reason, message.problems
