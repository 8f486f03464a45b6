"""Ollama's `/api/chat`. A call's arguments are an object here, so it goes out only once it ends."""

from callsift import CallAbort, CallArguments, CallEnd, CallStart, Content, Event, Reasoning
from callsift.servers._wires.decoded import OwnStart, Wire, WireOptions
from callsift.servers._wires.endings import stated_ending
from callsift.servers._wires.shapes import Json, as_object, as_text, object_at, objects_at, text_at


class OllamaWire(Wire):
    def __init__(self, options: WireOptions) -> None:
        super().__init__(options)
        self._repair = options.open_repair()
        self._last: Json = {}
        self._given = self._sent = 0  # calls
        self._call: list[Event] = []  # the one that is open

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
        return [self._repaired(piece, is_last=bool(piece.get("done")))]

    def finish(self, *, failed: bool) -> list[Json]:
        if self.is_finished:
            return []
        self.is_finished = self.is_over = True  # a stream that just ends has been cut
        empty = {"role": "assistant", "content": ""}
        if (message := self._encode(self._repair.finish("error"), empty)) == empty:
            return []
        envelope = {key: self._last[key] for key in ("model", "created_at") if key in self._last}
        return [envelope | {"message": message, "done": False}]

    def _repaired(self, piece: Json, *, is_last: bool) -> Json:
        self._last, message = piece, object_at(piece, "message")
        events = self._repair.convert(self._decode(message))
        if is_last:
            self.is_finished = self.is_over = True
            events += self._repair.finish(stated_ending(piece.get("done_reason")))
        repaired = self._encode(events, message)
        return piece if repaired == message else piece | {"message": repaired}

    def _decode(self, message: Json) -> list[Event]:
        thinking, events = text_at(message, "thinking"), list[Event]()
        events += [Reasoning(thinking)] if thinking else []
        for member in objects_at(message, "tool_calls"):
            function, index = object_at(member, "function"), self._given
            name, arguments = text_at(function, "name"), as_text(function.get("arguments"))
            events.append(OwnStart(index, text_at(member, "id"), name, member, False, True))
            events += CallArguments(index, arguments), CallEnd(index)
            self._given += 1
        return [*events, Content(text)] if (text := text_at(message, "content")) else events

    def _encode(self, events: list[Event], given: Json) -> Json:
        texts, calls = {"content": "", "thinking": ""}, []
        for event in events:
            if type(event) is Content or type(event) is Reasoning:
                texts["content" if type(event) is Content else "thinking"] += event.text
            elif isinstance(event, CallStart | CallArguments):
                self._call.append(event)
            elif isinstance(event, CallEnd | CallAbort):
                calls += [self._member()] if type(event) is CallEnd else []
                self._call = []
        message = given | {key: text for key, text in texts.items() if text or text_at(given, key)}
        if objects_at(given, "tool_calls"):
            del message["tool_calls"]
        return message | {"tool_calls": calls} if calls else message

    def _member(self) -> Json:
        start, *pieces = self._call
        assert isinstance(start, CallStart)
        arguments = as_object("".join(p.text for p in pieces if isinstance(p, CallArguments)))
        member: Json = getattr(start, "origin", {"id": start.id, "function": {"index": 0}})
        function = object_at(member, "function") | {"name": start.name, "arguments": arguments}
        function |= {"index": self._sent} if "index" in function else {}
        self._sent += 1
        return member | {"function": function}
