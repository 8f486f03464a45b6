"""OpenAI's Responses API.

Back ends leave much out of its events. llama.cpp gives no indexes and no sequence numbers, ends
all items together, and says `completed` at the token limit too. So every event is written anew,
over the back end's own.
"""

from dataclasses import dataclass, field
from functools import partial

from callsift import CallAbort, CallArguments, CallEnd, Content, Event, Reasoning
from callsift.servers._wires.block_wire import BlockWire
from callsift.servers._wires.blocks import BlockKind, Placer, WireBlock
from callsift.servers._wires.decoded import OwnStart, WireOptions
from callsift.servers._wires.endings import STOPS, Ending, ending_by_usage
from callsift.servers._wires.responses_writer import (
    ADDED,
    DONE,
    PART_ADDED,
    PART_DONE,
    OutputItem,
    Part,
    ResponsesWriter,
)
from callsift.servers._wires.shapes import (
    Json,
    as_text,
    new_id,
    object_at,
    objects_at,
    text_at,
    tool_shapes,
)

_PART_KINDS: dict[object, BlockKind] = {"output_text": "text", "reasoning_text": "reasoning"}
_DELTA_KINDS = {f"response.{part}.delta": kind for part, kind in _PART_KINDS.items()}
_TEXT_DONE = tuple(f"response.{part}.done" for part in _PART_KINDS)
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_CALL_TYPES = ("function_call", "custom_tool_call")
_CALL_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")
_ENDINGS: dict[object, Ending] = {"completed": "stop", "incomplete": "length", None: "unknown"}


@dataclass(slots=True, eq=False)
class _GivenItem:
    item: OutputItem
    is_read: bool  # it is a message, or reasoning that is not encrypted
    call: OwnStart | None = None
    arguments: list[str] = field(default_factory=list)
    block: WireBlock | None = None  # its latest part, if that is text
    has_parts: bool = False


