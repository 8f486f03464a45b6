"""What a reader needs to know of one value: the union of its schema's branches.

This validates nothing. It only tells what raw text such as `40` should become. So it errs towards
allowing: a value under `anyOf` has the keys and the types of all the branches, and a schema that
makes no sense allows every type.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import TypeAlias

from callsift._schema.branches import EVERY_KIND, Branch, Kinds, SchemaSet, TooLarge

_MOST_KNOWN = 4096  # schemas of values, for one tool

_Known: TypeAlias = dict[frozenset[frozenset[int]], "Schema"]


def folded(name: str) -> str:
    """Return what is left of a name or a key without its case, its `-` and its `_`."""
    return name.casefold().replace("\\_", "").replace("_", "").replace("-", "")


class Schema:
    """The schema of one value. Threads share it, and at worst both work out the same thing."""

    def __init__(self, choices: list[SchemaSet], known: _Known) -> None:
        """One of `choices` must hold. A tool's values share `known`, so that it stays finite."""
        self.choices, self._known = choices, known
        self._branches: list[Branch] = []
        self.kinds: Kinds = frozenset()
        """The names of the JSON types that it allows."""
        for choice in choices:
            branches = _branches_of(choice)
            self._branches += branches
            kinds = frozenset().union(*[branch.kinds for branch in branches])
            if kinds != EVERY_KIND:  # a choice that says nothing must not hide what another says
                self.kinds |= kinds
        self.kinds = self.kinds or EVERY_KIND
        self._members: dict[str, Schema] = {}  # only for the keys that it lists
        self._items: dict[int, Schema] = {}

    # Objects

    def member(self, key: str) -> "Schema":
        """The schema of an object's value."""
        if key in self._members:
            return self._members[key]
        if self.names(key):
            listing = [branch for branch in self._branches if branch.lists_key(key)]
            self._members[key] = self._child(one.member(key) for one in listing or self._branches)
            return self._members[key]
        if not self._branches:
            return ANYTHING
        meant = self.near_keys(key)
        if len(meant) == 1 and (meant[0] in self.required or self.forbids(key)):
            return self.member(meant[0])  # as the call is valid only with that key
        matching = [branch for branch in self._branches if branch.has_pattern_for(key)]
        return self._child(branch.member(key) for branch in matching or self._branches)

    @cached_property
    def keys(self) -> list[str]:
        """The keys that it lists."""
        return list(dict.fromkeys(key for branch in self._branches for key in branch.keys))

    @cached_property
    def required(self) -> list[str]:
        """The keys that every branch requires."""
        each = [branch.required for branch in self._branches if "object" in branch.kinds]
        if not each:
            return []
        return [key for key in dict.fromkeys(each[0]) if all(key in other for other in each[1:])]

    @property
    def describes_members(self) -> bool:
        """Whether it lists a key, or says that others may come."""
        others = self._all("additionalProperties") + self._all("patternProperties")
        return bool(self.keys) or any(other is not False for other in others)

    def names(self, key: str) -> bool:
        """Whether `key` is among the listed ones."""
        return key in self._key_set

    def excludes(self, key: str) -> bool:
        """Whether the schema says which keys there are, and `key` is not one of them."""
        return key not in self._key_set and self._says_which_keys and not self._has_pattern_for(key)

    def forbids(self, key: str) -> bool:
        """Whether the schema excludes `key`, and says outright that it takes no other keys."""
        return False in self._all("additionalProperties") and self.excludes(key)

    def near_keys(self, key: str) -> list[str]:
        """Return the listed keys that an undeclared one misses only by case, `-` or `_`."""
        if key in self._key_set:
            return []
        near = self._keys_by_folding.get(folded(key), [])
        if near and self._has_pattern_for(key):
            return []
        return near

    def keys_like(self, begun: str) -> list[str]:
        """Return the listed keys that begin so, but for case, `-` and `_`."""
        start = folded(begun)
        alike = (keys for one, keys in self._keys_by_folding.items() if one.startswith(start))
        return [key for keys in alike for key in keys]

    @cached_property
    def _key_set(self) -> frozenset[str]:
        return frozenset(self.keys)

    @cached_property
    def _keys_by_folding(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for key in self.keys:
            found.setdefault(folded(key), []).append(key)
        found.pop("", None)
        return found

    @cached_property
    def _says_which_keys(self) -> bool:
        others = self._all("additionalProperties")
        if any(other is not False for other in others):
            return False
        return bool(others) or any(self._all("properties"))

    def _has_pattern_for(self, key: str) -> bool:
        return any(branch.has_pattern_for(key) for branch in self._branches)

    # Arrays

    def item(self, position: int) -> "Schema":
        """The schema of an array's value."""
        position = min(position, self.tuple_size)
        if position not in self._items:
            self._items[position] = self._child(one.item(position) for one in self._branches)
        return self._items[position]

    @cached_property
    def tuple_size(self) -> int:
        """The position from which all items have the same schema."""
        return max((branch.tuple_size for branch in self._branches), default=0)

    # Scalars

    @cached_property
    def listed_strings(self) -> tuple[str, ...]:
        """The strings in its `enum` and `const`."""
        values = (value for branch in self._branches for value in branch.values or ())
        return tuple(dict.fromkeys(value for value in values if isinstance(value, str)))

    def lists(self, text: str) -> bool:
        """Whether `text` is one of the enumerated strings."""
        return text in self.listed_strings

    def takes_only_as_text(self, value: float | None) -> bool:
        """Whether a number, a boolean or null is ruled out, while any string is allowed."""
        if any(branch.allows_scalar(value) for branch in self._branches):
            return False
        return any("string" in one.kinds and one.values is None for one in self._branches)

    def _all(self, keyword: str) -> list[object]:
        return [value for branch in self._branches for value in branch.all(keyword)]

    def _child(self, choices: Iterable[SchemaSet]) -> "Schema":
        by_identity = {}
        for choice in choices:
            # A value that one schema forbids is still typed by the others.
            telling = SchemaSet.of(*[one for one in choice.schemas if isinstance(one, dict)])
            if telling.schemas:
                by_identity[telling.identity] = telling
        if not by_identity:
            return ANYTHING
        identity = frozenset(by_identity)
        if identity not in self._known:
            if len(self._known) >= _MOST_KNOWN:
                return ANYTHING
            self._known[identity] = Schema(list(by_identity.values()), self._known)
        return self._known[identity]


def _branches_of(choice: SchemaSet) -> list[Branch]:
    try:
        return choice.branches()
    except TooLarge:
        return []


ANYTHING = Schema([], {})
