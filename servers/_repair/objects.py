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


def as_dict(reply: Any) -> Json:
    if isinstance(reply, Mapping):
        return reply if isinstance(reply, dict) else dict(reply)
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
    made = made_by.model_construct(**fields) if hasattr(made_by, "to_dict") else made_by(**fields)
    if request_id := getattr(original, "_request_id", None):
        made._request_id = request_id  # public, in spite of its name
    return made


@cache
def _event_classes(sample: type) -> dict[object, Any]:
    modules = [base.__module__ for base in sample.__mro__]
    unions = (u for start, u in _EVENT_UNIONS.items() if any(m.startswith(start) for m in modules))
    if (union := next(unions, None)) is None:
        return {}
    classes = get_args(get_args(resolve_name(union))[0])  # inside `Annotated`
    return {kind: one for one in classes for kind in get_args(one.model_fields["type"].annotation)}
