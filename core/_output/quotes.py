"""Following the quotes in running text: code fences, inline code and strings.

Models write Markdown loosely, so this is looser than CommonMark. Any run of backticks opens inline
code. If a run of three or more is still open at the end of its line, it was a fence:

    Like this: ```json

Inside a fence, a line that begins with the same run closes it, unless a language follows, as when
a ```markdown block shows a ```xml one. Such a line opens a fence within the fence.
"""

import re

_RUNS = re.compile("(`+|~+)")
_ESCAPE = re.compile(r"\\.?", re.DOTALL)
_INDENT = " \t\r>"
_LONGEST_RUN = 64
FENCE_SIZE = 3
NOTABLE = frozenset('`~"\\\r\n')


def ends_in_a_word(text: str) -> bool:
    """Whether, after `text`, only a `NOTABLE` character can open or close a quote."""
    return bool(text) and text[-1] not in NOTABLE and text[-1] not in _INDENT


class Quotes:
    """What is open at the end of the text that has been read, however that text was cut."""

    __slots__ = (
        "_at_line_start",
        "_escaped",
        "_run",
        "broken_calls",
        "fence",
        "fences",
        "hint",
        "in_string",
        "span",
    )

    def __init__(self) -> None:
        self.fence = ""  # the run that opened the outermost fence
        self.fences = 0  # how many are open
        self.span = ""  # the run that opened inline code on this line
        self.hint = ""  # a run that may be open: it stands just here, or on the line before
        self.in_string = False  # this line has an odd number of double quotes
        self.broken_calls = 0  # calls that broke, and whose closers have not come yet
        self._run = ""  # at the very end, so that it may still grow
        self._at_line_start = True
        self._escaped = False

    @property
    def is_open(self) -> bool:
        return bool(self.fence or self.span or self.in_string)

    @property
    def may_hold_example(self) -> bool:
        return bool(self.fence or self.span or self.hint or self.broken_calls)

    def read(self, text: str) -> None:
        for position, piece in enumerate(_RUNS.split(text)):
            if not piece:
                continue
            if self._run and self._run[0] != piece[0]:
                self._end_run(piece[0])
            if position % 2:
                self._run = (self._run + piece)[:_LONGEST_RUN]
            else:
                self._read_lines(piece)

    def meet_marker(self) -> None:
        """End a run that a marker follows directly."""
        if run := self._run:
            self._end_run(" ")
            if run[0] == "`" and len(run) < FENCE_SIZE:
                self.hint = run

    def close_code(self) -> None:
        """Close the innermost code that is open."""
        self.span = self.hint = ""
        self.fences = max(self.fences - 1, 0)
        self.fence = self.fence if self.fences else ""

    def _end_run(self, following: str) -> None:
        run, self._run = self._run, ""
        if self.fence:
            if self._at_line_start and run.startswith(self.fence):
                if following.isalpha():
                    self.fences += 1
                elif following.isspace():
                    self.close_code()
        elif run == self.span:
            self.span = ""
        elif not self.span and (run[0] == "`" or (self._at_line_start and len(run) >= FENCE_SIZE)):
            self.span = run
        self._at_line_start = self._escaped = False

    def _read_lines(self, text: str) -> None:
        """Read text without runs, of which only the last line can leave anything open."""
        first_newline, last_newline = text.find("\n"), text.rfind("\n")
        if first_newline >= 0:
            if len(self.span) >= FENCE_SIZE:
                self.fence, self.fences, self.span = self.span, 1, ""
            self.hint = self.span if first_newline == last_newline else ""
            self.span, self._at_line_start = "", True
            self.in_string = self._escaped = False
            text = text[last_newline + 1 :]
        if text:
            self._at_line_start = self._at_line_start and not text.strip(_INDENT)
            self._count_quotes(text[self._escaped :])

    def _count_quotes(self, text: str) -> None:
        self._escaped = (len(text) - len(text.rstrip("\\"))) % 2 == 1
        if '"' in text:
            self.in_string ^= _ESCAPE.sub("", text).count('"') % 2 == 1
