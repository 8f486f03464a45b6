"""What reaches a wire. The repairer, the proxy, the hosts and the encoders all end in this gate.

A wire cannot take anything back, and clients mend half a call and run it. So a call waits here
until it is complete, and one that breaks never leaves:

    CallStart  CallArguments ... CallEnd      CallStart  CallArguments  CallEnd, all at once
    CallStart  CallArguments ... CallAbort    nothing

On request, arguments stream. If such a call breaks, the gate raises, and the reply must end with
the wire's error. Content and reasoning always pass at once.
"""

import time
from dataclasses import dataclass, replace
from typing import TypeAlias

from callsift import CallAbort, CallArguments, CallEnd, CallStart, Event, WholeCalls
from callsift._output.call import SHORT_CALL, check_whole_calls
from callsift._tools.tools import Tools
from callsift.servers._wires.aborts import BrokenCallError, broken_ending

PULSE_SECONDS = 2.0  # of silence, after which a stream shows life
_UNKNOWN = Tools(None)


@dataclass(slots=True)
class CallHeld:
    """A call has begun, and waits. A wire whose blocks have an order keeps its place."""


@dataclass(slots=True)
class CallDropped:
    """The call that was held has broken."""


WireEvent: TypeAlias = Event | CallHeld | CallDropped


class CallGate:
    """Follows one output's events. The calls that pass are numbered from 0.

    A call that goes out in another shape than JSON text is held whatever `whole_calls` says. Its
    tool is one of `tools`.
    """

    def __init__(self, whole_calls: WholeCalls, tools: Tools = _UNKNOWN) -> None:
        check_whole_calls(whole_calls)
        self._whole_calls, self._tools = whole_calls, tools
        self._start: CallStart | None = None  # of the open call
        self._unsent: list[str] = []
        self._unsent_size = 0
        self._sent: list[str] | None = None  # its arguments so far, once it has begun to stream
        self._has_place = False  # `CallHeld` has been given for it
        self.calls = 0  # that have begun to go out

    @property
    def is_streaming(self) -> bool:
        """Whether a call has begun to go out, and has not ended."""
        return self._sent is not None

    @property
    def open_ending(self) -> str:
        """What would break the call that is streaming, if one is."""
        return "" if self._sent is None else broken_ending("".join(self._sent))

    def convert(self, events: list[Event]) -> list[WireEvent]:
        passed: list[WireEvent] = []
        for event in events:
            if type(event) is CallArguments:
                self._unsent.append(event.text)
                self._unsent_size += len(event.text)
            elif isinstance(event, CallStart):
                self._start = event
            elif type(event) is CallEnd:
                passed += *self._release(), CallEnd(self.calls - 1)
                self._forget()
            elif type(event) is CallAbort:
                if self._sent is not None:
                    raise BrokenCallError
                if self._has_place:
                    passed.append(CallDropped())
                self._forget()
            else:
                passed.append(event)
        if self._start is None:
            return passed
        if self._sent is not None or self._may_stream(self._start):
            passed += self._release()
        elif not self._has_place:
            passed.append(CallHeld())
            self._has_place = True
        return passed

    def _may_stream(self, start: CallStart) -> bool:
        if self._whole_calls == "short":
            is_due = self._unsent_size > SHORT_CALL
        else:
            is_due = not self._whole_calls
        if not is_due or getattr(start, "is_opaque", False):
            return False
        return self._tools.identity(start.name).kind == "function"

    def _release(self) -> list[Event]:
        """Return what has not gone out of the open call."""
        events: list[Event] = []
        if self._sent is None:
            assert self._start is not None
            start, self._sent = self._start, []
            events.append(start if start.index == self.calls else replace(start, index=self.calls))
            self.calls += 1
        if text := "".join(self._unsent):
            events.append(CallArguments(self.calls - 1, text))
            self._sent.append(text)
            self._unsent, self._unsent_size = [], 0
        return events

    def _forget(self) -> None:
        self._start, self._sent, self._has_place = None, None, False
        self._unsent, self._unsent_size = [], 0


class Pulse:
    """Tells when a stream has been silent for so long that a client's idle timer needs an event."""

    __slots__ = ("_last",)

    def __init__(self) -> None:
        self._last = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._last >= PULSE_SECONDS

    def beat(self) -> None:
        """Something has been sent."""
        self._last = time.monotonic()
