"""The JSON schema of a Python function's parameters: their types, and which it needs and takes."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from datetime import date, time
from enum import Enum
from pathlib import PurePath
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, NotRequired, Union, get_args, get_origin, get_type_hints

_SCALARS: dict[str, type | tuple[type, ...]] = {
    "boolean": bool,  # before `int`, of which it is a subclass
    "integer": int,
    "number": float,
    "string": (str, bytes, PurePath, date, time),
    "null": NoneType,
}
_RECEIVERS = ("self", "cls")
_DEEPEST = 6  # a class may refer to itself


def schema_of_signature(function: Callable[..., object]) -> dict[str, Any] | None:
    """Describe a function's parameters, or return None if Python cannot tell what they are."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    names = getattr(inspect.unwrap(function), "__globals__", {})
    if parameters and parameters[0].name in _RECEIVERS:  # of a method that is not bound
        del parameters[0]
    hints = {one.name: _resolved(one.annotation, names) for one in parameters}
    return _schema_of_call(parameters, hints, 0)


def _schema_of_call(
    parameters: Iterable[inspect.Parameter], hints: Mapping[str, Any], depth: int
) -> dict[str, Any]:
    properties, required = {}, []
    others: object = False
    for parameter in parameters:
        described = _schema_of(hints.get(parameter.name), depth)
        if parameter.kind is parameter.VAR_KEYWORD:
            others = described
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            properties[parameter.name] = described
            if _is_required(parameter):
                required.append(parameter.name)
    schema = {"type": "object", "properties": properties, "required": required}
    return {**schema, "additionalProperties": others}


def _is_required(parameter: inspect.Parameter) -> bool:
    """A default of pydantic's `Field(description=...)` is none."""
    if hasattr(parameter.default, "is_required"):
        return bool(parameter.default.is_required())
    return parameter.default is parameter.empty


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
    record = _schema_of_record(origin, depth + 2)
    if record:
        return record
    if issubclass(origin, Mapping):
        return {"type": "object", "additionalProperties": inner[-1] if inner else {}}
    if issubclass(origin, Iterable):
        return {"type": "array", "items": inner[0] if len(inner) == 1 else inner}
    return {}


def _schema_of_record(record: Any, depth: int) -> dict[str, Any]:
    """Describe a pydantic model, a dataclass or a TypedDict. Any other class has no fields."""
    if getattr(record, "model_fields", None):
        fields = {one.alias or name: one for name, one in record.model_fields.items()}
        hints = {key: field.annotation for key, field in fields.items()}
        required = [key for key, field in fields.items() if field.is_required()]
    else:
        try:
            hints = get_type_hints(record)
        except Exception:  # as in `_resolved`
            return {}
        if is_dataclass(record) and callable(record):
            return _schema_of_call(inspect.signature(record).parameters.values(), hints, depth)
        required = _required_keys(record)
    if not hints:
        return {}
    properties = {key: _schema_of(hint, depth) for key, hint in hints.items()}
    return {"type": "object", "properties": properties, "required": required}


def _required_keys(record: Any) -> list[str]:
    """A TypedDict whose annotations are text takes even a `NotRequired` key for a required one."""
    marked = get_type_hints(record, include_extras=True)
    stated = getattr(record, "__required_keys__", ())
    return [key for key in marked if key in stated and get_origin(marked[key]) is not NotRequired]
