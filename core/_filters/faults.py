"""What a validator's errors say of a whole call, and of one value whose call is not whole yet.

A value is judged in arguments that hold nothing else:

    {"rows": [{"count": "8"}]}    for the string "8" at the place ("rows", 0, "count")

Of their errors, only those count that no other argument could undo. A missing key does not, and
under `anyOf` every branch must have such an error. So what is rejected there is never valid.

To tell whether arguments are valid is cheap, but an error lists its faults under every branch. In
a tree of unions with three branches, a value nine levels down has 3^9 of them, so there is a bound.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

from callsift._schema.schema import ANYTHING, Schema
from callsift._text.json_text import quote
from callsift._text.json_values import loads

Place: TypeAlias = Sequence[str | int]

MOST_WAYS = 256  # through the schema to one value

_CONDITIONAL = {"then", "else", "dependentSchemas", "unevaluatedProperties", "unevaluatedItems"}
# The keywords after which a path has a name that the schema's author chose.
_NAMING = ("properties", "patternProperties")
_DEEPEST = 48  # references and combinators around one value


def is_valid(validator: Any, arguments: str) -> bool:
    """What the validator cannot read passes, as half a surrogate pair does."""
    try:
        return bool(validator.is_valid(arguments))
    except ValueError:
        return True


def rejects(validator: Any, place: Place, value: str) -> bool | None:
    """Tell whether no valid call has this JSON at this place. None means that it is no JSON."""
    for step in reversed(place):
        if isinstance(step, str):
            value = f"{{{quote(step)}: {value}}}"
        else:
            value = f"[{'0, ' * step}{value}]"
    try:
        return _any_is_final(validator.iter_errors(value), list(place))
    except ValueError:
        return None


def _any_is_final(errors: Iterable[Any], place: list[str | int]) -> bool:
    return any(_is_final(error, place) for error in errors)


def _is_final(error: Any, place: list[str | int]) -> bool:
    for before, step in pairwise([None, *error.evaluation_path]):
        if step in _CONDITIONAL and before not in _NAMING:
            return False
    at = error.instance_path
    if at[: len(place)] == place:  # it is about the value, or a part of it
        return True
    if at != place[: len(at)]:  # it is about one of the items that only fill an array
        return False
    branches = getattr(error.kind, "context", None)
    if branches:
        return all(_any_is_final(branch, place) for branch in branches)
    if error.kind.name == "additionalProperties":
        return place[len(at)] in error.kind.unexpected
    return error.kind.name in ("type", "falseSchema")


def first_fault(validator: Any, schema: Schema, arguments: str) -> str:
    """Describe why arguments are not valid, in none of the model's words."""
    if _has_too_many_ways(schema, loads(arguments), 1, {}):
        return "the arguments fail their schema, which has too many branches to say where"
    try:
        validator.validate(arguments)
    except ValueError as raised:
        error: Any = raised
    # Of the branches of `anyOf`, one that has the right type is the one that was meant.
    while branches := getattr(error.kind, "context", None):
        meant = [one[0] for one in branches if one and not _is_of_another_type(one[0], error)]
        if len(meant) != 1:
            break
        (error,) = meant
    fault = f"the arguments fail `{error.kind.name}` at {pointer(schema, error.instance_path)}"
    if error.kind.name == "required":
        fault += f", which lacks {quote(error.kind.property)}"
    return fault


def _is_of_another_type(error: Any, parent: Any) -> bool:
    return bool(error.kind.name == "type" and error.instance_path == parent.instance_path)


def pointer(schema: Schema, place: Place) -> str:
    """Write a place as `/rows/0/count`. A key that the model chose itself is `*`."""
    steps = []
    for step in place:
        if isinstance(step, int):
            steps.append(str(step))
            schema = schema.item(step)
        else:
            steps.append(step if schema.names(step) else "*")
            schema = schema.member(step)
    return "/" + "/".join(steps)


def ways_to(schema: Schema) -> int:
    """Return along how many branches a validator may come to a value from the one around it."""
    known: dict[int, int] = {}

    def ways(node: object, depth: int) -> int:
        if not isinstance(node, dict) or depth > _DEEPEST:
            return 1
        if id(node) not in known:
            known[id(node)] = 1  # for a circle
            inner = [node[keyword] for keyword in ("$ref", "then", "else") if keyword in node]
            for keyword in ("allOf", "anyOf", "oneOf"):
                inner += node.get(keyword, ())
            known[id(node)] = max(sum(ways(one, depth + 1) for one in inner), 1)
        return known[id(node)]

    return max((ways(node, 0) for choice in schema.choices for node in choice.schemas), default=1)


def _has_too_many_ways(schema: Schema, value: object, ways: int, known: dict[Schema, int]) -> bool:
    if schema is ANYTHING:
        return False
    if schema not in known:
        known[schema] = ways_to(schema)
    ways *= known[schema]
    if ways > MOST_WAYS:
        return True
    if isinstance(value, dict):
        inner = [(schema.member(key), member) for key, member in value.items()]
    elif isinstance(value, list):
        inner = [(schema.item(at), item) for at, item in enumerate(value)]
    else:
        return False
    return any(_has_too_many_ways(*pair, ways, known) for pair in inner)
