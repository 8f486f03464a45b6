"""One output on its way through a host: a stream, with what every host needs around it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Protocol, TypeAlias

from callsift import (
    CallAbort,
    CallArguments,
    CallEnd,
    CallStart,
    Content,
    Event,
    FinishReason,
    Parser,
    Problem,
)
from callsift.servers._hosts.capture import capture
from callsift.servers._hosts.metrics import count_call, count_problem
from callsift.servers._hosts.request import Request
from callsift.servers._hosts.settings import capture_path, logger, logs_text

Ending: TypeAlias = FinishReason | Literal["unknown"]

_LOGGED_TEXT = 2000  # characters


class Readable(Protocol):
    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]: ...
    def finish(self, reason: Ending) -> list[Event]: ...


def label_of(parser: Parser) -> str:
    """Return the name by which logs and counters know a parser."""
    half = parser.tool_format or parser.reasoning_style
    return half.name if half else "none"


class Reply:
    """Logs, counts and captures what the stream finds, and holds it to the tool choice."""

    def __init__(self, parser: Parser, request: Request, stream: Readable) -> None:
        self._parser, self._request, self._stream = parser, request, stream
        self._text: list[str] | None = [] if capture_path() else None
        self._codes: list[str] = []
        self._refused: list[int] = []  # the indexes of calls that the request does not allow

    def feed(self, text: str, token_ids: Sequence[int] | None = None) -> list[Event]:
        if self._text is not None:
            self._text.append(text)
        return self._review(self._stream.feed(text, token_ids))

    def finish(self, reason: Ending) -> list[Event]:
        events = self._review(self._stream.finish(reason))
        if self._text is not None and self._codes:
            capture(self._parser, self._request, "".join(self._text), reason, self._codes)
        if reason not in ("stop", "unknown"):
            return events
        # No wire carries problems, and no `length` tells the client that a call is missing.
        cut = [e.text for e in events if type(e) is Problem and e.code == "truncated_call"]
        return [*events[:-1], *map(Content, filter(None, cut)), events[-1]]

    def _review(self, events: list[Event]) -> list[Event]:
        if self._request.only is not None:
            events = [kept for event in events if (kept := self._if_allowed(event))]
        for event in events:
            if type(event) is Problem:
                self._report(event)
            elif type(event) is CallEnd:
                count_call(label_of(self._parser))
        return events

    def _if_allowed(self, event: Event) -> Event | None:
        """Leave out a call that `tool_choice` rules out. It can come only if no grammar holds."""
        if type(event) is CallStart and event.name not in (self._request.only or ()):
            self._refused.append(event.index)
            return Problem("refused_call", "tool_choice does not allow this tool", event.name)
        if self._refused and isinstance(event, CallStart | CallArguments | CallEnd | CallAbort):
            is_refused = event.index == self._refused[-1]
            return None if is_refused else replace(event, index=event.index - len(self._refused))
        return event

    def _report(self, problem: Problem) -> None:
        label, request_id = label_of(self._parser), self._request.id
        self._codes.append(problem.code)
        count_problem(label, problem.code)
        where = f" in request {request_id!r}" if request_id else ""
        text = f": {problem.text[:_LOGGED_TEXT]!r}" if logs_text() else ""
        logger.warning("callsift %s: %s%s: %s%s", label, problem.code, where, problem.message, text)
