"""Encoding repaired events into the back end's own deltas, or its message. Nothing else changes."""

from collections.abc import Sequence

from callsift import CallArguments, CallEnd, CallStart, Content, Reasoning
from callsift.servers._wires.chat_decoder import ChatCall, ChatDecoder, laid_over
from callsift.servers._wires.chat_shapes import text_in, with_text
from callsift.servers._wires.decoded import OwnStart, WireOptions
from callsift.servers._wires.gate import WireEvent
from callsift.servers._wires.shapes import Json, as_input


class ChatEncoder:
    """Serves one choice."""

    def __init__(self, decoder: ChatDecoder, options: WireOptions, *, is_whole: bool) -> None:
        self._decoder, self._options, self._is_whole = decoder, options, is_whole
        self.calls = 0  # that have begun
        self.has_valid_call = False

    def encode(self, events: Sequence[WireEvent], given: Json) -> Json:
        """Return a copy of `given` whose content, reasoning and calls are those of the events."""
        if len(given) == 1 and len(events) <= 1 and not self._is_whole:  # as most deltas are
            if not events and (type(given.get("content")) is str or self._decoder.has_only_text):
                return {}
            if events and type(only := events[0]) is CallArguments:
                if type(given.get("content")) is str:
                    more = {"index": self.calls - 1, "function": {"arguments": only.text}}
                    return {"content": "", "tool_calls": [more]}
        content = reasoning = ""
        members: dict[int, Json] = {}  # one for each call, as some clients take no more
        for event in events:
            if type(event) is CallArguments:
                _add_arguments(members.setdefault(self.calls - 1, {"function": {}}), event.text)
            elif type(event) is Content:
                content += event.text
            elif type(event) is Reasoning:
                reasoning += event.text
            elif isinstance(event, CallStart):
                members[self.calls] = self._begin(event)
                self.calls += 1
            elif type(event) is CallEnd:
                self.has_valid_call = True
        delta, nothing = dict(given), None if self._is_whole else ""
        if content or text_in(given.get("content")):
            delta["content"] = with_text(given.get("content"), content) or nothing
        own_keys, usual = self._decoder.reasoning_keys, self._options.reasoning_key
        for key in (*own_keys, usual) if self._options.insists_on_key or not own_keys else own_keys:
            if reasoning or (key in own_keys and given.get(key)):
                delta[key] = reasoning or nothing
        if calls := self._with_riders(members):
            delta["tool_calls"] = calls
        elif given.get("tool_calls"):
            del delta["tool_calls"]
        return delta

    def _begin(self, start: CallStart) -> Json:
        is_custom = self._options.request.toolset.identity(start.name).kind == "custom"
        custom = {"id": start.id, "type": "custom", "custom": {"name": start.name}}
        if not isinstance(start, OwnStart):
            if is_custom:
                return custom
            function = {"name": start.name, "arguments": ""}
            return {"id": start.id, "type": "function", "function": function}
        call: ChatCall = start.origin
        call.index = self.calls
        member: Json = {}
        if start.id != call.id:
            call.replaced = {"id"}
            member = {"id": start.id, "type": call.kind}
        if call.kind == "custom":
            return member | {"custom": {}}
        if start.is_opaque:
            return member
        if is_custom:
            call.replaced = {"id", "type", "function"}
            return custom
        return member | {"function": {"name": start.name}}

    def _with_riders(self, members: dict[int, Json]) -> list[Json]:
        later: list[tuple[int, Json]] = []
        for index, (first, *others) in self._decoder.take_riders():
            if index in members or not self._is_whole:
                members[index] = laid_over(members.get(index, {}), first)
                later += [(index, rider) for rider in others]
        placed = sorted([*members.items(), *later], key=lambda pair: pair[0])
        return [member if self._is_whole else member | {"index": at} for at, member in placed]


def _add_arguments(member: Json, text: str) -> None:
    if "custom" in member:  # such a call never streams, so these are all its arguments
        member["custom"]["input"] = as_input(text)
    elif "function" in member:
        member["function"]["arguments"] = member["function"].get("arguments", "") + text
