"""Fitting a stream's events to a request, and to a wire that carries no problems."""

from collections.abc import Collection, Sequence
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
    Problem,
)

Ending: TypeAlias = FinishReason | Literal["unknown"]


class Readable(Protocol):
    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]: ...
    def finish(self, reason: Ending) -> list[Event]: ...


class Screened:
    """A stream whose calls may have `only` these names, if any are given."""

    def __init__(self, stream: Readable, only: Collection[str] | None) -> None:
        self._stream, self._only = stream, only
        self._refused: list[int] = []  # the indexes of calls that the request does not allow

    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]:
        return self._review(self._stream.feed(delta, token_ids))

    def finish(self, reason: Ending) -> list[Event]:
        events = self._review(self._stream.finish(reason))
        if reason not in ("stop", "unknown"):
            return events
        # No wire carries problems, and no `length` tells the client that a call is missing.
        cut = [e.text for e in events if type(e) is Problem and e.code == "truncated_call"]
        return [*events[:-1], *map(Content, filter(None, cut)), events[-1]]

    def _review(self, events: list[Event]) -> list[Event]:
        if self._only is None:
            return events
        return [kept for event in events if (kept := self._if_allowed(event))]

    def _if_allowed(self, event: Event) -> Event | None:
        """Leave out a call that `tool_choice` rules out. It can come only if no grammar holds."""
        if type(event) is CallStart and event.name not in (self._only or ()):
            self._refused.append(event.index)
            return Problem("refused_call", "tool_choice does not allow this tool", event.name)
        if self._refused and isinstance(event, CallStart | CallArguments | CallEnd | CallAbort):
            is_refused = event.index == self._refused[-1]
            return None if is_refused else replace(event, index=event.index - len(self._refused))
        return event
