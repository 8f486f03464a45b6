"""Sets of literal markers, compiled for searching text that may end in the middle of one."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

WINDOW = 8192  # characters that are searched at a time, as no other thread runs meanwhile


class Markers(frozenset[str]):
    """A set of markers. Where two begin at the same place, the longer one counts.

    To a plugin it is only a frozen set. The other members are the engine's, and may change.
    """

    __slots__ = ("first", "firsts", "longest", "prefixes", "search")

    def __init__(self, markers: frozenset[str]) -> None:
        self.firsts = frozenset(marker[0] for marker in markers)
        self.longest = max(map(len, markers), default=0)
        self.prefixes = frozenset(m[:size] for m in markers for size in range(1, len(m)))
        # Most markers begin alike, and one `in` is the fastest test there is. "" is in every text.
        if len(self.firsts) == 1:
            self.first = min(self.firsts)
        else:
            self.first = ""
        self.search: Callable[..., re.Match[str] | None] = self._compile_and_search

    def _compile_and_search(self, text: str, *bounds: int) -> re.Match[str] | None:
        """`any` loads hundreds of these sets, and searches with few."""
        branches = map(self._branch, sorted(self.firsts))
        self.search = re.compile("|".join(branches) or "(?!)", re.DOTALL).search
        return self.search(text, *bounds)

    def _branch(self, first: str) -> str:
        """Return the pattern of the markers that begin alike, which are ruled out together."""
        own = sorted((marker for marker in self if marker[0] == first), key=len, reverse=True)
        rests = [re.escape(marker[1:]) for marker in own]
        if first in self.prefixes:  # or it is too near the end to rule one out
            rests.append(f"(?!.{{{len(own[0]) - 1}}})")
        return f"{re.escape(first)}(?:{'|'.join(rests)})"

    def find(self, text: str, start: int, end: int) -> tuple[int, str]:
        """Return the first marker and its place.

        The marker is empty if there is none; the place is then where one may yet begin.
        """
        if end - start > WINDOW:
            start = self._skip_windows(text, start, end)
        while found := self.search(text, start, end):
            at = found.start()
            if end - at < self.longest and text[at:end] in self.prefixes:
                return at, ""
            marker = found[0]
            if marker in self:
                return at, marker
            start = at + 1
        return end, ""

    def _skip_windows(self, text: str, start: int, end: int) -> int:
        """Return a place from which a marker or the end is near."""
        while start + WINDOW + self.longest < end:
            found = self.search(text, start, start + WINDOW + self.longest)
            if found and found.start() < start + WINDOW:
                return found.start()
            start += WINDOW
        return start

    def touches(self, delta: str) -> bool:
        """Whether a marker stands in `delta`, or may begin in it."""
        return not self.firsts.isdisjoint(delta) and self.find(delta, 0, len(delta))[0] < len(delta)

    def places(self, text: str) -> list[tuple[int, str]]:
        """Return each marker that stands whole in `text`, after its place."""
        places, start = [], 0
        while found := self.search(text, start):
            if found[0] in self:
                places.append((found.start(), found[0]))
            start = found.end()
        return places

    def count(self, text: str) -> int:
        return len(self.places(text))

    def at(self, text: str, start: int, end: int) -> str:
        """Return the marker that stands whole at `start`, or the empty string."""
        found = self.search(text, start, min(end, start + self.longest))
        if found and found.start() == start and found[0] in self:
            return found[0]
        return ""


@lru_cache(maxsize=4096)
def markers(*spellings: str) -> Markers:
    """Compile markers, sharing the tables between the parsers that use the same ones."""
    return Markers(frozenset(spellings))


def union(*sets: Iterable[str]) -> Markers:
    """Compile several sets into one. A string stands for its characters."""
    return markers(*sorted(set().union(*sets)))


def is_tag(marker: str) -> bool:
    """Whether a marker is markup wherever it stands, unlike a closer such as "```" or "END"."""
    return len(marker) > 3 and marker[0] in "<[]"


def is_ordinary_xml(marker: str) -> bool:
    """Whether it begins a tag that a document may have too, as `<invoke ` does."""
    return re.match(r"<[a-z]+ ", marker) is not None
