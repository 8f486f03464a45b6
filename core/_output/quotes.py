"""Following the quotes in running text, so that a call inside one can be told from a real one.

Two kinds quote a call. Some need a closer, and quote nothing if that never comes:

    `code`    ``` fences    "quotation marks"    <pre>HTML</pre>    <!-- comments -->    | cells |

The others are known by how their line begins: a block quote, and indented code.

Models write Markdown loosely, so this is looser than CommonMark. A run of three or more backticks
that is still open at the end of its line was a fence, even in `Like this: ```json`. Inside a fence,
a line that begins with the same run closes it, unless a language follows, as when a ```markdown
block shows a ```xml one. Such a line opens a fence within the fence.
"""

import re
from copy import copy
from typing import Literal, NamedTuple

_FENCE_SIZE = 3
_LONGEST_MARK = 64
_LONGEST_LINE = 512  # characters of a line's beginning that are kept
_MOST_OPEN = 16
_MARKER = "\0"  # stands for the marker that follows the text

# Each opening mark, with the marks that may close it.
_QUOTATION_MARKS = {mark: (mark,) for mark in ('"""', "'''", '"', "'", '\\"', "”", "＂")} | {
    marks[0]: tuple(marks[1:])
    for marks in ("“”", "‘’", "„“”", "‚‘’", "«»", "»«", "‹›", "「」", "『』")
}
_MARK_CHARACTERS = "".join(sorted({*"".join(sum(_QUOTATION_MARKS.values(), (*_QUOTATION_MARKS,)))}))
_ELEMENTS = "pre|code|samp|kbd|tt|xmp|textarea|blockquote|q|td|th"
_MARK = re.compile(
    rf"\n|\||`{{1,{_LONGEST_MARK}}}|~{{{_FENCE_SIZE},{_LONGEST_MARK}}}|<!--|-->"
    rf"|<(?i:{_ELEMENTS})(?=[\s>])|</(?i:{_ELEMENTS})>"
    rf"""|\"\"\"|'''|\\[\\"]|[{re.escape(_MARK_CHARACTERS)}]"""
)
_BLOCK_QUOTE = re.compile(r"[ \t]*(?:(?:[-*+]|[0-9]+[.)])[ \t]+)*>").match  # perhaps in a list
_INDENTED = re.compile(r" {4}| {0,3}\t").match
_TABLE_RULE = re.compile(r"\s*+\|?(?:\s*+:?-++:?\s*+(?:\||\Z))++\s*").fullmatch  # |---|:--|
_BEFORE_A_QUOTE = "([{=:,*_"
_AFTER_A_QUOTE = ".,;:!?)]}"

NOTABLE = frozenset(f"`~\r\n<>|-{_MARK_CHARACTERS}")
"""Once a line has a letter, `Quotes` need only be shown these, and the characters beside them."""
LONGEST_TAG = len("</blockquote>")
"""That does not hold within so many characters of a `<`."""


class _Quote(NamedTuple):
    closers: tuple[str, ...]
    reach: Literal["line", "paragraph", "turn"]  # if it has not closed by then, it never does
    line: int  # on which it opened
    is_watched: bool = False

    @property
    def is_code(self) -> bool:
        return self.closers[0][0] in "`~"


