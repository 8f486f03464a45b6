"""Telling a call from an example of one. `ExampleReader._is_quoted` decides, by these rules.

How its line begins quotes a call, unless that is glued to the text and ends the turn:

    > Now run CALL                      text, as in indented code or a table's cell
    > Too bright.CALL                   a call, since many formats write no newline before one

A mark quotes it only if the mark closes. If it never does, the model forgot, and the call is real:

    It says "run CALL now".             text: any mark reaches a call in a sentence
    From the '90s.⏎CALL⏎The kids' one.  a call: no inline mark reaches one that stands apart
    ```⏎# first⏎CALL⏎```                text: a block reaches it
    It says "run this:⏎CALL⏎"           text: so does a mark that stands directly beside it

The text is held until that is known. Each call on the way gets a dry run, and a whole one is
stepped over, so the marks in its arguments neither open nor close a quote.

What remains of a broken call is a quote too. It closes with that call's closer, and the calls in it
were part of a value.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import regex

from callsift._declare.openers import Opener
from callsift._engine.dry_run import DryRun, dry_run
from callsift._engine.layout import Role
from callsift._engine.turn import Turn
from callsift._output.quotes import Quotes
from callsift._text.faults import LimitExceeded
from callsift._text.markers import Markers, markers
from callsift._text.source import CUT, ENDS, STOP, Reading

CallReader: TypeAlias = Callable[[Turn, str], Reading[object]]
"""Reads the calls that a marker begins, reporting to the given turn."""

_COST_OF_A_FAILURE = 64  # characters of rereading
_ONE_MARK = regex.compile(r"\s*+(?:</\w++>|-->|[^\w\s<-])")
_START_OF_A_MARK = regex.compile(r"<|</\w*|-{0,2}")
_QUOTED = "a call stands in a quote, so it is text"


class ExampleReader:
    """Looks for the end of the quotes in which one opener stands."""

    def __init__(self, turn: Turn, openers: Markers, read: CallReader) -> None:
        self._turn, self._source, self._openers, self._read = turn, turn.source, openers, read
        self._quotes = turn.output.prose.quotes
        # These end the text, whatever is open in it.
        if turn.output.in_reasoning:
            self._block_ends = turn.reasoning_closers
        else:
            self._block_ends = ()
        self._met_call = self._met_unfinished = False
        self._runnable: list[str] = []  # the calls that only a quote keeps from being made

    def read(self, opener: str, *, must_touch: bool = False) -> Reading[bool]:
        """Pass on the rest of the quote as text, or return False, having moved nowhere.

        With `must_touch`, only a quote that closes directly after the call counts.
        """
        source, output, quotes = self._source, self._turn.output, self._quotes
        ahead = quotes.watched()
        source.hold()
        try:
            if must_touch:
                is_text = quotes.is_open and (yield from self._closes_at_once(opener, ahead))
            else:
                is_text = yield from self._is_quoted(opener, ahead)
            if is_text:
                self._report_quoted()
            elif quotes.broken_calls:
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
            # Those that were open have proved not to reach it, unless only one place was tried.
            if must_touch:
                output.prose.quotes = quotes
            else:
                output.prose.quotes = Quotes.after_call()
        source.release()
        return is_text

    def closes_after(self, marker: str) -> Reading[bool]:
        """Tell whether a quote that is open at this marker ever closes, and move nowhere."""
        source, closes = self._source, False
        source.hold()
        with suppress(LimitExceeded):
            if source.may_reread:
                ahead = self._quotes.watched()
                yield from self._read_mark(marker, ahead)
                closes = yield from self._closes(ahead)
        source.go_back(source.start)
        source.release()
        return closes

    def _is_quoted(self, opener: str, ahead: Quotes) -> Reading[bool]:
        quotes, prose = self._quotes, self._turn.output.prose
        if not (quotes.is_quoted_line or quotes.is_open):
            return False
        is_whole = yield from self._step_over_row(opener, ahead)
        if quotes.is_quoted_line:
            follows_header = self._turn.kept_call and prose.ends_with_a_tag
            follows_text = quotes.is_glued and not follows_header
            return not (is_whole and follows_text and (yield from self._ends_turn()))
        begins_apart = quotes.is_glued or prose.at_line_start
        if is_whole and begins_apart and (yield from self._ends_line(ahead)):
            ahead.drop_inline(only_code=True)  # a run on the next line rather opens a fence
            if ahead.awaited and (yield from self._closing_mark_follows(ahead)):
                return True
            ahead.drop_inline()
        return (yield from self._closes(ahead))

    # What follows the call

    def _ends_turn(self) -> Reading[bool]:
        """Tell whether only framing is left, and move nowhere."""
        source, turn = self._source, self._turn
        marks, roles = turn.layout.table(turn.output.in_reasoning, True, None)
        end = source.tell()
        while roles.get(found := (yield from source.follow(marks))) is Role.WRAPPER:
            source.skip(found)
        source.seek(end)
        return not self._is_cut(found) and (found == STOP or found in self._block_ends)

    def _ends_line(self, ahead: Quotes) -> Reading[bool]:
        source, end = self._source, self._source.tell()
        char = yield from source.pass_space(ahead.read)
        ahead.catch_up(char or "\n")
        return not char or "\n" in source.held(max(end - 1, source.start))

    def _closing_mark_follows(self, ahead: Quotes) -> Reading[bool]:
        """Read the mark that comes next, if one does, and tell whether it closes a quote."""
        source = self._source
        if (yield from source.peek(self._openers)) in self._openers:
            return False
        mark = yield from source.match(_ONE_MARK)
        if mark:
            while (yield from self._read_mark(mark, ahead)):
                mark = mark[-1]
            return ahead.has_closed
        yield from source.skip_space()
        is_over = source.ending and _START_OF_A_MARK.fullmatch(source.text, source.pos)
        return bool(is_over) and self._is_cut(source.ending)

    def _closes(self, ahead: Quotes) -> Reading[bool]:
        """Read until one of the quotes closes, or none can any more."""
        source, ends = self._source, (*self._block_ends, *ENDS)
        stops = markers(*sorted(self._openers | ahead.awaited), "\n", *self._block_ends)
        while ahead.awaited and not ahead.has_closed:
            found = yield from source.scan(stops, ahead.read)
            if found in ends:
                # What seemed to open another fence may have closed this one, as in "```Done".
                return ahead.has_new_inner_fence or self._is_cut(found)
            if found in self._openers:
                yield from self._step_over(found, ahead)
            else:
                yield from self._read_mark(found, ahead)
        return ahead.has_closed

    def _closes_at_once(self, opener: str, ahead: Quotes) -> Reading[bool]:
        if (yield from self._step_over(opener, ahead)):
            return (yield from self._closing_mark_follows(ahead))
        mark = yield from self._source.match(_ONE_MARK)
        if mark and not (ahead.fences or mark[0].isspace()):
            return (yield from self._closing_mark_follows(ahead))
        return False

    def _read_mark(self, mark: str, ahead: Quotes) -> Reading[bool]:
        """Show the quotes what may close one. Tell whether its run goes on, so that they wait."""
        self._source.skip(mark)
        ahead.read(mark)
        following = yield from self._source.ahead(1)
        goes_on = following == mark[-1] != "\n"
        if not goes_on:
            ahead.catch_up(following or "\n")
        return goes_on

    def _broken_call_closes(self, opener: str, after: Quotes) -> Reading[bool]:
        """Look for a closer that nothing after the broken call has opened."""
        source, tool = self._source, self._turn.body_format
        starts, ends = tool.compiled.outer_pair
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
                after.broken_calls = self._quotes.broken_calls - (found in tool.compiled.call_ends)
                return True
            found = yield from source.scan(stops, len)
        return self._met_call and self._is_cut(found)

    # Stepping over calls

    def _step_over_row(self, opener: str, ahead: Quotes) -> Reading[bool]:
        """Step over the calls that follow one another here, and tell whether all are whole."""
        source = self._source
        while (yield from self._step_over(opener, ahead)):
            end = source.tell()
            yield from source.skip_space()
            opener, space = (yield from source.peek(self._openers)), source.held(end)
            if opener not in self._openers or space.count("\n") > 1:
                source.seek(end)
                return True
            ahead.read(space)
        return False

    def _step_over(self, opener: str, ahead: Quotes) -> Reading[bool]:
        """Step over the call here and return True, or if it is not whole, over its opener."""
        source, start = self._source, self._source.tell()
        if not source.should_economize or (source.may_reread and start == source.start):
            tried = yield from dry_run(self._turn, lambda turn: self._read(turn, opener))
            self._met_call |= tried.completed or "truncated_call" in tried.problems
            text = source.held(start)
            if tried.is_sound and not self._may_run_over(tried, text, ahead):
                if self._could_run(opener, tried):
                    self._runnable.append(text)
                ahead.pass_call()
                return True
            source.go_back(start)
            source.charge(_COST_OF_A_FAILURE)
        self._met_unfinished = True
        source.skip(opener)
        ahead.catch_up()
        ahead.read(opener)
        return False

    def _may_run_over(self, tried: DryRun, text: str, ahead: Quotes) -> bool:
        """Whether this is an unfinished example that took its quote's end for a part of itself."""
        tool, run = self._turn.body_format, ahead.code_run
        runs_to_the_end = not (tool.compiled.escapes_strings or tool.compiled.call_ends)
        if runs_to_the_end:
            return ahead.is_open
        if not run:
            return False
        if "repaired" in tried.problems and run in text:
            after = text.partition(run)[2]
            holds_a_call = any(one in after for one in (*self._openers, *self._turn.tools.declared))
            if holds_a_call or self._met_unfinished:  # or it is the inner part of one
                return True
        # The fence was opened for this call, whose one run closes it, and prose goes on from there.
        is_split = text.count(run) == 1 and re.search(rf"\n *{run} *\n\s*\w", text)
        return ahead.has_empty_fence and bool(is_split)

    def _could_run(self, opener: str, tried: DryRun) -> bool:
        turn = self._turn
        is_marked = turn.layout.channels or turn.layout.openers.kinds[opener] is Opener.MARKER
        return bool(is_marked) and turn.tools.known and "unknown_tool" not in tried.problems

    def _report_quoted(self) -> None:
        turn = self._turn
        if turn.reads_calls and (turn.layout.channels or not turn.is_drafting):
            for text in self._runnable:
                turn.output.report("quoted_call", _QUOTED, text)

    def _is_cut(self, found: str) -> bool:
        """A quote that was cut off might have closed, so its calls must not run."""
        if found == CUT and self._met_call:
            self._runnable.clear()
            message = "the output was cut off inside a quote, so the calls in it are text"
            self._turn.output.report("truncated_call", message, self._source.held())
        return found == CUT
