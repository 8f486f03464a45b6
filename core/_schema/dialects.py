"""Rewriting a schema in any dialect as a *standard* one, so that nothing else knows of dialects.

    {"type": "INTEGER", "enum": ["1"], "nullable": true}
    becomes    {"type": ["integer", "null"], "enum": [1, null]}

A standard schema is in the words of draft 2020-12, and has only the keywords that constrain a
value. Its `$ref` holds the very schema that is meant, so it may be a graph with circles. A
reference that leads nowhere stays a string, and so does whatever else makes no sense.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from callsift._schema.places import HOLD_A_LIST, HOLD_A_MAPPING, HOLD_ONE, Node, with_subschemas
from callsift._text.json_values import loads

STANDARD_TYPES = {
    alias: standard
    for standard, aliases in {
        "string": "string str text",
        "integer": "integer int long",
        "number": "number float double",
        "boolean": "boolean bool",
        "null": "null none",
        "object": "object dict",
        "array": "array list tuple",
    }.items()
    for alias in aliases.split()
}
_ANY_TYPE = frozenset({"any", "type_unspecified"})
_LOGIC = frozenset({"$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"})
_CONSTRAINTS = (
    HOLD_ONE
    | HOLD_A_LIST
    | HOLD_A_MAPPING
    | {"$ref", "type", "enum", "const", "format", "pattern", "minLength", "maxLength"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minItems", "maxItems", "uniqueItems", "minContains", "maxContains"}
    | {"required", "dependentRequired", "minProperties", "maxProperties"}
)
_OTHER_SPELLINGS = {"any_of": "anyOf", "$dynamicRef": "$ref", "$recursiveRef": "$ref"}


def standard(schema: object) -> Any:
    """Return the standard schema for one that is made of plain data."""
    return _Walk(schema).result


class _Walk:
    """Rewrites each schema once. It keeps a list of what is left, as a schema may be very deep."""

    def __init__(self, root: object) -> None:
        self._root = root
        self._rewritten: dict[int, Node] = {}  # by the id of the given one
        self._pending: list[tuple[Node, object]] = []  # each with the document that it is in
        self._references: list[tuple[Node, object]] = []  # likewise
        self._named: dict[str, Node] = {}  # by `$id`, or by `#` and an anchor
        self.result = self._schedule(root, root)
        while self._pending or self._references:
            if self._pending:
                self._rewrite(*self._pending.pop())
            else:  # only now are all the names known
                self._link(*self._references.pop())

    def _schedule(self, given: Any, document: object) -> Any:
        """Return the object that will hold the standard schema."""
        if not isinstance(given, dict):
            return given
        if given.get("not", False) in ({}, True):  # zod's way to say "left out"
            return False
        if id(given) not in self._rewritten:
            self._rewritten[id(given)] = {}
            self._pending.append((given, document))
        return self._rewritten[id(given)]

    def _rewrite(self, given: Node, document: object) -> None:
        document = self._note_names(given, document)
        node = self._rewritten[id(given)]
        own = with_subschemas(_in_standard_words(given), lambda one: self._schedule(one, document))
        if given.get("nullable") is not True:
            node.update(own)
            own = node
        elif "type" in own and _LOGIC.isdisjoint(own):
            node.update(_with_null(own))
        else:
            node["anyOf"] = [own, {"type": ["null"]}]
        if isinstance(own.get("$ref"), str):
            self._references.append((own, document))

    def _note_names(self, given: Node, document: object) -> object:
        """Note what references may call a schema. Return the document that its own are in."""
        for keyword in ("$anchor", "$dynamicAnchor"):
            if keyword in given:
                self._named[f"#{given[keyword]}"] = given
        if isinstance(given.get("$id"), str):
            self._named[given["$id"].removesuffix("#")] = given
            if not given["$id"].startswith("#"):
                document = given
        for keyword in ("$defs", "definitions"):
            if isinstance(given.get(keyword), dict):
                for definition in given[keyword].values():
                    self._schedule(definition, document)
        return document

    def _link(self, node: Node, document: object) -> None:
        address, _, fragment = node["$ref"].partition("#")
        documents = [document, self._root]
        if address:
            documents = [self._find_document(address)]
        for candidate in filter(None, documents):
            if fragment[:1] in ("", "/"):
                target = _at_pointer(candidate, fragment)
            else:
                target = self._named.get(f"#{fragment}")
            if isinstance(target, dict | bool):
                node["$ref"] = self._schedule(target, candidate)
                return

    def _find_document(self, address: str) -> Node | None:
        """Either an `$id` or a reference to it may be relative to the other."""
        for name, document in self._named.items():
            if name == address:
                return document
        last_step = address.rpartition("/")[2]
        alike = [one for name, one in self._named.items() if name.rpartition("/")[2] == last_step]
        if len(alike) != 1:
            return None
        return alike[0]


def _at_pointer(document: Any, pointer: str) -> object:
    for step in unquote(pointer).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        try:
            if isinstance(document, list):
                document = document[int(key)]
            else:
                document = document[key]
        except (LookupError, TypeError, ValueError):
            return None
    return document


def _in_standard_words(given: Mapping[str, Any]) -> Node:
    """Rewrite one object, and leave the schemas in it as they are."""
    node: Node = {}
    for keyword, value in given.items():
        keyword = _OTHER_SPELLINGS.get(keyword, keyword)
        if keyword in _CONSTRAINTS and (value is not None or keyword == "const"):
            if type(value) is tuple:
                node[keyword] = list(value)
            else:
                node[keyword] = value
    if "type" in node:
        _rewrite_type(node)
    if isinstance(node.get("enum"), list) and "string" not in node.get("type", ["string"]):
        node["enum"] = [_unquoted(member) for member in node["enum"]]
    _rewrite_older_drafts(node, given)
    return node


def _rewrite_type(node: Node) -> None:
    given = node.pop("type")
    if not isinstance(given, list):
        given = [given]
    names = [str(name).lower() for name in given]
    if _ANY_TYPE.isdisjoint(names):
        node["type"] = list(dict.fromkeys(STANDARD_TYPES.get(name, name) for name in names))


def _unquoted(member: object) -> object:
    """Gemini's `enum` has only strings, whatever the type."""
    if isinstance(member, str):
        with suppress(ValueError):
            return loads(member)
    return member


def _rewrite_older_drafts(node: Node, given: Mapping[str, Any]) -> None:
    if isinstance(node.get("required"), bool):
        del node["required"]
    if isinstance(node.get("items"), list):  # a tuple
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in given:
            node["items"] = given["additionalItems"]
    if node.get("prefixItems") == []:
        del node["prefixItems"]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool):
            is_exclusive = node.pop(exclusive)
            if is_exclusive and bound in node:
                node[exclusive] = node.pop(bound)
    dependencies = given.get("dependencies")
    if isinstance(dependencies, dict):
        keys = {key: one for key, one in dependencies.items() if isinstance(one, list)}
        schemas = {key: one for key, one in dependencies.items() if key not in keys}
        node.setdefault("dependentRequired", keys)
        node.setdefault("dependentSchemas", schemas)


def _with_null(node: Node) -> Node:
    for keyword, null in (("type", "null"), ("enum", None)):
        if isinstance(node.get(keyword), list) and null not in node[keyword]:
            node[keyword] = [*node[keyword], null]
    return node
