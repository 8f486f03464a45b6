"""Reading a request's `tool_choice`, in the shapes that APIs and libraries give it.

Words      "auto", "none", "required" or "any", a tool's name, or True for "required"
OpenAI     {"type": "function", "function": {"name": ...}}, or without the nesting
           {"type": "allowed_tools", "allowed_tools": {"mode": ..., "tools": ...}}, likewise
Anthropic  {"type": "auto", "any", "none" or "tool", "disable_parallel_tool_use": ...}
Gemini     {"function_calling_config": {"mode": "ANY", "allowed_function_names": ...}}
Bedrock    {"auto": {}}, {"any": {}}, {"tool": {"name": ...}}
"""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, TypeAlias

from callsift._tools.identity import DEFAULT_NAMESPACE, NAMESPACE_JOINTS, full_names
from callsift._tools.shapes import field_of, first_field, functions_in, label

Mode: TypeAlias = Literal["auto", "none", "required"]

_MODES: dict[object, Mode] = {
    "auto": "auto",
    "validated": "auto",
    "mode_unspecified": "auto",
    "none": "none",
    "required": "required",
    "any": "required",
}
_NAMING_TYPES = (None, "function", "tool", "custom")


class ToolChoice(NamedTuple):
    mode: Mode
    names: tuple[str, ...] | None = None  # of the tools that may be called, if not all
    is_single: bool = False


def read_choice(given: object) -> ToolChoice:
    """Raise `ValueError` for what is no choice in any shape."""
    given = _unwrapped(given)
    if not given or given is True:  # a client's `NOT_GIVEN` is false too
        return ToolChoice("required" if given else "auto")
    if isinstance(given, str):
        if given in _MODES:
            return ToolChoice(_MODES[given])
        return _naming([given])
    kind = _unwrapped(field_of(given, "type"))
    is_single = field_of(given, "disable_parallel_tool_use") is True
    if isinstance(kind, str) and kind in _MODES:
        return ToolChoice(_MODES[kind], None, is_single)
    if kind == "allowed_tools":
        allowed = field_of(given, "allowed_tools") or given
        mode = _mode(field_of(allowed, "mode"), "the mode of allowed_tools")
        return ToolChoice(mode, _names_in(field_of(allowed, "tools") or ()))
    if kind not in _NAMING_TYPES:  # a tool that the provider runs, which binds no function
        return ToolChoice("auto")
    names = _names_in([field_of(given, "tool") or given])
    if names and kind == "tool":  # Anthropic's, which lets the model call that tool several times
        return ToolChoice("required", names, is_single)
    if names:
        return _naming(names)
    config = first_field(given, ("function_calling_config", "functionCallingConfig")) or given
    mode_word = field_of(config, "mode")
    if mode_word:
        listed = first_field(config, ("allowed_function_names", "allowedFunctionNames"))
        return ToolChoice(_mode(mode_word, "the mode"), _names_in(listed) if listed else None)
    for word in ("auto", "any", "none"):
        if field_of(given, word) is not None:
            return ToolChoice(_MODES[word])
    raise ValueError(f"tool_choice is in no known shape: {label(given)}")


def declared_as(name: str, declared: Collection[str]) -> list[str]:
    """Return the tools that a choice means by `name`, or else the name itself.

    A host may declare a namespace's tool as `home__dim`, and the choice say `home`, `dim` or both.
    """
    if name in declared:
        return [name]
    flat = name.replace(".", "__", 1)
    if flat in declared:
        return [flat]
    members = [
        one for one in declared if any(name in one.split(joint) for joint in NAMESPACE_JOINTS)
    ]
    return members or [name]


def _naming(names: Iterable[str]) -> ToolChoice:
    return ToolChoice("required", tuple(names), is_single=True)


def _names_in(tools: object) -> tuple[str, ...]:
    if not isinstance(tools, list | tuple):
        raise ValueError(f"tool_choice must list the tools that it allows, not {label(tools)}")
    names = []
    for tool in tools:
        for identity, _ in functions_in(tool):
            if identity.namespace and identity.namespace != DEFAULT_NAMESPACE:
                names.append(full_names(identity.name, identity.namespace)[0])
            else:
                names.append(identity.name)
    return tuple(filter(None, names))


def _mode(word: object, what: str) -> Mode:
    mode = _MODES.get(str(_unwrapped(word) or "auto").lower())
    if mode is None:
        raise ValueError(f"{what} must be 'auto' or 'required', not {word!r}")
    return mode


def _unwrapped(word: object) -> object:
    """Some SDKs give their words as members of an enum."""
    return getattr(word, "value", word)
