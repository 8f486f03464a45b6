"""Placing events in the blocks of a wire that has them, as Responses and Messages do.

One block is open at a time, and text goes back into the block that it came from:

    the back end's blocks    [text: On it.<tool_call>...</tool_call> Done.]  [web search]
    the client's             [text: On it.]  [call]  [text:  Done.]          [web search]

The back end's blocks of text stand in a *line*, with all that is to pass untouched. One leaves the
line when it has ended with its text unchanged. If the repair may still hold some of that text, it
stays until something else must be written, and what stands behind it waits.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from callsift import CallArguments, CallEnd, CallStart, Content, Reasoning
from callsift.servers._wires.decoded import OwnStart, Repair
from callsift.servers._wires.gate import CallDropped, CallHeld, WireEvent

BlockKind: TypeAlias = Literal["text", "reasoning", "call"]
Action: TypeAlias = Callable[[], None]


@dataclass(slots=True, eq=False)
class WireBlock:
    kind: BlockKind
    origin: Any = None  # the decoder's record of it, if it is one of the back end's
    call: CallStart | None = None
    given: list[str] = field(default_factory=list)
    sent: list[str] = field(default_factory=list)
    behind: int = 0  # how many more characters have been given than sent
    riders: list[Action] = field(default_factory=list)  # which wait for the text before them
    has_ended: bool = False  # on the back end's side
    last_text: str | None = None  # what it still lacks, once it is known to be unchanged
    is_closed: bool = False  # on the client's side


class BlockWriter(Protocol):
    """A wire's events for the three steps of a block."""

    def open(self, block: WireBlock) -> None: ...
    def write(self, block: WireBlock, text: str) -> None: ...
    def close(self, block: WireBlock) -> None: ...


