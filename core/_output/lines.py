"""Following how lines begin, as that alone can quote what stands on them.

> a block quote
| a table's | cell |

    and indented code
"""

import re

_LONGEST_START = 512  # characters of a line's beginning that are kept
_CODE_INDENT = 4
_MOST_NESTED_LISTS = 16

_LIST_MARK = r"(?:[-*+]|[0-9]++[.)])[ \t]++"
_LIST_ITEM = re.compile(rf"[ \t]*+{_LIST_MARK}").match
_INDENTED = re.compile(r" {4}| {0,3}\t").match
_BLOCK_QUOTE = re.compile(rf"[ \t]*+(?:{_LIST_MARK})*+>(?!=)").match  # perhaps in a list
_ONLY_MARKS = re.compile(rf"(?:[ \t>|]|{_LIST_MARK})*+").fullmatch
_NO_PARAGRAPH = re.compile(r"\s*+(?:#{1,6}\s|```|~~~|[-=*_]{3,}+\s*+\Z)").match
_TABLE_RULE = re.compile(r"\s*+\|?(?:\s*+:?-++:?\s*+(?:\||\Z))++\s*").fullmatch  # |---|:--|


class Line:
    """The line that is being read, and what the lines before it mean for it."""

    __slots__ = (
        "_bars",
        "_columns",
        "_list_indents",
        "_may_be_code",
        "_rows_have_edges",
        "_start",
        "number",
    )

    def __init__(self) -> None:
        self.number = 0
        self._start = ""
        self._may_be_code = True  # no paragraph goes on here
        self._list_indents: tuple[int, ...] = ()  # at which the text of each open item stands
        self._columns = 0  # of the table that this line is in
        self._rows_have_edges = True  # that table's rows begin with a bar
        self._bars = 0  # on this line

    @property
    def is_empty(self) -> bool:
        """Whether it has only indentation so far, and the marks of lists, quotes and tables."""
        return _ONLY_MARKS(self._start) is not None

    @property
    def is_blank(self) -> bool:
        return not self._start.strip()

    @property
    def is_quoted(self) -> bool:
        return self.is_indented or _BLOCK_QUOTE(self._start) is not None or self._is_in_a_cell

    @property
    def is_indented(self) -> bool:
        return self._may_be_code and _INDENTED(self._start) is not None

    @property
    def is_list_text(self) -> bool:
        """Whether it is indented only to go on with a list's item."""
        indent = self._indent
        fits = any(0 <= indent - one < _CODE_INDENT for one in self._list_indents)
        return fits and not (_BLOCK_QUOTE(self._start) or self._is_in_a_cell)

    @property
    def is_in_a_table(self) -> bool:
        """Whether a table's header and rule have come before it."""
        return self._columns > 0

    @property
    def has_room_for_a_cell(self) -> bool:
        """Whether another cell of a table may begin here."""
        if not self.is_in_a_table:
            return self._has_edge
        return self._has_edge == self._rows_have_edges and self._column < self._columns

    def extend(self, text: str) -> None:
        self._start += text[: _LONGEST_START - len(self._start)]

    def count_bar(self) -> None:
        self._bars += 1

    def end(self) -> None:
        start = self._start
        if not self._bars:
            self._columns = 0
        elif _TABLE_RULE(start):
            self._columns = start.strip().strip("|").count("|") + 1
            self._rows_have_edges = self._has_edge
        if start[:1].isalpha():  # by far the commonest case
            self._may_be_code, self._list_indents = False, ()
        elif self.is_blank:
            self._may_be_code = True
        else:
            self._may_be_code = self.is_indented or _NO_PARAGRAPH(start) is not None
            self._follow_lists()
        self._start, self._bars = "", 0
        self.number += 1

    def _follow_lists(self) -> None:
        indents = self._list_indents
        if indents:
            indent = self._indent
            indents = tuple([one for one in indents if one <= indent])
        item = _LIST_ITEM(self._start)
        if item:
            indents = (*indents[-_MOST_NESTED_LISTS:], len(item[0].expandtabs(_CODE_INDENT)))
        self._list_indents = indents

    @property
    def _indent(self) -> int:
        start = self._start
        return len(start[: len(start) - len(start.lstrip(" \t"))].expandtabs(_CODE_INDENT))

    @property
    def _has_edge(self) -> bool:
        return self._start.lstrip().startswith("|")

    @property
    def _column(self) -> int:
        if not self._has_edge:
            return self._bars
        return self._bars - 1

    @property
    def _is_in_a_cell(self) -> bool:
        return self._bars > 0 and self.is_in_a_table and self.has_room_for_a_cell
