"""The whitespace rules of content and reasoning."""

from callsift._events import Content, Reasoning
from callsift._markers import Markers

_NEWLINES = "\r\n"
_BEFORE_A_MENTION = tuple(" `'\"(")


class Prose:
    """Running text, with the whitespace that may turn out to be framing held back."""

    __slots__ = ("_blank", "_last", "_newlines", "_plain", "_skipping", "event", "marks", "visible")

    marks: Markers  # what can interrupt the text at present

    def __init__(self, event: type[Content] | type[Reasoning]) -> None:
        self.event = event
        self.visible = event is Reasoning  # content is not, until it has more than whitespace
        self._blank: list[str] = []
        self._newlines: list[str] = []
        self._skipping = False
        self._plain = False  # nothing is held or being skipped
        self._last = ""

    def shortcut(self, delta: str) -> str | None:
        """Settle a delta in which no marker can begin."""
        marks = self.marks
        if marks.first in delta and not marks.firsts.isdisjoint(delta) and marks.touches(delta):
            return None
        if self._plain and delta[-1] not in _NEWLINES:
            self._last = delta
            return delta
        return self.settle(delta)

    def settle(self, text: str) -> str:
        """Take more text, and return what is now known to be no framing."""
        if self._skipping:
            text = text.lstrip(_NEWLINES)
            self._skipping = not text
        body = text.rstrip(_NEWLINES)
        trailing = text[len(body) :]
        if body:
            self._last = body
            if self._newlines:
                body = "".join(self._newlines) + body
                self._newlines.clear()
            if not self.visible:
                self._blank.append(body)
                self.visible = not body.isspace()
                body = "".join(self._blank) if self.visible else ""
        if trailing:
            self._newlines.append(trailing)
        self._plain = self.visible and not self._newlines and not self._skipping
        return body

    @property
    def fresh(self) -> bool:
        """Whether nothing but newlines has come since the last framing."""
        return self._skipping

    @property
    def has_news(self) -> bool:
        """Whether text has come since the last `trim`."""
        return bool(self._last)

    @property
    def mentions(self) -> bool:
        """Whether a marker here would stand inside a sentence, as a word does."""
        return self.visible and not self._newlines and self._last.endswith(_BEFORE_A_MENTION)

    def trim(self) -> None:
        """Drop the newlines that stand before this point."""
        self._newlines.clear()
        self._last = ""

    def frame(self) -> None:
        """Drop the newlines on both sides of this point."""
        self.trim()
        self._skipping, self._plain = True, False

    def forget_blank(self) -> None:
        """Drop the text so far if it is only whitespace."""
        if not self.visible:
            self._blank.clear()
            self._newlines.clear()

    def rest(self, *, beside_calls: bool) -> str:
        """Return what is still held at the end of the turn."""
        if not self.visible:
            return "" if beside_calls else "".join(self._blank + self._newlines)
        return "".join(self._newlines) if self.has_news else ""
