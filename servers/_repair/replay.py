"""Repairing a captured output again."""

from callsift import CallStart, Event, Message, Parser, Request, Schemas
from callsift.servers._repair.pipeline import Pipelines, RepairSettings
from callsift.servers._reporting.given import as_event
from callsift.servers._wires.decoded import OwnStart
from callsift.servers._wires.endings import Ending
from callsift.servers._wires.gate import CallDropped, CallHeld


def replayed(
    parser: Parser, request: Request, schemas: Schemas, records: list[object], ending: Ending
) -> Message:
    pipeline = Pipelines(RepairSettings(parser, request, True, schemas)).open()
    events: list[Event] = []
    for event in [*pipeline.convert(list(map(as_event, records))), *pipeline.finish(ending)]:
        if isinstance(event, OwnStart):
            events.append(CallStart(event.index, event.id, event.name))
        elif not isinstance(event, CallHeld | CallDropped):
            events.append(event)
    return Message.from_events(events)
