"""Where a turn's events leave: its calls are numbered here, and held if they are in doubt.

`doubt.py` says which calls those are. While one is held, all later events wait behind it.
"""

from io import StringIO
from typing import Any

from callsift._events import CallArguments, CallEnd, CallStart, Content, Event, Problem
from callsift._output.doubt import Doubt, HeldCall
from callsift._output.prose import Prose
from callsift._output.read_call import ReadCall, TakenText

STRAY = "a closer closes nothing"


class Outlet:
    """The part of an `Output` that follows once a call has been judged by where it stands."""

    __slots__ = (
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
        "sent_ahead",
        "started",
        "unstarted",
    )

    events: list[Any]  # with a `HeldCall` in the place of each that is held
    content: Prose
    prose: Prose  # where text goes now
    started: int  # calls
    unstarted: int  # calls that wait or are held, and whose start has not gone out
    sent_ahead: int  # calls that went out before the engine came to them
    arguments: dict[int, StringIO]  # of the latest calls, by index
    attempted: bool
    completed: bool
    doubt: Doubt | None  # while the content may be reasoning
    has_lone_closer: bool  # of reasoning that nothing was seen to open
    holds_unmarked: bool  # a call without a marker never streams, and tells its text
    _kept_size: int
    _limit: int

    def take_events(self) -> list[Event]:
        """Return the events that wait for nothing, and forget them."""
        if self.doubt and self.doubt.calls:
            events, self.doubt.ready = self.doubt.ready, []
        else:
            events, self.events = self.events, []
        return events

    def drop_framing(self, text: str) -> None:
        """Leave out text that stands beside calls, such as their fence."""
        if self.holds_unmarked and text:
            self.events.append(TakenText(text, is_unmarked_call=False))

    def report(self, code: str, message: str, text: str, call_id: str | None = None) -> None:
        self.events.append(Problem(code, message, text, call_id))

    def report_broken(self, problem: Problem, name: str, arguments: str) -> None:
        """Report a call that was given up. Only a trace wants to know how far it had got."""
        self.events.append(problem)

    def report_stray(self, markup: str) -> None:
        self.report("stray_marker", STRAY, markup)

    def _report_limit(self) -> None:
        message = f"the calls that wait are past the call_size limit of {self._limit}"
        self.report("limit_exceeded", message, "")

    # Calls

    @property
    def has_call(self) -> bool:
        """Whether one has gone out, or is held."""
        return self.completed or self.is_holding

    def start_call(self, call_id: str, name: str, arguments: StringIO) -> int:
        """Report a call with the arguments that it has so far, and return its index."""
        index = self._keep_arguments(arguments)
        if index >= self.sent_ahead:
            start = CallStart(index, call_id, name)
            self.events += start, CallArguments(index, arguments.getvalue())
        return index

    def _keep_arguments(self, arguments: StringIO) -> int:
        """Count a call, and keep its arguments in place of the oldest. Return its index."""
        index = self.started
        kept = self.arguments = self.arguments or {}
        if kept:
            self._kept_size += kept[index - 1].tell()
        while self._kept_size > self._limit:
            self._kept_size -= kept.pop(index - len(kept)).tell()
        kept[index], self.started = arguments, index + 1
        return index

    def deliver(self, call: ReadCall) -> None:
        lead = self.prose.trim()
        self.attempted = True
        call.arguments.write(call.rest)
        if call.name and call.index < 0:
            is_held = self.holds_next
        else:
            is_held = self.is_holding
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
            index = call.index
            if index < 0:
                index = self.start_call(call.id, call.name, call.arguments)
            elif index >= self.sent_ahead:
                self.events.append(CallArguments(index, call.rest))
            if index >= self.sent_ahead:
                self.events.append(CallEnd(index))
            self.completed = True
        self.events += call.problems

    # Calls in doubt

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
        text = self.content.settle(closer)
        if text:
            self.events.append(Content(text))
        self.doubt.is_closed = True
        if all(held.is_followed for held in self.doubt.calls):
            self.end_doubt()

    def end_doubt(self) -> None:
        """No closer is to be expected any more. After one, this is where the answer begins."""
        if self.doubt:
            if self.doubt.is_closed:
                self.doubt.note_words()
            self._settle_held(self.doubt, is_cut=False)
            self.doubt = None

    def _hold(self, held: HeldCall) -> None:
        doubt = self.doubt
        assert doubt is not None
        if not doubt.calls:
            doubt.ready, self.events = self.events, []
        elif not held.call.name:  # framing shares the fate of its call
            latest = doubt.calls[-1]
            held.follows_prose, held.is_followed = latest.follows_prose, latest.is_followed
        doubt.calls.append(held)
        self.events.append(held)
        if held.call.name:
            self.unstarted += 1
        self._count_held(doubt, len(held.call.text))

    def _follow_held(self, doubt: Doubt, text: str) -> None:
        """Take note of content that has come after a held call."""
        if not text.strip():
            self._count_held(doubt, len(text))
        elif doubt.is_closed:
            self.end_doubt()
        elif doubt.is_open:
            doubt.note_words()
            self._settle_held(doubt, is_cut=False)
        else:
            doubt.note_words()
            self._count_held(doubt, len(text))

    def _count_held(self, doubt: Doubt, size: int) -> None:
        doubt.size += size
        if doubt.size > self._limit and self._settle_held(doubt, is_cut=True):
            self._report_limit()

    def _settle_held(self, doubt: Doubt, *, is_cut: bool) -> str:
        """Send each held call, or give it back as content. Return the text of those given back."""
        if not doubt.calls:
            return ""
        line, self.events, drafts = self.events, doubt.ready, []
        doubt.calls, doubt.ready, doubt.size = [], [], 0
        for entry in line:
            if type(entry) is not HeldCall:
                self.events.append(entry)
                continue
            if entry.call.name:
                self.unstarted -= 1
            if doubt.is_draft(entry, is_cut=is_cut):
                self._give_back(entry.call, entry.lead)
                drafts.append(entry.call.text)
            else:
                self._take_out(entry.call, entry.lead)
        return "".join(drafts)

    def _give_back(self, call: ReadCall, lead: str) -> None:
        text = lead + call.text
        if text:
            self.events.append(Content(text))
