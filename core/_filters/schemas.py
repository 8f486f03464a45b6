"""Checking each call against its tool's schema, after mending what has one reading, if asked."""

from dataclasses import replace
from typing import Any, Literal, TypeAlias

from callsift._events import CallAbort, CallArguments, CallEnd, CallStart, Event, Problem
from callsift._filters.faults import first_fault, is_valid
from callsift._filters.mender import Mender, Watch
from callsift._filters.values import has_exponent, with_halves
from callsift._tools.tools import Tools

Schemas: TypeAlias = Literal["ignore", "check", "fit"]


class SchemaFilter:
    """Follows one output's events. With `holds_calls`, no piece of a call is due before its end."""

    __slots__ = (
        "_holds_calls",
        "_mender",
        "_mends",
        "_sent",
        "_start",
        "_tools",
        "_unread",
        "_validator",
        "_written_name",
    )

    def __init__(self, tools: Tools, *, mends: bool, holds_calls: bool) -> None:
        self._tools, self._mends, self._holds_calls = tools, mends, holds_calls
        self._validator: Any = None  # of the open call, if that is to be checked
        self._mender: Mender | None = None  # once some of that call has had to go out
        self._sent: list[str] = []  # its arguments, as far as they have gone out
        self._unread: list[str] = []  # and those that have come since
        self._written_name = ""  # of the latest call, if it has been mended

    @property
    def watch(self) -> Watch:
        """Which pieces of the open call may have to change."""
        if self._mender is None:
            return Watch.NONE
        return self._mender.watch

    def convert(self, events: list[Event]) -> list[Event]:
        converted: list[Event] = []
        for event in events:
            if type(event) is CallArguments and self._validator:
                self._unread.append(event.text)
            elif type(event) is CallEnd:
                converted += self._end(event)
            else:
                if self._unread:
                    converted += self._pass_on()
                converted += self._review(event)
        if self._unread:
            converted += self._pass_on()
        return converted

    def follow(self, text: str) -> None:
        """Take note of arguments that have gone out unchanged, as none of them was watched."""
        if self._validator:
            self._sent.append(text)
        if self._mender:
            self._mender.feed(text)

    def _review(self, event: Event) -> list[Event]:
        if isinstance(event, CallStart):
            return [self._begin(event)]
        if type(event) is CallAbort and self._validator:
            if self._mender:
                held = self._mender.release()
            else:
                held = self._take_unread()
            self._validator = self._mender = None
            return [*self._as_events(held), event]
        if type(event) is Problem and event.code == "unknown_tool":
            if event.text == self._written_name:
                return []
        return [event]

    def _begin(self, start: CallStart) -> CallStart:
        self._written_name = ""
        if self._mends:
            name = self._tools.mended(start.name)
            if name != start.name:
                self._written_name, start = start.name, replace(start, name=name)
        model = self._tools.model(start.name)
        self._validator = model and model.validator
        self._start, self._sent = start, []
        return start

    def _pass_on(self) -> list[Event]:
        """Send as much of the open call as is settled."""
        if self._holds_calls:
            return []
        return self._as_events(self._send_unread())

    def _send_unread(self) -> str:
        text = self._take_unread()
        if self._mends:
            if self._mender is None:
                self._mender = Mender(self._tools.schema(self._start.name), self._validator)
            text = self._mender.feed(text)
        self._sent.append(text)
        return text

    def _take_unread(self) -> str:
        text, self._unread = "".join(self._unread), []
        return text

    def _as_events(self, text: str) -> list[Event]:
        if not text:
            return []
        return [CallArguments(self._start.index, text)]

    def _end(self, end: CallEnd) -> list[Event]:
        events: list[Event]
        if not self._validator:
            events = [end]
        elif not self._sent and self._needs_nothing("".join(self._unread)):  # as most do
            events = [CallArguments(end.index, self._take_unread()), end]
        else:
            events = [*self._as_events(self._send_the_rest()), end, *self._problems()]
        self._validator = self._mender = None
        if self._written_name:
            message = "the name becomes the declared one that it resembles"
            events.append(Problem("repaired", message, self._written_name, self._start.id))
        return events

    def _needs_nothing(self, arguments: str) -> bool:
        """Tell without a mender that whole arguments are valid, and have no `45.0` to mend."""
        if not is_valid(self._validator, arguments):
            return False
        if not self._mends:
            return True
        if has_exponent(arguments):
            return False
        halves = with_halves(arguments)
        return halves == arguments or is_valid(self._validator, halves)

    def _send_the_rest(self) -> str:
        text = self._send_unread()
        if self._mender:
            self._sent.append(self._mender.finish("".join(self._sent)))
            text += self._sent[-1]
        return text

    def _problems(self) -> list[Problem]:
        start, validator, arguments = self._start, self._validator, "".join(self._sent)
        problems = []
        if self._mender:
            for message, written in self._mender.repairs.values():
                problems.append(Problem("repaired", message, written, start.id))
        if not is_valid(validator, arguments):
            fault = first_fault(validator, self._tools.schema(start.name), arguments)
            problems.append(Problem("invalid_arguments", fault, arguments, start.id))
        return problems
