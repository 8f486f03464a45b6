"""Sets of characters, as sorted ranges of code points."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TypeAlias

from callsift._ebnf.rules import Expression

Characters: TypeAlias = tuple[tuple[int, int], ...]

EVERY: Characters = ((0, 0xD7FF), (0xE000, 0x10FFFF))  # UTF-8 has no surrogates
BEYOND_ASCII: Characters = ((0x80, 0xD7FF), (0xE000, 0x10FFFF))
CONTROLS: Characters = ((0, 0x1F),)


def among(text: Iterable[str]) -> Characters:
    return union(tuple((ord(char), ord(char)) for char in text))


def union(*sets: Characters) -> Characters:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(one for each in sets for one in each):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(merged[-1][1], high)
        else:
            merged.append((low, high))
    return tuple(merged)


def without(kept: Characters, removed: Characters) -> Characters:
    left = []
    for low, high in kept:
        for start, end in removed:
            if start <= high and end >= low:
                if start > low:
                    left += [(low, start - 1)]
                low = end + 1
        if low <= high:
            left += [(low, high)]
    return tuple(left)


def common(one: Characters, other: Characters) -> Characters:
    return without(one, without(one, other))


def includes(whole: Characters, part: Characters) -> bool:
    return not without(part, whole)


@lru_cache(maxsize=1024)
def in_either_case(characters: Characters) -> Characters:
    others = (b for a, b in _case_pairs() if any(low <= a <= high for low, high in characters))
    return union(characters, tuple((code, code) for code in others))


@cache
def _case_pairs() -> list[tuple[int, int]]:
    swapped = ((char, char.swapcase()) for char in map(chr, range(0x1F000)))
    return [(ord(a), ord(b)) for a, b in swapped if a != b and b.swapcase() == a]


def one_of(characters: Characters) -> Expression:
    """Return the expression for one of these characters, as it is."""
    if not characters:
        return None
    if includes(characters, BEYOND_ASCII) and (rest := without(EVERY, characters)):
        return f"[^{_ranges(rest)}]"
    return f"[{_ranges(characters)}]"


def _ranges(characters: Characters) -> str:
    return "".join(
        _escaped(low) + ("" if low == high else f"-{_escaped(high)}") for low, high in characters
    )


def _escaped(code: int) -> str:
    if code < 0x80 and chr(code).isalnum():
        return chr(code)
    if code <= 0xFFFF:
        return f"\\u{code:04x}"
    return f"\\U{code:08x}"
