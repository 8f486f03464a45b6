"""A stream in the shape of transformers' `ResponseParser`, whose events are about regions."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from callsift import CallArguments, CallEnd, CallStart, Content, Event, Message, Reasoning, Stream
from callsift.servers.hosting import ReportedStream

Region: TypeAlias = dict[str, Any]


class RegionStream:
    """`stream` holds its calls. `ends` are the ids with which a turn ends by itself."""

    def __init__(
        self, stream: Stream | ReportedStream, ends: frozenset[int], *, arguments_as_text: bool
    ) -> None:
        self.initial_events: list[Region] = []
        self._stream, self._ends, self._arguments_as_text = stream, ends, arguments_as_text
        self._events: list[Event] = []
        self._field: str | None = None  # of the open region
        self._first = 0  # of that region's events
        self._is_cut = False  # as far as the ids show

    def feed(self, chunk: str | Sequence[int]) -> list[Region]:
        if isinstance(chunk, str):
            events = self._stream.feed(chunk)
        else:
            self._is_cut = self._ends.isdisjoint(chunk)
            events = self._stream.feed_ids(chunk)
        return self._regions(events) if events else []

    def finalize(self) -> tuple[dict[str, Any], list[Region]]:
        regions = self._regions(self._stream.finish("length" if self._is_cut else "stop"))
        return self._message(self._events), regions + self._close()

    def _regions(self, events: list[Event]) -> list[Region]:
        regions: list[Region] = []
        for event in events:
            if isinstance(event, Content | Reasoning):
                field = "content" if type(event) is Content else "reasoning_content"
                if field != self._field:
                    regions += self._open(field)
                regions.append(_chunk(field, event.text, is_raw=False))
            elif isinstance(event, CallStart):
                regions += self._open("tool_calls")
            elif isinstance(event, CallArguments):
                regions.append(_chunk("tool_calls", event.text, is_raw=True))
            self._events.append(event)
            if type(event) is CallEnd:
                regions += self._close()
        return regions

    def _open(self, field: str) -> list[Region]:
        closed = self._close()
        self._field, self._first = field, len(self._events)
        return [*closed, {"type": "region_open", "field": field}]

    def _close(self) -> list[Region]:
        field, self._field = self._field, None
        if field is None:
            return []
        value = self._message(self._events[self._first :]).get(field, "")
        if field == "tool_calls":
            (value,) = value
        return [{"type": "region_close", "field": field, "value": value}]

    def _message(self, events: list[Event]) -> dict[str, Any]:
        message = Message.from_events(events)
        return message.for_chat_template(arguments_as_text=self._arguments_as_text)


def _chunk(field: str, text: str, *, is_raw: bool) -> Region:
    return {"type": "region_chunk", "field": field, "text": text, "dirty": is_raw}
