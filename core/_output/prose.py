"""Running text: its whitespace rules, and what a marker would stand inside.

In `On it.\\n<tool_call>`, the newline is the template's framing and no part of the answer. An event
cannot be taken back, so newlines at the end are held until more text or a marker shows which.
"""

from functools import lru_cache

from callsift._events import Content, Reasoning
from callsift._output.marks import LONGEST_TAG, NOTABLE
from callsift._output.quotes import Quotes
from callsift._text.markers import Markers

SENTENCE_ENDS = tuple(".!?。！？")

_NEWLINES = "\r\n"
_BEFORE_A_MENTION = tuple(" `'\"([*_/“‘「")
# Only a marker asks what is quoted, and in reasoning one seldom comes. Until then, `Quotes` reads
# the text only when so many characters have gathered.
_MOST_UNREAD = {Content: 512, Reasoning: 16_384}
_CHUNK_SIZE = 512


@lru_cache(maxsize=1024)
def _notable_with(marks: Markers) -> frozenset[str]:
    return marks.firsts | NOTABLE


class Prose:
    """Content or reasoning, with the whitespace that may turn out to be framing held back.

    While it `is_plain`, a delta without a `notable` character is settled as it stands, and only
    becomes `last`. Most tokens are such, so `Stream.feed` sees to that itself.
    """

    __slots__ = (
        "_chunks",
        "_has_letter",
        "_held",
        "_inline_marks",
        "_marks",
        "_quotes",
        "_recent",
        "_skipping",
        "at_line_start",
        "event",
        "has_news",
        "has_words",
        "is_plain",
        "last",
        "limit",
        "notable",
        "visible",
    )

    def __init__(self, event: type[Content] | type[Reasoning], limit: int) -> None:
        self.event = event
        self.visible = event is Reasoning  # content is not, until it has more than whitespace
        self.has_news = False  # more than newlines has come since the last `trim`
        self.has_words = False  # more than whitespace has
        self.at_line_start = True  # but for indentation
        self._held = ""  # the last newlines, or while nothing is visible, all whitespace
        self.limit = limit  # of `_held`; older whitespace goes out as text
        self._skipping = False
        self.is_plain = False  # nothing is held or skipped, and `Quotes` may miss what follows
        self._has_letter = False  # this line has, so that its beginning is over
        self._quotes: Quotes | None = None
        self._chunks: tuple[str, ...] = ()  # what `_quotes` has not read yet
        self._recent = ""  # and the end of that
        self.last = ""  # the latest text

    def watch_for(self, marks: Markers, inline_marks: Markers) -> None:
        """Say what can interrupt the text from now on, and which of it can in mid-line."""
        self._marks, self._inline_marks = marks, inline_marks
        self.notable = _notable_with(inline_marks)

    def counting(self) -> Markers:
        """Return what can interrupt the text at this place."""
        if self.at_line_start:
            return self._marks
        return self._inline_marks

    def fast_path(self, delta: str) -> str | None:
        """Settle a delta in which no marker can begin."""
        marks = self._inline_marks
        if marks is not self._marks and (self.at_line_start or "\n" in delta):
            for line in delta.split("\n")[not self.at_line_start :]:
                if line.lstrip()[:1] in self._marks.firsts:
                    marks = self._marks
        if marks.first in delta and marks.touches(delta):
            return None
        return self.settle(delta)

    def settle(self, text: str) -> str:
        """Take more text, and return what is now known to be no framing."""
        if self._skipping:
            text = text.lstrip(_NEWLINES)
            self._skipping = not text
        if not text:
            return ""
        recent, last = self._recent, text[-1]
        if len(recent) > _CHUNK_SIZE:
            self._put_aside(recent[:-LONGEST_TAG])
            recent = recent[-LONGEST_TAG:]
        if self.is_plain:  # of the text that took the fast path, only the last character matters
            recent += self.last[-1]
        recent = self._recent = recent + text
        self.last, held = last, self._held
        if not last.isspace():  # by far the commonest case
            self.visible = self.has_news = self.has_words = True
            self._held, self.at_line_start = "", False
            self._has_letter = last.isalpha() or (self._has_letter and "\n" not in text)
            tail = recent[-LONGEST_TAG:]
            is_near_a_mark = last in NOTABLE or "<" in tail or "``" in tail
            self.is_plain = self._has_letter and not is_near_a_mark
            return held + text
        body, unindented = text.rstrip(_NEWLINES), text.rstrip(" \t\r")
        if unindented:
            self.at_line_start = unindented[-1] == "\n"
        if body:
            self.has_news = True
            if not body.isspace():
                self.visible = self.has_words = True
        if body and self.visible:
            settled, held = held + body, text[len(body) :]
        else:
            settled, held = "", held + text
        if len(held) > self.limit:
            settled, held = settled + held[: -self.limit], held[-self.limit :]
        self._held, self._has_letter = held, self._has_letter and "\n" not in text
        self.is_plain = False
        return settled

    def _put_aside(self, chunk: str) -> None:
        self._chunks += (chunk,)
        if sum(map(len, self._chunks)) > _MOST_UNREAD[self.event]:
            self._tracker().read("".join(self._chunks))
            self._chunks = ()

    @property
    def fresh(self) -> bool:
        """Whether nothing but newlines has come since the last framing."""
        return self._skipping

    @property
    def mentions(self) -> bool:
        """Whether a marker here would stand inside a sentence, as a word does."""
        return self.visible and self.last.endswith(_BEFORE_A_MENTION)

    @property
    def ends_with_a_tag(self) -> bool:
        return self.last.endswith((">", "]"))

    @property
    def ends_sentence(self) -> bool:
        return self.last.endswith(SENTENCE_ENDS)

    @property
    def quotes(self) -> Quotes:
        """What is open at a marker that stands here."""
        quotes = self._tracker()
        if self.is_plain:  # as in `settle`
            self._recent += self.last[-1]
        quotes.read("".join(self._chunks) + self._recent)
        quotes.catch_up()
        self._chunks, self._recent = (), ""
        return quotes

    @quotes.setter
    def quotes(self, quotes: Quotes) -> None:
        self._quotes, self._chunks, self._recent = quotes, (), ""
        self.is_plain = self._has_letter = False

    def trim(self) -> str:
        """Drop the newlines before this point, and return them. No quote goes on past it."""
        held = self._held
        self._held = held.rstrip(_NEWLINES)
        self._quotes, self._chunks = None, ()
        self._recent = self.last = ""
        self.has_news = self.has_words = self.is_plain = self._has_letter = False
        self.at_line_start = True
        return held[len(self._held) :]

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
        if self.visible:
            is_text = self.has_news
        else:
            is_text = not beside_calls
        if is_text:
            return self._held
        return ""

    def _tracker(self) -> Quotes:
        self._quotes = self._quotes or Quotes()
        return self._quotes
