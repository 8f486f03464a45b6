"""What a back end gave for one output, as a capture keeps it.

[{"reasoning": "Hm."}, {"call": 0, "id": "a", "name": "dim"}, {"call": 0, "arguments": "{"}, ...]
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from callsift import CallAbort, CallArguments, CallEnd, Content, Event, Reasoning
from callsift.servers._wires.decoded import OwnStart
from callsift.servers._wires.shapes import Json

_FLAGS = ("is_opaque", "may_omit_arguments")


def as_records(events: Iterable[Any]) -> Iterator[Json]:
    """Pieces of one text are joined."""
    for (kind, index), run in groupby(events, lambda one: (type(one), getattr(one, "index", None))):
        if kind is Content:
            yield {"content": "".join(event.text for event in run)}
        elif kind is Reasoning:
            yield {"reasoning": "".join(event.text for event in run)}
        elif kind is CallArguments:
            yield {"call": index, "arguments": "".join(event.text for event in run)}
        elif kind is OwnStart:
            start = next(run)
            flags = {flag: True for flag in _FLAGS if getattr(start, flag)}
            yield {"call": index, "id": start.id, "name": start.name, **flags}
        else:
            yield {"call": index, "is_cut": kind is CallAbort}


def as_event(record: object) -> Event:
    match record:
        case {"content": str(text)}:
            return Content(text)
        case {"reasoning": str(text)}:
            return Reasoning(text)
        case {"call": int(index), "arguments": str(text)}:
            return CallArguments(index, text)
        case {"call": int(index), "id": str(call_id), "name": str(name), **flags}:
            return OwnStart(index, call_id, name, None, *(flag in flags for flag in _FLAGS))
        case {"call": int(index), "is_cut": bool(is_cut)}:
            return CallAbort(index) if is_cut else CallEnd(index)
    raise ValueError("its `back_end` is not as a capture has it")
