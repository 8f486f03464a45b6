"""A schema's `pattern` as an expression, in which each character is spelled as a notation does.

A pattern describes the value, and the grammar describes its text. So in JSON, `^.$` must allow the
two characters `\"`, and must not allow a bare quote. Python's own parser takes the pattern apart.
"""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, TypeAlias

from callsift._ebnf.characters import (
    BEYOND_ASCII,
    EVERY,
    Characters,
    among,
    common,
    in_either_case,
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
    return _Translation(spell, parsed.state.flags).sequence(items, not whole, not whole)


def _of_length(parsed: Any, least: int, most: int | None) -> list[Any]:
    """Return the pattern's items, with the one repeat that decides its length narrowed."""
    items = list(parsed)
    varying = [n for n in range(len(items)) if len(set(parsed[n : n + 1].getwidth())) > 1]
    if len(varying) == 1 and (kind := items[varying[0]][0]).name.endswith("_REPEAT"):
        low, high, inner = items[varying[0]][1]
        if inner.getwidth() == (1, 1):
            others = parsed.getwidth()[0] - low
            if most is not None:
                high = min(high, most - others)
            items[varying[0]] = kind, (max(low, least - others), high, inner)
    return items


@dataclass(frozen=True, slots=True)
class _Translation:
    spell: Spell
    flags: int  # of which `(?i)` and `(?s)` count

    def sequence(self, items: list[Any], free_start: bool, free_end: bool) -> Expression:
        """At an end that is free and has no anchor, any text may stand."""
        if items and _is_anchor(items[0], "AT_BEGINNING"):
            return self.sequence(items[1:], False, free_end)
        if items and _is_anchor(items[-1], "AT_END"):
            return self.sequence(items[:-1], free_start, False)
        if not items:
            if free_start or free_end:
                return self.spell(EVERY, 0, None)
            return EMPTY
        last = len(items) - 1
        return row(
            *(
                self._item(kind.name, value, free_start and n == 0, free_end and n == last)
                for n, (kind, value) in enumerate(items)
            )
        )

    def _item(self, kind: str, value: Any, free_start: bool, free_end: bool) -> Expression:
        if kind == "BRANCH":  # each branch may have anchors of its own
            return either(*(self.sequence(list(one), free_start, free_end) for one in value[1]))
        if kind in ("SUBPATTERN", "ATOMIC_GROUP"):
            if kind == "SUBPATTERN":
                _, added, removed, inner = value
            else:
                _, added, removed, inner = (None, 0, 0, value)
            inside = replace(self, flags=(self.flags | added) & ~removed)
            return inside.sequence(list(inner), free_start, free_end)
        if kind in _ONE_CHARACTER:
            middle = self._run(kind, value, 1, 1)
        elif kind.endswith("_REPEAT"):
            counts, inner = countable(*value[:2]), value[2]
            if len(inner) == 1 and inner[0][0].name in _ONE_CHARACTER:
                middle = self._run(inner[0][0].name, inner[0][1], *counts)
            else:
                middle = repeat(self.sequence(list(inner), False, False), *counts)
        elif kind in ("AT", "ASSERT", "ASSERT_NOT"):
            middle = EMPTY
        else:
            raise UnreadablePattern(f"it has a {kind.lower()}")
        if free_start or free_end:
            anything = self.spell(EVERY, 0, None)
        else:
            anything = EMPTY
        return row(anything if free_start else EMPTY, middle, anything if free_end else EMPTY)

    def _run(self, kind: str, value: Any, least: int, most: int | None) -> Expression:
        return self.spell(common(self._characters(kind, value), EVERY), least, most)

    def _characters(self, kind: str, value: Any, *, to_leave_out: bool = False) -> Characters:
        match kind:
            case "LITERAL" | "RANGE":
                listed = ((value, value) if kind == "LITERAL" else value,)
                if self.flags & re.IGNORECASE:
                    return in_either_case(listed)
                return listed
            case "NOT_LITERAL":
                return without(EVERY, self._characters("LITERAL", value))
            case "ANY":
                if self.flags & re.DOTALL:
                    return EVERY
                return without(EVERY, among("\n"))
            case "CATEGORY":
                sets = _CATEGORIES[value.name.rpartition("_")[2]]
                is_negated = "_NOT_" in value.name
                if is_negated:
                    return without(EVERY, sets[not to_leave_out])
                return sets[to_leave_out]
        is_negated = value[0][0].name == "NEGATE"
        members = [
            self._characters(k.name, v, to_leave_out=is_negated) for k, v in value[is_negated:]
        ]
        if is_negated:
            return without(EVERY, union(*members))
        return union(*members)


def _is_anchor(item: Any, name: str) -> bool:
    return bool(item[0].name == "AT" and item[1].name.startswith(name))
