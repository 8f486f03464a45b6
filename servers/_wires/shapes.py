"""What the wires share: JSON, ids, and the shape in which a call to each kind of tool goes out."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from callsift._text.json_values import loads
from callsift._tools.shapes import NAMESPACE_JOINTS, field_of

Json: TypeAlias = dict[str, Any]


class ToolShape(NamedTuple):
    kind: str  # "function", "custom" or "tool_search"
    name: str
    namespace: str | None = None


def tool_shapes(tools: Iterable[object] | None) -> dict[str, ToolShape]:
    """Return the tools that are no plain functions, by each name that a model may call them."""
    named = [pair for tool in tools or () for pair in _shapes_in(tool, None)]
    shapes: dict[str, ToolShape] = {}
    for name, shape in named:
        if shapes.setdefault(name, shape) != shape:  # a name that two namespaces have is neither's
            outside = (one for key, one in named if key == name and one.namespace is None)
            shapes[name] = next(outside, ToolShape("function", name))
    return {name: shape for name, shape in shapes.items() if shape != ToolShape("function", name)}


def never_streamed(tools: Iterable[object] | None) -> set[str]:
    """Return the names of the tools whose calls go out in another shape than JSON text."""
    return {name for name, shape in tool_shapes(tools).items() if shape.kind != "function"}


def _shapes_in(tool: object, namespace: str | None) -> Iterator[tuple[str, ToolShape]]:
    kind = field_of(tool, "type")
    name = field_of(field_of(tool, "custom") or tool, "name")
    if kind == "namespace" and isinstance(members := field_of(tool, "tools"), list | tuple):
        for member in members:
            yield from _shapes_in(member, name)
    elif kind == "tool_search":
        yield kind, ToolShape(kind, kind)
    elif isinstance(name, str):
        shape = ToolShape("custom" if kind == "custom" else "function", name, namespace)
        joined = (f"{namespace}{joint}{name}" for joint in NAMESPACE_JOINTS if namespace)
        yield from ((one, shape) for one in (name, *joined))


def as_object(arguments: str) -> Json:
    decoded: Json = loads(arguments)
    return decoded


def as_text(arguments: object) -> str:
    """Return a back end's arguments as JSON text, whether or not it has given them so."""
    if isinstance(arguments, str):
        return arguments
    return "" if arguments is None else json.dumps(arguments, ensure_ascii=False)


def as_input(arguments: str) -> str:
    """Return the free text that a `custom` tool takes, which a model gives as its one argument."""
    first, *others = as_object(arguments).values() or [""]
    return first if isinstance(first, str) and not others else arguments


def object_at(holder: Json, key: str) -> Json:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def text_at(holder: Json, key: str) -> str:
    value = holder.get(key)
    return value if isinstance(value, str) else ""


def objects_at(holder: Json, key: str) -> list[Json]:
    values = holder.get(key)
    return [one for one in values if isinstance(one, dict)] if isinstance(values, list) else []


def new_id(prefix: str) -> str:
    return prefix + os.urandom(12).hex()


def sse_frame(event: Json, dumps: Callable[[Json], str] = json.dumps) -> str:
    """Return a server-sent event. It is ASCII, so that a lone surrogate cannot fail a response."""
    kind = text_at(event, "type")
    name = f"event: {kind}\n" if kind and kind.isprintable() and kind.isascii() else ""
    return f"{name}data: {dumps(event)}\n\n"
