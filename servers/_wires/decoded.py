"""What every wire's decoder gives, and what it gives it to.

A decoder turns one piece of a back end's reply into the library's own events, in a raw state:

    Content(text)              not parsed yet, so it may hold markup
    Reasoning(text)            what the back end has split off; an empty one only says that it does
    OwnStart, CallArguments    a call that the back end has parsed. Two may overlap, and none ends
"""

from dataclasses import dataclass
from typing import Protocol

from callsift import CallStart, Event
from callsift.servers._wires.endings import Ending


@dataclass(slots=True)
class OwnStart(CallStart):
    """The start of one of the back end's own calls. Its `id` may be empty."""

    origin: object
    """The decoder's record of the call, from which the encoder restores all that rides along."""
    is_opaque: bool = False
    """It is no function's call, so all of it rides along, and no arguments follow."""


class Repair(Protocol):
    """Takes one output's raw events, and gives those that the client is to get."""

    @property
    def is_settled(self) -> bool:
        """Whether the output could end here without cutting anything short."""

    def is_whole_name(self, name: str) -> bool:
        """Whether a name that comes in pieces can have no more of them."""

    def convert(self, events: list[Event]) -> list[Event]: ...

    def finish(self, ending: Ending) -> list[Event]: ...
