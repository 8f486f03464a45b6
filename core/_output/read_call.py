"""A call that has been read to its end, and what it may have to wait for."""

from dataclasses import dataclass
from enum import Enum, auto
from io import StringIO

from callsift._events import Problem


class Wait(Enum):
    """What must come after a call, with no text before it, for the call to count."""

    NOTHING = auto()
    LINE_END = auto()
    TURN_END = auto()


@dataclass(slots=True)
class ReadCall:
    """Without a name, it is only the framing after a call."""

    id: str
    name: str
    arguments: StringIO
    rest: str  # of the arguments, with their closing brace
    index: int  # if its start has gone out, and else -1
    problems: list[Problem]
    span: tuple[int, int]
    text: str
    wait: Wait
    is_unmarked: bool


@dataclass(slots=True)
class TakenText:
    """What has been taken out of the content, for the repairer to give back. No user sees this."""

    text: str
    is_unmarked_call: bool  # whose events come next. Otherwise it is framing beside a call
