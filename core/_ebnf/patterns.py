"""A schema's `pattern` as an expression, in which each character is spelled as a notation does.

A pattern describes the value, and the grammar describes its text. So in JSON, `^.$` must allow the
two characters `\"`, and must not allow a bare quote. Python's own parser takes the pattern apart.
"""

import re
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeAlias

from callsift._ebnf.characters import (
    BEYOND_ASCII,
    EVERY,
    Characters,
    among,
    common,
    one_of,
    union,
    without,
)
from callsift._ebnf.rules import EMPTY, Expression, Rules, countable, either, repeat, row

Spell: TypeAlias = Callable[[Characters, int, int | None], Expression]
"""Returns the expression for a run of these characters, of the least to the most length."""

_DIGITS: Characters = ((48, 57),)
_WORD = union(_DIGITS, ((65, 90), (97, 122)), among("_"))
_SPACE = among(" \t\n\r\f\v")
_OTHER_SPACE = union(
    ((0x1C, 0x1F), (0x2000, 0x200A)), among("\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff")
)
# Validators disagree on these beyond ASCII. Each has what all take for it, and what any does.
_CATEGORIES = {
    "DIGIT": (_DIGITS, _DIGITS),
    "SPACE": (_SPACE, union(_SPACE, _OTHER_SPACE)),
    "WORD": (_WORD, union(_WORD, BEYOND_ASCII)),
}
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")


class UnreadablePattern(ValueError):
    """The pattern is invalid, or refers back to a group, which no grammar can."""


def as_they_are(rules: Rules, characters: Characters, least: int, most: int | None) -> Expression:
    """Spell characters where nothing is escaped."""
    return rules.run(list(filter(None, [one_of(characters)])), least, most)


def pattern_expression(
    pattern: str, spell: Spell, least: int = 0, most: int | None = None, *, whole: bool = False
) -> Expression:
    """Return the text that `pattern` is found in, or with `whole`, the text that it matches.

    Look-arounds and word boundaries are skipped. The length is kept to only where a single
    repeat, as in `^[a-z][a-z0-9]*$`, decides it.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = import_module("re._parser").parse(pattern)
    except (re.error, OverflowError) as error:
        raise UnreadablePattern(str(error)) from None
    items = _of_length(parsed, least, most)
    return _sequence(items, spell, not whole, not whole)


def _of_length(parsed: Any, least: int, most: int | None) -> list[Any]:
    """Return the pattern's items, with the one repeat that decides its length narrowed."""
    items = list(parsed)
    varying = [n for n in range(len(items)) if len(set(parsed[n : n + 1].getwidth())) > 1]
    if len(varying) == 1 and (kind := items[varying[0]][0]).name.endswith("_REPEAT"):
        low, high, inner = items[varying[0]][1]
        if inner.getwidth() == (1, 1):
            others = parsed.getwidth()[0] - low
            high = high if most is None else min(high, most - others)
            items[varying[0]] = kind, (max(low, least - others), high, inner)
    return items


def _sequence(items: list[Any], spell: Spell, free_start: bool, free_end: bool) -> Expression:
    """At an end that is free and has no anchor, any text may stand."""
    if items and _is_anchor(items[0], "AT_BEGINNING"):
        return _sequence(items[1:], spell, False, free_end)
    if items and _is_anchor(items[-1], "AT_END"):
        return _sequence(items[:-1], spell, free_start, False)
    if not items:
        return spell(EVERY, 0, None) if free_start or free_end else EMPTY
    last = len(items) - 1
    return row(
        *(
            _item(kind.name, value, spell, free_start and n == 0, free_end and n == last)
            for n, (kind, value) in enumerate(items)
        )
    )


def _is_anchor(item: Any, name: str) -> bool:
    return bool(item[0].name == "AT" and item[1].name.startswith(name))


def _item(kind: str, value: Any, spell: Spell, free_start: bool, free_end: bool) -> Expression:
    if kind == "BRANCH":  # each branch may have anchors of its own
        return either(*(_sequence(list(one), spell, free_start, free_end) for one in value[1]))
    if kind in ("SUBPATTERN", "ATOMIC_GROUP"):
        inner = value[-1] if kind == "SUBPATTERN" else value
        return _sequence(list(inner), spell, free_start, free_end)
    if kind in _ONE_CHARACTER:
        middle = spell(common(_characters(kind, value), EVERY), 1, 1)
    elif kind.endswith("_REPEAT"):
        least, most, inner = value
        if len(inner) == 1 and inner[0][0].name in _ONE_CHARACTER:
            characters = common(_characters(inner[0][0].name, inner[0][1]), EVERY)
            middle = spell(characters, *countable(least, most))
        else:
            middle = repeat(_sequence(list(inner), spell, False, False), *countable(least, most))
    elif kind in ("AT", "ASSERT", "ASSERT_NOT"):
        middle = EMPTY
    else:
        raise UnreadablePattern(f"it has a {kind.lower()}")
    before, after = (spell(EVERY, 0, None) if free else EMPTY for free in (free_start, free_end))
    return row(before, middle, after)


def _characters(kind: str, value: Any, *, to_leave_out: bool = False) -> Characters:
    match kind:
        case "LITERAL":
            return ((value, value),)
        case "RANGE":
            return (value,)
        case "NOT_LITERAL":
            return without(EVERY, ((value, value),))
        case "ANY":
            return without(EVERY, among("\n"))
        case "CATEGORY":
            sets = _CATEGORIES[value.name.rpartition("_")[2]]
            return (
                without(EVERY, sets[not to_leave_out])
                if "_NOT_" in value.name
                else sets[to_leave_out]
            )
    is_negated = value[0][0].name == "NEGATE"
    members = (_characters(k.name, v, to_leave_out=is_negated) for k, v in value[is_negated:])
    return without(EVERY, union(*members)) if is_negated else union(*members)
