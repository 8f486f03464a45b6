"""Telling a call from an example of one.

    Do not run this: `<tool_call>{"name": "wipe", "arguments": {}}</tool_call>`

An opener inside a quote is an example only if the quote closes, so the text is held until it does.
If it never does, the model forgot, and the call is real. While looking for the quote's end, each
call is *rehearsed*: read by a turn whose events are thrown away. A well-formed call is stepped
over, because the marks in its arguments close nothing. An unfinished one is not.

What remains of a broken call is a quote too. It closes with that call's closer, and the calls in it
were part of a value.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import regex

from callsift._engine.turn import Turn
from callsift._events import Problem
from callsift._output.quotes import Quotes
from callsift._text.faults import LimitExceeded
from callsift._text.markers import Markers, markers
from callsift._text.source import CUT, ENDS, Reading

CallReader: TypeAlias = Callable[[Turn, str], Reading[object]]
"""Reads the calls that a marker begins, reporting to the given turn."""

_SLICE = 256  # so that rehearsing a short call in a long text copies little of it
_COST_OF_A_FAILURE = 64  # characters of rereading
_ONE_MARK = regex.compile(r"\s*+(?:</\w++>|-->|[^\w\s<-])")
_START_OF_A_MARK = regex.compile(r"<|</\w*|-{0,2}")


@dataclass(slots=True)
class Rehearsal:
    completed: bool  # it gave a call
    gave_text: bool
    problems: set[str]

    @property
    def is_sound(self) -> bool:
        return self.completed and self.problems <= {"repaired", "unknown_tool", "stray_marker"}


def rehearse(turn: Turn, read: Callable[[Turn], Reading[object]]) -> Reading[Rehearsal]:
    """Run a reader over held text and report nothing. The source ends up where the reader did."""
    source = turn.source
    fork = source._fork()
    scratch = turn.scratch_copy(fork)
    for _ in read(scratch):
        fork.push(text := (yield from source.take(_SLICE)))
        fork.look_alikes = source.look_alikes
        if not text:
            fork.ending, fork.may_be_cut = source.ending, source.may_be_cut
    source._join(fork)
    output = scratch.output
    problems = {event.code for event in output.events if isinstance(event, Problem)}
    return Rehearsal(output.completed, output.content.visible, problems)


class ExampleReader:
    """Looks for the end of the quotes in which one opener stands."""

    def __init__(self, turn: Turn, openers: Markers, read: CallReader) -> None:
        self._turn, self._source, self._openers, self._read = turn, turn.source, openers, read
        self._quotes = turn.output.prose.quotes
        # These end the text, whatever is open in it.
        self._block_ends = turn.reasoning_closers if turn.output.in_reasoning else ()
        self._met_call = False

    def read(self, opener: str, *, must_touch: bool = False) -> Reading[bool]:
        """Pass on the rest of the quote as text, or return False, having moved nowhere.

        With `must_touch`, only a quote that closes directly after the call counts.
        """
        source, output, quotes = self._source, self._turn.output, self._quotes
        ahead, is_text = quotes.watched(), False
        source.hold()
        try:
            if quotes.is_quoted_line and not must_touch:
                yield from self._step_over(opener, ahead)
                is_text = True
            elif quotes.is_open:
                look = self._closes_at_once if must_touch else self._closes
                is_text = yield from look(opener, ahead)
            if not is_text and quotes.broken_calls:
                source.go_back(source.start)
                ahead = Quotes.after_call()
                is_text = yield from self._broken_call_closes(opener, ahead)
            if not is_text and not source.may_reread:
                raise LimitExceeded("rereading", source.tell() - source.start)
        except LimitExceeded as fault:
            source.seek(max(source.tell(), source.start + 1))
            output.report(fault.code, str(fault), source.held())
            ahead, is_text = quotes, True
        if is_text:
            output.say(source.held())
            output.prose.quotes = ahead.unwatched()  # it has read that text, less its calls
        else:
            source.go_back(source.start)
            # Those that were open have proved never to close, unless only one place was tried.
            output.prose.quotes = quotes if must_touch else Quotes.after_call()
        source.release()
        return is_text

    def closes_after(self, marker: str) -> Reading[bool]:
        """Tell whether a quote that is open at this marker ever closes, and move nowhere."""
        source, closes = self._source, False
        source.hold()
        with suppress(LimitExceeded):
            closes = source.may_reread and (yield from self._closes(marker, self._quotes.watched()))
        source.go_back(source.start)
        source.release()
        return closes

    def _closes(self, opener: str, ahead: Quotes) -> Reading[bool]:
        """Read until one of the quotes closes, or none can any more."""
        source, ends = self._source, (*self._block_ends, *ENDS)
        stops = markers(*sorted(self._openers | ahead.awaited), "\n", *self._block_ends)
        found = opener
        while found not in ends:
            if found in self._openers:
                yield from self._step_over(found, ahead)
            else:
                yield from self._read_mark(found, ahead)
            if ahead.has_closed or not ahead.awaited:
                return ahead.has_closed
            found = yield from source.scan(stops, ahead.read)
        # What seemed to open another fence may have closed this one, as in "```Done".
        return ahead.has_new_inner_fence or self._is_cut(found)

    def _closes_at_once(self, opener: str, ahead: Quotes) -> Reading[bool]:
        source = self._source
        is_past_call = yield from self._step_over(opener, ahead)
        mark = yield from source.match(_ONE_MARK)
        if mark and (is_past_call or not (ahead.fences or mark[0].isspace())):
            while (yield from self._read_mark(mark, ahead)):
                mark = mark[-1]
        elif is_past_call:
            yield from source.skip_space()
            if source.ending and _START_OF_A_MARK.fullmatch(source.text, source.pos):
                return self._is_cut(source.ending)
        return ahead.has_closed

    def _read_mark(self, mark: str, ahead: Quotes) -> Reading[bool]:
        """Show the quotes what may close one. Tell whether its run goes on, so that they wait."""
        self._source.skip(mark)
        ahead.read(mark)
        following = yield from self._source.ahead(1)
        if not (goes_on := following == mark[-1] != "\n"):
            ahead.catch_up(following or "\n")
        return goes_on

    def _broken_call_closes(self, opener: str, after: Quotes) -> Reading[bool]:
        """Look for a closer that nothing after the broken call has opened."""
        source, tool = self._source, self._turn.body_format
        starts, ends = tool._outer_pair
        stops = markers(*sorted(self._openers | starts | ends), *self._block_ends)
        found, unfinished = opener, 0
        while found not in (*self._block_ends, *ENDS):
            start = source.tell()
            if found not in self._openers:
                source.skip(found)
                unfinished += 1 if found in starts else -1
            elif not (yield from self._step_over(found, Quotes())):
                unfinished += starts.count(source.held(start))
            if unfinished < 0:
                after.broken_calls = self._quotes.broken_calls - (found in tool._call_ends)
                return True
            found = yield from source.scan(stops, len)
        return self._met_call and self._is_cut(found)

    def _step_over(self, opener: str, ahead: Quotes) -> Reading[bool]:
        """Step over the call here and return True, or if it is not whole, over its opener."""
        source, start = self._source, self._source.tell()
        if not source._should_economize or (source.may_reread and start == source.start):
            trial = yield from rehearse(self._turn, lambda turn: self._read(turn, opener))
            self._met_call |= trial.completed or "truncated_call" in trial.problems
            if trial.is_sound and not self._may_run_over(trial, source.held(start), ahead):
                ahead.pass_call()
                return True
            source.go_back(start)
            source._charge(_COST_OF_A_FAILURE)
        source.skip(opener)
        ahead.catch_up()
        ahead.read(opener)
        return False

    def _may_run_over(self, trial: Rehearsal, text: str, ahead: Quotes) -> bool:
        """Whether a call may have taken the end of the quote for a part of itself."""
        tool = self._turn.body_format
        if not (tool._escapes_strings or tool._call_ends):  # it runs to the end of the turn
            return ahead.is_open
        # A value's own fences come in pairs. In a repaired call, any run is suspect.
        runs = text.count(ahead.code_run) if ahead.code_run else 0
        return runs > 0 if "repaired" in trial.problems else runs % 2 == 1 and ahead.fences > 0

    def _is_cut(self, found: str) -> bool:
        """A quote that was cut off might have closed, so its calls must not run."""
        if found == CUT and self._met_call:
            message = "the output was cut off inside a quote, so the calls in it are text"
            self._turn.output.report("truncated_call", message, self._source.held())
        return found == CUT
