"""What the wires share: JSON, ids and arguments."""

import json
import os
from typing import Any, TypeAlias

from callsift._text.json_values import loads

Json: TypeAlias = dict[str, Any]


def as_object(arguments: str) -> Json:
    decoded: Json = loads(arguments)
    return decoded


def as_text(arguments: object) -> str:
    """Return a back end's arguments as JSON text, whether or not it has given them so."""
    if isinstance(arguments, str):
        return arguments
    return "" if arguments is None else json.dumps(arguments, ensure_ascii=False)


def as_input(arguments: str) -> str:
    """Return the free text that a `custom` tool takes: its `input`, or its one argument."""
    given = as_object(arguments)
    values = list(given.values()) or [""]
    text = values[0] if len(values) == 1 else given.get("input")
    if isinstance(text, str):
        return text
    return arguments


def object_at(holder: Json, key: str) -> Json:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def text_at(holder: Json, key: str) -> str:
    value = holder.get(key)
    return value if isinstance(value, str) else ""


def objects_at(holder: Json, key: str) -> list[Json]:
    values = holder.get(key)
    return [one for one in values if isinstance(one, dict)] if isinstance(values, list) else []


def without(holder: Json, *keys: str) -> Json:
    """Return a copy that lacks these keys."""
    rest = dict(holder)
    for key in keys:
        rest.pop(key, None)
    return rest


def new_id(prefix: str) -> str:
    return prefix + os.urandom(12).hex()


def sse_frame(event: Json) -> str:
    """Return a server-sent event. It is ASCII, so that a lone surrogate cannot fail a response."""
    return f"{event_line(text_at(event, 'type'))}data: {json.dumps(event)}\n\n"


def event_line(kind: str) -> str:
    """Return the line that names an event of this type, if one can."""
    return f"event: {kind}\n" if kind and kind.isprintable() and kind.isascii() else ""
