"""Following the marks that are open in running text. `_engine/examples.py` says what they quote.

    `code`    ``` fences    "quotation marks"    <pre>HTML</pre>    <!-- comments -->    | cells |

A mark opens a *block* if nothing follows it on its line. So does a fence, a tag or a triple quote
that begins its line. Any other is *inline*.

Models write Markdown loosely, so this is looser than CommonMark. `Like this: ```json` opens a
fence, as no sentence goes on after the run. Inside a fence, a line that begins with the same run
closes it, unless a language follows, as when a ```markdown block shows a ```xml one. Such a line
opens a fence within the fence.
"""

from copy import copy

from callsift._output.lines import Line
from callsift._output.marks import (
    A_MARKER,
    FENCE_SIZE,
    LONGEST_MARK,
    LONGEST_TAG,
    MARK,
    QUOTATION_MARKS,
    Quote,
    Reach,
    begins_code,
    is_apostrophe,
    is_placed_to_open,
    may_open,
)
from callsift._text.markers import WINDOW

_MOST_OPEN = 16


class Quotes:
    """What is open at the end of the text that has been read, however that text was cut."""

    __slots__ = (
        "_after_opener",
        "_at_line_start",
        "_last_visible",
        "_line",
        "_open",
        "_previous",
        "_unread",
        "broken_calls",
        "follows_broken_call",
        "has_closed",
    )

    def __init__(self) -> None:
        self._open: tuple[Quote, ...] = ()  # the outermost first
        self._unread = ""  # the end of the text, in which a mark may still grow
        self._previous = "\n"  # the last character that was read
        self._last_visible = ""
        self._after_opener: str | None = None  # what has come since, if a mark opened on this line
        self._line = Line()
        self._at_line_start = True  # but for indentation and `>`
        self.broken_calls = 0  # calls that broke, and whose closers have not come yet
        self.follows_broken_call = False  # on this line
        self.has_closed = False  # one of the quotes that `watched` marked has

    @classmethod
    def after_call(cls) -> "Quotes":
        """Return those of a line that has only a call on it so far."""
        quotes = cls()
        quotes.pass_call()
        return quotes

    # What is open

    @property
    def is_open(self) -> bool:
        """Whether a quote is open that has yet to close."""
        return bool(self._open)

    @property
    def may_hold_example(self) -> bool:
        return bool(self._open or self.broken_calls or self.is_quoted_line)

    @property
    def is_quoted_line(self) -> bool:
        """Whether this line's beginning quotes it: with `>`, as indented code or as a cell."""
        return self._line.is_quoted and not (self.is_glued and self._line.is_list_text)

    @property
    def quotes_a_last_call(self) -> bool:
        """Whether a call here is quoted even if it ends the turn, so that no mark closes."""
        return self._line.is_quoted and not self.is_glued

    @property
    def is_glued(self) -> bool:
        """Whether a marker here would touch the text before it."""
        return not (self._previous.isspace() or self._line.is_empty)

    @property
    def is_in_code_or_string(self) -> bool:
        """Whether a fence is open, or inline code or a string that began on this line."""
        return any(
            self._is_fence(quote)
            or (quote.line == self._line.number and (quote.is_code or '"' in quote.closers))
            for quote in self._open
        )

    @property
    def code_run(self) -> str:
        """The run that opened the innermost code, if any is open."""
        return next((quote.closers[0] for quote in reversed(self._open) if quote.is_code), "")

    @property
    def fences(self) -> int:
        return sum(map(self._is_fence, self._open))

    @property
    def has_empty_fence(self) -> bool:
        """Whether a fence opened on the line before this one, and nothing stands in it yet."""
        is_new = bool(self._open) and self._open[-1].line == self._line.number - 1
        return is_new and self._is_fence(self._open[-1]) and self._line.is_blank

    # Looking ahead

    def watched(self) -> "Quotes":
        """Return a copy to look ahead with, which notes when a quote that is open now closes."""
        ahead = copy(self)
        ahead.begin_watching()
        return ahead

    def begin_watching(self) -> None:
        self._line = copy(self._line)
        self._note_block()
        self._open = tuple(quote.watched() for quote in self._open)
        self.has_closed = False

    def drop_inline(self, *, only_code: bool = False) -> None:
        """Give up the watched marks that open no block."""
        dropped = [one for one in self._open if one.is_watched and not one.is_block]
        if only_code:
            dropped = [one for one in dropped if one.is_code]
        self._open = tuple(one for one in self._open if one not in dropped)
        self._after_opener = None

    @property
    def awaited(self) -> set[str]:
        """The last characters of the marks that would close a watched quote."""
        return {end[-1] for quote in self._open if quote.is_watched for end in quote.closers}

    @property
    def has_new_inner_fence(self) -> bool:
        """Whether a fence has opened inside a watched one, and is still open."""
        are_watched = [quote.is_watched for quote in self._open if self._is_fence(quote)]
        return any(are_watched) and not all(are_watched)

    def unwatched(self) -> "Quotes":
        """Return these quotes, to go on with now that the look ahead is over."""
        self._open = tuple(quote._replace(is_watched=False) for quote in self._open)
        return self

    # Reading

    def read(self, text: str) -> None:
        if len(text) > WINDOW:
            for start in range(0, len(text), WINDOW):
                self.read(text[start : start + WINDOW])
            return
        text = self._unread + text
        if len(text) > 2 * LONGEST_MARK:
            self._read_marks(text, len(text) - LONGEST_MARK, "")
        else:
            self._unread = text

    def catch_up(self, following: str = A_MARKER) -> None:
        """Read the last marks too, given the character after them. By default a marker follows."""
        self._read_marks(self._unread, len(self._unread), following)

    def pass_call(self) -> None:
        """Take a whole call for one word, as the marks in its arguments close nothing."""
        self.catch_up()
        self._extend_line("call")
        self._at_line_start = bool(self.fences)  # a fence may close directly after it

    def _read_marks(self, text: str, end: int, following: str) -> None:
        """Read up to `end`, and through a mark that begins before it."""
        at = 0
        for found in MARK.finditer(text):
            if found.start() >= end:
                break
            if found.start() > at:
                self._extend_line(text[at : found.start()])
            mark, at = found[0], found.end()
            if mark == "\n":
                self._end_line()
            elif mark == "|":
                self._take_bar(text[at : at + 1] or following)
            else:
                self._take(mark, text[at : at + 1] or following)
        if at < end:
            self._extend_line(text[at:end])
        self._unread = text[max(at, end) :]

    def _extend_line(self, text: str) -> None:
        self._line.extend(text)
        self._at_line_start = self._at_line_start and not text.strip(" \t\r>")
        self._previous = text[-1]
        self._last_visible = text.rstrip()[-1:] or self._last_visible
        if self._after_opener is not None:
            self._after_opener = (self._after_opener + text)[:LONGEST_TAG]

    def _end_line(self) -> None:
        if self._open:
            self._note_block()
            self._open = tuple(filter(self._outlasts_line, self._open))
        self._line.end()
        self._previous, self._at_line_start = "\n", True
        self._after_opener, self.follows_broken_call = None, False
        if self._line.is_in_a_table:
            self._open_cell()

    def _outlasts_line(self, quote: Quote) -> bool:
        line = self._line
        if quote.line < line.number:
            return quote.reach == "turn" or not line.is_blank
        if quote.reach == "line":
            return False
        is_in_code = line.is_indented and not line.is_list_text
        return not is_in_code or (quote.is_block and (quote.is_long_run or quote.is_tag))

    @property
    def _ends_with_opener(self) -> bool:
        """Whether nothing has followed the innermost mark, but a fence's language."""
        if self._after_opener is None:
            return False
        quote = self._open[-1]
        if quote.is_long_run:
            return begins_code(self._after_opener)
        if quote.is_tag and self._last_visible == ">":
            return True
        return not self._after_opener.strip() and len(self._after_opener) < LONGEST_TAG

    def _note_block(self) -> None:
        if self._ends_with_opener:
            quote = self._open[-1]
            reach = "turn" if quote.is_long_run else quote.reach
            self._open = (*self._open[:-1], quote._replace(is_block=True, reach=reach))

    def _take_bar(self, following: str) -> None:
        is_first = self._line.is_blank
        self._close("|")
        self._line.count_bar()
        self._extend_line("|")
        if self._line.is_in_a_table or is_first or following == " ":  # unlike `|name|`
            self._open_cell()

    def _open_cell(self) -> None:
        if self._line.has_room_for_a_cell:
            self._keep(self._quote(("|",), "line"))
            self._after_opener = None

    def _take(self, mark: str, following: str) -> None:
        opened = None
        if mark[0] in "`~":
            opened = self._take_run(mark, following)
        elif mark.startswith(("</", "-->")):
            self._close(mark.lower())
        elif mark[0] == "<":
            if mark == "<!--":
                closer = "-->"
            else:
                closer = f"</{mark[1:].lower()}>"
            opened = self._quote((closer,), "turn", is_block=self._line.is_empty)
        elif mark[0] != "\\" or mark == '\\"':
            opened = self._take_quotation_mark(mark, following)
        self._extend_line(mark)
        if opened:
            self._keep(opened)
            self._after_opener = ""

    # Each of these takes a mark, and returns the quote that it opens, if it does.

    def _take_run(self, run: str, following: str) -> Quote | None:
        is_long = len(run) >= FENCE_SIZE
        if is_long and (fence := next(filter(self._is_fence, reversed(self._open)), None)):
            return self._take_run_in(fence, run, following)
        if is_long and self._line.is_empty:
            if not any(one.is_watched and run in one.closers for one in self._open):
                self._forget(run)  # a sentence has mentioned it
                return self._quote((run,), "turn", is_block=True)
        elif run[0] == "~":
            return None
        if self._closes(run, following):
            return None
        return self._quote((run,), "paragraph")

    def _take_run_in(self, fence: Quote, run: str, following: str) -> Quote | None:
        if not run.startswith(fence.closers[0]):
            return None
        if not self._at_line_start:  # as in `print("```")`, or directly after the last line
            if fence.is_watched and following in "\r\n":
                self._close(fence.closers[0])
        elif following.isalpha():
            return fence._replace(closers=(run,), is_watched=False)
        elif fence.is_watched or following.isspace() or following in ("<", A_MARKER):
            self._close(fence.closers[0])
        return None

    def _take_quotation_mark(self, mark: str, following: str) -> Quote | None:
        if is_apostrophe(self._previous, mark, following):
            return None
        closers = QUOTATION_MARKS.get(mark, ())
        is_nested = mark in closers and is_placed_to_open(self._previous, following)
        if not is_nested and (self._close(mark) or not may_open(self._previous, mark, following)):
            return None
        if self._line.is_empty:  # each paragraph of a long quotation may open it again
            if any(one.is_watched and one.closers == closers for one in self._open):
                return None
            self._forget(closers[0])
        is_block = len(mark) == FENCE_SIZE and (self._line.is_empty or following.isalnum())
        # Many a single mark is a stray. One that a colon or a capital vouches for may go on longer.
        is_weak = mark in "'‘" and not (self._last_visible == ":" or following.isupper())
        return self._quote(closers, "paragraph" if is_weak else "turn", is_block=is_block)

    def _closes(self, run: str, following: str) -> bool:
        """Close inline code, unless the run is placed like an opener, as in ``The ` key, `a` ``.

        The one that was open then proves to be a stray.
        """
        if not is_placed_to_open(self._previous, following):
            return self._close(run)
        self._forget(run)
        return False

    def _forget(self, closer: str) -> None:
        """Give up the quotes that this would close."""
        self._open = tuple(quote for quote in self._open if closer not in quote.closers)
        self._after_opener = None

    def _close(self, mark: str) -> bool:
        """Close the innermost quote that `mark` closes, with what was opened inside it."""
        for place in reversed(range(len(self._open))):
            if mark in (quote := self._open[place]).closers:
                # Only code closes code: in "a `"` b", the second mark is no end of the backticks.
                kept = [one for one in self._open[place + 1 :] if one.is_code and not quote.is_code]
                self._open = (*self._open[:place], *kept)
                self.has_closed = self.has_closed or quote.is_watched
                self._after_opener = None
                return True
        return False

    def _quote(self, closers: tuple[str, ...], reach: Reach, *, is_block: bool = False) -> Quote:
        return Quote(closers, reach, self._line.number, is_block)

    def _keep(self, quote: Quote) -> None:
        """Where too many are open, the outermost and the innermost matter most."""
        self._open = (*self._open[: _MOST_OPEN - 1], quote)

    def _is_fence(self, quote: Quote) -> bool:
        return quote.is_long_run and quote.is_block and quote.line < self._line.number
