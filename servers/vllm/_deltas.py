"""Events as vLLM's response objects."""

from collections.abc import Sequence

from vllm.entrypoints.generate.base.protocol import DeltaFunctionCall, DeltaMessage, DeltaToolCall

from callsift import CallArguments, CallStart, Content, Reasoning
from callsift.servers._wires.gate import Pulse, WireEvent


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
