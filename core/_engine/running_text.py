"""The engine's loop for a turn that is running text, with reasoning and calls between markers.

    <think>Too bright.</think>On it.<tool_call>{...}</tool_call>

Each round passes text on up to the next marker that counts in the present state, and then acts on
that marker's role. Most roles have a case in which the marker is only text after all, as `<think>`
is once the answer has begun.
"""

from contextlib import suppress

from callsift._engine.attempts import read_calls
from callsift._engine.choosing import choose_format, is_a_link, opening_word
from callsift._engine.examples import ExampleReader
from callsift._engine.layout import Role
from callsift._engine.messages import read_messages
from callsift._engine.opening import read_opening, read_prompted
from callsift._engine.prompt import Start, prompted_opener, reasoning_start
from callsift._engine.turn import OFFER, Turn
from callsift._text.faults import LimitExceeded
from callsift._text.markers import Markers, markers
from callsift._text.source import ENDS, STOP, Reading

_START_WINDOW = 400  # characters that may wait to learn whether they are reasoning or the answer


def begin_text(turn: Turn, prompt: str | None, thinking: bool | None) -> Reading[None]:
    """Set the starting state, and return the reader of the whole turn."""
    start = reasoning_start(turn.layout, prompt, thinking)
    if start is Start.OPEN:
        turn.output.open_reasoning()
        return _TextReader(turn).read(False, "")
    if start is Start.CLOSED:
        turn.output.close_reasoning()
    elif start is Start.ANSWERING:
        turn.output.reasoned = True
    is_unsure = start is Start.UNSURE
    opener = prompted_opener(turn.layout, prompt)
    turn.opens_plainly = not (is_unsure or opener)
    return _TextReader(turn).read(is_unsure, opener)


