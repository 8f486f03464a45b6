"""A standard schema as a validator of jsonschema-rs, which never fetches and never backtracks.

Some keywords are not checked: `format`, and a pattern that looks around or refers back, which could
stall a request. Without them a schema allows more, which must never make a valid call invalid. So
whatever counts on such a schema *failing* is loosened too:

    {"not": {"pattern": "(?=a)"}}    is left out
    {"oneOf": [A, B]}                becomes `anyOf`, if A or B is not checked in full
"""

import json
from functools import lru_cache
from typing import Any

import jsonschema_rs

from callsift._schema.places import Node, subschemas, with_subschemas


def compile_validator(schema: object) -> Any:
    """Return a validator of JSON text, or None if the schema makes no sense."""
    try:
        document = _Document(schema).root
        return _validator(json.loads(json.dumps(document, allow_nan=False)))
    except (TypeError, ValueError, RecursionError):
        return None


def _validator(document: Any) -> Any:
    return jsonschema_rs.JsonTextValidator(
        document,
        draft=jsonschema_rs.Draft202012,
        validate_formats=False,
        pattern_options=jsonschema_rs.RegexOptions(),
        offline=True,
    )


class _Document:
    """Writes a schema's graph out as one JSON document, with all that it refers to in `$defs`."""

    def __init__(self, schema: object) -> None:
        self._loose = _not_checked_in_full(schema)
        self._targets: list[object] = []
        self._numbers: dict[int, int] = {}  # of the targets, by their ids
        self.root = self._written(schema)
        definitions: list[object] = []
        while len(definitions) < len(self._targets):
            definitions.append(self._written(self._targets[len(definitions)]))
        if definitions:
            self.root["$defs"] = {str(number): one for number, one in enumerate(definitions)}

    def _written(self, schema: object) -> Any:
        if not isinstance(schema, dict):
            return schema
        if id(schema) in self._loose:
            schema = self._loosened(dict(schema))
        written = with_subschemas(schema, self._written)
        if "$ref" in written:
            written["$ref"] = self._reference_to(written["$ref"])
        return written

    def _reference_to(self, target: object) -> str:
        if not isinstance(target, dict | bool):
            raise ValueError("a reference leads nowhere")
        if id(target) not in self._numbers:
            self._numbers[id(target)] = len(self._targets)
            self._targets.append(target)
        return f"#/$defs/{self._numbers[id(target)]}"

    def _loosened(self, node: Node) -> Node:
        dropped = {"format", "unevaluatedProperties", "unevaluatedItems"}
        choices = []  # lists of schemas, of which one must hold in each
        if _is_slow(node.get("pattern")):
            dropped.add("pattern")
        slow = _slow_key_patterns(node)
        if slow:
            patterns = node["patternProperties"]
            node["patternProperties"] = {one: patterns[one] for one in patterns if one not in slow}
            dropped.add("additionalProperties")
        if id(node.get("not")) in self._loose:
            dropped.add("not")
        if id(node.get("contains")) in self._loose:
            dropped.add("maxContains")
        if id(node.get("if")) in self._loose:
            dropped |= {"if", "then", "else"}
            choices.append([node.get("then", True), node.get("else", True)])
        if any(id(one) in self._loose for one in node.get("oneOf", ())):
            dropped.add("oneOf")
            choices.append(node["oneOf"])
        if choices:
            node["allOf"] = [*node.get("allOf", ()), *({"anyOf": each} for each in choices)]
        return {keyword: value for keyword, value in node.items() if keyword not in dropped}


def _not_checked_in_full(root: object) -> set[int]:
    """Return the ids of the schemas that have an unchecked keyword, or lead to one."""
    if not isinstance(root, dict):
        return set()
    nodes = [root]
    parents: dict[int, list[int]] = {id(root): []}
    for node in nodes:  # which grows meanwhile
        for inner in subschemas(node):
            if id(inner) not in parents:
                nodes.append(inner)
            parents.setdefault(id(inner), []).append(id(node))
    pending = [id(node) for node in nodes if _has_unchecked_keyword(node)]
    found: set[int] = set()
    while pending:
        one = pending.pop()
        if one not in found:
            found.add(one)
            pending += parents[one]
    return found


def _has_unchecked_keyword(node: Node) -> bool:
    return "format" in node or _is_slow(node.get("pattern")) or bool(_slow_key_patterns(node))


def _slow_key_patterns(node: Node) -> list[str]:
    return [pattern for pattern in node.get("patternProperties", ()) if _is_slow(pattern)]


def _is_slow(pattern: object) -> bool:
    return isinstance(pattern, str) and not _runs_in_linear_time(pattern)


@lru_cache(maxsize=256)
def _runs_in_linear_time(pattern: str) -> bool:
    try:
        _validator({"pattern": pattern})
    except ValueError:
        return False
    return True
