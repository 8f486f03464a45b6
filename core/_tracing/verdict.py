"""Finding the deviations that the engine forgives without a word, and the place of each call."""

from bisect import bisect_left
from collections.abc import Iterator

from callsift._declare.shape import shape
from callsift._engine.headers import open_body_in
from callsift._engine.prompt import PROMPT_TAIL, Start, prompted_opener, reasoning_start
from callsift._engine.turn import Turn
from callsift._trace import Range, SpanKind
from callsift._tracing.calls import Found, Row, judge_row
from callsift._tracing.recording import BegunCall, Recording
from callsift._tracing.rules import Rulebook

MESSAGES = {
    "whitespace": "the whitespace in a call's markup is not the format's",
    "wrong_markup": "the markup is not as the format writes it",
    "wrong_key": "a call's object has other keys than the format's",
    "wrong_notation": "the arguments are not spelled as the format spells them",
    "encoded_arguments": "the arguments are no JSON object",
    "missing_marker": "the marker between the content and the calls is missing",
    "shared_block": "two calls stand in one block",
    "repeated_key": "an object has a key twice",
    "undeclared_key": "an object has a key that its schema does not list",
    "invented_turn": "the model wrote a control token that is not its own, as of another's turn",
    "text_after_calls": "text follows a call",
    "marker_in_text": "one of the format's markers stands in the text",
    "call_in_reasoning": "a call stands in the reasoning",
    "unopened_reasoning": "reasoning was never opened",
    "unclosed_reasoning": "reasoning is never closed",
    "repeated_reasoning": "reasoning is opened a second time, or after the answer has begun",
}


