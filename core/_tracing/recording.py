"""An `Output` that also notes where everything stood.

The whole text is fed at once, so the source's place is always exact. Text is said just after it has
been read, which gives its place. Only a draft is settled later, so that carries its place along.
"""

from collections import deque
from dataclasses import dataclass, field

from callsift._engine.turn import Turn
from callsift._events import Content, Problem, Reasoning
from callsift._limits import Limits
from callsift._output.keeping import TextKeepingOutput
from callsift._output.prose import Prose
from callsift._output.read_call import ReadCall, Wait
from callsift._text.source import Source
from callsift._trace import Range
from callsift.grammars._base import ToolParser


@dataclass(slots=True)
class BegunCall:
    """A call as the engine met it. Its text may include what stands around it in a section."""

    start: int
    end: int
    tool: ToolParser
    name: str | None
    arguments: str  # JSON, as far as it got
    fault: str = ""  # the code of the problem that broke it
    is_in_reasoning: bool = False
    problems: list[Problem] = field(default_factory=list)


@dataclass(slots=True)
class Subject:
    """Stands among the events, and says what the problems after it are about."""

    calls: list[BegunCall]
    chars: Range


class _Draft(str):
    """Text that waits, and knows where it ended."""

    end: int


def _draft(text: str, end: int) -> str:
    draft = _Draft(text)
    draft.end = end
    return draft


class _Places:
    """Finds the text that the engine has just dealt with."""

    source: Source

    def __init__(self, text: str) -> None:
        self._text = text

    def end_of(self, part: str) -> int:
        """Return where the nearest `part` ends. That is nearly always at the source's place."""
        if isinstance(part, _Draft):
            return part.end
        here = self.source.tell()
        if self._text.endswith(part, 0, here):
            return here
        return max(self._text.rfind(part, 0, here + len(part)), 0) + len(part)


class _RecordedProse(Prose):
    """Knows which ranges of the output have gone out, and which are held back."""

    __slots__ = ("_places", "_unsettled", "ranges")

    def __init__(self, event: type[Content] | type[Reasoning], limit: int, places: _Places) -> None:
        super().__init__(event, limit)
        self._places = places
        self._unsettled: deque[Range] = deque()
        self.ranges: list[Range] = []

    def settle(self, text: str) -> str:
        end, was_held = self._places.end_of(text), len(self._held)
        settled = super().settle(text)
        kept = len(settled) + len(self._held) - was_held
        if kept:  # all but newlines at its start
            self._unsettled.append((end - kept, end))
        self._move(len(settled), self.ranges)
        return settled

    def trim(self) -> str:
        dropped = super().trim()
        self._drop_the_rest()
        return dropped

    def forget_blank(self) -> None:
        super().forget_blank()
        self._drop_the_rest()

    def rest(self, *, beside_calls: bool) -> str:
        text = super().rest(beside_calls=beside_calls)
        self._move(len(text), self.ranges)
        return text

    def _drop_the_rest(self) -> None:
        if self._unsettled:
            still_held: list[Range] = []
            self._move(len(self._held), still_held)
            self._unsettled = deque(still_held)

    def _move(self, size: int, ranges: list[Range]) -> None:
        """Move the first `size` of the unsettled characters to `ranges`."""
        while size:
            start, end = self._unsettled.popleft()
            if end - start > size:
                self._unsettled.appendleft((start + size, end))
                end = start + size
            size -= end - start
            if ranges and ranges[-1][1] == start:
                start = ranges.pop()[0]
            ranges.append((start, end))


class Recording(TextKeepingOutput):
    """The events of one whole output, and the places of its parts."""

    content: _RecordedProse
    reasoning: _RecordedProse

    def __init__(self, limits: Limits, text: str) -> None:
        super().__init__(limits)
        self._places, space = _Places(text), self.content.limit
        self.prose = self.content = _RecordedProse(Content, space, self._places)
        self.reasoning = _RecordedProse(Reasoning, space, self._places)
        self.turn: Turn | None = None  # while it is being read
        self.calls: list[BegunCall] = []
        self.kept: list[Range] = []  # what comes back as content if every call is refused
        self.openings: list[int] = []  # of reasoning: where each marker ends, or 0 for none
        self.lone_closers: list[int] = []
        self._drafts: dict[int, BegunCall] = {}  # by their starts
        self._cut_drafts: list[BegunCall] = []
        self._said_from = 0  # where the latest text began

    def follow(self, turn: Turn) -> None:
        self.turn, self._places.source = turn, turn.source

    def open_reasoning(self) -> None:
        self.openings.append(self.turn.source.tell() if self.turn else 0)
        super().open_reasoning()

    def close_reasoning(self) -> None:
        if self.turn and not (self.in_reasoning or self.reasoned):
            self.lone_closers.append(self.turn.source.tell())
        super().close_reasoning()

    def take(self, call: ReadCall) -> None:
        call.text = _draft(call.text, call.span[1])
        if call.name:
            arguments = call.arguments.getvalue() + call.rest
            self._drafts[call.span[0]] = self._begun(call.span, call.name, arguments, "")
        super().take(call)

    def _send(self, call: ReadCall) -> None:
        start, end = call.span
        if call.name:
            self.calls.append(self._drafts.pop(start))
        elif self.calls and self.calls[-1].end == start:
            if not any(problem.text == call.text.strip() for problem in call.problems):
                self.calls[-1].end = end  # it is the call's framing, and not just a stray
        self.events.append(Subject(self.calls[-1:], call.span))
        super()._send(call)

    def _give_back(self, call: ReadCall, lead: str) -> None:
        start, end = call.span
        self.content.ranges.append((start - len(lead), end))
        super()._give_back(call, lead)

    def report(self, code: str, message: str, text: str, call_id: str | None = None) -> None:
        calls, chars = self._cut_drafts, self._range_of(text)
        if calls:
            chars = calls[0].start, calls[-1].end
        self.events.append(Subject(calls, chars))
        super().report(code, message, text, call_id)

    def report_broken(self, problem: Problem, name: str, arguments: str) -> None:
        chars = self._range_of(problem.text)
        self.calls.append(self._begun(chars, name or None, arguments, problem.code))
        self.events.append(Subject(self.calls[-1:], chars))
        super().report_broken(problem, name, arguments)

    def finish(self, reason: str) -> None:
        if reason != "stop" and self._drafted_in is self.content:
            waiting = (one for one in self.waiting if isinstance(one, ReadCall) and one.name)
            for call in (one for one in waiting if one.wait is not Wait.NOTHING):
                self._cut_drafts.append(self._drafts[call.span[0]])
                self._cut_drafts[-1].fault = "truncated_call"
        super().finish(reason)
        self.calls += self._cut_drafts
        self.turn = None

    def say(self, text: str) -> None:
        self._said_from = self._range_of(text)[0]
        super().say(text)

    def _add_space(self, space: str) -> None:
        super()._add_space(_draft(space, self._said_from + len(space)))

    def _keep_text(self, text: str, *, is_framing: bool) -> None:
        self.kept.append(self._range_of(text))
        super()._keep_text(text, is_framing=is_framing)

    def _range_of(self, text: str) -> Range:
        end = self._places.end_of(text)
        return end - len(text), end

    def _begun(self, chars: Range, name: str | None, arguments: str, fault: str) -> BegunCall:
        assert self.turn and self.turn.layout.tool
        return BegunCall(*chars, self.turn.layout.tool, name, arguments, fault, self.in_reasoning)
