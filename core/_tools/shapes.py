"""The ways in which APIs and libraries describe a tool, each as a dict or as an object.

OpenAI chat       {"type": "function", "function": {"name": ..., "parameters": ...}}
OpenAI Responses  {"type": "function" or "custom", "name": ...}, {"type": "namespace", "tools": ...}
Anthropic, MCP    {"name": ..., "input_schema" or "inputSchema": ...}
Gemini            {"function_declarations": [{"name": ..., "parameters": ...}]}
Bedrock           {"toolSpec": {"name": ..., "inputSchema": {"json": ...}}}
Python            a typed function, a pydantic model, a LangChain tool, or just a name
"""

import json
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

from callsift._tools.identity import Identity

_WRAPPERS = ("function", "custom", "toolSpec")
_GROUPS = ("function_declarations", "functionDeclarations")
_SCHEMA_FIELDS = (
    "parameters",
    "args_schema",
    "input_schema",
    "inputSchema",
    "parameters_json_schema",
    "parametersJsonSchema",
    "params_json_schema",
)
# Gemini and Bedrock tell what the provider runs itself by a key, where the others give a `type`.
_HOSTED_KEYS = frozenset(
    {"googlesearch", "googlesearchretrieval", "googlemaps", "codeexecution", "urlcontext"}
    | {"filesearch", "retrieval", "computeruse", "enterprisewebsearch", "systemtool", "cachepoint"}
)
_NAMED_TYPES = ("function", "custom", "namespace", "object")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "maxProperties": 1}


class UnreadableTool(ValueError):
    """A tool's schema is in no known shape."""


def functions_in(tool: object, namespace: str | None = None) -> Iterator[tuple[Identity, object]]:
    """Yield each function in an entry, with its description. One without a name has ""."""
    if isinstance(tool, str):
        yield from _functions_in_text(tool, namespace)
        return
    kind, stated = field_of(tool, "type"), field_of(tool, "namespace")
    if stated and isinstance(stated, str) and kind in ("function", "custom"):
        namespace = stated
    function = first_field(tool, _WRAPPERS) or tool
    name = _name_of(function)
    members = first_field(tool, _GROUPS)
    if kind == "namespace":
        members, namespace = field_of(tool, "tools"), name or None
    if isinstance(members, list | tuple):
        for member in members:
            yield from functions_in(member, namespace)
    elif kind == "custom" and name and first_field(function, _SCHEMA_FIELDS) is None:
        yield Identity(name, namespace, "custom"), {"name": name, "parameters": _FREE_TEXT}
    elif kind == "tool_search" and field_of(tool, "execution") == "client":
        yield Identity("tool_search", None, "tool_search"), tool
    elif kind == "namespace":  # a choice may name one without its members
        yield Identity(name), function
    elif name or not _is_hosted(tool):
        yield Identity(name, namespace), function


def parameters_of(function: object) -> object:
    """Return the JSON schema of a function's arguments, or None if it has none."""
    if type(function) is dict and (given := function.get("parameters")) is not None:
        return _as_schema(given)
    if isinstance(function, type) and hasattr(function, "model_json_schema"):
        return _as_schema(function)
    given = first_field(function, _SCHEMA_FIELDS)
    if given is not None:
        return _as_schema(given)
    if not callable(function):
        return None
    from callsift._tools.signatures import schema_of_signature  # its imports are slow

    return schema_of_signature(function)


def strictness_of(function: object) -> bool | None:
    """Return a function's `strict`, or None if it does not say. A host's default is no saying."""
    is_stated = "strict" in getattr(function, "model_fields_set", ("strict",))
    if is_stated:
        strict = field_of(function, "strict")
    else:
        strict = None
    if isinstance(strict, bool):
        return strict
    return None


def label(tool: object) -> str:
    """Describe an entry briefly, for a warning."""
    return reprlib.repr(tool)


def has_unlisted_members(tool: object) -> bool:
    """Whether it is one of Anthropic's toolsets, whose members only the provider knows."""
    kind = field_of(tool, "type")
    return isinstance(kind, str) and "toolset" in kind


def _functions_in_text(text: str, namespace: str | None) -> Iterator[tuple[Identity, object]]:
    if not text.lstrip().startswith("{"):
        yield Identity(text, namespace), {"name": text}
        return
    try:
        tool = json.loads(text)
    except (ValueError, RecursionError):
        yield Identity(""), text
    else:
        yield from functions_in(tool, namespace)


def _name_of(function: object) -> str:
    name = field_of(function, "name")
    if isinstance(name, str):
        return name
    if callable(function):
        return getattr(function, "__name__", "")
    return ""


def _as_schema(given: Any) -> object:
    if type(given) is dict and "json" not in given:
        return given
    try:
        if isinstance(given, Mapping) and list(given) == ["json"]:
            given = given["json"]
        if isinstance(given, str | bytes):
            given = json.loads(given or "{}")
        elif isinstance(given, type) and hasattr(given, "model_json_schema"):
            given = given.model_json_schema()
        elif hasattr(given, "model_dump"):
            given = given.model_dump(mode="json", by_alias=True, exclude_none=True)
    except Exception as error:  # the caller's own code ran, and may raise anything
        raise UnreadableTool(f"reading it raised {type(error).__name__}") from error
    if not isinstance(given, Mapping | bool):
        raise UnreadableTool(f"it is {type(given).__name__}, not a JSON object")
    return given


def _is_hosted(tool: object) -> bool:
    """Whether the provider runs it, as with web search, so that no model calls it as a function."""
    kind = field_of(tool, "type")
    if isinstance(kind, str):
        return kind not in _NAMED_TYPES
    if isinstance(tool, Mapping):
        fields = tool
    else:
        fields = getattr(tool, "__dict__", {})
    return any(str(field).replace("_", "").lower() in _HOSTED_KEYS for field in fields)


def first_field(record: object, names: tuple[str, ...]) -> Any:
    for name in names:
        value = field_of(record, name)
        if value is not None:
            return value
    return None


def field_of(record: object, name: str) -> Any:
    """Return a dict's value or an object's attribute, or None."""
    if type(record) is dict or isinstance(record, Mapping):
        return record.get(name)
    return getattr(record, name, None)
