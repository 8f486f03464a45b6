"""Cutting a log into its entries: the lines of JSON Lines, or the members of one JSON array."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{},]')
_ARRAY = re.compile(r'\s*\[\s*(?:[{"\]]|\Z)').match
_OPEN_OBJECT = re.compile(r'\s*\{\s*"(?:[^"\\]|\\.)*+"\s*:').match


def entries(pieces: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each entry's text with the number of its first line."""
    numbered = enumerate(_lines(pieces), 1)
    # Files that were joined have a BOM each.
    lines = ((n, text) for n, line in numbered if (text := line.removeprefix("\ufeff")).strip())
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


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    unfinished: list[str] = []
    for piece in pieces:
        *ends, rest = piece.split("\n")
        for end in ends:
            yield "".join([*unfinished, end])
            unfinished = []
        unfinished.append(rest)
    yield "".join(unfinished)
