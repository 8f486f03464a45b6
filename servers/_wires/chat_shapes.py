"""Calls and content in the shapes of OpenAI's chat completions."""

import time
from typing import Any, cast

from callsift import CallArguments, CallStart, ToolCall
from callsift.servers._wires.shapes import Json, new_id

REASONING_KEYS = ("reasoning_content", "reasoning")


def chat_head(kind: str, model: str, response_id: str | None) -> Json:
    response_id = response_id or new_id("chatcmpl-")
    return {"id": response_id, "object": kind, "created": int(time.time()), "model": model}


def finish_reason(reason: str) -> str:
    """The wire has no word for these two, and `length` tells that the reply is incomplete."""
    return "length" if reason in ("abort", "error") else reason


def call_delta(event: object) -> dict[str, Any] | None:
    """Return the member of a delta's `tool_calls` for an event, if it has one."""
    if type(event) is CallArguments:
        return {"index": event.index, "function": {"arguments": event.text}}
    if type(event) is CallStart:
        function = {"name": event.name, "arguments": ""}
        return {"index": event.index, "id": event.id, "type": "function", "function": function}
    return None


def whole_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def text_in(content: object) -> str:
    """Return the text of a `content`, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    parts = content if isinstance(content, list) else ()
    return "".join(part["text"] for part in parts if _is_text(part))


def with_text(content: object, text: str) -> object:
    """Return a `content` of the same kind with another text. Other parts keep their places."""
    if not isinstance(content, list):
        return text
    if text == text_in(content):
        return content
    first = next(filter(_is_text, content), {"type": "text"})
    place = content.index(first) if first in content else len(content)
    others = [part for part in content if not _is_text(part)]
    return [*others[:place], first | {"text": text}, *others[place:]] if text else others


def _is_text(part: object) -> bool:
    is_text = isinstance(part, dict) and part.get("type") in ("text", "output_text")
    return is_text and isinstance(cast(Json, part).get("text"), str)
