"""Writing the output of a response of OpenAI's Responses API: as events, and as finished items.

An *item* is a message, reasoning, a call, or something that passes untouched. The first two have
*parts*, and a block of text is one part.
"""

from dataclasses import dataclass, field
from typing import cast

from callsift.servers._wires.blocks import WireBlock
from callsift.servers._wires.shapes import Json, ToolShape, as_input, as_object, new_id, object_at

_PART_TYPES = {"text": "output_text", "reasoning": "reasoning_text"}
ADDED, DONE = "response.output_item.added", "response.output_item.done"
PART_ADDED, PART_DONE = "response.content_part.added", "response.content_part.done"


@dataclass(slots=True, eq=False)
class OutputItem:
    fields: Json
    events: dict[str, Json] = field(default_factory=dict)
    """The back end's latest of each type, whose unknown fields ride along."""
    index: int | None = None
    parts: list[Json] = field(default_factory=list)
    has_text: bool = False
    is_closed: bool = False


@dataclass(slots=True, eq=False)
class Part:
    item: OutputItem
    fields: Json
    events: dict[str, Json] = field(default_factory=dict)


class ResponsesWriter:
    def __init__(self, shapes: dict[str, ToolShape]) -> None:
        self._shapes = shapes
        self.events: list[Json] = []
        self.sequence_number = 0
        self.output: list[Json] = []
        self.status = "completed"  # of an item that is closed from now on, unless it has its own
        self._item: OutputItem | None = None  # that has text or a call, and is open
        self._part: Part | None = None

    def take(self) -> list[Json]:
        events, self.events = self.events, []
        return events

    def send(self, event: Json) -> None:
        self.events.append(event | {"sequence_number": self.sequence_number})
        self.sequence_number += 1

    def show_life(self, response: Json) -> None:
        """Codex's idle timer goes by events, and ignores comments."""
        self.send({"type": "response.in_progress", "response": {"output": []} | response})

    def fail(self, response: Json, error_body: Json) -> None:
        """End with an error. A call that is open is never said to be done, and is left out.

        The API's reference has a flat error, and its client raises only on a nested one.
        """
        code, message = error_body["error"]["code"], error_body["error"]["message"]
        self.send({"type": "error", "code": code, "message": message, "param": None} | error_body)
        if response:
            is_in_call = self._item is not None and not self._item.has_text
            failed = {
                "status": "failed",
                "error": {"code": "server_error", "message": message},
                "output": self.output[:-1] if is_in_call else self.output,
            }
            self.send({"type": "response.failed", "response": response | failed})

    # Blocks

    def open(self, block: WireBlock) -> None:
        if block.call:
            self._open_call(block)
            return
        kind = _PART_TYPES[block.kind]
        part = block.origin or Part(_new_item(block), {})
        part.item = item = _new_item(block) if part.item.is_closed else part.item
        self.open_item(item)
        self._item, self._part, item.has_text = item, part, True
        defaults: Json = {"annotations": []} if block.kind == "text" else {}
        part.fields = defaults | part.fields | {"type": kind, "text": ""}
        item.parts.append(part.fields)
        # Not every back end announces a part of reasoning.
        if block.kind == "text" or PART_ADDED in part.events or not block.origin:
            self._send_of_part(PART_ADDED, {"part": part.fields})

    def write(self, block: WireBlock, text: str) -> None:
        if block.kind == "call":
            if self._item:
                self._send_of_item(self._item, "response.function_call_arguments.delta", delta=text)
        elif block.kind == "text":
            self._send_of_part("response.output_text.delta", {"delta": text}, logprobs=[])
        else:
            self._send_of_part("response.reasoning_text.delta", {"delta": text})

    def close(self, block: WireBlock) -> None:
        text = "".join(block.sent)
        if block.call:
            self._close_call(block, text)
            return
        assert self._part is not None
        part, defaults = (
            self._part,
            {"logprobs": []} if block.kind == "text" else dict[str, object](),
        )
        self._send_of_part(f"response.{_PART_TYPES[block.kind]}.done", {"text": text}, **defaults)
        finished = part.fields | object_at(part.events.get(PART_DONE, {}), "part") | {"text": text}
        part.item.parts[-1] = finished
        if block.kind == "text" or PART_ADDED in part.events or not block.origin:
            self._send_of_part(PART_DONE, {"part": finished})

    # Items

    def open_item(self, item: OutputItem) -> None:
        if item is not self._item:
            self.close_current()
        if item.index is None:
            item.index = len(self.output)
            self.output.append(item.fields)
            self._send_item(item, ADDED, item.fields)

    def close_item(self, item: OutputItem, **changes: object) -> None:
        if item.is_closed or item.index is None:
            return
        given = object_at(item.events.get(DONE, {}), "item")
        finished = item.fields | given if item.has_text or changes else given or item.fields
        if item.has_text:
            finished = finished | {"content": item.parts}
        if finished.get("status") == "in_progress" and (item.has_text or changes):
            finished = finished | {"status": self.status}
        self.output[item.index], item.is_closed = finished | changes, True
        self._item = None if item is self._item else self._item
        self._send_item(item, DONE, self.output[item.index])

    def close_current(self) -> None:
        if self._item:
            self.close_item(self._item)

    def pass_on(self, item: OutputItem, event: Json) -> None:
        """Send an event that is not understood, in the place that its item has now."""
        if item.is_closed:
            return
        if item.index is None:
            self.open_item(item)
        place: Json = {"output_index": item.index}
        if event.get("type") == PART_ADDED:
            item.parts.append(object_at(event, "part"))
        elif event.get("type") == PART_DONE and item.parts:
            item.parts[-1] = object_at(event, "part")
        if "content_index" in event and item.parts:
            place["content_index"] = len(item.parts) - 1
        self.send(event | place)

    # Calls

    def _open_call(self, block: WireBlock) -> None:
        """A call of another kind has no deltas of JSON, so it is written when it is closed."""
        self.close_current()
        if self._shape_of(block).kind == "function":
            item = self._call_item(block, "function_call", arguments="")
            self.open_item(item)
            self._item = item

    def _close_call(self, block: WireBlock, arguments: str) -> None:
        if item := self._item:
            self._send_of_item(item, "response.function_call_arguments.done", arguments=arguments)
            kept = {key: item.fields[key] for key in ("id", "call_id", "name", "type")}
            changes = {"status": "completed"} if "status" in item.fields else {}
            self.close_item(item, **kept, **changes, arguments=arguments)
        elif self._shape_of(block).kind == "custom":
            self.open_item(item := self._call_item(block, "custom_tool_call", input=""))
            text = as_input(arguments)
            self._send_of_item(item, "response.custom_tool_call_input.delta", delta=text)
            self._send_of_item(item, "response.custom_tool_call_input.done", input=text)
            self.close_item(item, input=text, name=item.fields["name"])
        else:
            fields = {"execution": "client", "arguments": as_object(arguments)}
            self.open_item(item := self._call_item(block, "tool_search_call", **fields))
            self.close_item(item, **fields)

    def _shape_of(self, block: WireBlock) -> ToolShape:
        assert block.call is not None
        is_custom = block.origin and block.origin.fields.get("type") == "custom_tool_call"
        usual = ToolShape("custom" if is_custom else "function", block.call.name)
        return self._shapes.get(block.call.name, usual)

    def _call_item(self, block: WireBlock, kind: str, **fields: object) -> OutputItem:
        assert block.call is not None
        item, shape = block.origin, self._shape_of(block)
        if not (item and item.fields.get("type") == kind):
            item = OutputItem({"id": new_id("fc_"), "status": "in_progress"})
        place = {"namespace": shape.namespace} if shape.namespace else {}
        named = {"type": kind, "call_id": block.call.id, "name": shape.name}
        item.fields = {"id": new_id("fc_")} | item.fields | named | place | fields
        return cast(OutputItem, item)

    # Events

    def _send_item(self, item: OutputItem, kind: str, fields: Json) -> None:
        own = {"type": kind, "output_index": item.index, "item": fields}
        self.send(item.events.get(kind, {}) | own)

    def _send_of_item(self, item: OutputItem, kind: str, **fields: object) -> None:
        own = {"type": kind, "item_id": item.fields["id"], "output_index": item.index}
        self.send(item.events.get(kind, {}) | own | fields)

    def _send_of_part(self, kind: str, fields: Json, **defaults: object) -> None:
        assert self._part is not None
        item, given = self._part.item, self._part.events
        own = {"type": kind, "item_id": item.fields["id"], "output_index": item.index}
        rider = given.pop(kind, {}) if kind.endswith("delta") else given.get(kind, {})
        self.send(defaults | rider | own | {"content_index": len(item.parts) - 1} | fields)


def _new_item(block: WireBlock) -> OutputItem:
    if block.kind == "text":
        fields: Json = {"id": new_id("msg_"), "type": "message", "role": "assistant"}
    else:
        fields = {"id": new_id("rs_"), "type": "reasoning", "summary": []}
    return OutputItem(fields | {"status": "in_progress", "content": []})
