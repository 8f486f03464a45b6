"""What every wire is: a decoder into events and an encoder out of them, with a repair between.

A decoder turns one piece of a back end's reply into the library's own events, in a raw state:

    Content(text)              not parsed yet; an empty one only says that the reasoning is over
    Reasoning(text)            what the back end has split off; an empty one only says that it does
    OwnStart, CallArguments    a call that the back end has parsed. Two may overlap
    CallEnd, CallAbort         the back end says that one is over, or cut, if its wire can say so
"""

from dataclasses import dataclass
from typing import Any, Protocol

from callsift import CallStart, Event, Request
from callsift.servers._wires.endings import Ending
from callsift.servers._wires.gate import WireEvent
from callsift.servers._wires.ids import any_id
from callsift.servers._wires.shapes import Json


@dataclass(slots=True)
class OwnStart(CallStart):
    """The start of one of the back end's own calls. Its `id` may be empty."""

    origin: Any
    """The decoder's record of the call, from which the encoder restores all that rides along."""
    is_opaque: bool = False
    """It is no function's call. Its arguments are free text, which never shows that it is whole."""
    may_omit_arguments: bool = False
    """On its wire, to give none is the proper way to say `{}`."""


class Repair(Protocol):
    """Takes one output's raw events, and gives those that the client is to get."""

    @property
    def is_settled(self) -> bool:
        """Whether the output could end here without cutting anything short."""

    def is_whole_name(self, name: str) -> bool:
        """Whether a name that comes in pieces can have no more of them."""

    @property
    def has_cut_call(self) -> bool:
        """Whether the output has ended inside a call."""

    @property
    def open_ending(self) -> str:
        """What would spoil the arguments of the call that is streaming, if one is."""

    def convert(self, events: list[Event]) -> list[WireEvent]:
        """Raise `BrokenCallError` if a call breaks that has begun to stream, as `finish` does."""

    def finish(self, ending: Ending) -> list[WireEvent]: ...


class RepairOpener(Protocol):
    def __call__(self, *, is_trial: bool = False) -> Repair:
        """Open the repair of one output. Nothing that a trial finds is to be reported."""


@dataclass(frozen=True, slots=True)
class WireOptions:
    open_repair: RepairOpener
    request: Request
    reasoning_key: str = "reasoning_content"
    """Where chat puts reasoning if the back end has no key of its own."""
    insists_on_key: bool = False
    """It goes there too if the back end has one."""
    token_limit: int | None = None
    """The request's, for a back end that does not say when it is reached."""


class Wire:
    """One reply on its way through a repair. What is given is never changed."""

    is_finished = False
    """The back end has said why the reply ends, or that it has failed."""
    is_over = False
    """Nothing of the reply can follow."""
    has_other_output = False
    """The reply has more than text and calls, such as a refusal or a provider's own tool."""

    can_stream_calls = True
    legal_id = staticmethod(any_id)

    def __init__(self, options: WireOptions) -> None:
        self._options = options

    @staticmethod
    def knows(piece: Json) -> bool:
        """Whether a whole reply, or a piece of a stream, is this wire's."""
        raise NotImplementedError

    @staticmethod
    def error_body(status: int, code: str, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def whole(self, reply: Json) -> Json:
        """Return the reply itself if it needs no repair."""
        raise NotImplementedError

    def feed(self, piece: Json) -> list[Json]:
        """Raise `BrokenCallError` if a call breaks that has begun to stream."""
        raise NotImplementedError

    def finish(self, *, failed: bool) -> list[Json]:
        """Return what is still due when the stream has ended, however it has.

        If it has `failed`, the client is told so in any case, and this does not raise.
        """
        raise NotImplementedError

    def sign_of_life(self) -> list[Json]:
        """Return an event that adds nothing to the reply."""
        raise NotImplementedError

    def error_events(self, status: int, code: str, message: str) -> list[Json]:
        """Return the end of a stream that has failed, to follow what `finish` gives."""
        return [self.error_body(status, code, message)]
