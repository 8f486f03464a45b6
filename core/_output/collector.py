"""Where a turn's text and calls go, and the calls that wait to learn whether they were meant.

A call in reasoning is a *draft*. It waits here, with its text, until something settles it:

    <think>Maybe <tool_call>...</tool_call> No.       more text: it was only reasoning
    <think><tool_call>...</tool_call></think>         the turn stops: it was a call
"""

from collections.abc import Iterable
from dataclasses import dataclass
from io import StringIO

from callsift._events import (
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


@dataclass(slots=True)
class HeldCall:
    """A complete call of which nothing has been reported yet."""

    id: str
    name: str
    arguments: StringIO
    problems: list[Problem]
    span: tuple[int, int]


class Output:
    """Collects one turn's events."""

    __slots__ = (
        "_draft",
        "_draft_size",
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
        "waiting",
    )

    defers_calls = False

    def __init__(self, limits: Limits) -> None:
        self.events: list[Event] = []
        self._limit = limits.call_size
        space = min(limits.header_size, limits.call_size)
        self.content, self.reasoning = Prose(Content, space), Prose(Reasoning, space)
        self.prose = self.content  # where text goes now
        self.reasoned = False  # reasoning has been closed
        self.started = 0  # calls
        self.sent_ahead = 0  # calls that went out before the engine came to them
        self.arguments: dict[int, StringIO] = {}  # of the latest of them, by index
        self._kept_size = 0
        self.completed = self.attempted = False
        self.waiting: list[HeldCall] = []  # drafts: calls made in reasoning
        self._draft: list[str] = []  # their text, should it turn out to be reasoning
        self._draft_size = 0

    @property
    def in_reasoning(self) -> bool:
        return self.prose is self.reasoning

    @property
    def follows_call(self) -> bool:
        """Whether a call has been made, and no text has come since."""
        return self.completed and not self.in_reasoning and not self.content.has_news

    def say(self, text: str) -> None:
        """Add text to the content or the reasoning, whichever is open."""
        if self.waiting and self.in_reasoning:
            words = text.lstrip()
            self.draft(text[: len(text) - len(words)])
            text = words
        if self.waiting and text.strip():
            self.reject_drafts()
        if text := self.prose.settle(text):
            self.events.append(self.prose.event(text))

    def report(self, code: str, message: str, text: str) -> None:
        self.events.append(Problem(code, message, text))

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
        index, kept = self.started, self.arguments
        self._kept_size += kept[index - 1].tell() if kept else 0
        while self._kept_size > self._limit:
            self._kept_size -= kept.pop(index - len(kept)).tell()
        kept[index], self.started = arguments, index + 1
        return index

    def end_call(self, index: int, problems: list[Problem], span: tuple[int, int]) -> None:
        if index >= self.sent_ahead:
            self.events.append(CallEnd(index))
        self.events += problems
        self.completed = True

    def publish(self, call: HeldCall) -> None:
        index = self.start_call(call.id, call.name, call.arguments)
        self.end_call(index, call.problems, call.span)

    def count_as_read(self, sent: Iterable[str]) -> None:
        """Take note of the calls that went out ahead, if the engine is never to read them."""
        for arguments in sent:
            self._keep_arguments(StringIO(arguments))
        self.open_answer()
        self.content.trim()
        self.attempted = self.completed = True

    def draft(self, text: str) -> None:
        """Keep the text of calls in reasoning until their meaning is known."""
        self._draft.append(text)
        self._draft_size += len(text)
        if not self.waiting:
            self.reject_drafts()
        elif self._draft_size > self._limit:
            self.reject_drafts()
            message = f"the calls in reasoning are past the call_size limit of {self._limit}"
            self.report("limit_exceeded", message, "")

    def reject_drafts(self) -> None:
        """Give the calls that wait back to the reasoning, as something has come after them."""
        if self._draft and (text := self.reasoning.settle("".join(self._draft))):
            self.events.append(Reasoning(text))
        self.waiting.clear()
        self._draft.clear()
        self._draft_size = 0

    def finish(self, reason: str) -> None:
        # A turn that was cut off in its reasoning might have gone on to disown its calls.
        if reason != "stop":
            self.reject_drafts()
        for call in self.waiting:
            self.publish(call)
        if text := self.content.rest(beside_calls=self.attempted or self.completed):
            self.events.append(Content(text))
        self.events.append(Finish("tool_calls" if reason == "stop" and self.completed else reason))


class SplitOutput(Output):
    """Splits off the reasoning, and leaves the calls as text for another stream to read."""

    __slots__ = ()

    defers_calls = True

    def finish(self, reason: str) -> None:
        if self.waiting and reason == "stop":
            self.events.append(Content("".join(self._draft)))
            self.waiting = []
        super().finish(reason)
