"""Comparing the beginnings of two texts."""


def common_prefix(one: str, other: str) -> str:
    """Return what both begin with. Python 3.15 deprecates `os.path.commonprefix`."""
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return one[: next(differences, len(other))]
