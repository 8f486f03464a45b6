"""One output on its way through a host: a stream, with what every host needs around it."""

from collections.abc import Sequence

from callsift import CallEnd, Event, Parser, Problem
from callsift.servers._hosts.capture import capture
from callsift.servers._hosts.metrics import count_call, count_problem
from callsift.servers._hosts.request import Request
from callsift.servers._hosts.screen import Ending, Readable, Screened
from callsift.servers._hosts.settings import capture_path, logger, logs_text

_LOGGED_TEXT = 2000  # characters


def label_of(parser: Parser) -> str:
    """Return the name by which logs and counters know a parser."""
    half = parser.tool_format or parser.reasoning_style
    return half.name if half else "none"


class Reply(Screened):
    """Also logs, counts and captures what the stream finds."""

    def __init__(self, parser: Parser, request: Request, stream: Readable) -> None:
        super().__init__(stream, request.only)
        self._parser, self._request = parser, request
        self._text: list[str] | None = [] if capture_path() else None
        self._codes: list[str] = []

    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]:
        if self._text is not None:
            self._text.append(delta)
        events = self._stream.feed(delta, token_ids)
        return events and self._review(events)

    def finish(self, reason: Ending) -> list[Event]:
        events = super().finish(reason)
        if self._text is not None and self._codes:
            capture(self._parser, self._request, "".join(self._text), reason, self._codes)
        return events

    def _review(self, events: list[Event]) -> list[Event]:
        if self._only is not None:
            events = super()._review(events)
        for event in events:
            if type(event) is Problem:
                self._report(event)
            elif type(event) is CallEnd:
                count_call(label_of(self._parser))
        return events

    def _report(self, problem: Problem) -> None:
        label, request_id = label_of(self._parser), self._request.id
        self._codes.append(problem.code)
        count_problem(label, problem.code)
        where = f" in request {request_id!r}" if request_id else ""
        text = f": {problem.text[:_LOGGED_TEXT]!r}" if logs_text() else ""
        logger.warning("callsift %s: %s%s: %s%s", label, problem.code, where, problem.message, text)
