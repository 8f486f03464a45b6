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


def declared_name(name: str, declared: Collection[str]) -> str:
    """Return the one declared name that matches, or else the name as it is."""
    if name in declared or len(name) > _LONGEST:
        return name
    word = re.split("[<(]", name, maxsplit=1)[0]
    if word != name and not _TRAILING_MARKUP.fullmatch(name, len(word)):
        return name  # what follows may be arguments, which must not be dropped
    for spellings in _readings(word.strip()):
        keys = set(map(folded, spellings))
        matches = [one for one in declared if folded(one) in keys]
        if len(matches) == 1:
            return matches[0]
        if matches:
            break
    return name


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
