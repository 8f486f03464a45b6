"""What a validator's errors say of a whole call, and of one value whose call is not whole yet.

A value is judged by a *probe*, which is arguments that hold nothing else:

    {"rows": [{"count": "8"}]}    for the string "8" at the place ("rows", 0, "count")

Of the probe's errors, only those count that no other argument could undo. A missing key does not,
and under `anyOf` every branch must have such an error. So what a probe rejects is never valid.

To tell whether arguments are valid is cheap, but an error lists its faults under every branch. In
a tree of unions with three branches, a value nine levels down has 3^9 of them, so there is a bound.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from callsift._text.json_text import quote
from callsift._tools.schema import ANYTHING, Schema

Place: TypeAlias = Sequence[str | int]

MOST_WAYS = 256  # through the schema to one value

_CONDITIONAL = {"then", "else", "dependentSchemas", "dependencies"}
_CONDITIONAL |= {"unevaluatedProperties", "unevaluatedItems"}
# The keywords after which a path has a name that the schema's author chose.
_NAMING = ("properties", "patternProperties")


def is_valid(validator: Any, arguments: str) -> bool:
    """What the validator cannot read passes, as half a surrogate pair does."""
    try:
        return bool(validator.is_valid(arguments))
    except ValueError:
        return True


def rejects(validator: Any, place: Place, value: str) -> bool | None:
    """Tell whether no valid call has this JSON at this place. None means that it is no JSON."""
    for step in reversed(place):
        value = (
            f"{{{quote(step)}: {value}}}" if isinstance(step, str) else f"[{'0, ' * step}{value}]"
        )
    try:
        return _any_is_final(validator.iter_errors(value), list(place))
    except ValueError:
        return None


def _any_is_final(errors: Iterable[Any], place: list[str | int]) -> bool:
    return any(_is_final(error, place) for error in errors)


def _is_final(error: Any, place: list[str | int]) -> bool:
    at, steps = error.instance_path, error.evaluation_path
    for before, step in zip([None, *steps], steps, strict=False):
        if step in _CONDITIONAL and before not in _NAMING:
            return False
    if at[: len(place)] == place:
        return True
    if at != place[: len(at)]:
        return False
    if branches := getattr(error.kind, "context", None):
        return all(_any_is_final(branch, place) for branch in branches)
    is_unexpected = (
        error.kind.name == "additionalProperties" and place[len(at)] in error.kind.unexpected
    )
    return is_unexpected or error.kind.name in ("type", "falseSchema")


def first_fault(validator: Any, schema: Schema, arguments: str) -> str:
    """Describe why arguments are not valid, in none of the model's words."""
    if _has_too_many_ways(schema, json.loads(arguments, parse_int=len), 1):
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
    keyword, place = error.kind.name, list(error.instance_path)
    missing = f", which lacks {quote(error.kind.property)}" if keyword == "required" else ""
    return f"the arguments fail `{keyword}` at {pointer(schema, place)}{missing}"


def _has_too_many_ways(schema: Schema, value: object, ways: int) -> bool:
    if (ways := ways * schema._ways) > MOST_WAYS or schema is ANYTHING:
        return ways > MOST_WAYS
    if isinstance(value, dict):
        return any(_has_too_many_ways(schema.member(k), v, ways) for k, v in value.items())
    items = enumerate(value) if isinstance(value, list) else ()
    return any(_has_too_many_ways(schema.item(at), item, ways) for at, item in items)


def _is_of_another_type(error: Any, parent: Any) -> bool:
    return bool(error.kind.name == "type" and error.instance_path == parent.instance_path)


def pointer(schema: Schema, place: Place) -> str:
    """Write a place as `/rows/0/count`. A key that the model chose itself is `*`."""
    steps = []
    for step in place:
        is_item = isinstance(step, int)
        steps.append(str(step) if is_item or schema.names(str(step)) else "*")
        schema = schema.item(step) if isinstance(step, int) else schema.member(step)
    return "/" + "/".join(steps)
