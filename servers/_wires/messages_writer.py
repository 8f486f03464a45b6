"""Writing the blocks of an Anthropic message: as events, and as its finished content."""

from dataclasses import dataclass, field

from callsift.servers._wires.blocks import WireBlock
from callsift.servers._wires.shapes import Json, as_object, object_at

# For each kind of block: an empty one, the type of its deltas, and their field.
_KINDS: dict[str, tuple[Json, str, str]] = {
    "text": ({"type": "text", "text": ""}, "text_delta", "text"),
    "reasoning": ({"type": "thinking", "thinking": ""}, "thinking_delta", "thinking"),
    "call": ({"type": "tool_use", "input": {}}, "input_json_delta", "partial_json"),
}
# What a new block must also have.
_REQUIRED: dict[str, Json] = {
    "text": {"citations": None},
    "reasoning": {"signature": ""},
    "call": {"caller": {"type": "direct"}},
}


@dataclass(slots=True)
class GivenBlock:
    """The back end's latest events of one block, whose unknown fields ride along."""

    start: Json
    delta: Json = field(default_factory=dict)
    stop: Json = field(default_factory=dict)
    riders: list[Json] = field(default_factory=list)  # a call's other deltas, which wait for it
    index: int = -1  # on the client's side, if it passes untouched


class MessagesWriter:
    def __init__(self) -> None:
        self.events: list[Json] = []
        self.content: list[Json] = []
        self._index = -1
        self._opened: Json = {}

    def take(self) -> list[Json]:
        events, self.events = self.events, []
        return events

    def open(self, block: WireBlock) -> None:
        start = {"type": "content_block_start", "content_block": _REQUIRED[block.kind]}
        if block.origin:
            start = block.origin.start
        self._opened = object_at(start, "content_block") | _KINDS[block.kind][0]
        if block.call:
            self._opened |= {"id": block.call.id, "input": {}}
            if not self._opened.get("toolset_name"):  # a member of one keeps its name
                self._opened["name"] = block.call.name
        self._index += 1
        self.pass_on(start | {"content_block": self._opened})

    def write(self, block: WireBlock, text: str) -> None:
        if block.call and block.origin and text == "{}" and not block.sent:
            return  # which its start has said
        _, kind, key = _KINDS[block.kind]
        given = (block.origin and block.origin.delta) or {
            "type": "content_block_delta",
            "delta": {},
        }
        delta = given["delta"] | {"type": kind, key: text}
        self.events.append(given | {"index": self._index, "delta": delta})

    def close(self, block: WireBlock) -> None:
        for event in block.origin.riders if block.origin else ():
            self.pass_on(event)
        self.pass_on((block.origin and block.origin.stop) or {"type": "content_block_stop"})
        text = "".join(block.sent)
        if not block.call:
            self.content.append(self._opened | {_KINDS[block.kind][2]: text})
        else:
            self.content.append(self._opened | {"input": as_object(text)})

    def pass_on(self, event: Json) -> None:
        """Send an event of the open block."""
        self.events.append(event | {"index": self._index})

    def pass_other(self, other: GivenBlock, event: Json) -> None:
        """Send an event of a block that is not understood."""
        if event is other.start:
            self._index = other.index = self._index + 1
            self.content.append(object_at(event, "content_block"))
        self.events.append(event | {"index": other.index})
