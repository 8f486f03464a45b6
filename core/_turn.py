"""The engine: one pass over a turn, handing each call to its grammar's reader."""

from contextlib import suppress

from callsift._call import Call, WholeCalls
from callsift._faults import LimitExceeded, Malformed, Truncated, Unreadable
from callsift._layout import Layout, Role
from callsift._markers import Markers, markers
from callsift._output import Output
from callsift._reasoning_parser import PROMPT_TAIL
from callsift._source import ENDS, STOP, Reading, Source
from callsift._tools import Tools

_START_WINDOW = 400  # characters that may wait to learn whether they are reasoning or the answer


class Turn:
    """The state of one stream."""

    __slots__ = (
        "_call",
        "_drafts_allowed",
        "_fenced",
        "_opener",
        "_whole_calls",
        "layout",
        "output",
        "reads_calls",
        "source",
        "tools",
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
        self.reads_calls, self._whole_calls = reads_calls, whole_calls
        self._drafts_allowed = True
        self._opener = ""  # of the reasoning, if the model wrote it
        self._fenced = False
        self._call: Call | None = None

    @property
    def call(self) -> Call:
        if self._call is None:
            assert self.layout.tool is not None
            make_id = self.layout.tool.make_id
            self._call = Call(self.source, self.output, self.tools, make_id, self._whole_calls)
        return self._call

    def begin(self, prompt: str | None, thinking: bool | None) -> Reading[None]:
        """Set the starting state, and return the reader of the whole turn."""
        tool, reasoning = self.layout.tool, self.layout.reasoning
        if tool and (own_reader := tool._read_turn(self, (prompt or "")[-PROMPT_TAIL:], thinking)):
            return own_reader
        state = reasoning._state(prompt, thinking) if reasoning else ""
        if state == "open":
            self.output.open_reasoning()
        elif state == "closed":
            self.output.close_reasoning()
        elif state == "answering":
            self.output.reasoned = True
        return self._read(state == "unsure")

    def read_prose(self, marks: Markers) -> Reading[str]:
        """Pass on text up to the next of `marks`."""
        output = self.output
        output.prose.marks = marks
        return self.source.scan(
            marks, output.say, None if output.waiting else output.prose.shortcut
        )

    def keep_as_text(self, marker: str) -> None:
        self.source.skip(marker)
        self.output.say(marker)

    def _read(self, unsure: bool) -> Reading[None]:
        source, output, tool = self.source, self.output, self.layout.tool
        yield from self._settle_start(unsure)
        while True:
            in_reasoning = output.in_reasoning
            calls = self.reads_calls and (self._drafts_allowed or not in_reasoning)
            owed = self._call.owed if self._call else None
            marks, roles = self.layout.table(in_reasoning, calls, owed)
            marker = yield from self.read_prose(marks)
            match roles.get(marker):
                case None:
                    return
                case Role.CALL | Role.BARE_CALL if output.defers_calls and not in_reasoning:
                    yield from self.read_prose(markers())
                case Role.CALL:
                    yield from self._read_calls(marker, bare=bool(tool and tool.opener_is_a_word))
                case Role.BARE_CALL if self._allows_bare_call():
                    yield from self._read_calls(marker, bare=True)
                case Role.OWED_CLOSER:
                    source.skip(marker)
                    output.content.trim()
                    self.call.owed = None
                case Role.REASONING_START if self._opens_reasoning():
                    source.skip(marker)
                    output.open_reasoning()
                    self._opener = marker
                case Role.REASONING_END if marker not in self._reasoning_closers():
                    self.keep_as_text(marker)
                case Role.REASONING_END if in_reasoning:
                    source.skip(marker)
                    output.close_reasoning()
                case Role.REASONING_END if self._is_stray_closer():
                    source.skip(marker)
                    if output.reasoned or output.content.visible:  # alone, it skips the reasoning
                        output.report("stray_marker", "reasoning is closed a second time", marker)
                    if not output.content.visible:
                        output.close_reasoning()
                case Role.ANSWER_END:
                    source.skip(marker)
                    output.report("stray_marker", "the answer was written as reasoning", marker)
                    output.close_reasoning()
                case Role.WRAPPER:
                    source.skip(marker)
                    output.content.frame()
                case Role.STOP_TOKEN:
                    if (yield from self._ends_output()):
                        output.prose.trim()
                    else:
                        self.keep_as_text(marker)
                case Role.FENCE:
                    self._fenced = not self._fenced
                    self.keep_as_text(marker)
                case Role.BARE_CALL:
                    self.keep_as_text(marker[0])
                case _:
                    self.keep_as_text(marker)

    def _allows_bare_call(self) -> bool:
        assert self.layout.tool is not None
        if self.output.content.visible:  # where no name can vouch for a call, its place must
            return self.tools.known and self.layout.tool.bare_after_text and not self._fenced
        return True

    def _reasoning_closers(self) -> tuple[str, ...]:
        assert self.layout.reasoning is not None
        return self.layout.reasoning._closers_of(self._opener)

    def _opens_reasoning(self) -> bool:
        output, reasoning = self.output, self.layout.reasoning
        assert reasoning is not None
        if output.in_reasoning:  # the prompt's opener, repeated
            return output.reasoning.fresh and not output.waiting
        if reasoning.opens == "anywhere":
            return not output.content.mentions
        return not output.content.visible and not (reasoning.opens == "once" and output.reasoned)

    def _is_stray_closer(self) -> bool:
        output, reasoning = self.output, self.layout.reasoning
        assert reasoning is not None
        if not output.content.visible:
            return True
        return (output.reasoned or reasoning.opens == "anywhere") and not output.content.mentions

    def _ends_output(self) -> Reading[bool]:
        """Step over the stop token that stands here if nothing but whitespace follows it."""
        source = self.source
        source.hold()
        try:
            ended = (yield from source.follow(markers())) in ENDS
        except LimitExceeded:
            ended = False
            source.seek(source.start)
        source.release()
        return ended

    def _settle_start(self, unsure: bool) -> Reading[None]:
        """Look ahead where the prompt cannot tell whether the output begins as reasoning."""
        output, reasoning = self.output, self.layout.reasoning
        if reasoning and unsure:
            marks, roles = self.layout.table(True, True, None)
            marker = yield from self._look_ahead(marks)
            if marker != STOP and roles.get(marker) in (None, Role.REASONING_END):
                output.open_reasoning()
        elif reasoning and reasoning.answer_end and output.in_reasoning:
            marks, roles = self.layout.table(True, False, None)
            if roles.get((yield from self._look_ahead(marks))) is Role.ANSWER_END:
                output.close_reasoning()

    def _look_ahead(self, marks: Markers) -> Reading[str]:
        source, marker = self.source, ""
        source.hold()
        with suppress(LimitExceeded):
            _, marker = yield from source.until(marks, _START_WINDOW)
        source.seek(source.start)
        source.release()
        return marker

    def _read_calls(self, opener: str, *, bare: bool) -> Reading[None]:
        source, output, tool, call = self.source, self.output, self.layout.tool, self.call
        assert tool is not None
        call.bare, call.mentioned = bare, output.prose.mentions
        call.drafted = output.in_reasoning and (output.defers_calls or not tool.calls_in_reasoning)
        if not call.drafted:
            output.reject_drafts()
        if call.owed is tool._call_ends:
            call.owed = None
        source.hold()
        opened_at = source.start
        try:
            yield from tool._read_block(source, call)
        except Unreadable as fault:
            if source.tell() == opened_at:  # always move on, or the opener would be tried again
                source.skip(opener[0])
            answer = call.bare and not call.evident and isinstance(fault, Malformed)
            text = self.recover(fault)
        else:
            source.release()
            return
        if answer:
            yield from tool._pass_answer(source, text, output.say)

    def recover(self, fault: Unreadable) -> str:
        """Give up the call being read, keeping its text. Reading goes on where it stopped."""
        source, output, call = self.source, self.output, self.call
        if cut := isinstance(fault, Truncated):
            source.skip_rest()
        if output.in_reasoning:
            self._return_to_closer()
        text = source.held()
        source.release()
        meant = call.evident or not (
            call.bare or (cut and call.mentioned and source.ending == STOP)
        )
        drafted = call.drafted
        call.abort()
        if meant and not drafted:
            output.report(fault.code, str(fault), text)
        if cut and meant and not output.in_reasoning:
            output.content.trim()
            output.attempted = True
        else:
            output.say(text)
        return text

    def _return_to_closer(self) -> None:
        """Undo the reading of a broken call in reasoning that ran over the block's closer."""
        if self.source.rewind_to(markers(*self._reasoning_closers())):
            self._drafts_allowed = False  # so that no text is read a third time
