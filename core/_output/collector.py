"""Where a turn's text and calls go, and the calls that wait to learn whether they were meant.

Such a call is a *draft*. It waits here, with its text, until something settles it:

    <think>Maybe <tool_call>...</tool_call> No.       more text: it was only reasoning
    <think><tool_call>...</tool_call></think>         the turn stops: it was a call
    dim(pct=40) failed.                               its line goes on: it was only content

A call that has passed this test goes on to the `Outlet`.
"""

from collections.abc import Iterable
from io import StringIO

from callsift._events import CallAbort, Content, Finish, Reasoning
from callsift._limits import Limits
from callsift._output.outlet import Outlet
from callsift._output.prose import Prose
from callsift._output.read_call import ReadCall, Wait

_NO_ARGUMENTS: dict[int, StringIO] = {}  # never changed; it keeps an idle stream small


class Output(Outlet):
    """Collects one turn's events."""

    __slots__ = ("_draft_size", "_drafted_in", "reasoned", "reasoning", "wait", "waiting")

    defers_calls = keeps_text = False

    def __init__(self, limits: Limits) -> None:
        space = min(limits.header_size, limits.call_size)
        self.content, self.reasoning = Prose(Content, space), Prose(Reasoning, space)
        self.prose = self._drafted_in = self.content
        self.events, self.arguments, self.doubt = [], _NO_ARGUMENTS, None
        self._limit = limits.call_size
        self.started = self.unstarted = self.sent_ahead = self._kept_size = self._draft_size = 0
        self.completed = self.attempted = self.has_lone_closer = self.holds_unmarked = False
        self.reasoned = False  # reasoning has been closed
        self.waiting: list[ReadCall | str] = []  # the drafts, and the whitespace between them
        self.wait = Wait.NOTHING  # what they wait for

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

    def say(self, text: str) -> None:
        """Add text to the content or the reasoning, whichever is open."""
        if self.waiting:
            words = text.lstrip()
            if self._drafted_in is self.prose:
                self._add_space(text[: len(text) - len(words)])
                text = words
            if words:
                self.reject_drafts()
        settled = self.prose.settle(text)
        if settled:
            self.events.append(self.prose.event(settled))
        if self.doubt and self.doubt.calls:
            self._follow_held(self.doubt, text)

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

    def take(self, call: ReadCall) -> None:
        """Deliver a call, unless it has to wait, or stands behind one that does."""
        if call.wait is Wait.NOTHING and not self.waiting:
            self.deliver(call)
            return
        if not self.waiting:
            self.wait, self._drafted_in = call.wait, self.prose
        self.waiting.append(call)
        if call.name and call.index < 0:
            self.unstarted += 1
        if not call.name and len(self.waiting) == 1:  # its call is text already
            self.reject_drafts()
        else:
            self._count(len(call.text))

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
            self.end_doubt()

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

    def _settle_drafts(self, *, are_calls: bool) -> None:
        drafts, prose = self.waiting, self._drafted_in
        self.waiting, self.wait, self._draft_size = [], Wait.NOTHING, 0
        for draft in drafts:
            if isinstance(draft, ReadCall) and draft.name and draft.index < 0:
                self.unstarted -= 1
            if isinstance(draft, str):
                if are_calls and prose is self.reasoning:
                    text = ""
                else:
                    text = draft
            elif are_calls or draft.wait is Wait.NOTHING:
                self.deliver(draft)
                continue
            else:
                text = draft.text
                if draft.index >= 0:
                    self.events += [CallAbort(draft.index)]
            text = prose.settle(text)
            if text:
                self.events.append(prose.event(text))

    # The end

    def finish_as_read(self, sent: Iterable[str]) -> None:
        """End a turn whose last calls went out ahead, and which the engine is never to read."""
        for arguments in sent:
            self._keep_arguments(StringIO(arguments))
        self.prose = self.content
        self.reasoned = self.attempted = self.completed = True
        self.events.append(Finish("tool_calls"))

    def finish(self, reason: str) -> None:
        cut = ""  # the calls that the turn might have gone on to disown
        if reason == "stop":
            self._settle_drafts(are_calls=True)
        elif self.waiting:
            if self._drafted_in is self.content:
                cut = self._drafts_text
            else:
                cut = ""
            self.reject_drafts()
        if self.doubt and self.doubt.calls:
            drafts = self._settle_held(self.doubt, is_cut=reason != "stop")
            if not self.doubt.is_certain:
                cut = drafts + cut
        if cut:
            self.report("truncated_call", "the output was cut off after a call", cut)
        text = self.content.rest(beside_calls=self.attempted or self.completed)
        if text:
            self.events.append(Content(text))
        elif self.holds_unmarked and self.completed:
            self.drop_framing(self.content.trim())
        if reason == "stop" and self.completed:
            reason = "tool_calls"
        self.events.append(Finish(reason))
