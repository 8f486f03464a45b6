"""Checking each call against its tool's schema, after mending what has one reading, if asked."""

from dataclasses import replace
from typing import Any, Literal, TypeAlias

from callsift._events import CallAbort, CallArguments, CallEnd, CallStart, Event, Problem
from callsift._filters.mender import Mender
from callsift._filters.validators import validator_for
from callsift._filters.verdicts import first_fault, is_valid
from callsift._tools.names import declared_name
from callsift._tools.tools import Tools

Schemas: TypeAlias = Literal["ignore", "check", "fit"]


class SchemaFilter:
    """Follows one output's events."""

    __slots__ = ("_mender", "_mends", "_start", "_text", "_tools", "_validator", "_written_name")

    def __init__(self, tools: Tools, *, mends: bool) -> None:
        self._tools, self._mends = tools, mends
        self._validator: Any = None  # of the open call, if that is to be checked
        self._text: list[str] = []  # of its arguments, as far as they have gone out in pieces
        self._written_name = ""  # of the latest call, if it has been mended

    @property
    def watched(self) -> str | None:
        """What a piece of the open call must hold to be changed. None if none can be."""
        if not (self._validator and self._mender):
            return None
        return "" if self._mender.is_holding else '"'

    def convert(self, events: list[Event]) -> list[Event]:
        if len(events) == 1 and type(only := events[0]) is CallArguments and self._text:
            if self._mender is None or self._mender.passes(only.text):  # as most pieces do
                self._text.append(only.text)
                return events
        converted: list[Event] = []
        pieces: list[CallArguments] = []  # which need no mender if their call ends here, valid
        for event in events:
            if type(event) is CallArguments and self._validator:
                pieces.append(event)
                continue
            if type(event) is CallEnd:
                converted += self._end(event, pieces)
            else:
                converted += self._mended(pieces) if pieces else ()
                converted += self._review(event)
            pieces = []
        return converted + self._mended(pieces) if pieces else converted

    def follow(self, text: str) -> None:
        """Take note of arguments that have gone out unchanged, as none held what is `watched`."""
        if self._validator:
            self._mended([CallArguments(self._start.index, text)])

    def _review(self, event: Event) -> list[Event]:
        if isinstance(event, CallStart):
            return [self._begin(event)]
        if type(event) is CallAbort and self._validator:
            held, self._validator = self._mender.release() if self._mender else "", None
            return [CallArguments(event.index, held), event] if held else [event]
        if type(event) is Problem and event.code == "unknown_tool":
            return [] if event.text == self._written_name else [event]
        return [event]

    def _begin(self, start: CallStart) -> CallStart:
        tools, self._written_name = self._tools, ""
        if self._mends and (name := declared_name(start.name, tools.declared)) != start.name:
            self._written_name, start = start.name, replace(start, name=name)
        schema = tools.parameters(start.name)
        self._validator = None if schema is None else validator_for(start.name, schema)
        self._start, self._text = start, []
        self._mender: Mender | None = None
        return start

    def _mended(self, pieces: list[CallArguments]) -> list[Event]:
        if self._mends and not (self._mender or self._text):
            if not (schema := self._tools.schema(self._start.name))._takes_only_text:
                self._mender = Mender(schema, self._validator)
        mended: list[Event] = []
        for piece in pieces:
            if text := self._mender.feed(piece.text) if self._mender else piece.text:
                self._text.append(text)
                mended.append(piece if text == piece.text else CallArguments(piece.index, text))
        return mended

    def _end(self, end: CallEnd, pieces: list[CallArguments]) -> list[Event]:
        events: list[Event] = [*pieces, end]
        whole = "".join([piece.text for piece in pieces])
        if self._text or (whole and not is_valid(self._validator, whole)):
            events = [*self._mended(pieces), end, *self._problems()]
        self._validator = None
        if self._written_name:
            message = "the name becomes the declared one that it resembles"
            events.append(Problem("repaired", message, self._written_name, self._start.id))
        return events

    def _problems(self) -> list[Problem]:
        start, validator, arguments = self._start, self._validator, "".join(self._text)
        problems = [
            Problem("repaired", f"the string at {place} {repair}", text, start.id)
            for repair, (place, text) in (self._mender.repairs.items() if self._mender else ())
        ]
        if not is_valid(validator, arguments):
            fault = first_fault(validator, self._tools.schema(start.name), arguments)
            problems.append(Problem("invalid_arguments", fault, arguments, start.id))
        return problems
