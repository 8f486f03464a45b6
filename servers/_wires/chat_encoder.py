"""Encoding repaired events into the back end's own deltas, or its message. Nothing else changes."""

from dataclasses import dataclass
from functools import cached_property

from callsift import CallAbort, CallArguments, CallEnd, CallStart, Content, Event, Reasoning
from callsift.servers._wires.aborts import AbortBreaker
from callsift.servers._wires.chat_decoder import ChatCall, ChatDecoder, laid_over
from callsift.servers._wires.chat_shapes import text_in, with_text
from callsift.servers._wires.decoded import OwnStart, WireOptions
from callsift.servers._wires.shapes import (
    Json,
    as_input,
    objects_at,
    tool_shapes,
)


@dataclass(slots=True)
class _CustomStart(CallStart):
    input: str


class ChatEncoder:
    """Serves one choice."""

    def __init__(self, decoder: ChatDecoder, options: WireOptions, *, is_whole: bool) -> None:
        self._decoder, self._options, self._is_whole = decoder, options, is_whole
        self._custom_call: list[Event] = []  # which waits, as no ending can spoil its free text
        self._aborts = AbortBreaker()
        self.calls = 0  # that have begun
        self.has_valid_call = False

    def note_unchanged(self, events: list[Event]) -> None:
        """Follow the events of a delta that goes out as it came."""
        self._aborts.convert(events)

    def encode(self, events: list[Event], given: Json) -> Json:
        """Return a copy of `given` whose content, reasoning and calls are those of the events."""
        if len(events) == len(given) == 1 and type(only := events[0]) is CallArguments:
            if type(given.get("content")) is str and not (self._is_whole or self._custom_call):
                self._aborts.convert(events)
                member: Json | None = {
                    "index": self.calls - 1,
                    "function": {"arguments": only.text},
                }
                return {"content": "", "tool_calls": [member]}
        content = reasoning = ""
        members: dict[int, Json] = {}  # one for each call, as some clients take no more
        events = self._with_custom_calls_whole(events)
        for event in events if self._is_whole else self._aborts.convert(events):
            if type(event) is CallArguments:
                if (member := members.get(self.calls - 1)) is None:
                    member = members[self.calls - 1] = {"function": {}}
                function = member["function"]
                function["arguments"] = function.get("arguments", "") + event.text
            elif type(event) is Content:
                content += event.text
            elif type(event) is Reasoning:
                reasoning += event.text
            elif isinstance(event, CallStart):
                members[self.calls] = self._begin(event)
                self.calls += 1
            elif type(event) is CallEnd:
                self.has_valid_call = True
            elif type(event) is CallAbort:  # a whole message can leave it out
                del members[self.calls - 1]
        delta, nothing = dict(given), None if self._is_whole else ""
        if content or text_in(given.get("content")):
            delta["content"] = with_text(given.get("content"), content) or nothing
        own_keys, usual = self._decoder.reasoning_keys, self._options.reasoning_key
        for key in (*own_keys, usual) if self._options.insists_on_key or not own_keys else own_keys:
            if reasoning or (key in own_keys and given.get(key)):
                delta[key] = reasoning or nothing
        if calls := self._with_riders(members):
            delta["tool_calls"] = calls
        elif objects_at(given, "tool_calls"):
            del delta["tool_calls"]
        return delta

    def _with_custom_calls_whole(self, events: list[Event]) -> list[Event]:
        """Turn a recovered call to a `custom` tool into one start that has all of it."""
        passed: list[Event] = []
        for event in events:
            is_custom = type(event) is CallStart and event.name in self._custom_names
            if is_custom or (self._custom_call and type(event) is CallArguments):
                self._custom_call.append(event)
            elif self._custom_call and isinstance(event, CallEnd | CallAbort):
                (start, *pieces), self._custom_call = self._custom_call, []
                if type(event) is CallEnd and type(start) is CallStart:
                    text = "".join(piece.text for piece in pieces if type(piece) is CallArguments)
                    passed += _CustomStart(start.index, start.id, start.name, as_input(text)), event
            else:
                passed.append(event)
        return passed

    @cached_property
    def _custom_names(self) -> set[str]:
        shapes = tool_shapes(self._options.request.tools)
        return {name for name, shape in shapes.items() if shape.kind == "custom"}

    def _begin(self, start: CallStart) -> Json:
        if isinstance(start, _CustomStart):
            return {
                "id": start.id,
                "type": "custom",
                "custom": {"name": start.name, "input": start.input},
            }
        if not isinstance(start, OwnStart):
            function = {"name": start.name, "arguments": ""}
            return {"id": start.id, "type": "function", "function": function}
        assert isinstance(start.origin, ChatCall)
        start.origin.index = self.calls
        if start.is_opaque:
            return {}
        made = {} if start.origin.id else {"id": start.id, "type": "function"}
        return {**made, "function": {"name": start.name}}

    def _with_riders(self, members: dict[int, Json]) -> list[Json]:
        later: list[tuple[int, Json]] = []
        for index, (first, *others) in self._decoder.take_riders():
            if index in members or not self._is_whole:
                members[index] = laid_over(members.get(index, {}), first)
                later += [(index, rider) for rider in others]
        placed = sorted([*members.items(), *later], key=lambda pair: pair[0])
        return [member if self._is_whole else member | {"index": at} for at, member in placed]
