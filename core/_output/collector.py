"""Where a turn's text and calls go, and the calls that wait to learn whether they were meant.

Such a call is a *draft*. It waits here, with its text, until something settles it:

    <think>Maybe <tool_call>...</tool_call> No.       more text: it was only reasoning
    <think><tool_call>...</tool_call></think>         the turn stops: it was a call
    dim(pct=40) failed.                               its line goes on: it was only content
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from io import StringIO

from callsift._events import (
    CallAbort,
    CallArguments,
    CallEnd,
    CallStart,
    Content,
    Event,
    Finish,
    Problem,
    Reasoning,
)
from callsift._limits import Limits
from callsift._output.prose import Prose

SURPLUS = "a closer closes nothing"
_NO_ARGUMENTS: dict[int, StringIO] = {}  # never changed; it keeps an idle stream small


class Wait(Enum):
    """What must come after a call, with no text before it, for the call to count."""

    NOTHING = auto()
    LINE_END = auto()
    TURN_END = auto()


@dataclass(slots=True)
class ReadCall:
    """A call that has been read to its end. Without a name, it is only the framing after one."""

    id: str
    name: str
    arguments: StringIO
    rest: str  # of the arguments, with their closing brace
    index: int  # if its start has gone out, and else -1
    problems: list[Problem]
    span: tuple[int, int]
    text: str
    wait: Wait


class Output:
    """Collects one turn's events."""

    __slots__ = (
        "_draft_size",
        "_drafted_in",
        "_kept_size",
        "_limit",
        "arguments",
        "attempted",
        "completed",
        "content",
        "events",
        "prose",
        "reasoned",
        "reasoning",
        "sent_ahead",
        "started",
        "unstarted",
        "wait",
        "waiting",
    )

    defers_calls = keeps_text = False

    def __init__(self, limits: Limits) -> None:
        self.events: list[Event] = []
        self._limit = limits.call_size
        space = min(limits.header_size, limits.call_size)
        self.content, self.reasoning = Prose(Content, space), Prose(Reasoning, space)
        self.prose = self.content  # where text goes now
        self.reasoned = False  # reasoning has been closed
        self.started = 0  # calls
        self.sent_ahead = 0  # calls that went out before the engine came to them
        self.arguments = _NO_ARGUMENTS  # of the latest of them, by index
        self._kept_size = 0
        self.completed = self.attempted = False
        self.waiting: list[ReadCall | str] = []  # the drafts, and the whitespace between them
        self.wait = Wait.NOTHING  # what they wait for
        self.unstarted = 0  # the calls among them whose start has not gone out
        self._drafted_in = self.content
        self._draft_size = 0

    @property
    def in_reasoning(self) -> bool:
        return self.prose is self.reasoning

    @property
    def follows_call(self) -> bool:
        """Whether the content's last part is a call, or a draft of one."""
        if self.in_reasoning:
            return False
        is_drafted = bool(self.waiting) and self._drafted_in is self.content
        return is_drafted or (self.completed and not self.content.has_words)

    def say(self, text: str) -> None:
        """Add text to the content or the reasoning, whichever is open."""
        if self.waiting:
            words = text.lstrip()
            if self._drafted_in is self.prose:
                self._add_space(text[: len(text) - len(words)])
                text = words
            if words:
                self.reject_drafts()
        if text := self.prose.settle(text):
            self.events.append(self.prose.event(text))

    def report(self, code: str, message: str, text: str, call_id: str | None = None) -> None:
        self.events.append(Problem(code, message, text, call_id))

    def report_broken(self, problem: Problem, name: str, arguments: str) -> None:
        """Report a call that was given up. Only a trace wants to know how far it had got."""
        self.events.append(problem)

    def report_surplus(self, markup: str) -> None:
        self.report("stray_marker", SURPLUS, markup)

    def open_reasoning(self) -> None:
        self.reject_drafts()
        self.content.forget_blank()
        self.reasoning.frame()
        self.prose = self.reasoning

    def close_reasoning(self) -> None:
        self.content.frame()
        self.open_answer()

    def open_answer(self) -> None:
        self.prose, self.reasoned = self.content, True

    def start_call(self, call_id: str, name: str, arguments: StringIO) -> int:
        """Report a call with the arguments that it has so far, and return its index."""
        if (index := self._keep_arguments(arguments)) >= self.sent_ahead:
            start = CallStart(index, call_id, name)
            self.events += start, CallArguments(index, arguments.getvalue())
        return index

    def _keep_arguments(self, arguments: StringIO) -> int:
        """Count a call, and keep its arguments in place of the oldest. Return its index."""
        index = self.started
        kept = self.arguments = self.arguments or {}
        self._kept_size += kept[index - 1].tell() if kept else 0
        while self._kept_size > self._limit:
            self._kept_size -= kept.pop(index - len(kept)).tell()
        kept[index], self.started = arguments, index + 1
        return index

    def take(self, call: ReadCall) -> None:
        """Deliver a call, unless it has to wait, or stands behind one that does."""
        if call.wait is Wait.NOTHING and not self.waiting:
            self.deliver(call)
            return
        if not self.waiting:
            self.wait, self._drafted_in = call.wait, self.prose
        self.waiting.append(call)
        self.unstarted += bool(call.name) and call.index < 0
        if not call.name and len(self.waiting) == 1:  # its call is text already
            self.reject_drafts()
        else:
            self._count(len(call.text))

    def deliver(self, call: ReadCall) -> None:
        self.prose.trim()
        self.attempted = True
        if call.name:
            call.arguments.write(call.rest)
            if (index := call.index) < 0:
                index = self.start_call(call.id, call.name, call.arguments)
            elif index >= self.sent_ahead:
                self.events.append(CallArguments(index, call.rest))
            if index >= self.sent_ahead:
                self.events.append(CallEnd(index))
            self.completed = True
        self.events += call.problems

    def count_as_read(self, sent: Iterable[str]) -> None:
        """Take note of the calls that went out ahead, if the engine is never to read them."""
        for arguments in sent:
            self._keep_arguments(StringIO(arguments))
        self.open_answer()
        self.content.trim()
        self.attempted = self.completed = True

    # Drafts

    def end_line(self) -> None:
        """Deliver the calls that wait only for their line to end, as it does here."""
        if self.wait is Wait.LINE_END:
            self._settle_drafts(are_calls=True)

    def reject_drafts(self) -> None:
        """Give the drafts back as text, as something has come after them."""
        if self.waiting:
            self._settle_drafts(are_calls=False)

    def reject_reasoning_drafts(self) -> None:
        if self._drafted_in is self.reasoning:
            self.reject_drafts()

    @property
    def _drafts_text(self) -> str:
        return "".join(one if isinstance(one, str) else one.text for one in self.waiting)

    @property
    def last_drafted(self) -> str:
        """The text with which the drafts end."""
        texts = (one if isinstance(one, str) else one.text for one in reversed(self.waiting))
        return next(filter(None, texts), "")

    def _add_space(self, space: str) -> None:
        if space:
            self.waiting.append(space)
            self._count(len(space))
        if "\n" in space:
            self.end_line()

    def _count(self, size: int) -> None:
        self._draft_size += size
        if self._draft_size > self._limit:
            self.end_line()  # no sentence is that long
        if self._draft_size > self._limit:
            self._settle_drafts(are_calls=False)
            message = f"the calls that wait are past the call_size limit of {self._limit}"
            self.report("limit_exceeded", message, "")

    def _settle_drafts(self, *, are_calls: bool) -> None:
        drafts, prose = self.waiting, self._drafted_in
        self.waiting, self.wait, self.unstarted, self._draft_size = [], Wait.NOTHING, 0, 0
        for draft in drafts:
            if isinstance(draft, str):
                text = "" if are_calls and prose is self.reasoning else draft
            elif are_calls or draft.wait is Wait.NOTHING:
                self.deliver(draft)
                continue
            else:
                text = draft.text
                self.events += [CallAbort(draft.index)] if draft.index >= 0 else []
            if text := prose.settle(text):
                self.events.append(prose.event(text))

    def finish(self, reason: str) -> None:
        if reason == "stop":
            self._settle_drafts(are_calls=True)
        elif self.waiting:  # the turn might have gone on to disown them
            text = self._drafts_text
            self.reject_drafts()
            if self._drafted_in is self.content:
                self.report("truncated_call", "the output was cut off just after a call", text)
        if text := self.content.rest(beside_calls=self.attempted or self.completed):
            self.events.append(Content(text))
        self.events.append(Finish("tool_calls" if reason == "stop" and self.completed else reason))


@dataclass(slots=True)
class CallText(Content):
    """The text of the call whose end comes next, or the framing after one. No user sees this."""

    is_framing: bool


class TextKeepingOutput(Output):
    """Also tells how each call was written, for a filter that may have to give it back."""

    __slots__ = ()

    keeps_text = True

    def say(self, text: str) -> None:
        if text.isspace() and self.follows_call and not self.waiting:
            self._keep_text(text, is_framing=True)
        super().say(text)

    def deliver(self, call: ReadCall) -> None:
        self._keep_text(call.text, is_framing=not call.name)
        super().deliver(call)

    def _keep_text(self, text: str, *, is_framing: bool) -> None:
        self.events.append(CallText(text, is_framing))


class SplitOutput(Output):
    """Splits off the reasoning, and leaves the calls as text for another stream to read."""

    __slots__ = ()

    defers_calls = True

    def finish(self, reason: str) -> None:
        if self.waiting and reason == "stop":
            self.events.append(Content(self._drafts_text))
            self.waiting = []
        super().finish(reason)
