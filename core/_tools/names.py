"""Finding the declared tool that a slightly wrong name stands for. There is no edit distance.

Read-File    " read_file"    functions.read_file:0    read_file<|channel|>commentary
"""

import re
from collections.abc import Collection

# Tags with nothing in them, and control tokens with the word that they take, as in a header.
_TRAILING_MARKUP = re.compile(
    r"(?:\s*+(?:<[|｜][^<>]*+>\s*+(?:\w++(?: json)?)?|</?[\w:]++>|\(\)))++\s*+"
)
_PREFIXED = re.compile(r"functions([._:/-]?)(.+)", re.IGNORECASE).fullmatch
_LONGEST = 1024


def declared_name(name: str, declared: Collection[str]) -> str:
    """Return the one declared name that matches, or else the name as it is."""
    if name in declared or len(name) > _LONGEST:
        return name
    word = re.split("[<(]", name, maxsplit=1)[0]
    if word != name and not _TRAILING_MARKUP.fullmatch(name, len(word)):
        return name  # what follows may be arguments, which must not be dropped
    for spellings in _readings(word.strip()):
        keys = set(map(_key, spellings))
        if matches := [one for one in declared if _key(one) in keys]:
            return name if matches[1:] else matches[0]
    return name


def _readings(word: str) -> list[list[str]]:
    """Return groups of spellings, the likelier first. Within a group, none is likelier."""
    word = re.sub(r":\d+$", "", word)
    if not (prefixed := _PREFIXED(word)):
        return [[word]]
    joint, rest = prefixed.groups()
    uncounted = re.sub(r"[_-]\d+$" if joint else r"\d+$", "", rest)
    return [[word, rest], [uncounted]] if joint == "." else [[word, rest, uncounted]]


def _key(name: str) -> str:
    return name.casefold().replace("-", "").replace("_", "")
