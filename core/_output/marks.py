"""The marks that quote, and what the characters beside one say about it."""

import re
from typing import Literal, NamedTuple, TypeAlias

FENCE_SIZE = 3
LONGEST_MARK = 64
A_MARKER = "\0"  # stands for the marker that follows the text

# Each opening mark, with the marks that may close it.
QUOTATION_MARKS = {mark: (mark,) for mark in ('"""', "'''", '"', "'", '\\"', "”", "＂")} | {
    marks[0]: tuple(marks[1:])
    for marks in ("“”", "‘’", "„“”", "‚‘’", "«»", "»«", "‹›", "「」", "『』")
}
_MARK_CHARACTERS = "".join(sorted({*"".join(sum(QUOTATION_MARKS.values(), (*QUOTATION_MARKS,)))}))
_ELEMENTS = "pre|code|samp|kbd|tt|xmp|textarea|blockquote|q|td|th"
MARK = re.compile(
    rf"\n|\||`{{1,{LONGEST_MARK}}}|~{{{FENCE_SIZE},{LONGEST_MARK}}}|<!--|-->"
    rf"|<(?i:{_ELEMENTS})(?=[\s>])|</(?i:{_ELEMENTS})>"
    rf"""|\"\"\"|'''|\\[\\"]|[{re.escape(_MARK_CHARACTERS)}]"""
)
_ONLY_OPENS = frozenset("“‘„‚«‹「『")
_BEFORE_A_QUOTE = "([{=:,*_"
_AFTER_A_QUOTE = ".,;:!?)]}"
# What follows a run of backticks that a sentence mentions, unlike a language or code.
_MORE_OF_A_SENTENCE = re.compile(r"[\w+#-]*+(?:[.,;:!?)\"'”’*]| [^\W\d]++[ .,:])").match

NOTABLE = frozenset(f"`~\r\n<>|:-{_MARK_CHARACTERS}")
"""Once a line has a letter, `Quotes` need only be shown these, and the words beside them."""
LONGEST_TAG = len("</blockquote>")
"""That does not hold within so many characters of a `<`, or of a run's last two backticks."""


Reach: TypeAlias = Literal["line", "paragraph", "turn"]


class Quote(NamedTuple):
    closers: tuple[str, ...]
    reach: Reach  # if it has not closed by then, it never does
    line: int  # on which it opened
    is_block: bool = False
    is_watched: bool = False

    @property
    def is_code(self) -> bool:
        return self.closers[0][0] in "`~"

    @property
    def is_long_run(self) -> bool:
        return self.is_code and len(self.closers[0]) >= FENCE_SIZE

    @property
    def is_tag(self) -> bool:
        return self.closers[0].endswith(">")

    def watched(self) -> "Quote":
        """Once a call stands in a quotation, that is given the rest of the turn to close."""
        if self.reach == "paragraph" and not self.is_code:
            return self._replace(is_watched=True, reach="turn")
        return self._replace(is_watched=True)


def is_apostrophe(previous: str, mark: str, following: str) -> bool:
    """As in "it's", and in "`dim`'s"."""
    if mark not in "'’" or previous.isspace():
        return False
    if previous.isalnum():
        return following.isalnum()
    return following == "s" and previous in "`*)]"


def may_open(previous: str, mark: str, following: str) -> bool:
    """Whether a quotation mark that closes nothing opens a quotation."""
    if mark not in QUOTATION_MARKS:
        return False
    if mark in _ONLY_OPENS or len(mark) == FENCE_SIZE or previous.isspace():
        return True
    if previous.isdigit() or (mark == "'" and previous.isalnum()):  # 5", the cats'
        return False
    return previous in ":=(" or not (following.isspace() or following in _AFTER_A_QUOTE)


def is_placed_to_open(previous: str, following: str) -> bool:
    """Whether a mark that could close as well stands as an opening one does."""
    if previous in _BEFORE_A_QUOTE:
        return following.isalnum() or following == A_MARKER
    return previous.isspace() and not (following.isspace() or following in _AFTER_A_QUOTE)


def begins_code(after_run: str) -> bool:
    """Whether the text after a run in mid-line makes a fence of it, as in `Like this: ```json`."""
    return not _MORE_OF_A_SENTENCE(after_run[: LONGEST_TAG - len("``")])
