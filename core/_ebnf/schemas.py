"""What a JSON schema demands of one value, with its references and combinators worked out.

The schemas in a `SchemaSet` must all hold. It comes apart into *branches*, of which one must hold,
and in which only plain keywords are left:

    {"type": "object", "anyOf": [A, {"$ref": B}]}    has the branches    object and A,  object and B
"""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from math import isfinite
from typing import Any, NamedTuple

from callsift._ebnf.numbers import Bound
from callsift._ebnf.rules import TooLarge, countable
from callsift._tools.schema import EVERY_KIND, KINDS_BY_TYPE, Kinds, as_list, fits, resolve

_CHOICES = ("anyOf", "oneOf", "any_of")
_INDIRECT = frozenset({"$ref", "allOf", "not", "nullable", *_CHOICES})
_PROSE = frozenset({"description", "title", "default", "examples"})
_MAPPING = (dict, Mapping)  # the first test is the quick one
_NULL = {"type": "null"}
_MOST_BRANCHES = 4096


class SchemaSet(NamedTuple):
    schemas: tuple[Any, ...]
    root: Any  # where references lead

    @property
    def identity(self) -> tuple[int, ...]:
        """The same for the same schemas, which is how a recursive one is noticed."""
        return id(self.root), *sorted(set(map(id, self.schemas)))

    @property
    def cache_key(self) -> str | None:
        """The same for two plain schemas that differ only in their prose, as many do."""
        if len(self.schemas) != 1 or type(only := self.schemas[0]) is not dict:
            return None
        if "properties" in only or "$ref" in only:
            return None
        text = repr([pair for pair in only.items() if pair[0] not in _PROSE])
        return None if "$ref" in text or "..." in text else text  # Python shows a circle as `...`

    def branches(self) -> list["Branch"]:
        if len(self.schemas) == 1 and type(only := self.schemas[0]) is dict:  # as most are
            if _INDIRECT.isdisjoint(only):
                return [Branch([only], self.root)]
        expansion = _Expansion(self.root)
        return [Branch(plain, self.root) for plain in expansion.of_all(self.schemas, ())]


class _Expansion:
    def __init__(self, root: Any) -> None:
        self._root, self._work = root, 0

    def of_all(self, schemas: Any, path: tuple[int, ...]) -> list[list[Any]]:
        found: list[list[Any]] = [[]]
        for schema in schemas:
            found = self._both(found, self._of_one(schema, path))
        return found

    def _of_one(self, schema: Any, path: tuple[int, ...]) -> list[list[Any]]:
        if not isinstance(schema, _MAPPING):
            return [] if schema is False else [[]]
        if id(schema) in path or schema.get("not", False) in ({}, True):
            return []  # a circle that holds no value adds nothing, and zod's `not` means "left out"
        path = (*path, id(schema))
        parts = as_list(schema.get("allOf", []))
        if "$ref" in schema:
            parts.append(resolve(self._root, schema["$ref"]))
        found = self._both([[schema]], self.of_all(parts, path))
        for keyword in _CHOICES:
            if keyword in schema:
                choices = [b for one in as_list(schema[keyword]) for b in self._of_one(one, path)]
                found = self._both(found, choices)
        return [*found, [_NULL]] if schema.get("nullable") is True else found

    def _both(self, some: list[list[Any]], others: list[list[Any]]) -> list[list[Any]]:
        self._work += len(some) * len(others)
        if self._work > _MOST_BRANCHES * 8:
            raise TooLarge
        return [one + other for one in some for other in others]


