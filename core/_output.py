"""Where a turn's text and calls go, and the calls that wait to learn whether they were meant."""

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
from callsift._prose import Prose


@dataclass(slots=True)
class HeldCall:
    """A complete call of which nothing has been reported yet."""

    id: str
    name: str
    arguments: StringIO
    problems: list[Problem]
    drafted: bool
    span: tuple[int, int]


class Output:
    """Collects one turn's events."""

    __slots__ = (
        "_draft",
        "arguments",
        "attempted",
        "completed",
        "content",
        "events",
        "prose",
        "reasoned",
        "reasoning",
        "waiting",
    )

    defers_calls = False

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.content, self.reasoning = Prose(Content), Prose(Reasoning)
        self.prose = self.content  # where text goes now
        self.reasoned = False  # reasoning has been closed
        self.arguments: list[StringIO] = []  # of every call started, by index
        self.completed = self.attempted = False
        self.waiting: list[HeldCall] = []  # calls made in reasoning, and those behind them
        self._draft: list[str] = []  # their text, should it turn out to be reasoning

    @property
    def in_reasoning(self) -> bool:
        return self.prose is self.reasoning

    @property
    def follows_call(self) -> bool:
        """Whether a call has been made, and no text has come since."""
        return self.completed and not self.in_reasoning and not self.content.has_news

    def say(self, text: str) -> None:
        """Add text to the content or the reasoning, whichever is open."""
        if self.waiting:
            if text.strip():
                self._reject_drafts()
            elif self.in_reasoning:
                self._draft.append(text)
                return
        if text := self.prose.settle(text):
            self.events.append(self.prose.event(text))

    def report(self, code: str, message: str, text: str) -> None:
        self.events.append(Problem(code, message, text))

    def open_reasoning(self) -> None:
        self._reject_drafts()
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
        index = len(self.arguments)
        self.arguments.append(arguments)
        self.events += CallStart(index, call_id, name), CallArguments(index, arguments.getvalue())
        return index

    def end_call(self, index: int, problems: list[Problem], span: tuple[int, int]) -> None:
        self.events.append(CallEnd(index))
        self.events += problems
        self.completed = True

    def publish(self, call: HeldCall) -> None:
        index = self.start_call(call.id, call.name, call.arguments)
        self.end_call(index, call.problems, call.span)

    def draft(self, text: str) -> None:
        """Keep the text of calls in reasoning until their meaning is known."""
        self._draft.append(text)

    def finish(self, reason: str) -> None:
        # A turn that was cut off in its reasoning might have gone on to disown its calls.
        if reason != "stop" and not self.attempted:
            self._reject_drafts()
        for call in self.waiting:
            self.publish(call)
        if text := self.content.rest(beside_calls=self.attempted or self.completed):
            self.events.append(Content(text))
        self.events.append(Finish("tool_calls" if reason == "stop" and self.completed else reason))

    def _reject_drafts(self) -> None:
        waiting, self.waiting = self.waiting, []
        if self._draft and (text := self.reasoning.settle("".join(self._draft))):
            self.events.append(Reasoning(text))
        self._draft.clear()
        for call in waiting:
            if not call.drafted:
                self.publish(call)


class SplitOutput(Output):
    """Splits off the reasoning, and leaves the calls as text for another stream to read."""

    __slots__ = ()

    defers_calls = True

    def finish(self, reason: str) -> None:
        if self.waiting and reason == "stop":
            self.events.append(Content("".join(self._draft)))
            self.waiting = []
        super().finish(reason)
