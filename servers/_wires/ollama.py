"""Ollama's `/api/chat`. A call's arguments are an object here, so it never streams."""

from callsift import CallArguments, CallEnd, CallStart, Content, Event, Reasoning
from callsift.servers._wires.decoded import OwnStart, Wire, WireOptions
from callsift.servers._wires.endings import ending_by_usage, stated_ending
from callsift.servers._wires.gate import WireEvent
from callsift.servers._wires.shapes import Json, as_object, as_text, object_at, objects_at, text_at

_IN_EVERY_LINE = frozenset({"model", "created_at", "message", "done"})
_EMPTY = {"role": "assistant", "content": ""}


class OllamaWire(Wire):
    can_stream_calls = False

    def __init__(self, options: WireOptions) -> None:
        super().__init__(options)
        self._repair = options.open_repair()
        self._last: Json = {}
        self._given = 0  # calls

    @staticmethod
    def knows(piece: Json) -> bool:
        return "done" in piece and isinstance(piece.get("message"), dict)

    @staticmethod
    def error_body(status: int, code: str, message: str) -> Json:
        return {"error": f"{code}: {message}"}

    def whole(self, reply: Json) -> Json:
        return self._repaired(reply, is_last=True)

    def feed(self, piece: Json) -> list[Json]:
        if self.is_finished:
            return [piece]
        if piece.get("error"):
            return [*self.finish(failed=True), piece]
        repaired = self._repaired(piece, is_last=bool(piece.get("done")))
        is_emptied = repaired is not piece and repaired["message"] == _EMPTY
        if is_emptied and not self.is_finished and _IN_EVERY_LINE.issuperset(repaired):
            return []
        return [repaired]

    def finish(self, *, failed: bool) -> list[Json]:
        if self.is_finished:
            return []
        self.is_finished = self.is_over = True  # a stream that just ends has been cut
        message = self._encode(self._repair.finish("error"), _EMPTY)
        return [] if message == _EMPTY else [self._line_with(message)]

    def sign_of_life(self) -> list[Json]:
        return [self._line_with(dict(_EMPTY))]

    def _line_with(self, message: Json) -> Json:
        envelope = {key: self._last[key] for key in ("model", "created_at") if key in self._last}
        return envelope | {"message": message, "done": False}

    def _repaired(self, piece: Json, *, is_last: bool) -> Json:
        self._last, message = piece, object_at(piece, "message")
        decoded = self._decode(message)
        events, changes = self._repair.convert(decoded), {}
        if events == decoded and not (is_last or "tool_calls" in message):
            return piece
        if is_last:
            self.is_finished = self.is_over = True
            stated = stated_ending(piece.get("done_reason"))
            ending = ending_by_usage(stated, piece, self._options.token_limit)
            events += self._repair.finish(ending)
            if ending != stated and self._repair.has_cut_call:
                changes["done_reason"] = "length"
        repaired = self._encode(events, message)
        if repaired == message and not changes:
            return piece
        return piece | changes | {"message": repaired}

    def _decode(self, message: Json) -> list[Event]:
        events: list[Event] = []
        thinking, content = message.get("thinking"), message.get("content")
        if thinking and type(thinking) is str:
            events.append(Reasoning(thinking))
        if "tool_calls" in message:
            for member in objects_at(message, "tool_calls"):
                events += self._decode_call(member)
        if content and type(content) is str:
            events.append(Content(content))
        return events

    def _decode_call(self, member: Json) -> list[Event]:
        function, index = object_at(member, "function"), self._given
        name, arguments = text_at(function, "name"), as_text(function.get("arguments"))
        start = OwnStart(index, text_at(member, "id"), name, member, may_omit_arguments=True)
        self._given += 1
        return [start, CallArguments(index, arguments), CallEnd(index)]

    def _encode(self, events: list[WireEvent], given: Json) -> Json:
        texts, calls = {"content": "", "thinking": ""}, []
        for event in events:
            if type(event) is Content or type(event) is Reasoning:
                texts["content" if type(event) is Content else "thinking"] += event.text
            elif isinstance(event, CallStart):
                start = event
            elif type(event) is CallArguments:  # all of them, as the call has been held
                calls.append(_member(start, event.text))
        message = given | {key: text for key, text in texts.items() if text or text_at(given, key)}
        if objects_at(given, "tool_calls"):
            del message["tool_calls"]
        return message | {"tool_calls": calls} if calls else message


def _member(start: CallStart, arguments: str) -> Json:
    member: Json = getattr(start, "origin", {"id": start.id, "function": {"index": 0}})
    function = object_at(member, "function") | {"name": start.name}
    function["arguments"] = as_object(arguments)
    if "index" in function:
        function["index"] = start.index
    if member.get("id"):
        member = member | {"id": start.id}
    return member | {"function": function}
