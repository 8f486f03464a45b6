"""Walking a schema, and leaving the spelling of each kind of value to a notation.

This class spells JSON. Another notation overrides what it spells otherwise, such as `string`.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal
from json import dumps
from typing import Any

from callsift._ebnf.characters import EVERY
from callsift._ebnf.keys import other_than
from callsift._ebnf.numbers import bounds_of, numbers
from callsift._ebnf.order import Member, members
from callsift._ebnf.rules import (
    EMPTY,
    Expression,
    Rules,
    count_of,
    either,
    optional,
    quoted,
    repeat,
    row,
)
from callsift._ebnf.strings import Quoting
from callsift._schema.branches import Branch, Kinds, SchemaSet
from callsift._schema.places import subschemas
from callsift._text.json_text import escape

ANY_OBJECT = SchemaSet.of({"type": ["object"]})

_COST_OF_A_VALUE = 64  # against a grammar's size, so that a huge schema fails quickly
_KINDS = ("string", "number", "integer", "boolean", "null", "array", "object")


@dataclass(frozen=True, slots=True)
class Setting:
    """What all the notations of one grammar share."""

    rules: Rules
    most_orders: int  # rules that one object may spend on the order of its keys
    holds_key: Callable[[str], bool]  # whether the format can write a key that has no quotes
    sort_key: Callable[[str], str] | None = None  # if the model sorts its keys
    is_spread: bool = False  # JSON may have a line for each member


class Notation:
    """Gives the expression for the values that a schema allows."""

    needs_schema = False  # if so, a tool that is not strict is held to its schema all the same
    has_an_end = True  # else any text after the arguments would be part of them

    def __init__(self, setting: Setting, avoided: Collection[str] = ()) -> None:
        """Its strings hold none of the `avoided` markers."""
        self.setting, self.rules = setting, setting.rules
        self._quoting = Quoting(self.rules, markers=frozenset(avoided))
        self._alike: dict[str, list[tuple[str, Expression]]] = {}
        self._known: dict[frozenset[int], tuple[SchemaSet, Expression]] = {}
        self._open: dict[frozenset[int], str] = {}  # being built, with the name that was given out
        line = '"\\n" " "{0,64}' if setting.is_spread else None
        self.margin = self.rules.share(optional(line)) or EMPTY
        self.comma = self.rules.share(row('","', optional(either('" "', line)))) or EMPTY
        self.colon = self.rules.share('":" " "?') or EMPTY

    def arguments(self, schema_set: SchemaSet) -> Expression:
        """Return what may fill a form's `$arguments`."""
        objects = (branch for branch in schema_set.branches() if "object" in branch.kinds)
        return either(*(self.container("object", branch, frozenset()) for branch in objects))

    def value(self, schema_set: SchemaSet) -> Expression:
        identity = schema_set.identity
        if identity in self._known:
            return self._known[identity][1]
        if identity in self._open:  # the schema holds itself
            self._open[identity] = self._open[identity] or self.rules.reserve()
            return self._open[identity]
        self._open[identity] = ""
        found = self.rules.share(either(*(text for _, text in self.typed(schema_set))))
        name = self._open.pop(identity)
        if name:
            if found is None:
                raise ValueError("a recursive schema allows no value")
            self.rules.define(name, found)
        self._known[identity] = schema_set, found  # kept, so that its ids stay its own
        return found

    def typed(self, schema_set: SchemaSet) -> list[tuple[str, Expression]]:
        """Return each kind of value that is allowed, with its expression."""
        if not all(map(_is_small, schema_set.schemas)):
            return self._typed(schema_set)
        cache_key = repr(schema_set.schemas)
        if cache_key not in self._alike:
            self._alike[cache_key] = self._typed(schema_set)
        return self._alike[cache_key]

    def _typed(self, schema_set: SchemaSet) -> list[tuple[str, Expression]]:
        branches = schema_set.branches()
        self.rules.spend(_COST_OF_A_VALUE * len(branches))
        beside: Kinds = frozenset().union(*[branch.kinds for branch in branches])
        found: list[tuple[str, Expression]] = []
        for branch in branches:
            if branch.values is not None:
                self.rules.spend(_COST_OF_A_VALUE * len(branch.values))
                found += [(branch.kind_of(value), self.constant(value)) for value in branch.values]
                continue
            for kind in _KINDS:
                if kind in branch.kinds and not (kind == "integer" and "number" in branch.kinds):
                    found.append((kind, self._of_kind(kind, branch, beside)))
        return found

    def _of_kind(self, kind: str, branch: Branch, beside: Kinds) -> Expression:
        match kind:
            case "string":
                return self.string(branch, beside)
            case "number" | "integer":
                return self.rules.share(numbers(*bounds_of(branch), whole=kind == "integer"))
            case "boolean":
                return either(self.word(True), self.word(False))
            case "null":
                return self.word(None)
        return self.container(kind, branch, beside)

    def constant(self, value: Any) -> Expression:
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, bool):
            return self.word(value)
        if isinstance(value, int | float):
            if not Decimal(value).is_finite():
                return None
            return quoted(repr(value))
        if isinstance(value, list):
            firsts = [{"const": item} for item in value]
            kind, schema = "array", {"prefixItems": firsts, "minItems": len(value), "items": False}
        else:
            listed = {key: {"const": item} for key, item in value.items()}
            kind, schema = "object", {"properties": listed, "required": list(value)}
        return self.container(kind, Branch([schema]), frozenset())

    # Scalars

    def word(self, value: bool | None) -> Expression:
        return quoted(dumps(value))

    def text(self, value: str) -> Expression:
        """Return the expression for one string."""
        return either(
            quoted(f'"{escape(value)}"'), None if value.isascii() else quoted(dumps(value))
        )

    def string(self, branch: Branch, beside: Kinds) -> Expression:
        """Return the expression for a branch's strings, where values may be `beside` kinds too."""
        return self._quoting.string(branch)

    # Containers

    def container(self, kind: str, branch: Branch, beside: Kinds) -> Expression:
        if kind == "array":
            return row('"["', self.margin, self.items(branch), self.margin, '"]"')
        return row('"{"', self.margin, self.members(branch), self.margin, '"}"')

    def items(self, branch: Branch) -> Expression:
        """Return an array's items, without what stands around them."""
        return self.rules.unit(self._items(branch))

    def _items(self, branch: Branch) -> Expression:
        least, most = count_of(branch, "Items")
        firsts = [branch.item(position) for position in range(branch.tuple_size)]
        rest = branch.item(branch.tuple_size)
        if most is not None and most < max(least, 1):
            if least:
                return None
            return EMPTY
        item = self.item(rest)
        if True in branch.all("uniqueItems") and not firsts and least <= 1 and most is None:
            choices = self._distinct_items(rest)
            if choices:
                return members(
                    self.rules, choices, None, self.comma, self.setting.most_orders, least
                )
        placed = [self.item(schema_set) for schema_set in firsts[:most]] or [item]
        size = len(placed)
        found = repeat(
            self.rules.share(self._after_comma(item)), max(least - size, 0), most and most - size
        )
        for place in reversed(range(size)):
            if place:
                one = self._after_comma(placed[place])
            else:
                one = placed[place]
            found = row(one, self.rules.share(found))
            found = found if place < least else optional(found)
        return found

    def _after_comma(self, part: Expression) -> Expression:
        return self.rules.unit(row(self.comma, part))

    def _distinct_items(self, schema_set: SchemaSet) -> list[Member]:
        """Return the values of a short `enum`, which can then be ordered as keys are."""
        branches = schema_set.branches()
        values = branches[0].values if len(branches) == 1 else None
        if not values or 2 ** min(len(values), 32) > self.setting.most_orders:
            return []
        texts = (self.rules.share(self.item(SchemaSet.of({"const": v}))) for v in values)
        return [Member(text, False) for text in dict.fromkeys(filter(None, texts))]

    def item(self, schema_set: SchemaSet) -> Expression:
        return self.value(schema_set)

    def members(self, branch: Branch) -> Expression:
        """Return an object's members, without what stands around them."""
        return self.rules.unit(self._members(branch))

    def _members(self, branch: Branch) -> Expression:
        keys, required, listed = branch.keys, set(branch.required), []
        self.rules.spend(_COST_OF_A_VALUE * len(keys))
        if self.setting.sort_key:
            keys = sorted(keys, key=self.setting.sort_key)
        for key in keys:
            text = self.rules.share(self.member(self.key(key), branch.member(key), key))
            if text:
                listed.append(Member(text, key in required))
            elif key in required:
                return None
        others = [
            self.member(self.other_key(names, keys), schema_set, "")
            for names, schema_set in branch.other_members()
        ]
        other = self.rules.share(either(*others))
        least, most = count_of(branch, "Properties")
        if keys:
            return members(self.rules, listed, other, self.comma, self.setting.most_orders, least)
        if most == 0 and not least:
            return EMPTY
        more = repeat(self._after_comma(other), max(least - 1, 0), most and most - 1)
        if least:
            return row(other, more)
        return optional(row(other, more))

    def member(self, key: Expression, schema_set: SchemaSet, name: str) -> Expression:
        """Return one member. `name` is the key itself, if the schema lists it."""
        return row(key, self.colon, self.value(schema_set))

    def key(self, key: str) -> Expression:
        return self.text(key)

    def other_key(self, names: Branch, listed: list[str]) -> Expression:
        values = names.values
        if values is not None:
            return either(*(self.key(v) for v in values if isinstance(v, str) and v not in listed))
        if names.all("pattern") or not listed:
            return self.rules.share(self.string(names, frozenset()))
        quoting = self._quoting
        return row(
            '"\\""', other_than(self.rules, listed, EVERY, quoting.spell, quoting.rest, '"\\""')
        )


def _is_small(schema: object, levels: int = 3) -> bool:
    """Whether it has no object and no reference in it. Many tools have the same such schemas."""
    if not isinstance(schema, dict):
        return True
    if not levels or "properties" in schema or "$ref" in schema:
        return False
    return all(_is_small(inner, levels - 1) for inner in subschemas(schema))
