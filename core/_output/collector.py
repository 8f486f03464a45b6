"""Where a turn's text and calls go, and the calls that wait to learn whether they were meant.

Such a call is a *draft*. It waits here, with its text, until something settles it:

    <think>Maybe <tool_call>...</tool_call> No.       more text: it was only reasoning
    <think><tool_call>...</tool_call></think>         the turn stops: it was a call
    dim(pct=40) failed.                               its line goes on: it was only content

A call that has passed this test is held once more if the content may be reasoning: see `doubt.py`.
"""

from collections.abc import Iterable
from io import StringIO
from typing import Any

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
from callsift._output.doubt import Doubt, HeldCall
from callsift._output.prose import Prose
from callsift._output.read_call import ReadCall, TakenText, Wait

SURPLUS = "a closer closes nothing"
_NO_ARGUMENTS: dict[int, StringIO] = {}  # never changed; it keeps an idle stream small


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
        "doubt",
        "events",
        "has_lone_closer",
        "holds_unmarked",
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
        self.events: list[Any] = []  # with a `HeldCall` in the place of each that is held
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
        self.unstarted = 0  # calls that wait or are held, and whose start has not gone out
        self._drafted_in = self.content
        self._draft_size = 0
        self.doubt: Doubt | None = None  # while the content may be reasoning
        self.has_lone_closer = False  # of reasoning that nothing was seen to open
        self.holds_unmarked = False  # a call without a marker never streams, and tells its text

    @property
    def in_reasoning(self) -> bool:
        return self.prose is self.reasoning

    @property
    def follows_call(self) -> bool:
        """Whether the content's last part is a call, or a draft of one."""
        if self.in_reasoning:
            return False
        is_drafted = bool(self.waiting) and self._drafted_in is self.content
        return is_drafted or (not self.content.has_words and self.has_call)

    @property
    def has_call(self) -> bool:
        """Whether one has gone out, or is held."""
        return self.completed or self.is_holding

    def take_events(self) -> list[Event]:
        """Return the events that wait for nothing, and forget them."""
        if self.doubt and self.doubt.calls:
            events, self.doubt.ready = self.doubt.ready, []
        else:
            events, self.events = self.events, []
        return events

    def say(self, text: str) -> None:
        """Add text to the content or the reasoning, whichever is open."""
        if self.waiting:
            words = text.lstrip()
            if self._drafted_in is self.prose:
                self._add_space(text[: len(text) - len(words)])
                text = words
            if words:
                self.reject_drafts()
        if settled := self.prose.settle(text):
            self.events.append(self.prose.event(settled))
        if self.doubt and self.doubt.calls:
            self._follow_held(self.doubt, text)

    def drop_framing(self, text: str) -> None:
        """Leave out text that stands beside calls, such as their fence."""
        if self.holds_unmarked and text:
            self.events.append(TakenText(text, is_unmarked_call=False))

    def report(self, code: str, message: str, text: str, call_id: str | None = None) -> None:
        self.events.append(Problem(code, message, text, call_id))

    def report_broken(self, problem: Problem, name: str, arguments: str) -> None:
        """Report a call that was given up. Only a trace wants to know how far it had got."""
        self.events.append(problem)

    def report_surplus(self, markup: str) -> None:
        self.report("stray_marker", SURPLUS, markup)

    def open_reasoning(self) -> None:
        self.reject_drafts()
        self.end_doubt()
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
        lead = self.prose.trim()
        self.attempted = True
        call.arguments.write(call.rest)
        is_held = self.holds_next if call.name and call.index < 0 else self.is_holding
        if is_held:
            self._hold(HeldCall(call, lead, self.content.visible))
        else:
            self._take_out(call, lead)

    def _take_out(self, call: ReadCall, lead: str) -> None:
        """Make a call of its text. `lead` is the newlines before it, which go too."""
        if not call.name:
            self.drop_framing(lead + call.text)
        elif self.holds_unmarked and call.is_unmarked:
            self.events.append(TakenText(lead + call.text, is_unmarked_call=True))
        self._send(call)

    def _send(self, call: ReadCall) -> None:
        if call.name:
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
        """The answer begins here, so no call in the reasoning before it was meant."""
        if self._drafted_in is self.reasoning:
            self.reject_drafts()
        if self.doubt and self.doubt.is_closed:
            self._settle_held(len(self.doubt.calls))
            self.doubt = None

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
            self._report_limit()

    def _report_limit(self) -> None:
        message = f"the calls that wait are past the call_size limit of {self._limit}"
        self.report("limit_exceeded", message, "")

    def _settle_drafts(self, *, are_calls: bool) -> None:
        drafts, prose = self.waiting, self._drafted_in
        self.waiting, self.wait, self._draft_size = [], Wait.NOTHING, 0
        for draft in drafts:
            if isinstance(draft, ReadCall) and draft.name and draft.index < 0:
                self.unstarted -= 1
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

    # Calls in content that may be reasoning

    @property
    def is_holding(self) -> bool:
        return self.doubt is not None and bool(self.doubt.calls)

    @property
    def holds_next(self) -> bool:
        """Whether a call that begins here will be held."""
        return self.doubt is not None and self.doubt.holds_next(follows_prose=self.content.visible)

    @property
    def held_arguments(self) -> list[StringIO]:
        calls = self.doubt.calls if self.doubt else ()
        return [held.call.arguments for held in calls if held.call.name]

    def begin_doubt(self) -> None:
        """An opener of reasoning stays in the content. What stands before it is no reasoning."""
        if not (self.doubt and self.doubt.is_open):
            self.end_doubt()
            self.doubt = Doubt(is_open=not self.content.visible)

    def close_doubt(self, closer: str) -> None:
        """A closer shows that the content so far was reasoning. `closer` is what stays of it."""
        assert self.doubt is not None
        if closer:
            self.reject_drafts()
        if text := self.content.settle(closer):
            self.events.append(Content(text))
        self.doubt.is_closed = True
        if all(held.is_followed for held in self.doubt.calls):
            self.reject_reasoning_drafts()

    def end_doubt(self) -> None:
        """No closer is to be expected any more."""
        if self.doubt:
            self.reject_reasoning_drafts()
        if self.doubt:
            self._settle_held(self.doubt.drafts(is_cut=False))
            self.doubt = None

    def _hold(self, held: HeldCall) -> None:
        assert self.doubt is not None
        if not self.doubt.calls:
            self.doubt.ready, self.events = self.events, []
        if not held.call.name:  # framing shares the fate of its call
            held.is_followed = self.doubt.calls[-1].is_followed
        self.doubt.calls.append(held)
        self.events.append(held)
        self.unstarted += bool(held.call.name)
        self._count_held(self.doubt, len(held.call.text))

    def _follow_held(self, doubt: Doubt, text: str) -> None:
        """Take note of content that has come after a held call."""
        if text.strip():
            doubt.note_words()
            if doubt.is_reasoning:
                self._settle_held(len(doubt.calls))
                self.reject_reasoning_drafts()
                return
        self._count_held(doubt, len(text))

    def _count_held(self, doubt: Doubt, size: int) -> None:
        doubt.size += size
        if doubt.size > self._limit:
            self._settle_held(len(doubt.calls))
            self._report_limit()

    def _settle_held(self, drafts: int) -> None:
        """Give so many of the held calls back as text, from the first, and send the others."""
        doubt = self.doubt
        if not (doubt and doubt.calls):
            return
        line, self.events = self.events, doubt.ready
        doubt.calls, doubt.ready, doubt.size = [], [], 0
        for entry in line:
            if type(entry) is not HeldCall:
                self.events.append(entry)
                continue
            self.unstarted -= bool(entry.call.name)
            if drafts > 0:
                self._give_back(entry.call, entry.lead)
            else:
                self._take_out(entry.call, entry.lead)
            drafts -= 1

    def _give_back(self, call: ReadCall, lead: str) -> None:
        if text := lead + call.text:
            self.events.append(Content(text))

    # The end

    def finish(self, reason: str) -> None:
        cut = ""  # the calls that the turn might have gone on to disown
        if reason == "stop":
            self._settle_drafts(are_calls=True)
        elif self.waiting:
            cut = self._drafts_text if self._drafted_in is self.content else ""
            self.reject_drafts()
        if self.doubt and self.doubt.calls:
            drafts = self.doubt.drafts(is_cut=reason != "stop")
            if drafts and not self.doubt.is_reasoning:
                cut = "".join(held.call.text for held in self.doubt.calls) + cut
            self._settle_held(drafts)
        if cut:
            self.report("truncated_call", "the output was cut off after a call", cut)
        if text := self.content.rest(beside_calls=self.attempted or self.completed):
            self.events.append(Content(text))
        elif self.holds_unmarked and self.completed:
            self.drop_framing(self.content.trim())
        self.events.append(Finish("tool_calls" if reason == "stop" and self.completed else reason))
