"""The engine's loop for a turn that is running text, with reasoning and calls between markers.

    <think>Too bright.</think>On it.<tool_call>{...}</tool_call>

Each round passes text on up to the next marker that counts in the present state, and then acts on
that marker's role. Most roles have a case in which the marker is only text after all, as `<think>`
is once the answer has begun.
"""

from contextlib import suppress

from callsift._engine.channel_messages import read_messages
from callsift._engine.choosing import choose_format, choose_format_by_name
from callsift._engine.layout import Role
from callsift._engine.mentions import closes_reasoning, is_mentioned
from callsift._engine.opening import read_at_opener, read_opening, read_prompted
from callsift._engine.prompt import Start, opening_of, opens_unnamed_reasoning
from callsift._engine.standing import read_result_marker
from callsift._engine.turn import Turn
from callsift._output.doubt import Doubt
from callsift._output.quotes import Quotes
from callsift._text.faults import LimitExceeded
from callsift._text.markers import Markers, markers
from callsift._text.source import ENDS, STOP, Reading

_MAY_BE_MENTIONED = (Role.CALL, Role.MESSAGE, Role.RESULT, Role.PENDING_CLOSER, Role.INLINE_TAG)
_START_WINDOW = 400  # characters that may wait to learn whether they are reasoning or the answer


def begin_text(
    turn: Turn, prompt: str | None, thinking: bool | None, is_unseen: bool = False
) -> Reading[None]:
    """Set the starting state, and return the reader of the whole turn.

    `is_unseen` says that the caller cannot know the prompt, which may have opened reasoning.
    """
    layout, output = turn.layout, turn.output
    start, opener = opening_of(layout, prompt, thinking)
    if start is Start.OPEN:
        output.open_reasoning()
        return _TextReader(turn).read(False, "")
    if start is Start.CLOSED:
        output.close_reasoning()
    elif start is Start.ANSWERING:
        output.reasoned = True
    is_unsure = start is Start.UNSURE
    if prompt is None and thinking is None:
        if (is_unseen or layout.is_guess) and not output.defers_calls:
            output.doubt = Doubt(holds_first=is_unseen and turn.whole_calls is True)
    elif turn.reads_calls and not output.defers_calls:
        if opens_unnamed_reasoning(layout, prompt, thinking):
            output.doubt = Doubt(is_open=True)
    turn.opens_plainly = not (is_unsure or opener)
    return _TextReader(turn).read(is_unsure, opener)


