"""Which JSON types a tool's schema allows at each place. Anything invalid allows every type.

This validates nothing. It only tells a reader what raw text such as `40` should become. So it errs
towards allowing: a value under `anyOf` has the keys and the types of all the branches.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import regex

Kinds: TypeAlias = frozenset[str]

STRING: Kinds = frozenset({"string"})
EVERY_KIND: Kinds = frozenset({"string", "integer", "number", "boolean", "null", "object", "array"})

KINDS_BY_TYPE: dict[str, Kinds] = {
    name: frozenset(kinds.split())
    for kinds, names in {
        "string": "string str text",
        "integer": "integer int long",
        "integer number": "number float double",
        "boolean": "boolean bool",
        "null": "null none",
        "object": "object dict",
        "array": "array list tuple",
    }.items()
    for name in names.split()
}
_KIND_BY_CLASS = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    dict: "object",
    list: "array",
    type(None): "null",
}
_COMBINATORS = ("anyOf", "oneOf", "allOf", "any_of")  # the last is Gemini's spelling
_BRANCHING = (*_COMBINATORS, "then", "else")
_INDIRECT = frozenset({"$ref", *_COMBINATORS})
_NARROWING = _INDIRECT | {"enum", "const", "nullable"}
_MAPPING = (dict, Mapping)  # the first test is the quick one
_CYCLE: Kinds = frozenset({"cycle"})  # what a reference back to an open schema gives
_NO_KIND: Kinds = frozenset()
_DEEPEST_REFERENCE = 48
_PATTERN_SECONDS = 0.05


class Schema:
    """The schemas that describe one value."""

    def __init__(self, nodes: list[Any], root: object) -> None:
        self._given, self._root = nodes, root
        self._children: dict[str | int, Schema] = {}
        is_simple = len(nodes) == 1 and type(nodes[0]) is dict and _INDIRECT.isdisjoint(nodes[0])
        self._nodes = nodes if is_simple else list(self._branches(nodes))

    @cached_property
    def kinds(self) -> Kinds:
        known: dict[int, Kinds] = {}
        each = [self._kinds(node, known, 0) for node in self._given]
        return frozenset().union(*(k for k in each if k not in (EVERY_KIND, _CYCLE))) or EVERY_KIND

    def member(self, key: str) -> "Schema":
        """The schema of an object's value."""
        if child := self._children.get(key):
            return child
        nodes = []
        for node in self._nodes:
            if isinstance(properties := node.get("properties"), _MAPPING) and key in properties:
                nodes.append(properties[key])
        nodes = nodes or self._matching(key) or self._all("additionalProperties", Mapping)
        return self._child(key, nodes)

    def item(self, position: int) -> "Schema":
        """The schema of an array's value."""
        if child := self._children.get(-1):  # the same at every position
            return child
        tuples = self._all("prefixItems", list) + self._all("items", list)
        nodes = [items[position] for items in tuples if position < len(items)]
        return self._child(position if tuples else -1, nodes or self._all("items", Mapping))

    def names(self, key: str) -> bool:
        """Whether `key` is among the listed properties."""
        for node in self._nodes:
            if isinstance(properties := node.get("properties"), _MAPPING) and key in properties:
                return True
        return False

    def excludes(self, key: str) -> bool:
        """Whether the schema says which keys there are, and `key` is not one of them."""
        if self.names(key) or self._matching(key):
            return False
        others = [node.get("additionalProperties") for node in self._nodes]
        if any(other is True or isinstance(other, _MAPPING) for other in others):
            return False
        return any(self._all("properties", Mapping)) or False in others

    def forbids(self, key: str) -> bool:
        """Whether the schema excludes `key`, and says outright that it takes no other keys."""
        is_closed = any(node.get("additionalProperties") is False for node in self._nodes)
        return is_closed and self.excludes(key)

    @property
    def keys(self) -> list[str]:
        """The listed properties."""
        return list({key: None for listed in self._all("properties", Mapping) for key in listed})

    @property
    def required(self) -> list[str]:
        """The keys that the schema itself requires, whatever its branches do."""
        keys = self._nodes[0].get("required") if self._nodes else None
        return [key for key in keys if isinstance(key, str)] if isinstance(keys, list) else []

    @cached_property
    def _listed(self) -> tuple[str, ...]:
        """The enumerated strings."""
        members = (one for each in self._all("enum", list) for one in each if isinstance(one, str))
        return tuple(dict.fromkeys((*self._all("const", str), *members)))

    def lists(self, text: str) -> bool:
        """Whether `text` is one of the enumerated strings."""
        return text in self._listed

    @cached_property
    def _ways(self) -> int:
        """Along how many branches a validator may come to this value from the one around it."""
        known: dict[int, int] = {}

        def ways(node: object, depth: int) -> int:
            if not isinstance(node, _MAPPING) or depth > _DEEPEST_REFERENCE:
                return 1
            if id(node) not in known:
                known[id(node)] = 1  # for a circle
                inner = [one for key in _BRANCHING if key in node for one in as_list(node[key])]
                inner += [resolve(self._root, node["$ref"])] if "$ref" in node else []
                known[id(node)] = sum(ways(one, depth + 1) for one in inner) or 1
            return known[id(node)]

        return max((ways(node, 0) for node in self._given), default=1)

    @property
    def _takes_only_text(self) -> bool:
        """Whether each of an object's keys is listed with any string for its value, or is free."""
        others = self._all("patternProperties", Mapping) + self._all(
            "additionalProperties", Mapping
        )
        members = map(self.member, self.keys)
        return not others and all(one.kinds == STRING and not one._listed for one in members)

    @property
    def _has_places(self) -> bool:
        """Whether the items of an array differ by their position."""
        return bool(self._all("prefixItems", list) or self._all("items", list))

    def _matching(self, key: str) -> list[Any]:
        """The schemas of the `patternProperties` that `key` fits."""
        patterns = self._all("patternProperties", Mapping)
        return [node for each in patterns for pattern, node in each.items() if fits(pattern, key)]

    def _child(self, key: str | int, nodes: list[Any]) -> "Schema":
        if not nodes:
            return ANYTHING
        child = None
        if len(nodes) == 1 and type(nodes[0]) is dict and _NARROWING.isdisjoint(nodes[0]):
            child = _SCALARS.get(str(nodes[0].get("type")))  # most are, and so cost nothing
        child = self._children[key] = child or Schema(nodes, self._root)
        return child

    def _all(self, keyword: str, kind: type) -> list[Any]:
        return [n[keyword] for n in self._nodes if keyword in n and isinstance(n[keyword], kind)]

    def _branches(self, nodes: list[Any]) -> Iterator[Mapping[str, Any]]:
        pending, seen = list(nodes), set()
        while pending:
            node = pending.pop()
            if isinstance(node, _MAPPING) and id(node) not in seen:
                seen.add(id(node))
                yield node
                if "$ref" in node:
                    pending.append(resolve(self._root, node["$ref"]))
                for keyword in _COMBINATORS:
                    if keyword in node:
                        pending += as_list(node[keyword])

    def _kinds(self, node: object, known: dict[int, Kinds], depth: int) -> Kinds:
        if not isinstance(node, _MAPPING) or depth > _DEEPEST_REFERENCE:
            return _NO_KIND if node is False else EVERY_KIND
        if "not" in node and node["not"] in ({}, True):  # zod's way to say "left out"
            return _NO_KIND
        if id(node) in known:
            return known[id(node)]
        known[id(node)] = _CYCLE
        kinds = EVERY_KIND
        for allowed in self._constraints(node, known, depth + 1):
            if allowed is _CYCLE:
                return _CYCLE
            kinds = kinds & allowed or kinds
        if kinds == EVERY_KIND and ("properties" in node or "items" in node):
            kinds = KINDS_BY_TYPE["object" if "properties" in node else "array"]
        if node.get("nullable") is True:
            kinds |= {"null"}
        known[id(node)] = kinds
        return kinds

    def _constraints(
        self, node: Mapping[str, Any], known: dict[int, Kinds], depth: int
    ) -> Iterator[Kinds]:
        for keyword, value in node.items():
            if keyword == "type":
                names = [str(getattr(name, "value", name)).lower() for name in as_list(value)]
                yield frozenset().union(*[KINDS_BY_TYPE.get(name, ()) for name in names])
            elif keyword in ("enum", "const"):
                values = as_list(value) if keyword == "enum" else [value]
                yield frozenset(_KIND_BY_CLASS.get(type(v), "string") for v in values)
            elif keyword == "$ref":
                yield self._kinds(resolve(self._root, value), known, depth)
            elif keyword in _COMBINATORS:
                branches = [self._kinds(branch, known, depth) for branch in as_list(value)]
                yield from (
                    branches if keyword == "allOf" else [frozenset().union(*branches) - _CYCLE]
                )


def resolve(root: object, reference: object) -> object:
    """Follow a local `$ref`. Any other gives None, which allows everything."""
    from urllib.parse import unquote  # slow to import, and seldom needed

    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    node: Any = root
    for step in unquote(reference).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        try:
            node = node[int(key) if isinstance(node, list) else key]
        except (LookupError, TypeError, ValueError):
            return None
    return node


def fits(pattern: str, key: str) -> bool:
    try:
        return regex.search(pattern, key, timeout=_PATTERN_SECONDS) is not None
    except (regex.error, TimeoutError, TypeError, RecursionError):
        return False


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


ANYTHING = Schema([], None)
_SCALARS = {t: Schema([{"type": t}], None) for t in ("string", "integer", "number", "boolean")}
