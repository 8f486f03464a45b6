"""Between the official clients' objects and dicts."""

from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, get_args

from callsift.servers._wires.shapes import Json

# The union of each client's classes for the events of a stream, by the module of one of them.
_EVENT_UNIONS = {
    "anthropic.types.beta": "anthropic.types.beta:BetaRawMessageStreamEvent",
    "anthropic": "anthropic.types:RawMessageStreamEvent",
    "openai": "openai.types.responses:ResponseStreamEvent",
}
_KEPT_ATTRIBUTES = ("_request_id", "_hidden_params")  # public, in spite of their names


def as_dict(reply: Any) -> Json:
    if isinstance(reply, Mapping):
        if isinstance(reply, dict):
            return reply
        return dict(reply)
    if not hasattr(reply, "model_dump"):
        raise TypeError(f"expected a dict or the client's object, not {type(reply).__name__}")
    return dict(reply.model_dump(exclude_unset=True, by_alias=True, warnings=False))


def like(original: Any, fields: Json) -> Any:
    """Return a dict, or an object of the same client as `original`."""
    if isinstance(original, Mapping):
        return fields
    made_by: Any = type(original)
    if fields.get("type") != getattr(original, "type", None):
        made_by = _event_classes(made_by).get(fields.get("type"), made_by)
    # OpenAI's and Anthropic's clients do not validate, as servers depart from their types.
    is_unchecked = made_by.__module__.startswith(tuple(_EVENT_UNIONS))
    if is_unchecked:
        made = made_by.model_construct(**fields)
    else:
        made = made_by(**fields)
    for name in _KEPT_ATTRIBUTES:
        value = getattr(original, name, None)
        if value is not None:
            setattr(made, name, value)
    return made


@cache
def _event_classes(sample: type) -> dict[object, Any]:
    modules = [base.__module__ for base in sample.__mro__]
    unions = (u for start, u in _EVENT_UNIONS.items() if any(m.startswith(start) for m in modules))
    union = next(unions, None)
    if union is None:
        return {}
    classes = get_args(get_args(resolve_name(union))[0])  # inside `Annotated`
    return {kind: one for one in classes for kind in get_args(one.model_fields["type"].annotation)}
