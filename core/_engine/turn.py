"""The state of one stream, which all of its readers share."""

from callsift._engine.layout import Layout
from callsift._output.call import Call, WholeCalls
from callsift._output.collector import Output
from callsift._text.markers import Markers
from callsift._text.source import Reading, Source
from callsift._tools.tools import Tools
from callsift.grammars._base import ToolParser


def OFFER(delta: str) -> None:
    """Yielded where a short call may begin, for the stream to gather it. It takes no delta."""


class Turn:
    """One output: where its text comes from, where its events go, and the call being read."""

    __slots__ = (
        "call_if_any",
        "drafts_allowed",
        "effort",
        "found",
        "has_answer_format",
        "has_broken_call",
        "has_routed_answer",
        "invented_result",
        "is_routed_to_user",
        "is_wrapped",
        "kept_call",
        "kept_wrapper",
        "layout",
        "may_offer",
        "opens_plainly",
        "opens_with_a_word",
        "output",
        "reads_calls",
        "reasoning_opener",
        "source",
        "tools",
        "whole_calls",
    )

    def __init__(
        self,
        layout: Layout,
        source: Source,
        output: Output,
        tools: Tools,
        reads_calls: bool,
        whole_calls: WholeCalls,
    ) -> None:
        self.layout, self.source, self.output, self.tools = layout, source, output, tools
        self.reads_calls, self.whole_calls = reads_calls, whole_calls
        self.drafts_allowed = True
        self.reasoning_opener = ""  # if the model wrote it
        self.kept_call = False  # a call's opener was left as text, so its closers are text too
        self.kept_wrapper = False  # likewise a tag around the content
        self.has_broken_call = False  # one without a marker, on this line or shortly before it
        self.effort: int | None = 0  # spent on lines that begin as calls do; None past its limit
        self.is_routed_to_user = False  # the model has said that this text is its answer
        self.is_wrapped = False  # a tag around the content has been dropped
        self.has_routed_answer = False  # it has said so of any text
        self.has_answer_format = False  # the request says that any text is
        self.invented_result: str | None = None  # what began one, or once it is reported, nothing
        self.found: ToolParser | None = None  # the format of the latest call
        self.may_offer = False  # short calls can be read without the engine
        self.opens_plainly = False  # the prompt has opened no reasoning, call or message body
        self.opens_with_a_word = False  # an opener that is one, so others may run on from the text
        self.call_if_any: Call | None = None

    @property
    def call(self) -> Call:
        if self.call_if_any is None:
            self.call_if_any = Call(
                self.source, self.output, self.tools, self.layout, self.whole_calls
            )
        return self.call_if_any

    @property
    def pending_closers(self) -> Markers | None:
        if self.call_if_any:
            return self.call_if_any.pending_closers
        return None

    @property
    def body_format(self) -> ToolParser:
        assert self.layout.body is not None
        return self.layout.body

    @property
    def reasoning_closers(self) -> tuple[str, ...]:
        style = self.layout.draft_style
        if not style:
            return ()
        return style.compiled.closers_of(self.reasoning_opener)

    @property
    def is_drafting(self) -> bool:
        """Whether a call here would be a draft: in reasoning, where the family does not call."""
        by_design = self.body_format.calls_in_reasoning and not self.output.defers_calls
        return self.output.in_reasoning and not by_design

    @property
    def is_worth_offering(self) -> bool:
        """Whether a call that begins here would be read just as one at the start of a turn is."""
        source, output = self.source, self.output
        if not self.may_offer or source.ending or source.look_alikes:
            return False
        is_behind = output.waiting or output.is_holding or output.sent_ahead > output.started
        return not (self.pending_closers or is_behind or self.invented_result is not None)

    def route(self, *, to_user: bool) -> None:
        self.is_routed_to_user = to_user
        self.has_routed_answer = self.has_routed_answer or to_user

    def change_layout(self, layout: Layout) -> None:
        if layout is not self.layout:
            self.layout = layout
            if self.call_if_any:
                self.call_if_any.rules, self.call_if_any.pending_closers = layout, None

    def scratch_copy(self, source: Source) -> "Turn":
        """Return a turn for a dry run, whose events go nowhere."""
        copy = Turn(self.layout, source, Output(source.limits), self.tools, True, True)
        copy.has_answer_format = self.has_answer_format
        return copy

    def forget_calls(self) -> None:
        """Free what was set up to look for a call that never came, as most replies have none."""
        if not (self.output.attempted or self.output.started):
            self.call_if_any = None

    def read_prose(self, marks: Markers) -> Reading[str]:
        """Pass on text up to the next of `marks`."""
        output, prose = self.output, self.output.prose
        inline = self.layout.within_a_line(marks)
        if self.effort is None and not output.follows_call:
            marks = inline
        elif output.waiting or self.has_broken_call or self.opens_with_a_word:
            inline = marks
        prose.watch_for(marks, inline)
        fast_path = None if output.waiting else prose.fast_path
        return self.source.scan_counting(
            marks, output.say, fast_path, None if inline is marks else prose.counting
        )

    def keep_as_text(self, marker: str) -> None:
        self.source.skip(marker)
        self.output.say(marker)

    def drop_wrapper(self, wrapper: str) -> None:
        self.source.skip(wrapper)
        self.output.prose.frame()
        self.is_wrapped = True