class Quotes:
    """What is open at the end of the text that has been read, however that text was cut."""

    __slots__ = (
        "_at_line_start",
        "_cell",
        "_columns",
        "_line",
        "_may_be_code",
        "_number",
        "_open",
        "_previous",
        "_rows_have_edges",
        "_unread",
        "broken_calls",
        "follows_broken_call",
        "has_closed",
    )

    def __init__(self) -> None:
        self._open: tuple[_Quote, ...] = ()  # the outermost first
        self._unread = ""  # the end of the text, in which a mark may still grow
        self._previous = "\n"  # the last character that was read
        self._line, self._number = "", 0
        self._at_line_start = True  # but for indentation and `>`
        self._may_be_code = True  # the line before was blank, or indented code
        self._columns = self._cell = 0  # of the table that this line is in; the bars on this line
        self._rows_have_edges = True  # the table's rows begin with a bar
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
        """Whether this place is quoted whatever follows: after `>`, in indented code or a cell."""
        is_code = self._may_be_code and _INDENTED(self._line)
        column = self._cell - self._line.lstrip().startswith("|")
        return bool(is_code or _BLOCK_QUOTE(self._line) or (self._cell and column < self._columns))

    @property
    def is_in_code_or_string(self) -> bool:
        """Whether a fence is open, or inline code or a string that began on this line."""
        return any(
            self._is_fence(quote)
            or (quote.line == self._number and (quote.is_code or '"' in quote.closers))
            for quote in self._open
        )

    @property
    def code_run(self) -> str:
        """The run that opened the innermost code, if any is open."""
        return next((quote.closers[0] for quote in reversed(self._open) if quote.is_code), "")

    @property
    def fences(self) -> int:
        return sum(map(self._is_fence, self._open))

    # Looking ahead

    def watched(self) -> "Quotes":
        """Return a copy to look ahead with, which notes when a quote that is open now closes."""
        ahead = copy(self)
        ahead._open = tuple(quote._replace(is_watched=True) for quote in self._open)
        ahead.has_closed = False
        return ahead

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
        text = self._unread + text
        if len(text) > 2 * _LONGEST_MARK:
            self._read_marks(text, len(text) - _LONGEST_MARK, "")
        else:
            self._unread = text

    def catch_up(self, following: str = _MARKER) -> None:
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
        for found in _MARK.finditer(text):
            if found.start() >= end:
                break
            if found.start() > at:
                self._extend_line(text[at : found.start()])
            mark, at = found[0], found.end()
            if mark == "\n":
                self._end_line()
            else:
                self._take(mark.lower(), text[at : at + 1] or following)
                self._extend_line(mark)
        self._extend_line(text[at:end])
        self._unread = text[max(at, end) :]

    def _extend_line(self, text: str) -> None:
        if text:
            self._line += text[: _LONGEST_LINE - len(self._line)]
            self._at_line_start = self._at_line_start and not text.strip(" \t\r>")
            self._previous = text[-1]

    def _end_line(self) -> None:
        line = self._line
        is_blank = not line.strip()
        if self._open:
            ended = ("line", "paragraph") if is_blank else ("line",)
            self._open = tuple(quote for quote in self._open if quote.reach not in ended)
        if not self._cell:
            self._columns = 0
        elif _TABLE_RULE(line):
            self._columns = line.strip().strip("|").count("|") + 1
            self._rows_have_edges = line.lstrip().startswith("|")
        self._may_be_code = is_blank or (self._may_be_code and bool(_INDENTED(line)))
        self._line, self._previous, self._at_line_start = "", "\n", True
        self._cell, self._number, self.follows_broken_call = 0, self._number + 1, False
        if self._columns and not self._rows_have_edges:
            self._push(("|",), "line")

    def _take(self, mark: str, following: str) -> None:
        if mark == "|":
            self._cell += 1
            if self._close(mark) or not self._line.strip():
                self._push((mark,), "line")
        elif mark[0] in "`~":
            self._take_run(mark, following)
        elif mark.startswith(("</", "-->")):
            self._close(mark)
        elif mark[0] == "<":
            self._push(("-->" if mark == "<!--" else f"</{mark[1:]}>",), "turn")
        elif mark[0] != "\\" or mark == '\\"':
            self._take_quotation_mark(mark, following)

    def _take_run(self, run: str, following: str) -> None:
        is_long = len(run) >= _FENCE_SIZE
        fence = next(filter(self._is_fence, reversed(self._open)), None) if is_long else None
        if fence is None:
            if (run[0] == "`" or self._at_line_start) and not self._closes(run, following):
                self._push((run,), "turn" if is_long else "paragraph")
        elif not run.startswith(fence.closers[0]):
            return
        elif not self._at_line_start:  # as in `print("```")`, or directly after the last line
            if fence.is_watched and following in "\r\n":
                self._close(fence.closers[0])
        elif following.isalpha():
            self._keep(fence._replace(closers=(run,), is_watched=False))
        elif fence.is_watched or following.isspace() or following in ("<", _MARKER):
            self._close(fence.closers[0])

    def _take_quotation_mark(self, mark: str, following: str) -> None:
        previous = self._previous
        if mark in "'’" and previous.isalnum() and following.isalnum():  # an apostrophe
            return
        if self._closes(mark, following) or mark not in _QUOTATION_MARKS:
            return
        if following == _MARKER or len(mark) == _FENCE_SIZE:
            self._push(_QUOTATION_MARKS[mark], "turn")
        elif previous.isspace() or not (following.isspace() or following in _AFTER_A_QUOTE):
            if not (previous.isdigit() or (mark == "'" and previous.isalnum())):  # 5", the cats'
                self._push(_QUOTATION_MARKS[mark], "paragraph")

    def _closes(self, mark: str, following: str) -> bool:
        """Close what `mark` closes, unless it is placed like an opener, as in ``The ` key, `a` ``.

        The one that was open then proves to be a stray.
        """
        previous, starts_word = self._previous, following.isalnum() or following == _MARKER
        is_opener = (previous in _BEFORE_A_QUOTE and starts_word) or (
            previous.isspace() and not (following.isspace() or following in _AFTER_A_QUOTE)
        )
        closes_itself = mark[0] in "`~" or mark in _QUOTATION_MARKS.get(mark, ())
        if not (is_opener and closes_itself):
            return self._close(mark)
        self._open = tuple(quote for quote in self._open if mark not in quote.closers)
        return False

    def _close(self, mark: str) -> bool:
        """Close the innermost quote that `mark` closes, with what was opened inside it."""
        for place in reversed(range(len(self._open))):
            if mark in (quote := self._open[place]).closers:
                # Only code closes code: in "a `"` b", the second mark is no end of the backticks.
                kept = [one for one in self._open[place + 1 :] if one.is_code and not quote.is_code]
                self._open = (*self._open[:place], *kept)
                self.has_closed = self.has_closed or quote.is_watched
                return True
        return False

    def _push(self, closers: tuple[str, ...], reach: Literal["line", "paragraph", "turn"]) -> None:
        self._keep(_Quote(closers, reach, self._number))

    def _keep(self, quote: _Quote) -> None:
        """Where too many are open, the outermost and the innermost matter most."""
        self._open = (*self._open[: _MOST_OPEN - 1], quote)

    def _is_fence(self, quote: _Quote) -> bool:
        return quote.is_code and quote.reach == "turn" and quote.line < self._number
