"""One output in a host: a stream, and what a server needs after it."""

from collections.abc import Sequence
from typing import Protocol

from callsift import Event, Parser
from callsift.servers._reporting.reporter import Reporter
from callsift.servers._wires.endings import Ending, with_cut_calls_as_text


class Readable(Protocol):
    """A stream, or something that stands around one."""

    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]: ...
    def finish(self, reason: Ending) -> list[Event]: ...


def ends_a_call(parser: Parser, stop_string: str) -> bool:
    """Whether a request's stop string is a marker that ends a call, and so cuts none short."""
    tool = parser.tool_format
    if tool is None:
        return False
    ends = tool.call_end, tool.section_end, tool.stop_tokens, getattr(tool, "body_end", ())
    return stop_string.strip() in tool.markers(*ends)


class ReportedStream:
    """A stream whose problems are logged, counted and captured."""

    def __init__(self, stream: Readable, reporter: Reporter) -> None:
        self._stream, self._reporter = stream, reporter

    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]:
        reporter = self._reporter
        if reporter.text is not None:
            reporter.text.append(delta)
        if events := self._stream.feed(delta, token_ids):
            reporter.note(events)
        return events

    def feed_ids(self, token_ids: Sequence[int]) -> list[Event]:
        reporter = self._reporter
        if reporter.text is not None:
            reporter.token_ids += token_ids
        events: list[Event] = self._stream.feed_ids(token_ids)  # type: ignore[attr-defined]
        if events:
            reporter.note(events)
        return events

    def finish(self, reason: Ending) -> list[Event]:
        events = with_cut_calls_as_text(self._stream.finish(reason), reason)
        self._reporter.note(events)
        self._reporter.finish(reason)
        return events
