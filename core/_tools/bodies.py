"""Finding what bears on the reply in the body of a request.

The body may be one of chat completions, Responses, Anthropic's Messages or Ollama's chat, or the
keywords that a client was called with.
"""

from collections.abc import Mapping
from typing import Any

from callsift._tools.history import read_history
from callsift._tools.shapes import field_of

# Each path leads to a switch, and has the value that turns thinking off.
_THINKING_OFF = {
    "reasoning_effort": "none",
    "enable_thinking": False,
    "chat_template_kwargs.enable_thinking": False,
    "chat_template_kwargs.thinking": False,
    "chat_template_kwargs.reasoning_effort": "none",
    "reasoning.effort": "none",
    "reasoning.enabled": False,
    "thinking.type": "disabled",
    "think": False,
}
_FORMATS = ("response_format", "text.format", "output_config.format", "output_format")
_TOKEN_LIMITS = ("max_output_tokens", "max_completion_tokens", "max_tokens", "options.num_predict")
_BARE_SCHEMAS = ("format", "json_schema", "guided_json", "structured_outputs.json")


def arguments_in(body: object) -> dict[str, Any]:
    """Return the arguments of `Request` that a body states."""
    if not (isinstance(body, Mapping) or hasattr(body, "model_dump")):
        raise TypeError(f"expected a Request or the body that was sent, not {type(body).__name__}")
    history = read_history(body)
    tools = _at(body, "tools") or ()
    if history.tools:
        tools = [*tools, *history.tools]
    if history.stored == "prompt" and not tools:
        tools = None
    stated = {
        "tools": tools,
        "tool_choice": _at(body, "tool_choice"),
        "parallel_tool_calls": _at(body, "parallel_tool_calls") is not False,
        "response_format": _response_format(body),
        "earlier_ids": frozenset(history.call_ids),
        "stored": history.stored,
    }
    is_off = any(_at(body, path) == off for path, off in _THINKING_OFF.items())
    if not is_off:
        return stated
    return stated | {"thinking": False}


def token_limit_in(body: object) -> int | None:
    """Return how many tokens the reply may have, if the body says."""
    limits = (_at(body, path) for path in _TOKEN_LIMITS)
    return next((limit for limit in limits if type(limit) is int and limit > 0), None)


def _response_format(body: object) -> object:
    for path in _FORMATS:
        given = _at(body, path)
        if given:
            return given
    for path in _BARE_SCHEMAS:
        schema = _at(body, path)
        if isinstance(schema, Mapping):
            return {"type": "json_schema", "schema": schema}
        if schema:
            return {"type": "json_object"}
    return None


def _at(body: object, path: str) -> Any:
    """A client merges its `extra_body` into what it sends."""
    if type(body) is dict and "extra_body" not in body and path.partition(".")[0] not in body:
        return None  # as for most paths
    for value in (field_of(body, "extra_body"), body):
        for name in path.split("."):
            if value is None or isinstance(value, str):
                value = None
            else:
                value = field_of(value, name)
        if value is not None:
            return value
    return None
