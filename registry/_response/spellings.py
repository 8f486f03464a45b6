r"""Listing the texts that a regex of a response template stands for.

    <call(?:_v2)?>\s*(?P<name>\w+).*?:     gives     <call>SPACE NAME ANYTHING:
                                           and       <call_v2>SPACE NAME ANYTHING:

A group with a known role becomes its hole. Optional whitespace becomes SPACE, and any other stretch
that is no literal becomes ANYTHING.
"""

import re
import warnings
from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import product
from math import prod
from typing import Any

SPACE = "\ufdee"
ANYTHING = "qzanything"  # a word, so that it passes through a form into the form's patterns
START = "\ufdef"

_LONGEST_PATTERN, _MOST_SPELLINGS, _MOST_REPEATS = 1000, 16, 8
_syntax = import_module("re._parser")  # `regex` has no parser that gives a tree
_WHITESPACE = (_syntax.CATEGORY, _syntax.CATEGORY_SPACE)


def spellings_of(pattern: str, holes: Mapping[str, str]) -> list[str]:
    """`holes` has the hole for each named group that has a role. Raises `ValueError`."""
    if len(pattern) > _LONGEST_PATTERN:
        raise ValueError(f"is longer than {_LONGEST_PATTERN} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _syntax.parse(re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", pattern))
        if tree.state.flags & re.IGNORECASE:
            raise ValueError("ignores case")
        numbered = {at: holes[name] for name, at in tree.state.groupdict.items() if name in holes}
        return _sequence(tree, numbered)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is no regex that can be read: {error}") from None


def _sequence(nodes: Iterable[Any], holes: Mapping[int, str]) -> list[str]:
    each = [_node(str(kind), value, holes) for kind, value in nodes]
    if prod(map(len, each)) > _MOST_SPELLINGS:
        raise ValueError(f"has more than {_MOST_SPELLINGS} alternatives")
    return list(dict.fromkeys(map("".join, product(*each))))


def _node(kind: str, value: Any, holes: Mapping[int, str]) -> list[str]:
    match kind:
        case "LITERAL":
            return [chr(value)]
        case "BRANCH":
            return [text for branch in value[1] for text in _sequence(branch, holes)]
        case "SUBPATTERN" if not value[1] & re.IGNORECASE:
            return [holes[value[0]]] if value[0] in holes else _sequence(value[3], holes)
        case "ATOMIC_GROUP":
            return _sequence(value, holes)
        case "GROUPREF":
            return [holes.get(value, ANYTHING)]
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            return _repeat(value[0], value[1], _sequence(value[2], holes))
        case "IN" if _WHITESPACE in value and not any(str(k) == "NEGATE" for k, _ in value):
            return [" "] if len(value) == 1 else [ANYTHING]
        case "IN" if all(str(k) == "LITERAL" for k, _ in value):
            return [chr(code) for _, code in value]
        case "IN" | "ANY" | "NOT_LITERAL":
            return [ANYTHING]
        case "AT":
            return [START if str(value).startswith("AT_BEGINNING") else ""]
        case "ASSERT" if value[0] > 0:  # what it looks ahead at is read anyway
            return [""]
    raise ValueError("uses a look-behind, a negation or a flag")


def _repeat(least: int, most: int, texts: list[str]) -> list[str]:
    if all(text.isspace() for text in texts):
        return [texts[0] if least else SPACE]
    if texts == [ANYTHING] or most > _MOST_REPEATS or (most > 1 and (texts[1:] or texts[0][1:])):
        return [ANYTHING]
    return [text * count for count in range(most, least - 1, -1) for text in texts]
