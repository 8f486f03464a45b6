"""Events as vLLM's response objects."""

from vllm.entrypoints.generate.base.protocol import DeltaFunctionCall, DeltaMessage, DeltaToolCall

from callsift import CallArguments, CallStart, Content, Event, Reasoning


def delta_message(events: list[Event]) -> DeltaMessage | None:
    """Join events into one delta, with one entry for each call."""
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
    return DeltaMessage(**fields) if fields else None