class Verdict:
    """Goes over one recorded output, whose `turn` is over."""

    def __init__(
        self, rules: Rulebook, turn: Turn, text: str, recording: Recording, prompt: str | None
    ) -> None:
        self._rules, self._layout, self._tools = rules, turn.layout, turn.tools
        self._text, self._recording = text, recording
        self._prompt = prompt and prompt[-PROMPT_TAIL:]
        self._calls = recording.calls
        self._broken = [call for call in self._calls if call.fault]
        self._words = [one for one in recording.content.ranges if not text[slice(*one)].isspace()]
        self._content_comes_last = False  # in the form of the latest call
        self.found: list[Found] = []

    @property
    def _judged_up_to(self) -> int:
        """What follows the first broken call is most likely its remains, and not text."""
        if self._broken:
            return self._broken[0].start
        return len(self._text)

    def judge_calls(self) -> None:
        """Narrow each call to its own part, or widen a broken one to its closer."""
        if self._calls and not self._calls[-1].fault:
            self._leave_out_stop_tokens(self._calls[-1])
        for row in self._rows():
            tool = row.calls[0].tool
            forms = self._rules.call_forms(tool)
            if forms:
                judged = judge_row(self._text, row, forms, self._rules.forms_of_others(tool))
                for call, place in zip(row.calls, judged.places, strict=True):
                    call.start, call.end = place
                self.found += judged.found
                self._content_comes_last = shape(judged.form.form.turn).holes[0] == "calls"
        starts = [call.start for call in self._calls]
        for call, limit in zip(self._calls, [*starts[1:], len(self._text)], strict=False):
            if call.fault:
                self._place_broken(call, limit)
            elif call.is_in_reasoning and not call.tool.calls_in_reasoning:
                self.found.append(("call_in_reasoning", (call.start, call.end)))

    def judge_turn(
        self, spans: list[tuple[int, int, SpanKind]], thinking: bool | None, *, is_reported: bool
    ) -> None:
        """Messages are judged only if nothing else is wrong, as that would spoil one too."""
        size, channels = len(self._text), self._layout.channels
        self.found += self._markers_in_text()
        self.found += self._text_after_calls()
        is_by_design = any(c.is_in_reasoning and c.tool.calls_in_reasoning for c in self._calls)
        if self._recording.in_reasoning and not is_by_design:
            self.found.append(("unclosed_reasoning", (size, size)))
        if not channels:
            self.found += self._reasoning_markers()
            return
        check = self._rules.messages(channels)
        if check and not (self.found or is_reported):
            is_opened = bool(thinking)
            if self._prompt:
                is_opened = open_body_in(channels, self._prompt) >= 0
            chars = check.first_fault(self._text, spans, is_opened=is_opened)
            if chars:
                self.found.append(("wrong_markup", chars))

    def _leave_out_stop_tokens(self, call: BegunCall) -> None:
        """A reader that looks for a closer steps over those that end the output."""
        text, stops = self._text[call.start : call.end].rstrip(), self._layout.stop_tokens
        while True:
            stop = max(filter(text.endswith, stops), default="")
            if not stop or stop in call.tool.compiled.closers:
                break
            text = text.removesuffix(stop).rstrip()
        call.end = call.start + len(text)

    def _rows(self) -> Iterator[Row]:
        prose = sorted(start for start, _ in self._words + self._recording.reasoning.ranges)
        rows: list[list[BegunCall]] = []
        last = None
        for call in (call for call in self._calls if not call.fault):
            # Prose or another format begins a new row.
            here = bisect_left(prose, call.start), call.tool
            if here != last:
                rows.append([])
            rows[-1].append(call)
            last = here
        for calls in rows:
            follows_content = bool(self._words) and self._words[0][0] < calls[0].start
            yield Row(calls, follows_content, self._prompted(calls[0]), bool(self._broken))

    def _prompted(self, call: BegunCall) -> str:
        opener = prompted_opener(self._layout, self._prompt)
        if call.start > 0 or not opener or self._text.startswith(opener):
            return ""
        if not self._prompt:
            return opener
        space = self._prompt.removeprefix(self._prompt.rstrip())
        return opener.rstrip() + space

    def _place_broken(self, call: BegunCall, limit: int) -> None:
        """Its remains go on to a closer, or where the format has none, to the end of the line."""
        text, forms = self._text, self._rules.call_forms(call.tool)
        if call.fault != "truncated_call":
            body = call.tool.body_format.compiled
            # Without a section in the form, what the reader takes for one is around each call.
            is_wrapped = bool(forms) and forms[0].form.section == "$calls"
            closers = body.call_ends
            if body.section_ends and (is_wrapped or not closers):
                closers = body.section_ends
            rest = text[call.end : limit]
            at, closer = next(iter(closers.places(rest)), (0, ""))
            if closer and not body.openers.count(rest[:at]):
                call.end += at + len(closer)
            elif not any(map(text[call.start : call.end].rstrip().endswith, closers)):
                call.end += len(rest.partition("\n")[0])
        if forms:
            call.start, end = forms[0].own_part(text, call.start, call.end, is_whole=False)
            if call.fault != "truncated_call":
                call.end = end

    def _markers_in_text(self) -> Iterator[Found]:
        marks, recording = self._rules.markers_in_text(self._layout, self._tools), self._recording
        for start, end in recording.reasoning.ranges + self._words:
            places = marks.places(self._text[start : min(end, self._judged_up_to)])
            if places:
                at, marker = places[0]
                yield "marker_in_text", (start + at, start + at + len(marker))

    def _text_after_calls(self) -> Iterator[Found]:
        made = [call for call in self._calls if not (call.fault or call.is_in_reasoning)]
        if not made:
            return
        limit = self._judged_up_to
        if self._content_comes_last:
            limit = min(limit, made[-1].start)
        for start, end in self._words:
            if start >= made[0].end and self._text[start : min(end, limit)].strip():
                yield "text_after_calls", (start, min(end, limit))

    def _reasoning_markers(self) -> Iterator[Found]:
        """Without a prompt, it is not known whether that opened the reasoning."""
        recording, style = self._recording, self._layout.reasoning
        if style is None:
            return
        written = [end for end in recording.openings if end]
        if self._prompt is None:
            start = None
        else:
            start = reasoning_start(self._layout, self._prompt, None)
        if start is Start.UNSURE and 0 in recording.openings:
            yield "unopened_reasoning", (0, 0)
        for end in recording.lone_closers:
            yield "unopened_reasoning", self._marker_before(end, style.compiled.ends)
        firsts = [place for place, _ in self._words[:1]] + [c.start for c in self._calls[:1]]
        may_open = start in (None, Start.OUTSIDE, Start.UNSURE)
        for number, end in enumerate(written):
            chars = self._marker_before(end, style.compiled.starts)
            if number > 0 or not may_open or any(place < end for place in firsts):
                yield "repeated_reasoning", chars
            elif _is_shortened(self._text[slice(*chars)], style.compiled.starts):
                yield "wrong_markup", chars

    def _marker_before(self, end: int, spellings: tuple[str, ...]) -> Range:
        sizes = (len(one) for one in spellings if self._text.endswith(one, 0, end))
        return end - max(sizes, default=0), end


def _is_shortened(marker: str, spellings: tuple[str, ...]) -> bool:
    """Whether a spelling that is read all the same is only the beginning of another."""
    return any(one.startswith(marker) and one.strip() != marker.strip() for one in spellings)
