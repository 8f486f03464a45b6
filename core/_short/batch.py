"""Gathering the deltas of a long value in a held call, to read many of them at once.

Nothing of a held call goes out before its end. So a reader that is inside a value says which
character must come before that value can end, and need see nothing until it does:

    {"text": "def dim(pct):\\n    ..."}      no `}`, no end of the arguments
    <parameter=text>def dim(pct): ...       no `<`, no closer

So a valid call goes out no later than it would have. A fault is found at most one batch late.
"""

from callsift._engine.turn import Turn
from callsift._text.source import FastPath

_LARGEST_BATCH = 400  # characters


class Batch:
    """The text that a waiting reader has not seen. A stream fills it as it does a `Gatherer`."""

    __slots__ = ("_fast_path", "_turn", "awaited", "due", "last", "text")

    def __init__(self, turn: Turn, fast_path: FastPath) -> None:
        self._turn, self._fast_path = turn, fast_path
        self.text = ""
        self.awaited = self.last = turn.source.value_ends_with
        self.due = _LARGEST_BATCH

    @property
    def unread(self) -> str:
        return self.text

    @property
    def is_empty(self) -> bool:
        return not self.text

    def advance(self) -> bool:
        """Offer the text to the reader's fast path. Return False if the reader has to wake."""
        written = self._turn.source.try_fast_path(self._fast_path, self.text)
        if written is None:
            return False
        self._turn.call.arguments.write(written)
        self.text = ""
        return True

    def finish(self) -> bool:
        """Only the reader can end a turn that stops inside a value."""
        return False
