"""The parts of a message or of reasoning, and the many names that servers give their events."""

from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any

from callsift.servers._wires.blocks import BlockKind, WireBlock
from callsift.servers._wires.citations import moved
from callsift.servers._wires.shapes import Json, objects_at


class PartStep(IntEnum):
    ADDED = auto()
    DELTA = auto()
    TEXT_DONE = auto()
    DONE = auto()


_DELTA = PartStep.DELTA  # an enum's members are slow to look up
_OF_TEXT = (PartStep.DELTA, PartStep.TEXT_DONE)


@dataclass(frozen=True, slots=True)
class PartKind:
    type: str
    block: BlockKind
    holder: str  # the item's list that has such parts
    of_text: tuple[str, ...]  # the stems of its events' names, the usual one first
    of_part: tuple[str, ...]

    def event_names(self, step: PartStep) -> list[str]:
        stems = self.of_text if step in _OF_TEXT else self.of_part
        ending = step.name.lower().removeprefix("text_")
        return [f"response.{stem}.{ending}" for stem in stems]


TEXT = PartKind("output_text", "text", "content", ("output_text",), ("content_part",))
REASONING = PartKind(
    "reasoning_text",
    "reasoning",
    "content",
    of_text=("reasoning_text", "reasoning"),
    of_part=("content_part", "reasoning_part"),
)
SUMMARY = PartKind(
    "summary_text",
    "reasoning",
    "summary",
    of_text=("reasoning_summary_text", "reasoning_summary"),
    of_part=("reasoning_summary_part",),
)
INDEX_KEYS = {"content": "content_index", "summary": "summary_index"}
KINDS: dict[object, PartKind] = {kind.type: kind for kind in (TEXT, REASONING, SUMMARY)}
STEPS = {
    name: (step, kind)
    for kind in (SUMMARY, REASONING, TEXT)
    for step in PartStep
    for name in kind.event_names(step)
}
"""What each event is. Where it has a `part`, the type of that tells its kind."""


@dataclass(slots=True, eq=False)
class Part:
    item: Any  # the `OutputItem` that has it
    kind: PartKind | None  # None for one that passes untouched, such as a refusal
    holder: str
    fields: Json  # as the back end last gave them
    is_given: bool = True
    is_silent: bool = False  # it came only inside its finished item, and leaves so
    events: dict[PartStep, Json] = field(default_factory=dict)  # the back end's latest of each
    has_unsent_delta: bool = False  # whose other fields go out once
    block: WireBlock | None = None  # the latest, as another part's text may come between
    given: list[str] = field(default_factory=list)
    sent: list[str] = field(default_factory=list)
    index: int | None = None  # on the client's side
    steps_sent: set[PartStep] = field(default_factory=set)

    @property
    def is_intact(self) -> bool:
        is_placed = self.is_given and self.index is not None
        return is_placed and "".join(self.given) == "".join(self.sent)

    @property
    def finished(self) -> Json:
        if self.kind is None:
            return self.fields
        finished = self.fields | {"text": "".join(self.sent)}
        if annotations := objects_at(self.fields, "annotations"):
            finished["annotations"] = [*map(self.placed, annotations)]
        return finished

    def placed(self, annotation: Json) -> Json:
        """Return one of the back end's annotations as one of the text that has been sent."""
        return moved(annotation, "".join(self.given), "".join(self.sent))

    def event(self, step: PartStep) -> Json:
        """Return the back end's event for a step. If it gave none, or a bare one, fill that in."""
        event = self.events.get(step) or {"type": self._name_of(step)}
        if "output_index" not in event and self.kind is TEXT and step in _OF_TEXT:
            return {"logprobs": []} | event
        return event

    def take_delta(self, text: str) -> Json:
        """Return a new event, on which this text goes out."""
        latest = self.events.get(_DELTA)
        if latest is None or "output_index" not in latest:
            latest = self.event(_DELTA)
        if self.has_unsent_delta:
            self.has_unsent_delta = False
            event = latest.copy()
        elif "logprobs" in latest:
            event = {"type": latest["type"], "logprobs": []}
        else:
            event = {"type": latest["type"]}
        event["delta"] = text
        return event

    def _name_of(self, step: PartStep) -> str:
        assert self.kind is not None
        if step is PartStep.TEXT_DONE and PartStep.DELTA in self.events:
            return f"{self.events[PartStep.DELTA]['type'].removesuffix('delta')}done"
        return self.kind.event_names(step)[0]


def empty_part(kind: PartKind) -> Json:
    if kind is TEXT:
        return {"type": kind.type, "text": "", "annotations": []}
    return {"type": kind.type, "text": ""}
