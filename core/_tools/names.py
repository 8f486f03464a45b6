"""Finding the declared tool that a slightly wrong name stands for. There is no edit distance.

Read-File    " read_file"    functions.read_file:0    read_file<|channel|>commentary
"""

import re
from collections.abc import Collection

from callsift._schema.schema import folded

# Tags with nothing in them, and control tokens with the word that they take, as in a header.
_TRAILING_MARKUP = re.compile(
    r"(?:\s*+(?:<[|｜][^<>]*+>\s*+(?:\w++(?: json)?)?|</?[\w:]++>|\(\)))++\s*+"
)
_PREFIXED = re.compile(r"functions([._:/-]?)(.+)", re.IGNORECASE).fullmatch
_PARTS_OF_NAMES = ("", "_", "-")
_LONGEST = 1024


def resembling(name: str, declared: Collection[str]) -> list[str]:
    """Return the declared names that are the likeliest to be meant."""
    if len(name) > _LONGEST:
        return []
    word = re.split("[<(]", name, maxsplit=1)[0]
    if word != name and not _TRAILING_MARKUP.fullmatch(name, len(word)):
        return []  # what follows may be arguments, which must not be dropped
    for spellings in _readings(word.strip()):
        keys = set(map(folded, spellings))
        matches = [one for one in declared if folded(one) in keys]
        if matches:
            return matches
    return []


def _readings(word: str) -> list[list[str]]:
    """Return groups of spellings, the likelier first. Within a group, none is likelier."""
    word, is_counted = re.subn(r":\d+$", "", word)
    prefixed = _PREFIXED(word)
    if not prefixed:
        return [[word]]
    joint, rest = prefixed.groups()
    uncounted = re.sub(r"[_-]\d+$" if joint else r"\d+$", "", rest)
    if joint == ".":
        return [[word, rest], [uncounted]]
    # Only a counter shows `functions_delete` to be an id, and no tool that deletes functions.
    if joint in _PARTS_OF_NAMES and uncounted == rest and not is_counted:
        return [[word]]
    return [[word, rest, uncounted]]
