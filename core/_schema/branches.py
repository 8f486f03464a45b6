"""What a standard schema demands of one value, with its references and combinators worked out.

The schemas in a `SchemaSet` must all hold. It comes apart into *branches*, of which one must hold,
and in which only plain keywords are left:

    {"type": "object", "anyOf": [A, {"$ref": B}]}    has the branches    object and A,  object and B

`oneOf` counts as `anyOf`, and `not` and `if` are left to the validator.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import regex

from callsift._schema.places import Node

Kinds: TypeAlias = frozenset[str]
"""Names of JSON's types. A type that takes any number has both `integer` and `number`."""

STRING: Kinds = frozenset({"string"})
EVERY_KIND: Kinds = frozenset({"string", "integer", "number", "boolean", "null", "object", "array"})

_KIND_BY_CLASS = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    dict: "object",
    list: "array",
    type(None): "null",
}
_CHOICES = ("anyOf", "oneOf")
_INDIRECT = frozenset({"$ref", "allOf", *_CHOICES})
_MOST_WORK = 1 << 15  # branches that one expansion may make on its way
_DEEPEST = 100  # references and combinators around one value
_PATTERN_SECONDS = 0.05


class TooLarge(ValueError):
    """The schemas need more grammar than a back end would compile in any useful time."""

    def __init__(self) -> None:
        super().__init__("the tools' schemas are too large or too deep for a grammar")


class SchemaSet(NamedTuple):
    schemas: tuple[Any, ...]

    @classmethod
    def of(cls, *schemas: object) -> "SchemaSet":
        return cls(tuple({id(one): one for one in schemas if one is not True}.values()))

    @property
    def identity(self) -> frozenset[int]:
        """The same for the same schemas, which is how a recursive one is noticed."""
        return frozenset(map(id, self.schemas))

    def branches(self) -> list["Branch"]:
        """Raise `TooLarge` if there are too many."""
        if len(self.schemas) == 1:
            only = self.schemas[0]
            if type(only) is dict and _INDIRECT.isdisjoint(only):  # as most are
                return [Branch([only])]
        return [Branch(plain) for plain in _Expansion().of_all(self.schemas, ())]


class _Expansion:
    """A branch is a list of schemas here. `path` has the ids of those that lead to one."""

    def __init__(self) -> None:
        self._work = 0

    def of_all(self, schemas: Iterable[Any], path: tuple[int, ...]) -> list[list[Node]]:
        found: list[list[Node]] = [[]]
        for schema in schemas:
            found = self._both(found, self._of_one(schema, path))
        return found

    def _of_one(self, schema: Any, path: tuple[int, ...]) -> list[list[Node]]:
        if schema is False or id(schema) in path:  # a circle that holds no value adds nothing
            return []
        if not isinstance(schema, dict):
            return [[]]
        if len(path) > _DEEPEST:
            raise TooLarge
        path = (*path, id(schema))
        parts = [schema["$ref"]] if "$ref" in schema else []
        if isinstance(schema.get("allOf"), list):
            parts = schema["allOf"] + parts
        found = self._both([[schema]], self.of_all(parts, path))
        for keyword in _CHOICES:
            if isinstance(schema.get(keyword), list):
                choices = [branch for one in schema[keyword] for branch in self._of_one(one, path)]
                found = self._both(found, choices)
        return found

    def _both(self, some: list[list[Node]], others: list[list[Node]]) -> list[list[Node]]:
        self._work += len(some) * len(others)
        if self._work > _MOST_WORK:
            raise TooLarge
        return [one + other for one in some for other in others]