class _TextReader:
    """The loop, and the little that it must remember between two markers."""

    __slots__ = ("_fenced", "_kept_opener", "turn")

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self._kept_opener = False  # a reasoning opener was left as text, so its closer is text too
        self._fenced = False  # between two of a plugin's `example_fence`

    def read(self, unsure: bool, prompted: str) -> Reading[None]:
        turn, source, output = self.turn, self.turn.source, self.turn.output
        yield from read_prompted(turn, prompted) if prompted else self._settle_start(unsure)
        while True:
            in_reasoning = output.in_reasoning
            calls = turn.reads_calls and (turn.drafts_allowed or not in_reasoning)
            owed = turn._call.owed if turn._call else None
            marks, roles = turn.layout.table(in_reasoning, calls, owed)
            role = None
            if not output.prose.visible:
                yield from source.pass_space(output.say)
                marker, role = yield from opening_word(turn)
                if not role and (yield from read_opening(turn, marks)):
                    continue
            if not role:
                role = roles.get(marker := (yield from turn.read_prose(marks)))
            match role:
                case None:
                    return
                case Role.MESSAGE if (yield from self._begins_messages(marker)):
                    yield from read_messages(turn)
                    return
                case Role.CALL | Role.BARE_CALL if output.defers_calls and not in_reasoning:
                    yield from turn.read_prose(markers())
                case Role.BARE_CALL if not self._allows_bare_call() or is_a_link(turn, marker):
                    turn.keep_as_text(marker[0])
                case Role.CALL | Role.BARE_CALL:
                    if (yield from self._read_example(marker)):
                        continue
                    if turn.is_worth_offering and not (in_reasoning or output.content.mentions):
                        yield OFFER
                    if text := (yield from read_calls(turn, marker)):
                        yield from turn.body_format._pass_answer(source, text, output.say)
                case Role.STRAY_CLOSER:
                    self._read_stray_closer(marker)
                case Role.OWED_CLOSER if not output.content.quotes.is_open:
                    source.skip(marker)
                    output.content.trim()
                    turn.call.owed = None
                case Role.REASONING_START if self._opens_reasoning():
                    source.skip(marker)
                    output.open_reasoning()
                    turn.reasoning_opener = marker
                case Role.REASONING_START:
                    self._kept_opener = not in_reasoning
                    turn.keep_as_text(marker)
                case Role.REASONING_END if marker not in turn.reasoning_closers:
                    turn.keep_as_text(marker)
                case Role.REASONING_END if in_reasoning:
                    source.skip(marker)
                    output.close_reasoning()
                case Role.REASONING_END if self._is_stray_closer():
                    source.skip(marker)
                    if output.reasoned or output.content.visible:  # alone, it skips the reasoning
                        output.report("stray_marker", "reasoning is closed a second time", marker)
                    if not output.content.visible:
                        output.close_reasoning()
                case Role.REASONING_END:
                    self._kept_opener = False
                    turn.keep_as_text(marker)
                case Role.ANSWER_END:
                    source.skip(marker)
                    output.report("stray_marker", "the answer was written as reasoning", marker)
                    output.close_reasoning()
                case Role.WRAPPER if not (yield from self._is_quoted_wrapper(marker, marks)):
                    source.skip(marker)
                    output.content.frame()
                case Role.INLINE_TAG if not output.content.quotes.is_open:
                    yield from self._read_inline_tag(marker)
                case Role.STOP_TOKEN:
                    if (yield from self._ends_output()):
                        output.prose.trim()
                    else:
                        turn.keep_as_text(marker)
                case Role.FENCE:
                    self._fenced = not self._fenced
                    turn.keep_as_text(marker)
                case _:
                    turn.keep_as_text(marker)

    def _allows_bare_call(self) -> bool:
        """After text, a call without a marker needs a tool list, in a format that allows it."""
        if not self.turn.output.content.visible:
            return True
        return self.turn.tools.known and self.turn.body_format.bare_after_text and not self._fenced

    def _read_example(self, opener: str) -> Reading[bool]:
        """Pass on a call that stands in a quote as text, and tell whether it did."""
        prose = self.turn.output.prose
        # A draft needs no such care: the end of its quote is text after it, which rejects it.
        if not prose.has_news or self.turn.is_drafting or not prose.quotes.may_hold_example:
            return False
        openers = self.turn.layout.call_openers(bare=self._allows_bare_call())
        return (yield from ExampleReader(self.turn, openers, read_calls).read(opener))

    def _begins_messages(self, opener: str) -> Reading[bool]:
        return not self._is_quoted() and (yield from choose_format(self.turn, opener))

    def _opens_reasoning(self) -> bool:
        output, reasoning = self.turn.output, self.turn.layout.reasoning
        assert reasoning is not None
        if output.in_reasoning:  # the prompt's opener, repeated
            return output.reasoning.fresh and not output.waiting
        if reasoning.opens == "anywhere":
            return not self._is_quoted()
        return not output.content.visible and not (reasoning.opens == "once" and output.reasoned)

    def _is_stray_closer(self) -> bool:
        output, reasoning = self.turn.output, self.turn.layout.reasoning
        assert reasoning is not None
        if not output.content.visible:
            return True
        is_due = output.reasoned or reasoning.opens == "anywhere"
        return is_due and not self._kept_opener and not self._is_quoted()

    def _is_quoted(self) -> bool:
        """Whether a marker here stands in a sentence, in code or in a string."""
        return self.turn.output.content.mentions or self.turn.output.content.quotes.is_open

    def _is_quoted_wrapper(self, marker: str, marks: Markers) -> Reading[bool]:
        """A wrapper inside a quote is text, unless the answer ends with it."""
        source = self.turn.source
        if not self.turn.output.content.quotes.is_open:
            return False
        source.hold()
        source.skip(marker)
        following = ""
        with suppress(LimitExceeded):
            following = yield from source.follow(marks)
        source.seek(source.start)
        source.release()
        return not following

    def _read_inline_tag(self, marker: str) -> Reading[None]:
        """Drop a tag such as `</co: 0:[1]>`. If it does not end within its line, it is text."""
        source, end = self.turn.source, ""
        source.hold()
        with suppress(LimitExceeded):
            _, end = yield from source.until(markers(">", "\n"), source.limits.header_size)
        if end != ">":
            source.seek(source.start)
        source.release()
        if end == ">":
            source.skip(end)
        else:
            self.turn.keep_as_text(marker)

    def _read_stray_closer(self, marker: str) -> None:
        """Deal with a closer of the tool format that stands in the content."""
        output, quotes, tool = (
            self.turn.output,
            self.turn.output.content.quotes,
            self.turn.body_format,
        )
        if quotes.broken_calls:
            quotes.broken_calls -= marker in tool._call_ends
        elif not (self._is_quoted() or self.turn.kept_call):
            if output.completed or not output.content.visible:
                self.turn.source.skip(marker)
                output.report_surplus(marker)
                return
            if tool.section_optional or marker in tool._section_ends:  # else it is ordinary XML
                output.report_surplus(marker)
        self.turn.keep_as_text(marker)

    def _ends_output(self) -> Reading[bool]:
        """Step over the stop token that stands here if nothing but whitespace follows it."""
        source = self.turn.source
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
        output, reasoning = self.turn.output, self.turn.layout.reasoning
        if reasoning and unsure:
            marks, roles = self.turn.layout.table(True, True, None)
            marker = yield from self._look_ahead(marks)
            if marker != STOP and roles.get(marker) in (None, Role.REASONING_END):
                output.open_reasoning()
        elif reasoning and reasoning.answer_end and output.in_reasoning:
            marks, roles = self.turn.layout.table(True, False, None)
            if roles.get((yield from self._look_ahead(marks))) is Role.ANSWER_END:
                output.close_reasoning()

    def _look_ahead(self, marks: Markers) -> Reading[str]:
        source, marker = self.turn.source, ""
        source.hold()
        with suppress(LimitExceeded):
            _, marker = yield from source.until(marks, _START_WINDOW)
        source.seek(source.start)
        source.release()
        return marker
