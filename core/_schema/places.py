"""Which places of a JSON schema hold other schemas. All else in one is data, as in `const`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

Node: TypeAlias = dict[str, Any]
"""A schema that is an object. `True` and `False` are schemas too."""

HOLD_ONE = frozenset(
    {"additionalProperties", "propertyNames", "unevaluatedProperties"}
    | {"items", "contains", "unevaluatedItems"}
    | {"not", "if", "then", "else"}
)
HOLD_A_LIST = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
HOLD_A_MAPPING = frozenset({"properties", "patternProperties", "dependentSchemas"})


def with_subschemas(node: Mapping[str, Any], change: Callable[[Any], Any]) -> Node:
    """Return a copy in which `change` has replaced each schema that the node holds directly."""
    changed = dict(node)
    for keyword, value in node.items():
        if keyword in HOLD_ONE:
            changed[keyword] = change(value)
        elif keyword in HOLD_A_LIST and isinstance(value, list | tuple):
            changed[keyword] = [change(one) for one in value]
        elif keyword in HOLD_A_MAPPING and isinstance(value, dict):
            changed[keyword] = {str(key): change(one) for key, one in value.items()}
    return changed


def subschemas(node: Node) -> Iterator[Node]:
    """Yield each object that a standard schema holds directly, or refers to."""
    found = [node.get("$ref")]
    with_subschemas(node, found.append)
    return (one for one in found if isinstance(one, dict))