class Branch:
    """Plain schemas that all hold. A keyword whose value is of the wrong type is ignored."""

    __slots__ = ("_schemas", "kinds", "values")

    def __init__(self, schemas: list[Node]) -> None:
        self._schemas = schemas
        self.kinds = self._stated_kinds()
        self.values = self._listed_values()
        """The only values that it may be, if they are listed."""
        if self.values:
            self.kinds = frozenset(map(self.kind_of, self.values))

    def all(self, keyword: str, kind: Any = object) -> list[Any]:
        """Return what each of the schemas says for a keyword."""
        stated = [schema[keyword] for schema in self._schemas if keyword in schema]
        return [value for value in stated if isinstance(value, kind)]

    def kind_of(self, value: object) -> str:
        """Return the kind of a value. 2.0 is an integer where no other number is allowed."""
        if isinstance(value, float) and value.is_integer() and "number" not in self.kinds:
            return "integer"
        return _KIND_BY_CLASS.get(type(value), "")

    def allows_scalar(self, value: float | None) -> bool:
        """Whether it takes a number, a boolean or null."""
        if self.kind_of(value) not in self.kinds:
            return False
        if self.values is not None:
            return value in self.values
        if value is None or isinstance(value, bool):
            return True
        return (
            all(value >= bound for bound in self.all("minimum", int | float))
            and all(value > bound for bound in self.all("exclusiveMinimum", int | float))
            and all(value <= bound for bound in self.all("maximum", int | float))
            and all(value < bound for bound in self.all("exclusiveMaximum", int | float))
        )

    def _stated_kinds(self) -> Kinds:
        kinds = EVERY_KIND
        for names in self.all("type"):
            known = EVERY_KIND.intersection(names)
            if "number" in known:
                known |= {"integer"}
            if known:
                kinds &= known
        if kinds == EVERY_KIND:  # then go by what the schema describes
            if self.all("properties", dict):
                return frozenset({"object"})
            if self.all("items") or self.all("prefixItems"):
                return frozenset({"array"})
        return kinds

    def _listed_values(self) -> list[Any] | None:
        lists = self.all("enum", list) + [[value] for value in self.all("const")]
        if not lists:
            return None
        first, *others = lists
        typed = [value for value in first if self.kind_of(value) in self.kinds]
        return [value for value in typed if all(value in other for other in others)]

    # Objects

    @property
    def required(self) -> list[str]:
        return [key for keys in self.all("required", list) for key in keys if isinstance(key, str)]

    @property
    def keys(self) -> list[str]:
        """Those that it lists or requires."""
        listed = [key for properties in self.all("properties", dict) for key in properties]
        return list(dict.fromkeys(listed + self.required))

    def lists_key(self, key: str) -> bool:
        return any(key in properties for properties in self.all("properties", dict))

    def has_pattern_for(self, key: str) -> bool:
        return any(_matching(schema, key) for schema in self._schemas)

    def member(self, key: str) -> SchemaSet:
        found = []
        for schema in self._schemas:
            own = _matching(schema, key)
            properties = schema.get("properties")
            if isinstance(properties, dict) and key in properties:
                own.insert(0, properties[key])
            found += own or [schema.get("additionalProperties", True)]
        return SchemaSet.of(*found)

    def other_members(self) -> Iterator[tuple["Branch", SchemaSet]]:
        """Yield the schemas of keys that are not listed, each with what its value must be.

        Where keys are listed, others are allowed only if the schema says so.
        """
        patterns = self.all("patternProperties", dict)
        for each in patterns:
            for pattern, schema in each.items():
                yield Branch([{"pattern": pattern}]), SchemaSet.of(schema)
        stated = self.all("additionalProperties")
        says_which_keys = patterns or self.all("properties", dict)
        if False in stated or (says_which_keys and not stated):
            return
        for names in SchemaSet.of(*self.all("propertyNames", dict)).branches():
            yield names, SchemaSet.of(*stated)

    # Arrays

    @property
    def tuple_size(self) -> int:
        """How many of the first items each have a schema of their own."""
        return max(map(len, self.all("prefixItems", list)), default=0)

    def item(self, position: int) -> SchemaSet:
        found = []
        for schema in self._schemas:
            firsts = schema.get("prefixItems")
            if isinstance(firsts, list) and position < len(firsts):
                found.append(firsts[position])
            else:
                found.append(schema.get("items", True))
        return SchemaSet.of(*found)


def _matching(schema: Node, key: str) -> list[Any]:
    """Return the schemas of the `patternProperties` that a key fits."""
    patterns = schema.get("patternProperties")
    if not isinstance(patterns, dict):
        return []
    return [one for pattern, one in patterns.items() if _fits(pattern, key)]


def _fits(pattern: str, key: str) -> bool:
    try:
        return regex.search(pattern, key, timeout=_PATTERN_SECONDS) is not None
    except (regex.error, TimeoutError, RecursionError):
        return False
