"""Writing the output of a response as events.

The back end's own items and parts end when it says so, with its own events. They are ended here
only if it never does, or if an item that a repair has made must follow them.
"""

from collections import Counter

from callsift._tools.identity import DEFAULT_NAMESPACE
from callsift._tools.tools import Tools
from callsift.servers._wires.blocks import WireBlock
from callsift.servers._wires.responses.items import ADDED, DONE, OutputItem, new_item
from callsift.servers._wires.responses.parts import (
    INDEX_KEYS,
    REASONING,
    TEXT,
    Part,
    PartStep,
    empty_part,
)
from callsift.servers._wires.shapes import Json, as_input, as_object, new_id, object_at

# OpenAI refuses an item in a later request if its id begins otherwise.
_ID_PREFIXES = {"function_call": "fc_", "custom_tool_call": "ctc_", "tool_search_call": "tsc_"}
_CALL_TYPES = {
    "function": "function_call",
    "custom": "custom_tool_call",
    "tool_search": "tool_search_call",
}
_ARGUMENTS = "response.function_call_arguments"
_INPUT = "response.custom_tool_call_input"
CALL_DELTAS = (f"{_ARGUMENTS}.delta", f"{_INPUT}.delta")
CALL_EVENTS = (*CALL_DELTAS, f"{_ARGUMENTS}.done", f"{_INPUT}.done")


