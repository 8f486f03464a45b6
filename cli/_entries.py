"""Cutting a log into its entries: the lines of JSON Lines, or the members of one JSON array."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from callsift._text.json_text import INSIDE_A_STRING, JSON_STRING

_STRUCTURE = re.compile(rf'"{INSIDE_A_STRING}"?|[][{{}},]')
_TO_LAST_COMMA = re.compile(rf'(?:{JSON_STRING}|[^",]++|(,))*+').match  # outside of strings
_LONG_LINE = 1 << 16  # characters
_ARRAY = re.compile(r'\s*\[\s*(?:[{"\]]|\Z)').match
_OPEN_OBJECT = re.compile(rf"\s*\{{\s*{JSON_STRING}\s*:").match


def entries(pieces: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each entry's text with the number of its first line."""
    # Files that were joined have a BOM each.
    lines = (
        (n, text) for n, line in _lines(pieces) if (text := line.removeprefix("\ufeff")).strip()
    )
    ahead = list(islice(lines, 1))
    if ahead and ahead[0][1].strip() == "{":
        ahead += islice(lines, 1)
    # Only the start shows that entries span lines, so that a bad line later costs only itself.
    start = "".join(line for _, line in ahead)
    may_span = bool(_ARRAY(start) or (ahead[1:] and _OPEN_OBJECT(start)))
    rest = chain(ahead, lines)
    for number, line in rest:
        if _ARRAY(line) or (may_span and line.strip() == "{"):
            yield from _spread(chain([(number, line)], rest if may_span else ()))
        else:
            yield number, line


def _spread(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Read one array, or one object that is spread over lines. No string of JSON spans two."""
    depth = first = outer = 0
    parts: list[str] = []
    for number, line in lines:
        start = 0
        for found in _STRUCTURE.finditer(line):
            if found[0] == "[" and not depth:
                outer, start = 1, found.end()
            depth += (found[0] in "[{") - (found[0] in "]}")
            if outer and (depth, found[0]) in ((1, ","), (0, "]")):
                if (text := "".join([*parts, line[start : found.start()]])).strip():
                    yield first or number, text
                first, parts, start = 0, [], found.end()
        if line[start:].strip():
            first = first or number
            parts.append(line[start:] + "\n")
        if depth <= 0:
            break
    if parts or depth > 0:  # an array that is cut off ends in an entry that is no JSON
        yield first or number, "".join(parts) or "["


def _lines(pieces: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each line with its number. If the log is an array, a long line comes in parts."""
    unfinished: list[str] = []
    number, size, next_try, start = 1, 0, _LONG_LINE, ""
    for piece in pieces:
        start = start or piece.lstrip("\ufeff \t\n")[:1]
        *ends, rest = piece.split("\n")
        for end in ends:
            yield number, "".join([*unfinished, end])
            unfinished, number, size, next_try = [], number + 1, 0, _LONG_LINE
        unfinished.append(rest)
        if (size := size + len(rest)) > next_try and start == "[":
            text = "".join(unfinished)
            cut = max(found.end(1), 0) if (found := _TO_LAST_COMMA(text)) else 0
            yield number, text[:cut]
            unfinished, size = [text[cut:]], size - cut
            next_try = max(
                2 * size, _LONG_LINE
            )  # so that one long string is not read over and over
    yield number, "".join(unfinished)
