"""Anthropic's Messages."""

from functools import partial

from callsift import CallArguments, CallEnd, Content, Event, Reasoning
from callsift.servers._wires.block_wire import BlockWire
from callsift.servers._wires.blocks import BlockKind, Placer, WireBlock
from callsift.servers._wires.decoded import OwnStart, WireOptions
from callsift.servers._wires.endings import STOPS, Ending, ending_by_usage, stated_ending
from callsift.servers._wires.ids import messages_id
from callsift.servers._wires.messages_writer import GivenBlock, MessagesWriter
from callsift.servers._wires.shapes import Json, as_text, object_at, objects_at, text_at

_TEXT_KINDS: dict[object, BlockKind] = {"text": "text", "thinking": "reasoning"}
_ERROR_TYPES = {400: "invalid_request_error", 404: "not_found_error", 413: "request_too_large"}
_ERROR_TYPES |= {503: "overloaded_error", 504: "timeout_error"}


class MessagesWire(BlockWire):
    _writer: MessagesWriter

    legal_id = staticmethod(messages_id)

    def __init__(self, options: WireOptions) -> None:
        super().__init__(options)
        self._repair, self._writer = options.open_repair(), MessagesWriter()
        self._placer = Placer(self._writer)
        # By the back end's index: a block of text, a call's start, or what passes untouched.
        self._blocks: dict[object, WireBlock | OwnStart | GivenBlock] = {}
        self._calls = 0

    @staticmethod
    def knows(piece: Json) -> bool:
        return text_at(piece, "type").startswith(("message", "content_block_"))

    @staticmethod
    def error_body(status: int, code: str, message: str) -> Json:
        error = {"type": _ERROR_TYPES.get(status, "api_error"), "message": message, "code": code}
        return {"type": "error", "error": error}

    def whole(self, reply: Json) -> Json:
        blocks = objects_at(reply, "content")
        if blocks != (reply.get("content") or []):  # Ollama gives null for none
            return reply
        usage = object_at(reply, "usage")
        is_cut = bool(reply.get("stop_reason")) and self._ending_of(reply, usage) != "stop"
        for index, block in enumerate(blocks):
            self._begin({"index": index, "content_block": block}, is_cut and block is blocks[-1])
            self._end({"index": index})
        repaired = self._stopped(reply, usage)
        if blocks:
            repaired = repaired | {"content": self._writer.content}
        return reply if repaired == reply else repaired

    def feed(self, piece: Json) -> list[Json]:
        kind = None if self.is_finished else piece.get("type")
        if kind == "content_block_delta":
            self._add(piece)
        elif kind == "content_block_start":
            self._begin(piece, False)
        elif kind == "content_block_stop":
            self._end(piece)
        elif kind == "message_delta" and (delta := object_at(piece, "delta")).get("stop_reason"):
            piece = piece | {"delta": self._stopped(delta, object_at(piece, "usage"))}
            self._writer.events.append(piece)
        else:
            if kind == "error":
                self._fail()
            elif kind == "message_stop":
                self._finish("unknown")
            self.is_over = piece.get("type") in ("error", "message_stop")
            self._writer.events.append(piece)
        return self._writer.take()

    def sign_of_life(self) -> list[Json]:
        return [{"type": "ping"}]

    def _begin(self, event: Json, may_be_cut: bool) -> None:
        """A back end closes the `input` of a call that was cut, so the reason has to tell."""
        given, content = GivenBlock(event), object_at(event, "content_block")
        key, kind = _key_of(event), text_at(content, "type")
        if kind != "text":
            self._placer.interrupt(self._repair)
        if kind in _TEXT_KINDS:
            self._blocks[key] = block = WireBlock(_TEXT_KINDS[kind], given)
            self._placer.expect(block)
            self._read(block, text_at(content, kind))
        elif kind == "tool_use":
            tools, call_id = self._options.request.toolset, text_at(content, "id")
            name = tools.name_for(text_at(content, "name"), text_at(content, "toolset_name"))
            start = OwnStart(self._calls, call_id, name, given, may_omit_arguments=True)
            self._blocks[key], self._calls = start, self._calls + 1
            text = as_text(content.get("input") or None)
            text = text[:-1] if may_be_cut else text
            self._convert(start, *([CallArguments(start.index, text)] if text else []))
        else:
            self._blocks[key], self.has_other_output = given, True
            self._convert(*([Reasoning("")] if kind == "redacted_thinking" else []))
            self._placer.then(partial(self._writer.pass_other, given, event))

    def _add(self, event: Json) -> None:
        block, delta = self._blocks.get(_key_of(event)), object_at(event, "delta")
        if isinstance(block, WireBlock):
            if text := text_at(delta, "text" if block.kind == "text" else "thinking"):
                block.origin.delta = event
                self._read(block, text)
            else:
                self._placer.ride(block, partial(self._writer.pass_on, event))
        elif isinstance(block, OwnStart):
            self._add_to_call(block, event, delta)
        elif block:
            self._placer.then(partial(self._writer.pass_other, block, event))

    def _add_to_call(self, call: OwnStart, event: Json, delta: Json) -> None:
        """Text has no place in a call, where a client would drop it. It gets a block of its own."""
        if text_at(delta, "partial_json"):
            call.origin.delta = event
            self._convert(CallArguments(call.index, delta["partial_json"]))
        elif text_at(delta, "thinking"):
            self._convert(Reasoning(delta["thinking"]))
        elif text_at(delta, "text"):
            self._convert(Content(delta["text"]))
        elif "partial_json" not in delta:
            call.origin.riders.append(event)

    def _end(self, event: Json) -> None:
        block = self._blocks.pop(_key_of(event), None)
        if isinstance(block, WireBlock):
            block.origin.stop = event
            if not block.has_ended:
                self._placer.end_latest()
        elif isinstance(block, OwnStart):
            block.origin.stop = event
            self._convert(CallEnd(block.index))
        elif block:
            self._placer.then(partial(self._writer.pass_other, block, event))

    def _read(self, block: WireBlock, text: str) -> None:
        if text:
            self._placer.note(block, text)
        if text or block.kind == "reasoning":
            self._convert(Content(text) if block.kind == "text" else Reasoning(text))

    def _convert(self, *events: Event) -> None:
        self._placer.write(self._repair.convert(list(events)))

    def _stopped(self, holder: Json, usage: Json) -> Json:
        """Finish, and return what has the stop reason with that corrected."""
        self._finish(ending := self._ending_of(holder, usage))
        if stated_ending(holder.get("stop_reason")) in STOPS:
            changes: Json = {"stop_sequence": None} if holder.get("stop_sequence") else {}
            if ending == "length" and self._repair.has_cut_call:
                return holder | changes | {"stop_reason": "max_tokens"}
            if self._placer.has_valid_call:
                return holder | changes | {"stop_reason": "tool_use"}
        is_empty_promise = holder.get("stop_reason") == "tool_use" and not self.has_other_output
        return holder | {"stop_reason": "end_turn"} if is_empty_promise else holder

    def _ending_of(self, holder: Json, usage: Json) -> Ending:
        ending = stated_ending(holder.get("stop_reason"))
        return ending_by_usage(ending, usage, self._options.token_limit)

    def _finish(self, ending: Ending) -> None:
        if not self.is_finished:
            self.is_finished = True
            self._placer.end_latest()
            self._placer.write(self._repair.finish(ending))
            self._placer.finish()


def _key_of(event: Json) -> object:
    return index if type(index := event.get("index")) is int else None
