"""What a request's `tool_choice` allows, in the shapes that the APIs give it.

"auto", "none", "required", or a tool's name
{"type": "function", "function": {"name": ...}}      {"type": "function" or "tool", "name": ...}
{"type": "allowed_tools", "allowed_tools": {"mode": ..., "tools": ...}}, or without the nesting
{"type": "auto", "any" or "none"}
"""

from dataclasses import dataclass

from callsift._tools.shapes import field_of, functions_in
from callsift._tools.tools import Tools

_MODES = {"auto": "auto", "none": "none", "required": "required", "any": "required"}


@dataclass(frozen=True, slots=True)
class Choice:
    names: tuple[str, ...]  # the tools that may be called
    declared: tuple[str, ...]  # all of them
    is_forced: bool
    is_single: bool
    may_call_in_reasoning: bool = True

    @property
    def is_free(self) -> bool:
        """Whether the model may do as it likes."""
        return not (self.is_forced or self.is_single or len(self.names) < len(self.declared))


def choice_of(tools: Tools, tool_choice: object, parallel: bool) -> Choice:
    """Return the choice. With `none`, no tool may be called."""
    kind = tool_choice if isinstance(tool_choice, str | None) else field_of(tool_choice, "type")
    names = list(tools.declared)
    if kind == "allowed_tools":
        allowed = field_of(tool_choice, "allowed_tools") or tool_choice
        kind = field_of(allowed, "mode") or "auto"
        names = [
            name for tool in field_of(allowed, "tools") or () for name, _ in functions_in(tool)
        ]
        if kind not in _MODES:
            raise ValueError(
                f"the mode of allowed_tools must be 'auto' or 'required', not {kind!r}"
            )
    elif (kind or ("auto" if tool_choice is None else "")) not in _MODES:
        names, kind, parallel = [name for name, _ in functions_in(tool_choice)], "required", False
    if unknown := [name for name in names if name not in tools.declared]:
        raise ValueError(f"tool_choice names {unknown[0]!r}, which is not one of the tools")
    mode = _MODES[kind or "auto"]
    if mode == "required" and not names:
        raise ValueError("tool_choice requires a call, but there is no tool to call")
    allowed_names = () if mode == "none" else tuple(dict.fromkeys(names))
    return Choice(allowed_names, tuple(tools.declared), mode == "required", not parallel)
