"""Running text: its whitespace rules, and what a marker would stand inside."""

from callsift._events import Content, Reasoning
from callsift._markers import Markers
from callsift._quotes import Quotes

_NEWLINES = "\r\n"
_BEFORE_A_MENTION = tuple(" `'\"(")
_BATCH = 256  # characters that gather before `Quotes` reads them, to keep it off the per-token path


class Prose:
    """Content or reasoning, with the whitespace that may turn out to be framing held back."""

    __slots__ = (
        "_held",
        "_last",
        "_limit",
        "_plain",
        "_quotes",
        "_recent",
        "_skipping",
        "event",
        "has_news",
        "marks",
        "visible",
    )

    marks: Markers  # what can interrupt the text at present

    def __init__(self, event: type[Content] | type[Reasoning], limit: int) -> None:
        self.event = event
        self.visible = event is Reasoning  # content is not, until it has more than whitespace
        self.has_news = False  # more than newlines has come since the last `trim`
        self._held = ""  # the last newlines, or while nothing is visible, all whitespace
        self._limit = limit  # of `_held`; older whitespace goes out as text
        self._skipping = False
        self._plain = False  # nothing is held or being skipped
        self._quotes: Quotes | None = None
        self._recent = ""  # what `_quotes` has not read yet
        self._last = ""  # the last character that it has read

    def shortcut(self, delta: str) -> str | None:
        """Settle a delta in which no marker can begin."""
        marks = self.marks
        if marks.first in delta and not marks.firsts.isdisjoint(delta) and marks.touches(delta):
            return None
        if self._plain and delta[-1] not in _NEWLINES:
            recent = self._recent = self._recent + delta
            if len(recent) > _BATCH:
                self._catch_up()
            return delta
        return self.settle(delta)

    def settle(self, text: str) -> str:
        """Take more text, and return what is now known to be no framing."""
        if self._skipping:
            text = text.lstrip(_NEWLINES)
            self._skipping = not text
        self._recent += text
        if len(self._recent) > _BATCH:
            self._catch_up()
        body = text.rstrip(_NEWLINES)
        if body:
            self.has_news = True
            self.visible = self.visible or not body.isspace()
        if body and self.visible:
            settled, held = self._held + body, text[len(body) :]
        else:
            settled, held = "", self._held + text
        if len(held) > self._limit:
            settled, held = settled + held[: -self._limit], held[-self._limit :]
        self._held = held
        self._plain = self.visible and self.has_news and not held
        return settled

    @property
    def fresh(self) -> bool:
        """Whether nothing but newlines has come since the last framing."""
        return self._skipping

    @property
    def mentions(self) -> bool:
        """Whether a marker here would stand inside a sentence, as a word does."""
        return self.visible and (self._recent or self._last).endswith(_BEFORE_A_MENTION)

    @property
    def quotes(self) -> Quotes:
        """What is open at a marker that stands here."""
        quotes = self._catch_up()
        quotes.meet_marker()
        return quotes

    @quotes.setter
    def quotes(self, quotes: Quotes | None) -> None:
        self._last = self._recent[-1:] or self._last
        self._quotes, self._recent = quotes, ""

    def trim(self) -> None:
        """Drop the newlines that stand before this point. No quote goes on past it."""
        self._held = self._held.rstrip(_NEWLINES)
        self._quotes, self._recent, self._last = None, "", ""
        self.has_news = self._plain = False

    def frame(self) -> None:
        """Drop the newlines on both sides of this point."""
        self.trim()
        self._skipping = True

    def forget_blank(self) -> None:
        """Drop the text so far if it is only whitespace."""
        if not self.visible:
            self._held = ""

    def rest(self, *, beside_calls: bool) -> str:
        """Return what is still held at the end of the turn."""
        is_text = self.has_news if self.visible else not beside_calls
        return self._held if is_text else ""

    def _catch_up(self) -> Quotes:
        quotes = self._quotes = self._quotes or Quotes()
        if self._recent:
            quotes.read(self._recent)
            self._last, self._recent = self._recent[-1], ""
        return quotes