class ResponsesWriter:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self.events: list[Json] = []
        self.sequence_number = 0
        self.items: list[OutputItem] = []
        self.status = "completed"  # of an item that is closed from now on, unless it has its own
        self._open_items: dict[OutputItem, Counter[str]] = {}  # with how many parts each list has
        self._part: Part  # of the open block, if that is text
        self._call: OutputItem  # or if it is a call

    @property
    def output(self) -> list[Json]:
        """A call that is open is never said to be done, and is left out."""
        return [item.finished({}) for item in self.items if not item.is_open_call]

    def take(self) -> list[Json]:
        events, self.events = self.events, []
        return events

    def send(self, event: Json) -> None:
        self._send_own(dict(event))

    def _send_own(self, event: Json) -> None:
        event["sequence_number"] = self.sequence_number
        self.events.append(event)
        self.sequence_number += 1

    def show_life(self, response: Json) -> None:
        """Codex's idle timer goes by events, and ignores comments."""
        self.send({"type": "response.in_progress", "response": {"output": []} | response})

    def fail(self, response: Json, error_body: Json) -> None:
        """The API's reference has a flat error, and its client raises only on a nested one."""
        code, message = error_body["error"]["code"], error_body["error"]["message"]
        self.send({"type": "error", "code": code, "message": message, "param": None} | error_body)
        if response:
            error = {"code": "server_error", "message": message}
            failed = {"status": "failed", "error": error, "output": self.output}
            self.send({"type": "response.failed", "response": response | failed})

    # Blocks

    def open(self, block: WireBlock) -> None:
        if block.call:
            self._open_call(block)
            return
        part: Part | None = block.origin
        if part is None or part.item.status or PartStep.TEXT_DONE in part.steps_sent:
            kind = TEXT if block.kind == "text" else REASONING
            part = Part(new_item(block.kind), kind, kind.holder, empty_part(kind), is_given=False)
        self._part = part
        self.add_part(part)

    def write(self, block: WireBlock, text: str) -> None:
        if block.call:
            if self._call.fields["type"] == "function_call":
                self._send_of_call(self._call, f"{_ARGUMENTS}.delta", delta=text)
            return
        part = self._part
        part.sent.append(text)
        self._send_of_part(part, part.take_delta(text))

    def close(self, block: WireBlock) -> None:
        if block.call:
            self._close_call("".join(block.sent))
        elif not self._part.is_given:
            self.end_part(self._part, PartStep.DONE)

    # Parts

    def add_part(self, part: Part) -> None:
        if part.index is not None or part.item.status:
            return
        self.open_item(part.item)
        counts = self._open_items[part.item]
        part.index = counts[part.holder]
        counts[part.holder] += 1
        part.item.parts.append(part)
        # Not every back end announces a part. The official client needs that only for text.
        if PartStep.ADDED in part.events or part.kind is TEXT or not part.is_given:
            event = part.event(PartStep.ADDED)
            if part.kind:
                fields = object_at(event, "part") or empty_part(part.kind)
                event = event | {"part": fields | {"text": ""}}
            part.steps_sent.add(PartStep.ADDED)
            self._send_of_part(part, dict(event))

    def end_part(self, part: Part, last: PartStep) -> None:
        """Send those of its last events that have not gone out, as far as `last`."""
        if part.index is None or part.item.status:
            return
        if part.kind and PartStep.TEXT_DONE not in part.steps_sent:
            self._end_with(part, PartStep.TEXT_DONE, {"text": "".join(part.sent)})
        is_due = PartStep.DONE in part.events or (part.kind and PartStep.ADDED in part.steps_sent)
        if last is PartStep.DONE and is_due and PartStep.DONE not in part.steps_sent:
            self._end_with(part, PartStep.DONE, {"part": part.finished})

    def _end_with(self, part: Part, step: PartStep, fields: Json) -> None:
        event = part.event(step)
        if not (step in part.events and part.is_intact):
            event = event | fields
        part.steps_sent.add(step)
        self._send_of_part(part, dict(event))

    def pass_on(self, item: OutputItem, part: Part | None, event: Json) -> None:
        """Send an event that is not understood, in the place that its item has now."""
        if item.status:
            return
        self.open_item(item)
        event = event | {"output_index": item.index}
        if part and part.index is not None and INDEX_KEYS[part.holder] in event:
            event[INDEX_KEYS[part.holder]] = part.index
        if part and object_at(event, "annotation"):
            event["annotation"] = part.placed(event["annotation"])
        self.send(event)

    # Items

    def open_item(self, item: OutputItem) -> None:
        if item.index is not None:
            return
        for other in list(self._open_items):
            if not (item.is_given and other.is_given):
                self.close_item(other)
        item.index = len(self.items)
        self.items.append(item)
        self._open_items[item] = Counter()
        self._send_item(item, ADDED, item.fields)

    def end_item(self, item: OutputItem) -> None:
        """The back end has ended it. A call may yet be waiting in the repair."""
        item.has_ended = True
        self.close_item(item)

    def close_item(self, item: OutputItem) -> None:
        if item not in self._open_items or item.is_open_call:
            return
        for part in item.parts:
            self.end_part(part, PartStep.DONE)
        for event in item.riders:
            self.pass_on(item, None, event)
        if item.call and item.fields["type"] == "function_call":
            self._send_of_call(item, f"{_ARGUMENTS}.done", arguments=item.call["arguments"])
        elif "input" in item.call:
            self._send_of_call(item, f"{_INPUT}.done", input=item.call["input"])
        item.status = self.status
        del self._open_items[item]
        self._send_item(item, DONE, item.finished({}))

    def close_all(self) -> None:
        for item in list(self._open_items):
            self.close_item(item)

    # Calls

    def _open_call(self, block: WireBlock) -> None:
        """Only a function's call has deltas of JSON. Any other is written when it is closed."""
        assert block.call is not None
        given: OutputItem | None = block.origin
        kind = _CALL_TYPES[self._tools.identity(block.call.name).kind]
        if given and given.fields["type"] in (kind, "custom_tool_call"):
            item = given
        else:
            item = OutputItem({"type": kind, "status": "in_progress"})
        item.call = {"call_id": block.call.id}
        if kind != "tool_search_call" or item is given:
            item.call |= self._names(block.call.name, given)
        item.fields = {"id": new_id(_ID_PREFIXES[item.fields["type"]])} | item.fields | item.call
        self._call, item.is_open_call = item, True
        if item.fields["type"] == "function_call":
            item.fields["arguments"] = ""
            self.open_item(item)

    def _names(self, name: str, given: OutputItem | None) -> Json:
        if given and name not in self._tools.declared:
            return {"name": given.fields.get("name")}
        tool = self._tools.identity(name)
        if tool.namespace is None or (given and tool.namespace == DEFAULT_NAMESPACE):
            return {"name": tool.name}
        return {"name": tool.name, "namespace": tool.namespace}

    def _close_call(self, arguments: str) -> None:
        item = self._call
        if item.fields["type"] == "function_call":
            item.call["arguments"] = arguments
        elif item.fields["type"] == "custom_tool_call":
            item.fields["input"], item.call["input"] = "", as_input(arguments)
            self.open_item(item)
            self._send_of_call(item, f"{_INPUT}.delta", delta=item.call["input"])
        else:
            item.fields |= {"execution": "client", "arguments": as_object(arguments)}
            self.open_item(item)
        item.is_open_call = False
        if item.has_ended or not item.is_given:
            self.close_item(item)

    # Events

    def _send_item(self, item: OutputItem, kind: str, fields: Json) -> None:
        own = {"type": kind, "output_index": item.index, "item": fields}
        self.send(item.events.get(kind, {}) | own)

    def _send_of_call(self, item: OutputItem, kind: str, **fields: object) -> None:
        event = {"item_id": item.fields["id"]} | item.events.get(kind, {})
        self.send(event | {"type": kind, "output_index": item.index} | fields)

    def _send_of_part(self, part: Part, event: Json) -> None:
        """The event is the writer's own, and is filled in."""
        if part.is_silent:
            return
        event["output_index"] = part.item.index
        event[INDEX_KEYS[part.holder]] = part.index
        if "item_id" not in event:
            event["item_id"] = part.item.fields["id"]
        self._send_own(event)
