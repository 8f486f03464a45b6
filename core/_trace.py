"""What `Parser.trace` tells of an output: what each part of it was, and how well it was written.

`chars` is a `(start, end)` in the trace's text. `tokens` is one in the ids, or None without ids.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from callsift._events import Problem
from callsift._message import Message

Range: TypeAlias = tuple[int, int]
SpanKind: TypeAlias = Literal["reasoning", "content", "call", "markup"]
Status: TypeAlias = Literal[
    "ok", "repaired", "invalid_arguments", "unknown_tool", "malformed", "truncated"
]


@dataclass(frozen=True, slots=True)
class Span:
    """One stretch of the output. Each character and each token is in exactly one."""

    kind: SpanKind
    chars: Range
    tokens: Range | None


@dataclass(frozen=True, slots=True)
class Attempt:
    """A call that the model began. A broken one has its name and arguments as far as they got."""

    status: Status
    name: str | None
    arguments: dict[str, Any]
    chars: Range
    tokens: Range | None
    problems: tuple[Problem, ...]


@dataclass(frozen=True, slots=True)
class Deviation:
    """One way in which the output is not exact. The code is stable, and the message is not."""

    code: str
    message: str
    chars: Range
    tokens: Range | None


@dataclass(frozen=True, slots=True)
class Trace:
    """A message, with the account of how it was read."""

    text: str
    message: Message
    spans: tuple[Span, ...]
    attempts: tuple[Attempt, ...]
    deviations: tuple[Deviation, ...]

    @property
    def is_exact(self) -> bool:
        """Whether the output is just as its format says, and every call fits its schema."""
        return not self.deviations
