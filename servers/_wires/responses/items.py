"""An item of a response's output: a message, reasoning, a call, or one that passes untouched.

A back end gives a finished item twice, in its last event and in the finished response, and the two
may differ. Each goes on as it came, but for what a repair has changed.
"""

from dataclasses import dataclass, field

from callsift.servers._wires.blocks import BlockKind
from callsift.servers._wires.responses.parts import Part
from callsift.servers._wires.shapes import Json, new_id, object_at, objects_at, text_at

ADDED, DONE = "response.output_item.added", "response.output_item.done"


@dataclass(slots=True, eq=False)
class OutputItem:
    fields: Json  # with which it is added
    is_given: bool = False
    events: dict[str, Json] = field(default_factory=dict)  # the back end's latest of each type
    riders: list[Json] = field(default_factory=list)  # a call's other events, which wait for it
    given_parts: list[Part] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)  # that have gone out
    call: Json = field(default_factory=dict)  # the fields that say which call it is
    index: int | None = None
    is_open_call: bool = False  # its arguments are not all there
    has_ended: bool = False  # by the back end's word, whose turn has come
    status: str | None = None  # once it is closed

    @property
    def done(self) -> Json:
        """The item in the back end's last event for it, if that has come."""
        return object_at(self.events.get(DONE, {}), "item")

    @property
    def is_intact(self) -> bool:
        if not (self.is_given and self.done) or self.done | self.call != self.done:
            return False
        return all(part.is_intact for part in (*self.given_parts, *self.parts))

    def finished(self, given: Json) -> Json:
        """Return it as the client is to have it. `given` is the back end's version, if any."""
        if self.is_intact:
            return given or self.done
        finished = self.fields | self.done | given | self._texts() | self.call
        if "id" in self.fields:  # by which its events have named it
            finished["id"] = self.fields["id"]
        if self.call and "status" in finished:
            finished["status"] = "completed"
        elif finished.get("status") == "in_progress" and self.parts:
            finished["status"] = self.status
        return finished | self._copies_of_text(finished)

    def _texts(self) -> Json:
        holders: Json = {part.holder: [] for part in (*self.given_parts, *self.parts)}
        for part in self.parts:
            holders[part.holder].append(part.finished)
        return holders

    def _copies_of_text(self, finished: Json) -> Json:
        """Reasoning may stand in an item twice. Ollama's `encrypted_content` is the plain text."""
        given = "".join(text for part in self.given_parts for text in part.given)
        sent = "".join(text for part in self.parts for text in part.sent)
        copies: Json = {}
        if given == sent:
            return copies
        if finished.get("encrypted_content") == given:
            copies["encrypted_content"] = sent
        for holder in ("content", "summary"):
            if given and joined_text(finished, holder) == given:
                copies[holder] = [objects_at(finished, holder)[0] | {"text": sent}] if sent else []
        return copies


def new_item(kind: BlockKind) -> OutputItem:
    if kind == "text":
        fields: Json = {"id": new_id("msg_"), "type": "message", "role": "assistant"}
    else:
        fields = {"id": new_id("rs_"), "type": "reasoning", "summary": []}
    return OutputItem(fields | {"status": "in_progress", "content": []})


def joined_text(item: Json, holder: str) -> str:
    return "".join(text_at(part, "text") for part in objects_at(item, holder))
