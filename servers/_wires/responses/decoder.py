"""Reading the items of a response, and their events, into a repair.

Back ends leave much out. llama.cpp gives no indexes and ends all items together. Ollama has its
reasoning in the `summary`, and SGLang both there and in the `content`. The first to come is read.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from callsift import CallAbort, CallArguments, CallEnd, Content, Event, Reasoning
from callsift._tools.tools import Tools
from callsift.servers._wires.blocks import Placer, WireBlock
from callsift.servers._wires.decoded import OwnStart, Repair
from callsift.servers._wires.responses.items import ADDED, DONE, OutputItem, joined_text
from callsift.servers._wires.responses.parts import (
    INDEX_KEYS,
    KINDS,
    STEPS,
    Part,
    PartKind,
    PartStep,
    empty_part,
)
from callsift.servers._wires.responses.writer import CALL_DELTAS, CALL_EVENTS, ResponsesWriter
from callsift.servers._wires.shapes import Json, as_text, new_id, object_at, objects_at, text_at

CALL_TYPES = ("function_call", "custom_tool_call")
TEXT_TYPES = ("message", "reasoning")
_DELTA = PartStep.DELTA  # an enum's members are slow to look up
_PLACE = ("type", "item_id", "output_index", *INDEX_KEYS.values())  # of an event
_ENDINGS = {PartStep.TEXT_DONE, PartStep.DONE}


@dataclass(slots=True, eq=False)
class GivenItem:
    item: OutputItem
    type: object
    call: OwnStart | None = None
    arguments: list[str] = field(default_factory=list)
    parts: dict[tuple[str, object], Part] = field(default_factory=dict)  # by list and index
    holder: str | None = None  # the list whose parts are read


class ItemDecoder:
    def __init__(
        self, repair: Repair, placer: Placer, writer: ResponsesWriter, tools: Tools
    ) -> None:
        self._repair, self._placer, self._writer, self._tools = repair, placer, writer, tools
        self.items: list[GivenItem] = []
        self.by_key: dict[object, GivenItem] = {}  # each of the back end's ids, and its index
        self._calls = 0
        self._latest: tuple[list[object], Part] | None = None  # if the last event was its delta

    def read_more(self, event: Json) -> bool:
        """Read the commonest event, another delta of the same part, and tell if this is one."""
        if self._latest:
            place, part = self._latest
            if place == [*map(event.get, _PLACE)]:
                self._read_delta(part, event)
                return True
            self._latest = None
        return False

    def read(self, event: Json, kind: str) -> bool:
        """Return whether the event is one of an item."""
        if kind in (ADDED, DONE):
            self._read_item(event, kind)
            return True
        given = self._item_of(event)
        if given is None:
            return False
        if given.call:
            self._read_of_call(given, given.call, event, kind)
        elif given.type in TEXT_TYPES and kind in STEPS:
            self._read_of_part(given, event, *STEPS[kind])
        else:
            self._pass_on(given, event)
        return True

    # Items

    def _read_item(self, event: Json, kind: str) -> None:
        fields = object_at(event, "item")
        keys = list(keys_of(fields))
        if type(event.get("output_index")) is int:
            keys.append(event["output_index"])
        given = self._unended(keys, fields) if kind == DONE else None
        if given is None:
            given = self.begin_item(fields, event if kind == ADDED else {})
            self.by_key |= dict.fromkeys(keys, given)
        if kind == DONE:
            self.end_item(given, event)

    def _unended(self, keys: list[object], fields: Json) -> GivenItem | None:
        """Return the item that an event ends. Two may have one id, and one may be ended twice."""
        known = [self.by_key[key] for key in keys if key in self.by_key]
        alike = [given for given in known if given.type == fields.get("type")]
        return min(alike, key=lambda given: DONE in given.item.events, default=None)

    def begin_item(self, fields: Json, added: Json) -> GivenItem:
        kind, item = fields.get("type"), OutputItem(fields, is_given=True, events={ADDED: added})
        given = GivenItem(item, kind)
        self.items.append(given)
        if kind != "message":
            self._placer.interrupt(self._repair)
        if kind in TEXT_TYPES:
            item.fields = {"id": new_id("msg_")} | fields
            if fields.get("content"):  # which is read when the item ends
                item.fields["content"] = []
        if kind in CALL_TYPES:
            name = self._tools.name_for(text_at(fields, "name"), text_at(fields, "namespace"))
            call_id, is_custom = text_at(fields, "call_id"), kind == "custom_tool_call"
            given.call = OwnStart(self._calls, call_id, name, item, is_opaque=is_custom)
            self._calls += 1
            self._convert(given.call)
        elif kind != "message":  # which opens with its first text, as it may turn out to have none
            if kind == "reasoning":
                self._convert(Reasoning(""))
            self._placer.then(partial(self._writer.open_item, item))
        return given

    def end_item(self, given: GivenItem, event: Json) -> None:
        """An item may bring text here that no delta has had, as each of a whole reply does."""
        item, fields = given.item, object_at(event, "item")
        if DONE in item.events:
            return
        item.events[DONE] = event
        if given.call:
            self._end_call(given, given.call.index, fields)
        elif given.type in TEXT_TYPES:
            self._end_parts(given, fields)
            for part in item.given_parts:
                self._end_block(part)
            if given.holder == "summary" and _only_summarizes(fields):
                self._convert(Content(""))
            if not item.given_parts:
                self._placer.then(partial(self._writer.open_item, item))
        self._placer.then(partial(self._writer.end_item, item))

    def _item_of(self, event: Json) -> GivenItem | None:
        for key in (event.get("item_id"), event.get("output_index")):
            if isinstance(key, (str, int)) and key in self.by_key:
                return self.by_key[key]
        if self.items and ("item_id" in event or "output_index" in event or "delta" in event):
            return self.items[-1]
        return None

    def _pass_on(self, given: GivenItem, event: Json) -> None:
        holder = "summary" if "summary_index" in event else "content"
        part = _part_of(given, holder, event)
        action = partial(self._writer.pass_on, given.item, part, event)
        if part and part.block and not part.block.has_ended:
            self._placer.ride(part.block, action)
        else:
            self._placer.then(action)

    # Calls

    def _read_of_call(self, given: GivenItem, call: OwnStart, event: Json, kind: str) -> None:
        text = text_at(event, "delta")
        if kind in CALL_EVENTS:
            given.item.events[kind] = event
            if text and kind in CALL_DELTAS:
                given.arguments.append(text)
                self._convert(CallArguments(call.index, text))
        elif kind not in STEPS:
            given.item.riders.append(event)
        elif text:  # which has no place in a call, and so gets an item of its own
            self._convert(Content(text) if STEPS[kind][1].block == "text" else Reasoning(text))

    def _end_call(self, given: GivenItem, index: int, fields: Json) -> None:
        is_custom = given.type == "custom_tool_call"
        whole = text_at(fields, "input") if is_custom else as_text(fields.get("arguments"))
        rest = _rest(whole, given.arguments)
        if rest:
            self._convert(CallArguments(index, rest))
        if is_custom and fields.get("status") in ("incomplete", "in_progress"):
            self._convert(CallAbort(index))
        else:
            self._convert(CallEnd(index))

    # Parts

    def _read_of_part(self, given: GivenItem, event: Json, step: PartStep, usual: PartKind) -> None:
        if given.holder not in (None, usual.holder):
            self._pass_on(given, event)
            return
        part = _part_of(given, usual.holder, event)
        if part and step is _DELTA and _goes_on_with(part, usual):
            self._latest = [*map(event.get, _PLACE)], part
            self._read_delta(part, event)
            return
        fields = object_at(event, "part")
        if part is None or step in (PartStep.ADDED, _DELTA):
            kind = KINDS.get(text_at(fields, "type")) if fields else usual
            part = self._begin_part(given, kind, usual.holder, fields)
            given.parts[usual.holder, _index_in(event, usual.holder)] = part
        if step is _DELTA:
            self._read_delta(part, event)
            return
        part.events[step], part.fields = event, part.fields | fields
        if step is PartStep.ADDED:
            self._place(part)
        else:
            self._read_rest(part, text_at(fields or event, "text"))
            self._placer.then(partial(self._writer.end_part, part, step))

    def _read_delta(self, part: Part, event: Json) -> None:
        if part.has_unsent_delta:
            held = objects_at(part.events[_DELTA], "logprobs")  # as their text is
            if held:
                event = event | {"logprobs": held + objects_at(event, "logprobs")}
        part.events[_DELTA], part.has_unsent_delta = event, True
        text = event.get("delta")
        self._read_text(part, text if type(text) is str else "")

    def _end_parts(self, given: GivenItem, item: Json) -> None:
        holder = given.holder or ("content" if item.get("content") else "summary")
        streamed, finished = given.item.given_parts, objects_at(item, holder)
        if not streamed:
            for fields in finished:
                part = self._begin_part(given, KINDS.get(text_at(fields, "type")), holder, fields)
                part.is_silent = True
                self._read_rest(part, text_at(fields, "text"))
        elif len(streamed) == len(finished):
            for part, fields in zip(streamed, finished, strict=True):
                part.fields = part.fields | fields
                self._read_rest(part, text_at(fields, "text"))

    def _begin_part(
        self, given: GivenItem, kind: PartKind | None, holder: str, fields: Json
    ) -> Part:
        if kind and not fields:
            fields = empty_part(kind)
        part = given.parts[holder, None] = Part(given.item, kind, holder, fields)
        given.item.given_parts.append(part)
        given.holder = holder
        return part

    def _place(self, part: Part) -> None:
        """Give a part its place among all that the back end has sent."""
        if part.kind:
            part.block = WireBlock(part.kind.block, part)
            self._placer.expect(part.block)
        else:
            self._placer.end_latest()
            self._placer.then(partial(self._writer.add_part, part))

    def _read_rest(self, part: Part, whole: str) -> None:
        if part.block is None and part.index is None:
            self._place(part)
        if part.kind:
            self._read_text(part, _rest(whole, part.given))
        self._end_block(part)

    def _read_text(self, part: Part, text: str) -> None:
        if part.block is None or (text and part.block.has_ended):
            self._place(part)
        block = part.block
        if text and block:
            part.given.append(text)
            self._placer.note(block, text)
            read = Content(text) if block.kind == "text" else Reasoning(text)
            self._placer.write(self._repair.convert([read]))

    def _end_block(self, part: Part) -> None:
        if part.block and not part.block.has_ended:
            self._placer.end_latest()

    def _convert(self, event: Event) -> None:
        self._placer.write(self._repair.convert([event]))


def keys_of(item: Json) -> Iterator[object]:
    return filter(None, (text_at(item, "id"), text_at(item, "call_id")))


def _part_of(given: GivenItem, holder: str, event: Json) -> Part | None:
    """An event without an index is of the latest part."""
    return given.parts.get((holder, _index_in(event, holder)))


def _index_in(event: Json, holder: str) -> int | None:
    index = event.get(INDEX_KEYS[holder])
    return index if type(index) is int else None


def _only_summarizes(reasoning: Json) -> bool:
    """Whether the model's own words are hidden. A call in their summary is not one that it made."""
    hidden, summary = reasoning.get("encrypted_content"), joined_text(reasoning, "summary")
    return bool(hidden) and summary not in (hidden, joined_text(reasoning, "content"))


def _goes_on_with(part: Part, kind: PartKind) -> bool:
    """Whether a delta is more of a part, and not the start of the next one."""
    if part.kind is None or not _ENDINGS.isdisjoint(part.events):
        return False
    return part.kind.block == kind.block or not part.given


def _rest(whole: str, pieces: list[str]) -> str:
    """Return what a finished text has beyond its deltas."""
    given = "".join(pieces)
    return whole[len(given) :] if whole.startswith(given) else ""
