"""Bounds on what one output can make a stream hold."""

from dataclasses import dataclass

# Arguments must stay well inside what the clients' recursive JSON readers can take.
DEEPEST = 256


@dataclass(frozen=True, slots=True)
class Limits:
    """Past one of these, the call ends with a `limit_exceeded` problem and the stream goes on."""

    call_size: int = 16 * 1024 * 1024
    """Characters held for one call, for one quote with a call in it, or for all drafts."""
    header_size: int = 1024
    """Characters in a name, a key or a header, and of whitespace that is held back."""
    depth: int = 128
    """Levels of nesting, the arguments object included."""

    def __post_init__(self) -> None:
        for field in ("call_size", "header_size", "depth"):
            value = getattr(self, field)
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"Limits.{field} must be a positive integer, not {value!r}")
        if self.depth > DEEPEST:
            raise ValueError(f"Limits.depth must be at most {DEEPEST}, not {self.depth}")