class Placer:
    def __init__(self, writer: BlockWriter) -> None:
        self._writer = writer
        self._line: deque[WireBlock | Action] = deque()
        self._latest: WireBlock | None = None  # of the back end's
        self._open: WireBlock | None = None
        self._is_in_call = False  # one is open, or is held
        self._after_call: list[WireEvent] = []  # text that has come meanwhile
        self._interrupted: WireBlock | None = None  # while the repair holds the end of its text
        self._sent_ahead: dict[BlockKind, str] = {}  # whitespace that the repair still holds
        self._blank = ""  # whitespace that is not worth a new block
        self.has_valid_call = False

    # What the back end does

    def expect(self, block: WireBlock) -> None:
        self.end_latest()
        self._line.append(block)
        self._latest = block

    def note(self, block: WireBlock, text: str) -> None:
        """Take note of text that is about to be repaired."""
        if not block.given:  # whatever comes now, none of it is for an earlier block of its kind
            for other in self._line:
                if isinstance(other, WireBlock) and other is not block and other.kind == block.kind:
                    other.last_text = other.last_text or ""
        block.given.append(text)
        block.behind += len(text)

    def ride(self, block: WireBlock, action: Action) -> None:
        """Pass on something that belongs in a block, such as a citation."""
        if block is self._open and not (block.behind or block.riders):
            action()
        elif not block.is_closed:
            block.riders.append(action)

    def end_latest(self) -> None:
        if (block := self._latest) and not block.has_ended:
            block.has_ended = True
            self._release_if_unchanged(block)

    def interrupt(self, repair: Repair) -> None:
        """A block of another kind begins, so the text's line ends: `<too` can be no marker now."""
        self.end_latest()
        block, self._latest = self._latest, None
        if block and block.kind == "text" and block.last_text is None and not self._is_in_call:
            self.write(repair.convert([Content("\n")]))
            self._release_if_unchanged(block)
            if block.last_text is None and not repair.is_settled:
                self._interrupted = block
                return
            self._sent_ahead["text"] = self._sent_ahead.get("text", "") + "\n"
            if repair.is_settled:
                self._leave_line(lambda block: True)

    def _release_if_unchanged(self, block: WireBlock) -> None:
        given, sent = "".join(block.given), "".join(block.sent)
        rest = given[len(sent) :]
        if given.startswith(sent) and not (rest.strip() or block.is_closed):
            block.last_text = rest
            self._sent_ahead[block.kind] = self._sent_ahead.get(block.kind, "") + rest
        self._advance()

    def then(self, action: Action) -> None:
        """Pass on something that stands after all the blocks so far."""
        self._line.append(action)
        self._advance()

    # What the repair gives

    def write(self, events: Sequence[WireEvent]) -> None:
        for event in events:
            if type(event) is Content or type(event) is Reasoning:
                if self._is_in_call:
                    self._after_call.append(event)
                else:
                    self._write_text("text" if type(event) is Content else "reasoning", event.text)
            elif type(event) is CallArguments:
                self._write(event.text)
            elif isinstance(event, CallStart):
                self._begin_call()
                if not isinstance(event, OwnStart):  # the parser drops the newlines before it
                    self._sent_ahead.clear()
                self._switch_to(WireBlock("call", getattr(event, "origin", None), event))
            elif type(event) is CallHeld:
                self._begin_call()
            elif type(event) is CallEnd:
                self.has_valid_call = True
                self._close()
                self._end_call()
            elif type(event) is CallDropped:
                self._end_call()

    def finish(self) -> None:
        self._leave_line(lambda block: True)
        self._close()

    def _write_text(self, kind: BlockKind, text: str) -> None:
        if self._interrupted and kind == "text":
            if not (text := self._without_added_newline(self._interrupted, text)):
                return
        if ahead := self._sent_ahead.pop(kind, ""):
            if ahead.startswith(text):
                self._sent_ahead[kind] = ahead.removeprefix(text)
                return
            text = text.removeprefix(ahead)
        if not (self._open and self._open.kind == kind and self._open.last_text is None):
            source = next((one for one in self._line if _takes(one, kind)), None)
            if isinstance(source, WireBlock):
                self._leave_line(lambda block: block is not source)
                self._switch_to(source)
            elif (text := self._blank + text).isspace():
                self._blank = text
                return
            else:
                self._switch_to(WireBlock(kind))
        self._write(text)

    def _without_added_newline(self, block: WireBlock, text: str) -> str:
        """Take out the newline that `interrupt` has put after a block, once the text gets there."""
        rest = "".join(block.given)[sum(map(len, block.sent)) :]
        if rest.startswith(text):
            return text
        self._interrupted = None
        return rest + text[len(rest) + 1 :] if text.startswith(rest + "\n") else text

    def _begin_call(self) -> None:
        if not self._is_in_call:
            self._leave_line(lambda block: block.has_ended)
        self._is_in_call = True

    def _end_call(self) -> None:
        self._is_in_call = False
        events, self._after_call = self._after_call, []
        self.write(events)
        self._advance()

    def _leave_line(self, must_leave: Callable[[WireBlock], bool]) -> None:
        for entry in self._line:
            if isinstance(entry, WireBlock):
                if not must_leave(entry):
                    break
                entry.last_text = entry.last_text or ""
        self._advance()

    def _advance(self) -> None:
        while self._line and not self._is_in_call:
            if not isinstance(first := self._line[0], WireBlock):
                self._close()
                first()
            elif first.last_text is None:
                return
            elif not first.is_closed and (first.sent or first.last_text or not first.given):
                self._switch_to(first)
                self._write(first.last_text)
                self._close()
            self._line.popleft()

    def _switch_to(self, block: WireBlock) -> None:
        if block is not self._open:
            self._close()
            self._open, self._blank = block, ""
            self._writer.open(block)

    def _write(self, text: str) -> None:
        if text and (block := self._open):
            self._writer.write(block, text)
            block.sent.append(text)
            block.behind -= len(text)

    def _close(self) -> None:
        if block := self._open:
            for rider in block.riders:
                rider()
            self._open, block.is_closed = None, True
            self._writer.close(block)


def _takes(entry: WireBlock | Action, kind: BlockKind) -> bool:
    if not isinstance(entry, WireBlock):
        return False
    return entry.kind == kind and entry.last_text is None and not entry.is_closed
