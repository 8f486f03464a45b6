"""The JSON schema of a Python function's parameters, as far as it tells types apart."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from datetime import date, time
from enum import Enum
from pathlib import PurePath
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

_SCALARS: dict[str, type | tuple[type, ...]] = {
    "boolean": bool,  # before `int`, of which it is a subclass
    "integer": int,
    "number": float,
    "string": (str, bytes, PurePath, date, time),
    "null": NoneType,
}
_DEEPEST = 6  # a class may refer to itself


def schema_of_signature(function: Callable[..., object]) -> dict[str, Any] | None:
    """Describe a function's parameters, or return None if Python cannot tell what they are."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    names = getattr(inspect.unwrap(function), "__globals__", {})
    schema: dict[str, Any] = {"type": "object", "properties": {}}
    for parameter in parameters:
        described = _schema_of(_resolved(parameter.annotation, names), 0)
        if parameter.kind is parameter.VAR_KEYWORD:
            schema["additionalProperties"] = described
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            schema["properties"][parameter.name] = described
    return schema


def _resolved(annotation: object, names: dict[str, Any]) -> object:
    """Resolve one annotation, so that a name which is undefined costs only its own parameter."""
    try:
        return get_type_hints(SimpleNamespace(__annotations__={"it": annotation}), names)["it"]
    except Exception:  # an annotation is the caller's own code
        return Any


def _schema_of(hint: Any, depth: int) -> dict[str, Any]:
    hint = getattr(hint, "__supertype__", None) or getattr(hint, "__value__", hint)  # an alias
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Literal:
        return {"enum": [getattr(value, "value", value) for value in arguments]}
    if depth > _DEEPEST:
        return {}
    inner = [_schema_of(argument, depth + 1) for argument in arguments if argument is not ...]
    if origin is Union or origin is UnionType:
        return {"anyOf": inner}
    if not isinstance(origin, type):
        return {}
    if issubclass(origin, Enum):
        return {"enum": [member.value for member in origin]}
    for name, classes in _SCALARS.items():
        if issubclass(origin, classes):
            return {"type": name}
    if fields := _fields_of(origin):  # a dataclass, a TypedDict or a pydantic model
        properties = {name: _schema_of(field, depth + 2) for name, field in fields.items()}
        return {"type": "object", "properties": properties}
    if issubclass(origin, Mapping):
        return {"type": "object", "additionalProperties": inner[-1] if inner else {}}
    if issubclass(origin, Iterable):
        return {"type": "array", "items": inner[0] if len(inner) == 1 else inner}
    return {}


def _fields_of(record: type) -> dict[str, Any]:
    if fields := getattr(record, "model_fields", None):
        return {name: field.annotation for name, field in fields.items()}
    try:
        return get_type_hints(record)
    except Exception:  # as in `_resolved`
        return {}