class Branch:
    """Plain schemas that all hold. A keyword whose value is of the wrong type is ignored."""

    def __init__(self, schemas: list[Any], root: Any) -> None:
        self._schemas, self._root = schemas, root

    def all(self, keyword: str, kind: Any = object) -> list[Any]:
        return [s[keyword] for s in self._schemas if keyword in s and isinstance(s[keyword], kind)]

    def schema_set(self, schemas: list[Any]) -> SchemaSet:
        return SchemaSet(tuple(schemas), self._root)

    @property
    def kinds(self) -> Kinds:
        kinds = EVERY_KIND
        for given in self.all("type"):
            names = (str(getattr(name, "value", name)).lower() for name in as_list(given))
            kinds &= frozenset().union(*(KINDS_BY_TYPE.get(n, ()) for n in names)) or EVERY_KIND
        if kinds == EVERY_KIND:  # as the readers do, go by what the schema describes
            for keyword, kind in (("properties", "object"), ("items", "array")):
                if self.all(keyword):
                    return KINDS_BY_TYPE[kind]
        return kinds

    @property
    def values(self) -> list[Any] | None:
        """The only values that it may be, if they are listed."""
        lists = self.all("enum", list | tuple) + [[value] for value in self.all("const")]
        if len(lists) < 2:
            return list(lists[0]) if lists else None
        return [value for value in lists[0] if all(value in one for one in lists[1:])]

    def count(self, noun: str) -> tuple[int, int | None]:
        """Return the least and the most `Length`, `Items` or `Properties`."""
        least, most = (self.all(end + noun, int) for end in ("min", "max"))
        return countable(max([0, *least]), min(most, default=None))

    @property
    def bounds(self) -> tuple[Bound | None, Bound | None]:
        low = max(self._bounds("minimum", "exclusiveMinimum"), default=None)
        high = max((-bound for bound in self._bounds("maximum", "exclusiveMaximum")), default=None)
        return low, high and -high

    def _bounds(self, closed: str, opened: str) -> Iterator[Bound]:
        for schema in self._schemas:
            for keyword in (closed, opened):
                value = schema.get(keyword)
                if type(value) is int or (type(value) is float and isfinite(value)):
                    yield Bound(
                        Decimal(str(value)), keyword == opened or schema.get(opened) is True
                    )

    @property
    def required(self) -> list[str]:
        return [key for keys in self.all("required", list) for key in keys if isinstance(key, str)]

    @property
    def keys(self) -> list[str]:
        listed = [key for each in self.all("properties", _MAPPING) for key in each]
        return [key for key in dict.fromkeys(listed + self.required) if isinstance(key, str)]

    def member(self, key: str) -> SchemaSet:
        found = []
        for schema in self._schemas:
            properties = schema.get("properties")
            own = (
                [properties[key]] if isinstance(properties, _MAPPING) and key in properties else []
            )
            if "patternProperties" in schema:
                patterns = Branch([schema], None).all("patternProperties", _MAPPING)
                own += [s for each in patterns for pattern, s in each.items() if fits(pattern, key)]
            found += own or [schema.get("additionalProperties", True)]
        return SchemaSet(tuple([schema for schema in found if schema is not True]), self._root)

    def other_members(self) -> Iterator[tuple["Branch", SchemaSet]]:
        """Yield the schemas of keys that are not listed, each with what its value must be.

        Where keys are listed, others are allowed only if the schema says so.
        """
        names, stated = self.all("propertyNames", _MAPPING), self.all("additionalProperties")
        patterns = self.all("patternProperties", _MAPPING)
        for pattern, schema in (pair for each in patterns for pair in each.items()):
            yield Branch([{"pattern": pattern}], None), self.schema_set([schema])
        if False not in stated and (stated or not (patterns or self.all("properties", _MAPPING))):
            yield from ((one, self.schema_set(stated)) for one in self.schema_set(names).branches())

    @property
    def items(self) -> tuple[list[SchemaSet], SchemaSet]:
        """What the first items must be, each in its place, and what any more must be."""
        tuples = self.all("prefixItems", list) + self.all("items", list)
        rest = self.all("items", Mapping | bool)
        if self.all("items", list):
            rest += self.all("additionalItems")
        places = range(max(map(len, tuples), default=0))
        firsts = [self.schema_set([each[n] for each in tuples if n < len(each)]) for n in places]
        return firsts, self.schema_set(rest)
