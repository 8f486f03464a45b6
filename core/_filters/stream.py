"""A stream that has a request to answer to."""

from collections.abc import Sequence
from typing import Any

from callsift._events import Ending, Event
from callsift._filters.choice import ChoiceFilter
from callsift._stream import Stream


class FilteredStream(Stream):
    """Passes each list of events through the request's filter. A plain `Stream` pays nothing."""

    __slots__ = ("choice",)

    def __init__(self, unused: Stream, choice: ChoiceFilter) -> None:
        """Take the place of a stream that has read nothing yet."""
        assert unused._reader is not None
        super().__init__(unused._turn, unused._reader, unused._id_tables, unused._stencils)
        self.choice = choice

    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]:
        events = Stream.feed(self, delta, token_ids)
        return events and self.choice.convert(events)

    def feed_ids(self, token_ids: Sequence[int]) -> list[Event]:
        return self.choice.convert(super().feed_ids(token_ids))

    def finish(self, reason: Ending = "stop") -> list[Event]:
        return self.choice.convert(super().finish(reason))

    def partial_arguments(self, index: int) -> dict[str, Any]:
        passed = self.choice.passed
        if index == len(passed) and self._held_call_passes:
            return super().partial_arguments(self._output.started)
        return super().partial_arguments(passed[index]) if 0 <= index < len(passed) else {}

    @property
    def _held_call_passes(self) -> bool:
        self._catch_up()
        call = self._turn._call
        return call is not None and not self.choice.reason_to_refuse(call.name)