class _TextReader:
    """The loop, and the little that it must remember between two markers."""

    __slots__ = ("_kept_opener", "turn")

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self._kept_opener = False  # a reasoning opener was left as text, so its closer is text too

    def read(self, unsure: bool, prompted: str) -> Reading[None]:
        turn, source, output = self.turn, self.turn.source, self.turn.output
        if prompted:
            yield from read_prompted(turn, prompted)
        else:
            yield from self._settle_start(unsure)
        while True:
            in_reasoning = output.in_reasoning
            calls = turn.reads_calls and (turn.drafts_allowed or not in_reasoning)
            marks, roles = turn.layout.table(in_reasoning, calls, turn.pending_closers)
            if not output.prose.visible and (yield from source.pass_space(output.say)):
                if (yield from choose_format_by_name(turn)):
                    yield from read_messages(turn)
                    return
            is_opening = not output.prose.visible or output.follows_call
            if is_opening and (yield from read_opening(turn, marks)):
                continue
            marker = yield from turn.read_prose(marks)
            role = roles.get(marker)
            if output.waiting and role not in (None, Role.CALL, Role.BARE_CALL):
                output.end_line()
            if role in _MAY_BE_MENTIONED and (yield from is_mentioned(turn, marker)):
                turn.kept_call = turn.kept_call or role is Role.CALL
                turn.keep_as_text(marker)
                continue
            match role:
                case None:
                    if turn.layout.openers.is_bare_by_design:  # then it counts even before a cut
                        output.end_line()
                    return
                case Role.MESSAGE if (yield from self._begins_messages(marker)):
                    yield from read_messages(turn)
                    return
                case Role.MESSAGE:
                    turn.kept_call = True
                    turn.keep_as_text(marker)
                case Role.CALL | Role.BARE_CALL if output.defers_calls and not in_reasoning:
                    yield from turn.read_prose(markers())
                case Role.CALL | Role.BARE_CALL:
                    yield from read_at_opener(turn, marker)
                case Role.RESULT:
                    yield from read_result_marker(turn, marker)
                case Role.STRAY_CLOSER:
                    self._read_stray_closer(marker)
                case Role.PENDING_CLOSER if output.has_call and not self._is_in_code_or_string():
                    source.skip(marker)
                    output.content.trim()
                    turn.call.pending_closers = None
                case Role.REASONING_START if self._opens_reasoning(marker):
                    source.skip(marker)
                    output.open_reasoning()
                    turn.reasoning_opener = marker
                case Role.REASONING_START | Role.UNNAMED_START:
                    self._keep_opener(marker)
                case Role.REASONING_END | Role.UNNAMED_END if output.doubt:
                    yield from self._read_doubtful_closer(marker)
                case Role.REASONING_END if marker not in turn.reasoning_closers:
                    turn.keep_as_text(marker)
                case Role.REASONING_END if in_reasoning:
                    source.skip(marker)
                    output.close_reasoning()
                case Role.REASONING_END if self._is_stray_closer():
                    self._drop_closer(marker)
                case Role.REASONING_END:
                    self._kept_opener = False
                    turn.keep_as_text(marker)
                case Role.ANSWER_END:
                    source.skip(marker)
                    output.report("stray_marker", "the answer was written as reasoning", marker)
                    output.close_reasoning()
                case Role.WRAPPER:
                    yield from self._read_wrapper(marker, marks)
                case Role.INLINE_TAG if not self._is_in_code_or_string():
                    yield from self._read_inline_tag(marker)
                case Role.STOP_TOKEN if (yield from self._ends_output()):
                    output.prose.trim()
                case Role.STOP_TOKEN if marker in turn.layout.openers.result_starts:
                    yield from read_result_marker(turn, marker)
                case _:
                    turn.keep_as_text(marker)

    def _begins_messages(self, opener: str) -> Reading[bool]:
        content = self.turn.output.content
        if content.mentions or (content.has_words and content.quotes.may_hold_example):
            return False
        return (yield from choose_format(self.turn, opener))

    def _opens_reasoning(self, opener: str) -> bool:
        output, reasoning = self.turn.output, self.turn.layout.reasoning
        assert reasoning is not None
        if output.in_reasoning:  # the prompt's opener, repeated
            return output.reasoning.fresh and not output.waiting
        if opener in reasoning.compiled.opening_anywhere:
            return not self._is_quoted()
        return not output.content.visible and not (reasoning.opens == "once" and output.reasoned)

    def _keep_opener(self, opener: str) -> None:
        """Pass on an opener of reasoning as text. The calls after it may be drafts all the same."""
        turn, output = self.turn, self.turn.output
        self._kept_opener = not output.in_reasoning
        if self._kept_opener and turn.reads_calls and not output.defers_calls:
            if not self._is_quoted():
                output.reject_drafts()
                output.begin_doubt()
        turn.keep_as_text(opener)

    def _read_doubtful_closer(self, closer: str) -> Reading[None]:
        turn, output = self.turn, self.turn.output
        is_stray, was_opened = self._is_stray_closer(), self._kept_opener
        if not (yield from closes_reasoning(turn, closer)):
            turn.keep_as_text(closer)
            return
        output.has_lone_closer |= output.content.visible and not was_opened
        self._kept_opener = False
        turn.invented_result = None  # it was only imagined
        if is_stray:
            self._drop_closer(closer)
        else:
            turn.source.skip(closer)
            output.reject_drafts()
        output.close_doubt("" if is_stray else closer)

    def _drop_closer(self, closer: str) -> None:
        output = self.turn.output
        self.turn.source.skip(closer)
        if output.reasoned or output.content.visible:  # alone, it skips the reasoning
            output.report("stray_marker", "reasoning is closed a second time", closer)
        if not output.content.visible:
            output.close_reasoning()

    def _is_stray_closer(self) -> bool:
        output, reasoning = self.turn.output, self.turn.layout.reasoning
        if reasoning is None:
            return False
        if not output.content.visible:
            return True
        is_due = output.reasoned or reasoning.opens == "anywhere"
        return is_due and not self._kept_opener and not self._is_quoted()

    def _is_quoted(self) -> bool:
        """Whether a marker here stands in a sentence, in code or in a string."""
        return self.turn.output.content.mentions or self._is_in_code_or_string()

    def _is_in_code_or_string(self) -> bool:
        return self.turn.output.content.quotes.is_in_code_or_string

    def _read_wrapper(self, wrapper: str, marks: Markers) -> Reading[None]:
        """A wrapper in a sentence or a quote is text, and so is the next, which closes it."""
        turn = self.turn
        is_text = turn.kept_wrapper or self._is_quoted()
        may_end_answer = turn.is_wrapped or not turn.layout.is_guess
        if is_text and may_end_answer and (yield from self._ends_answer(wrapper, marks)):
            is_text = False
        turn.kept_wrapper = is_text and not turn.kept_wrapper
        if is_text:
            turn.keep_as_text(wrapper)
            return
        turn.drop_wrapper(wrapper)
        turn.route(to_user=turn.layout.opens_answer(wrapper))

    def _ends_answer(self, marker: str, marks: Markers) -> Reading[bool]:
        source = self.turn.source
        source.hold()
        source.skip(marker)
        following = ""
        with suppress(LimitExceeded):
            following = yield from source.follow(marks)
        source.seek(source.start)
        source.release()
        return bool(following)

    def _read_inline_tag(self, marker: str) -> Reading[None]:
        """Drop a tag such as `</co: 0:[1]>`. It is text if a line or another tag begins in it."""
        source, end = self.turn.source, ""
        source.hold()
        source.skip(marker.removesuffix(">"))
        with suppress(LimitExceeded):
            _, end = yield from source.until(markers(">", "<", "\n"), source.limits.header_size)
        if end != ">":
            source.seek(source.start)
        source.release()
        if end == ">":
            source.skip(end)
        else:
            self.turn.keep_as_text(marker)

    def _read_stray_closer(self, marker: str) -> None:
        """Deal with a closer of the tool format that stands in the content."""
        output, tool = self.turn.output, self.turn.body_format
        quotes = output.content.quotes
        if quotes.broken_calls:
            if marker in tool.compiled.call_ends:
                quotes.broken_calls -= 1
            if not quotes.broken_calls:  # nor does any quote that its remains seemed to open go on
                self.turn.keep_as_text(marker)
                output.content.quotes = Quotes.after_call()
                return
        elif not (self._is_quoted() or quotes.may_hold_example or self.turn.kept_call):
            if output.has_call or not output.content.visible:
                self.turn.source.skip(marker)
                output.report_stray(marker)
                return
            is_ordinary_xml = not (tool.section_optional or marker in tool.compiled.section_ends)
            if not is_ordinary_xml:
                output.report_stray(marker)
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
