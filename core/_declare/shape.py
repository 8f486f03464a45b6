"""One text of a form, split at its holes.

"<call>$name:$arguments</call>"  is the texts  "<call>", ":", "</call>"
                                 around the holes  name, arguments
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from string import Template
from typing import NamedTuple


class Shape(NamedTuple):
    texts: tuple[str, ...]  # one more than there are holes
    holes: tuple[str, ...]

    @property
    def head(self) -> str:
        """The text before the first hole."""
        return self.texts[0]

    @property
    def tail(self) -> str:
        """The text after the last hole."""
        return self.texts[-1]

    def before(self, hole: str) -> "Shape":
        """Return all that precedes a hole's first place."""
        at = self._place_of(hole)
        return Shape(self.texts[: at + 1], self.holes[:at])

    def after(self, hole: str) -> "Shape":
        """Return all that follows a hole's first place."""
        at = self._place_of(hole) + 1
        return Shape(self.texts[at:], self.holes[at:])

    def without(self, start: str, end: str = "") -> "Shape":
        """Cut through the first `start` in the head, and from the last `end` in the tail."""
        texts = list(self.texts)
        if start:
            texts[0] = texts[0].partition(start)[2]
        if end:
            texts[-1] = texts[-1].rpartition(end)[0]
        return Shape(tuple(texts), self.holes)

    def then(self, *others: "Shape") -> "Shape":
        """Return this with the others after it."""
        texts, holes = list(self.texts), self.holes
        for other in others:
            texts[-1:] = texts[-1] + other.head, *other.texts[1:]
            holes += other.holes
        return Shape(tuple(texts), holes)

    def fill(self, **values: str) -> str:
        pairs = zip(self.holes, self.texts[1:], strict=True)
        return self.head + "".join([values[hole] + text for hole, text in pairs])

    def as_pattern(self, holes: Mapping[str, str]) -> str:
        """Return a regular expression, given one for each hole. A named group repeats its text."""
        pieces = [re.escape(self.head)]
        for at, (hole, text) in enumerate(zip(self.holes, self.texts[1:], strict=True)):
            repeats = hole in self.holes[:at] and holes[hole].startswith(f"(?P<{hole}>")
            pieces.append(f"(?P={hole})" if repeats else holes[hole])
            pieces.append(re.escape(text))
        return "".join(pieces)

    def __str__(self) -> str:
        """Return the text that this is the shape of."""
        pieces = [literal(self.head)]
        for hole, text in zip(self.holes, self.texts[1:], strict=True):
            runs_on = f"_{text[:1]}".isidentifier() and text
            pieces.append(f"${{{hole}}}" if runs_on else f"${hole}")
            pieces.append(literal(text))
        return "".join(pieces)

    def _place_of(self, hole: str) -> int:
        if hole not in self.holes:
            raise ValueError(f"must have the hole ${hole} in {str(self)!r}")
        return self.holes.index(hole)


@lru_cache(maxsize=1024)
def shape(text: str) -> Shape:
    texts, holes, end = [""], [], 0
    for found in Template.pattern.finditer(text):
        texts[-1] += text[end : found.start()] + (found["escaped"] or "")
        end = found.end()
        hole = found["named"] or found["braced"]
        if hole:
            holes.append(hole)
            texts.append("")
        elif not found["escaped"]:
            raise ValueError("has a '$' that begins no hole; write '$$' for a dollar sign")
    texts[-1] += text[end:]
    return Shape(tuple(texts), tuple(holes))


def literal(text: str) -> str:
    """Return text as it must stand in a form, so that nothing in it is a hole."""
    return text.replace("$", "$$")
