"""A call in the shapes of OpenAI's wire."""

from typing import Any

from callsift import CallArguments, CallStart, Event, ToolCall


def call_delta(event: Event) -> dict[str, Any] | None:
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
