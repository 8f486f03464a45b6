"""Random schemas in many dialects, each with a twin in plain draft 2020-12, and values for them.

They have only what a decoding grammar enforces.
"""

from itertools import count

NULL = {"type": "null"}
_ALIASES = {
    "integer": ("integer", "INTEGER", "int"),
    "number": ("number", "float"),
    "string": ("string", "STRING", "str"),
    "boolean": ("boolean", "bool"),
    "object": ("object", "dict", "OBJECT"),
    "array": ("array", "list"),
}
_SCALARS = [0, 3, 12, 12345, 2.5, True, False, None, "12345", "3", "eco", "true", "null", "a b"]


class Schemas:
    """`pair` gives a schema and its twin. The first may refer to `definitions`."""

    def __init__(self, random):
        self.random, self.definitions, self._numbers = random, {}, count()

    def tool(self, depth):
        """Return a strict tool whose one argument is `v`, and the twin of that one's schema."""
        schema, twin = self.pair(depth)
        parameters = {"type": "object", "properties": {"v": schema}, "required": ["v"]}
        parameters["components"] = {"schemas": self.definitions}
        return {"name": "f", "strict": True, "parameters": parameters}, twin

    def pair(self, depth):
        makers = [self._leaf]
        if depth:
            makers += self._object, self._array, self._union, self._narrowed, self._referred
        schema, twin = self.random.choice(makers)(depth - 1)
        if self.random.random() < 0.2:
            return {**schema, "nullable": True}, {"anyOf": [twin, NULL]}
        return schema, twin

    def _typed(self, name, **keywords):
        return {"type": self.random.choice(_ALIASES[name]), **keywords}, {"type": name, **keywords}

    def _leaf(self, _):
        look_alike = {"type": "dict", "nullable": True}
        return self.random.choice(
            [
                *(self._typed(name) for name in ("integer", "number", "string", "boolean")),
                self._typed("string", enum=["3", "eco"]),
                ({"type": "INTEGER", "enum": ["3", "12"]}, {"enum": [3, 12]}),
                (
                    {"type": "integer", "minimum": 3, "exclusiveMinimum": True},
                    {"type": "integer", "exclusiveMinimum": 3},
                ),
                ({"const": look_alike},) * 2,
            ]
        )

    def _object(self, depth):
        (a, twin_a), (b, twin_b) = self.pair(depth), self.pair(depth)
        schema, twin = self._typed("object", required=["a"])
        schema["properties"], twin["properties"] = (
            {"a": a, "type": b},
            {"a": twin_a, "type": twin_b},
        )
        return schema, twin

    def _array(self, depth):
        (item, twin_item), (schema, twin) = self.pair(depth), self._typed("array")
        if self.random.random() < 0.5:
            return schema | {"items": item}, twin | {"items": twin_item}
        older = {"items": [item], "additionalItems": False}
        return schema | older, twin | {"prefixItems": [twin_item], "items": False}

    def _union(self, depth):
        schema, twin = self.pair(depth)
        if self.random.random() < 0.3:  # whose branches never overlap
            disjoint = [{"type": "string"}, {"type": "integer", "minimum": 10}]
            return {"oneOf": disjoint}, {"oneOf": disjoint}
        other, other_twin = self._leaf(0)
        keyword = self.random.choice(["anyOf", "any_of"])
        return {keyword: [schema, other]}, {"anyOf": [twin, other_twin]}

    def _narrowed(self, _):
        narrow, twin = self._typed(self.random.choice(["string", "integer"]))
        wide = {"type": ["string", "integer"]}
        if self.random.random() < 0.5:
            return {"allOf": [wide, narrow]}, twin
        parts = [{"type": "object", "properties": {"a": one}} for one in (wide, narrow)]
        return {"allOf": parts}, {"type": "object", "properties": {"a": twin}}

    def _referred(self, depth):
        name = f"n{next(self._numbers)}"
        self.definitions[name], twin = self.pair(depth)
        reference = {"$ref": f"#/components/schemas/{name}"}
        return self.random.choice([reference, {"allOf": [reference]}]), twin


def value_for(twin, random):
    """Return a value that has about the right shape, and now and then any other."""
    if random.random() < 0.15:
        return random.choice(_SCALARS)
    for keyword in ("anyOf", "oneOf"):
        if keyword in twin:
            return value_for(random.choice(twin[keyword]), random)
    if "const" in twin or "enum" in twin:
        return twin.get("const") or random.choice(twin["enum"])
    if "properties" in twin:
        listed = twin["properties"].items()
        return {key: value_for(one, random) for key, one in listed if random.random() < 0.9}
    if twin["type"] == "array":
        item = twin["items"] or twin["prefixItems"][0]
        return [value_for(item, random) for _ in range(random.randint(1, 2))]
    return None if twin == NULL else random.choice(_SCALARS)
