"""Events as vLLM's response objects."""

from collections.abc import Sequence
from typing import Any

from vllm.entrypoints.generate.base.protocol import DeltaFunctionCall, DeltaMessage, DeltaToolCall

from callsift import CallArguments, CallStart, Content, Reasoning
from callsift.servers._wires.gate import Pulse, WireEvent

_TEXT_FIELDS = {Content: "content", Reasoning: "reasoning"}
_EMPTY_DELTA = DeltaMessage().__getstate__()


def is_running_text(events: Sequence[WireEvent]) -> bool:
    """Whether they are one piece of content or of reasoning, as most tokens give."""
    return len(events) == 1 and type(events[0]) in _TEXT_FIELDS


def text_message(event: Any) -> DeltaMessage:
    """Make a delta of text as pickle would. To validate it costs five times as much as parsing."""
    field = _TEXT_FIELDS[type(event)]
    message = DeltaMessage.__new__(DeltaMessage)
    message.__setstate__(
        {
            "__dict__": {**_EMPTY_DELTA["__dict__"], "tool_calls": [], field: event.text},
            "__pydantic_fields_set__": {field},
            "__pydantic_extra__": {},
            "__pydantic_private__": None,
        }
    )
    return message


def delta_message(events: Sequence[WireEvent], pulse: Pulse) -> DeltaMessage | None:
    """Join events into one delta, with one entry for each call.

    After a silence the delta is an empty one, which vLLM sends as a chunk.
    """
    content = reasoning = ""
    calls: list[DeltaToolCall] = []
    for event in events:
        if type(event) is CallArguments:
            if calls:
                calls[-1].function.arguments += event.text
            else:
                function = DeltaFunctionCall(arguments=event.text)
                calls.append(DeltaToolCall(index=event.index, function=function))
        elif type(event) is Content:
            content += event.text
        elif type(event) is Reasoning:
            reasoning += event.text
        elif type(event) is CallStart:
            function = DeltaFunctionCall(name=event.name, arguments="")
            calls.append(
                DeltaToolCall(index=event.index, id=event.id, type="function", function=function)
            )
    # vLLM sends the fields that were set, so an empty one must not be passed at all.
    fields: dict[str, object] = {"tool_calls": calls} if calls else {}
    if content:
        fields["content"] = content
    if reasoning:
        fields["reasoning"] = reasoning
    if not (fields or pulse.is_due):
        return None
    pulse.beat()
    return DeltaMessage(**fields)