class ResponsesWire(BlockWire):
    _writer: ResponsesWriter

    def __init__(self, options: WireOptions) -> None:
        super().__init__(options)
        self._shapes = tool_shapes(options.request.tools)
        self._repair, self._writer = options.open_repair(), ResponsesWriter(self._shapes)
        self._placer = Placer(self._writer)
        self._items: dict[object, _GivenItem] = {}  # by each of the back end's ids, and its index
        self._latest: _GivenItem | None = None
        self._calls = 0
        self._response: Json = {}  # as the back end last gave it

    @staticmethod
    def knows(piece: Json) -> bool:
        return piece.get("object") == "response" or text_at(piece, "type").startswith("response.")

    def whole(self, reply: Json) -> Json:
        if objects_at(reply, "output") != reply.get("output"):
            return reply
        repaired = self._finished(reply)
        return reply if repaired == reply else repaired

    def feed(self, piece: Json) -> list[Json]:
        kind, writer = text_at(piece, "type"), self._writer
        if not (self._response or self._latest) and type(piece.get("sequence_number")) is int:
            writer.sequence_number = piece["sequence_number"]
        if kind in _LAST_EVENTS:
            if kind == "response.failed":
                self._fail()
            given = {"status": kind.removeprefix("response.")} | object_at(piece, "response")
            response, self.is_over = self._finished(given), True
            kind = "response.incomplete" if response["status"] != given["status"] else kind
            writer.send(piece | {"type": kind, "response": response})
        elif kind == "error" or piece.get("error"):
            self._fail()
            writer.send(piece)
        elif response := object_at(piece, "response"):
            self._response = response
            writer.send(piece | {"response": response | {"output": response.get("output") or []}})
        elif self.is_finished:
            pass
        elif kind in (ADDED, DONE):
            self._read_item(piece, kind)
        elif given_item := self._item_of(piece):
            self._read_event(given_item, piece, kind)
        else:
            writer.send(piece)
        return writer.take()

    def sign_of_life(self) -> list[Json]:
        self._writer.show_life(self._response)
        return self._writer.take()

    def error_events(self, status: int, code: str, message: str) -> list[Json]:
        self._writer.fail(self._response, self.error_body(status, code, message))
        return self._writer.take()

    # Items

    def _read_item(self, event: Json, kind: str) -> None:
        fields = object_at(event, "item")
        keys: list[object] = [
            key for key in (text_at(fields, "id"), text_at(fields, "call_id")) if key
        ]
        keys += [event["output_index"]] if type(event.get("output_index")) is int else []
        given = next((self._items[key] for key in keys if key in self._items), None)
        if kind == ADDED or given is None or given.item.fields.get("type") != fields.get("type"):
            given = self._begin_item(fields, event if kind == ADDED else {})
            self._items |= dict.fromkeys(keys, given)
        if kind == DONE and DONE not in given.item.events:
            given.item.events[DONE] = event
            self._end_item(given, fields)

    def _begin_item(self, fields: Json, added: Json) -> _GivenItem:
        kind, item = fields.get("type"), OutputItem(fields, {ADDED: added})
        is_read = kind == "message" or (kind == "reasoning" and not fields.get("encrypted_content"))
        self._latest = given = _GivenItem(item, is_read)
        if kind != "message":
            self._placer.interrupt(self._repair)
        if is_read:
            emptied: Json = {"content": []} if fields.get("content") else {}
            item.fields = {"id": new_id("msg_")} | fields | emptied
        if kind in _CALL_TYPES:
            name = f"{fields.get('namespace')}.{fields.get('name')}"
            name = name if name in self._shapes else text_at(fields, "name")
            call_id, is_custom = text_at(fields, "call_id"), kind == "custom_tool_call"
            given.call = OwnStart(self._calls, call_id, name, item, is_opaque=is_custom)
            self._calls += 1
            self._convert(given.call)
        elif kind != "message":  # which opens with its first text, as it may turn out to have none
            self._convert(*([Reasoning("")] if kind == "reasoning" else []))
            self._placer.then(partial(self._writer.open_item, item))
        return given

    def _end_item(self, given: _GivenItem, fields: Json) -> None:
        """An item may bring text here that no delta has had, as each of a whole reply does."""
        if given.call:
            self._end_call(given, given.call.index, fields)
            return
        parts = objects_at(fields, "content") if given.is_read else []
        for part in () if given.has_parts else parts:
            self._read_event(given, {"type": PART_ADDED, "part": part}, PART_ADDED)
            self._read_event(given, {"type": PART_DONE, "part": part}, PART_DONE)
        if given.block and not given.block.has_ended:
            self._placer.end_latest()
        if not given.has_parts:
            self._placer.then(partial(self._writer.open_item, given.item))
        self._placer.then(partial(self._writer.close_item, given.item))

    def _end_call(self, given: _GivenItem, index: int, fields: Json) -> None:
        is_custom = fields.get("type") == "custom_tool_call"
        whole = text_at(fields, "input") if is_custom else as_text(fields.get("arguments"))
        if text := _rest(whole, given.arguments):
            self._convert(CallArguments(index, text))
        if is_custom and fields.get("status") in ("incomplete", "in_progress"):
            self._convert(CallAbort(index))
        else:
            self._convert(CallEnd(index))

    # Their events

    def _item_of(self, event: Json) -> _GivenItem | None:
        for key in (event.get("item_id"), event.get("output_index")):
            if isinstance(key, str | int) and key in self._items:
                return self._items[key]
        is_of_one = "item_id" in event or "output_index" in event or "delta" in event
        return self._latest if is_of_one else None

    def _read_event(self, given: _GivenItem, event: Json, kind: str) -> None:
        block = given.block if given.block and not given.block.has_ended else None
        if given.call:
            given.item.events[kind] = event
            if kind in _CALL_DELTAS and text_at(event, "delta"):
                given.arguments.append(event["delta"])
                self._convert(CallArguments(given.call.index, event["delta"]))
        elif given.is_read and kind in _DELTA_KINDS:
            block = block or self._begin_part(given, _DELTA_KINDS[kind], {})
            # The logprobs of text that is held go out with the next delta.
            if held := objects_at(block.origin.events.get(kind, {}), "logprobs"):
                event = event | {"logprobs": held + objects_at(event, "logprobs")}
            block.origin.events[kind] = event
            self._read(block, text_at(event, "delta"))
        elif given.is_read and kind == PART_ADDED and _kind_of_part(event):
            self._begin_part(given, _kind_of_part(event) or "text", event)
        elif block and kind in (*_TEXT_DONE, PART_DONE):
            block.origin.events[kind] = event
            self._read(
                block, _rest(text_at(object_at(event, "part") or event, "text"), block.given)
            )
            if kind == PART_DONE:
                self._placer.end_latest()
        elif block and kind != PART_ADDED:
            self._placer.ride(block, partial(self._writer.pass_on, given.item, event))
        elif not (given.is_read and (kind in _TEXT_DONE or _kind_of_part(event))):
            given.has_parts |= kind == PART_ADDED
            if block:
                self._placer.end_latest()
            self._placer.then(partial(self._writer.pass_on, given.item, event))

    def _begin_part(self, given: _GivenItem, kind: BlockKind, added: Json) -> WireBlock:
        part = Part(given.item, object_at(added, "part"), {PART_ADDED: added} if added else {})
        given.block, given.has_parts = WireBlock(kind, part), True
        self._placer.expect(given.block)
        return given.block

    def _read(self, block: WireBlock, text: str) -> None:
        if text:
            self._placer.note(block, text)
            self._convert(Content(text) if block.kind == "text" else Reasoning(text))

    def _convert(self, *events: Event) -> None:
        self._placer.write(self._repair.convert(list(events)))

    # The end

    def _finished(self, response: Json) -> Json:
        """Finish, and return the response with the output that the client has been sent."""
        given, has_streamed = objects_at(response, "output"), self._latest is not None
        for fields in () if self.is_finished else given:
            known = self._items.get(text_at(fields, "id") or text_at(fields, "call_id"))
            is_text_or_call = fields.get("type") in ("message", "reasoning", *_CALL_TYPES)
            if not has_streamed:
                self._items.clear()  # so that two with one id stay two
            if known or not (has_streamed and is_text_or_call):  # those may have other ids here
                self._read_item({"type": DONE, "item": fields}, DONE)
        ending = self._ending_of(response)
        self._finish(ending)
        repaired = response | {"output": self._writer.output}
        if "output_text" in response:
            parts = (p for item in self._writer.output for p in objects_at(item, "content"))
            texts = (text_at(p, "text") for p in parts if p.get("type") == "output_text")
            repaired["output_text"] = "".join(texts)
        is_cut = ending == "length" and self._repair.has_cut_call
        if is_cut and response.get("status") == "completed":
            repaired |= {
                "status": "incomplete",
                "incomplete_details": {"reason": "max_output_tokens"},
            }
        return repaired

    def _ending_of(self, response: Json) -> Ending:
        limit = response.get("max_output_tokens") or self._options.token_limit
        ending = _ENDINGS.get(text_at(response, "status") or None, "error")
        return ending_by_usage(ending, object_at(response, "usage"), limit)

    def _finish(self, ending: Ending) -> None:
        if not self.is_finished:
            self.is_finished = True
            self._placer.end_latest()
            events = self._repair.finish(ending)
            self._writer.status = "completed" if ending in STOPS else "incomplete"
            self._placer.write(events)
            self._placer.finish()
            self._writer.close_current()


def _kind_of_part(event: Json) -> BlockKind | None:
    return _PART_KINDS.get(text_at(object_at(event, "part"), "type"))


def _rest(whole: str, pieces: list[str]) -> str:
    """Return what a finished text has beyond its deltas."""
    given = "".join(pieces)
    return whole[len(given) :] if whole.startswith(given) else ""
