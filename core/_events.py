"""What a stream reports, in the model's order.

Events are slotted and not frozen, because freezing adds half again to the cost of a token.
"""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

FinishReason: TypeAlias = Literal["stop", "length", "abort", "error"]
Ending: TypeAlias = FinishReason | Literal["unknown"]


@dataclass(slots=True)
class Content:
    """Text for the user."""

    text: str


@dataclass(slots=True)
class Reasoning:
    """Text that the model wrote to itself."""

    text: str


@dataclass(slots=True)
class CallStart:
    """A call begins. It ends in `CallEnd` or `CallAbort` before the next one begins."""

    index: int
    id: str
    name: str


@dataclass(slots=True)
class CallArguments:
    """The next piece of a call's JSON arguments."""

    index: int
    text: str


@dataclass(slots=True)
class CallEnd:
    """The call is complete, and its pieces join to a strict JSON object."""

    index: int


@dataclass(slots=True)
class CallAbort:
    """The call turned out broken. Its pieces never join to valid JSON."""

    index: int


@dataclass(slots=True)
class Problem:
    """Something was wrong with the output. Only `text` holds the model's words."""

    code: str
    message: str
    text: str
    call_id: str | None = field(default=None, compare=False)  # as most ids are random
    """The id of the call that it is about, if that call has been reported."""

    def __setstate__(self, state: tuple[None, dict[str, str | None]]) -> None:
        for name, value in {"call_id": None, **state[1]}.items():  # an older pickle has no id
            setattr(self, name, value)


@dataclass(slots=True)
class Finish:
    """The last event: `tool_calls`, `stop`, `length`, `abort` or `error`."""

    reason: str


Event: TypeAlias = (
    Content | Reasoning | CallStart | CallArguments | CallEnd | CallAbort | Problem | Finish
)
