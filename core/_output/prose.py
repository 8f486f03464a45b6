"""Running text: its whitespace rules, and what a marker would stand inside.

In `On it.\\n<tool_call>`, the newline is the template's framing and no part of the answer. An event
cannot be taken back, so newlines at the end are held until more text or a marker shows which.
"""

from functools import lru_cache

from callsift._events import Content, Reasoning
from callsift._output.quotes import NOTABLE, Quotes, ends_in_a_word
from callsift._text.markers import Markers

_NEWLINES = "\r\n"
_BEFORE_A_MENTION = tuple(" `'\"(")
_BATCH = 256  # characters that gather before `Quotes` reads them, to keep it off the per-token path


@lru_cache(maxsize=1024)
def _notable_with(marks: Markers) -> frozenset[str]:
    return marks.firsts | NOTABLE


class Prose:
    """Content or reasoning, with the whitespace that may turn out to be framing held back."""

    __slots__ = (
        "_held",
        "_last",
        "_limit",
        "_marks",
        "_notable",
        "_plain",
        "_quotes",
        "_recent",
        "_skipping",
        "event",
        "has_news",
        "visible",
    )

    def __init__(self, event: type[Content] | type[Reasoning], limit: int) -> None:
        self.event = event
        self.visible = event is Reasoning  # content is not, until it has more than whitespace
        self.has_news = False  # more than newlines has come since the last `trim`
        self._held = ""  # the last newlines, or while nothing is visible, all whitespace
        self._limit = limit  # of `_held`; older whitespace goes out as text
        self._skipping = False
        self._plain = False  # nothing is held or being skipped, and the text ends in a word
        self._quotes: Quotes | None = None
        self._recent = ""  # what `_quotes` has not read yet
        self._last = ""  # the latest text

    def watch_for(self, marks: Markers) -> None:
        """Say what can interrupt the text from now on."""
        self._marks, self._notable = marks, _notable_with(marks)

    def shortcut(self, delta: str) -> str | None:
        """Settle a delta in which no marker can begin."""
        if not (self._plain and self._notable.isdisjoint(delta)):
            if self._marks.touches(delta):
                return None
            if not (self._plain and NOTABLE.isdisjoint(delta)):
                return self.settle(delta)
        self._last = delta  # more ordinary words after a word change nothing for `Quotes`
        return delta

    def shortcut_without_quotes(self, delta: str) -> str | None:
        """Like `shortcut`, and quicker, for text of which nobody will ask `quotes`."""
        marks = self._marks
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
        self._recent, self._last = self._recent + text, text[-1:] or self._last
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
        self._plain = self.visible and not held and ends_in_a_word(text)
        return settled

    @property
    def fresh(self) -> bool:
        """Whether nothing but newlines has come since the last framing."""
        return self._skipping

    @property
    def mentions(self) -> bool:
        """Whether a marker here would stand inside a sentence, as a word does."""
        return self.visible and self._last.endswith(_BEFORE_A_MENTION)

    @property
    def ends_in_space(self) -> bool:
        return self._last.endswith(" ")

    @property
    def quotes(self) -> Quotes:
        """What is open at a marker that stands here."""
        quotes = self._catch_up()
        quotes.meet_marker()
        return quotes

    @quotes.setter
    def quotes(self, quotes: Quotes) -> None:
        self._quotes, self._recent, self._plain = quotes, "", False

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
            self._recent = ""
        return quotes
