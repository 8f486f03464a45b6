"""Telling a call from an example of one.

    Do not run this: `<tool_call>{"name": "wipe", "arguments": {}}</tool_call>`

An opener inside a quote is an example only if the quote closes, so the text is held until it does.
If it never does, the model forgot, and the call is real. While looking for the quote's end, each
call is *rehearsed*: read by a turn whose events are thrown away. A well-formed call is stepped
over, because the backticks in its arguments close nothing. An unfinished one is not.

What remains of a broken call is a quote too. It closes with that call's closer, and the calls in it
were part of a value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from callsift._engine.turn import Turn
from callsift._events import Problem
from callsift._output.quotes import FENCE_SIZE, Quotes
from callsift._text.faults import LimitExceeded
from callsift._text.markers import Markers, markers
from callsift._text.source import CUT, ENDS, Reading

CallReader: TypeAlias = Callable[[Turn, str], Reading[object]]
"""Reads the calls that a marker begins, reporting to the given turn."""

_SLICE = 256  # so that rehearsing a short call in a long text copies little of it
_BLANK_LINES = ("\n\n", "\r\n\r\n")


@dataclass(slots=True)
class Rehearsal:
    completed: bool  # it gave a call
    gave_text: bool  # or the reply had some already
    problems: set[str]

    @property
    def is_sound(self) -> bool:
        return self.completed and self.problems <= {"repaired", "unknown_tool", "stray_marker"}


def rehearse(turn: Turn, read: Callable[[Turn], Reading[object]]) -> Reading[Rehearsal]:
    """Run a reader over held text and report nothing. The source ends up where the reader did."""
    source = turn.source
    fork = source._fork()
    understudy = turn.understudy(fork)
    for _ in read(understudy):
        fork.push(text := (yield from source.take(_SLICE)))
        fork.look_alikes = source.look_alikes
        if not text:
            fork.ending, fork.may_be_cut = source.ending, source.may_be_cut
    source._join(fork)
    output = understudy.output
    problems = {event.code for event in output.events if isinstance(event, Problem)}
    return Rehearsal(output.completed, output.content.visible, problems)


class ExampleReader:
    """Looks for the end of the quote in which one opener stands."""

    def __init__(self, turn: Turn, openers: Markers, read: CallReader) -> None:
        self._turn, self._source, self._openers, self._read = turn, turn.source, openers, read
        self._quotes: Quotes = turn.output.prose.quotes
        self._run = self._quotes.fence or self._quotes.span
        if not self._run and turn.output.prose.ends_in_space:  # inline code may span two lines
            self._run = self._quotes.hint
        # These end the text, whatever is open in it.
        self._block_ends = turn.reasoning_closers if turn.output.in_reasoning else ()
        self._met_call = False
        self._is_past_call = False  # the last step went over a whole call
        self._rehearsed = ""  # the text that the last rehearsal read

    def read(self, opener: str, *, must_touch: bool = False) -> Reading[bool]:
        """Pass on the rest of the quote as text, or return False, having moved nowhere.

        With `must_touch`, only a quote that closes directly after the call counts.
        """
        source, output, quotes = self._source, self._turn.output, self._quotes
        source.hold()
        try:
            if self._run and not must_touch:
                is_text = yield from self._code_closes(opener)
            elif run := self._run or quotes.hint:
                is_text = yield from self._closes_at_once(opener, run)
            else:
                is_text = False
            if not is_text and quotes.broken_calls:
                source.go_back(source.start)
                is_text = yield from self._broken_call_closes(opener)
            if not is_text and not source.may_reread:
                raise LimitExceeded("rereading", source.tell() - source.start)
        except LimitExceeded as fault:
            source.seek(max(source.tell(), source.start + 1))
            output.report(fault.code, str(fault), source.held())
            is_text = True
        if is_text:
            output.prose.quotes = Quotes()  # the backticks inside calls must not reach `quotes`
            output.say(source.held())
            output.prose.quotes = quotes
        else:
            source.go_back(source.start)
        source.release()
        return is_text

    def _code_closes(self, opener: str) -> Reading[bool]:
        """Read through the run that closes the fence, or the inline code within its paragraph."""
        source, quotes, run = self._source, self._quotes, self._run
        ends = self._block_ends + (_BLANK_LINES if len(run) < FENCE_SIZE else ())
        stops = markers(*sorted(self._openers), run[0], *ends)
        if not (yield from self._step_over(opener)) and self._turn.layout.is_bare(opener):
            # As with most braces in code, no call was meant. Reading it as plain JSON is best,
            # unless that would run over the end of the quote.
            return run in self._rehearsed
        fences, mark = quotes.fences, source.tell()
        while (found := (yield from source.scan(stops, len))) not in (*ends, *ENDS):
            if found != run[0]:
                yield from self._step_over(found)
            else:
                before = source.held(mark)
                size, after = yield from self._read_run(run[0])
                if len(run) < FENCE_SIZE and size == len(run):
                    if before[-1:].isspace() and after.strip():
                        break  # this one opens inline code, so the first was a stray
                    quotes.close_code()
                    return True
                if size >= len(run) >= FENCE_SIZE and self._ends_fence(before, after):
                    quotes.close_code()
                    return True
            mark = source.tell()
        if quotes.fences > fences:  # what seemed to open another fence closed this one: "```Done"
            return True
        quotes.fences = 0
        quotes.close_code()
        return self._is_cut(found)

    def _ends_fence(self, before: str, after: str) -> bool:
        """Judge a long enough run by the text since the last call or run, and by what follows."""
        quotes = self._quotes
        if not quotes.fence or after in "\r\n":
            return True
        _, newline, line = before.rpartition("\n")
        if line.strip(" \t>") or not (newline or self._is_past_call):  # as in `print("```")`
            return False
        quotes.fences += after.isalpha()
        return not after.isalpha()

    def _closes_at_once(self, opener: str, run: str) -> Reading[bool]:
        """Where it is unsure that code is open, only a run that touches the call shows it."""
        source = self._source
        self._quotes.hint = ""
        if not (yield from self._step_over(opener, doubting=False)) and not self._run:
            return False
        if len(run) >= FENCE_SIZE and not self._met_call:  # it may open the next message's code
            return False
        if self._met_call and (len(run) >= FENCE_SIZE or not self._quotes.span):
            yield from source.skip_space()
        size, after = yield from self._read_run(run[0])
        if size != len(run) or after.isalnum():
            return self._met_call and bool(self._run) and not after and self._is_cut(source.ending)
        self._quotes.close_code()
        return True

    def _broken_call_closes(self, opener: str) -> Reading[bool]:
        """Look for a closer that nothing after the broken call has opened."""
        source, tool = self._source, self._turn.body_format
        starts, ends = tool._outer_pair
        stops = markers(*sorted(self._openers | starts | ends), *self._block_ends)
        found, unfinished = opener, 0
        while found not in (*self._block_ends, *ENDS):
            start = source.tell()
            if found in self._openers:
                yield from self._step_over(found, doubting=False)
                if not self._is_past_call:
                    unfinished += starts.count(source.held(start))
            else:
                source.skip(found)
                unfinished += 1 if found in starts else -1
            if unfinished < 0:
                self._quotes.broken_calls -= found in tool._call_ends
                return True
            found = yield from source.scan(stops, len)
        self._quotes.broken_calls = 0
        return self._is_cut(found)

    def _step_over(self, opener: str, *, doubting: bool = True) -> Reading[bool]:
        """Step over the call here, or else just its opener. Tell whether a call was meant at all.

        When `doubting`, one that may have run over the end of the quote counts as unfinished.
        """
        source, start = self._source, self._source.tell()
        meant, self._is_past_call = True, False
        if source.may_reread:
            trial = yield from rehearse(self._turn, lambda turn: self._read(turn, opener))
            meant = trial.completed or bool(trial.problems)
            self._met_call = self._met_call or trial.completed
            self._rehearsed = source.held(start)
            if trial.is_sound and not (doubting and self._may_run_over(trial)):
                self._is_past_call = True
                return True
            source.go_back(start)
        source.skip(opener[0] if self._turn.layout.is_bare(opener) else opener)
        return meant

    def _may_run_over(self, trial: Rehearsal) -> bool:
        """A value's own fences come in pairs. In a repaired call, any run is suspect."""
        runs = self._rehearsed.count(self._run)
        if "repaired" in trial.problems:
            return runs > 0
        return runs % 2 == 1 and bool(self._quotes.fence)

    def _read_run(self, char: str) -> Reading[tuple[int, str]]:
        """Step over a run of `char`. Return its length, and the character after it."""
        size = 0
        while (after := (yield from self._source.ahead(1))) == char:
            self._source.skip(char)
            size += 1
        return size, after

    def _is_cut(self, found: str) -> bool:
        """A quote that was cut off might have closed, so its calls must not run."""
        if found == CUT and self._met_call:
            message = "the output was cut off inside a quote, so the calls in it are text"
            self._turn.output.report("truncated_call", message, self._source.held())
        return found == CUT and (self._met_call or bool(self._run))
