"""Comparing the beginnings of two texts, whole or in pieces."""

from typing import TypeVar

T = TypeVar("T", str, list[str])


def common_prefix(one: T, other: T) -> T:
    """Return what both begin with. Python 3.15 deprecates `os.path.commonprefix`."""
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return one[: next(differences, len(other))]
