"""Reading a raw value up to its end, which `readings.py` decides where tags leave a doubt.

From the first doubtful tag, the text is only looked over, and nothing is written. Once one reading
is left, the source goes back, and the value is written as far as that reading says.
"""

from typing import Protocol

from callsift._output.call import Call
from callsift._text import repairs
from callsift._text.faults import LimitExceeded, Malformed, Truncated
from callsift._text.markers import Markers
from callsift._text.source import CUT, Reading, Source
from callsift.grammars._base import ToolParser
from callsift.grammars._values.raw import RawValue
from callsift.grammars._values.readings import Kind, Outcome, Readings, Tag

_COST_OF_A_TAG = 64  # characters of rereading
_REREADS_OF_TAGS = 3  # what it costs to weigh a stretch of them once more


class Lexer(Protocol):
    """A grammar's view of the text in and after one value."""

    stops: Markers  # all that can begin a tag

    def readings(self) -> Readings:
        """Return the readings of the call, before the value's first tag."""

    def next_tag(self) -> Reading[Tag | None]:
        """Step over the next tag, or return None at the end. Text is reported before it is read."""


def read_doubtful_value(source: Source, call: Call, value: RawValue, lexer: Lexer) -> Reading[bool]:
    """Read on from a value's first tag through its closer, streaming whatever must be data.

    Return False if it has no closer.
    """
    readings = lexer.readings()
    while True:
        start = source.tell()
        outcome = yield from _look_ahead(source, call, lexer, readings)
        if outcome is not None:
            break
        value.write(source.held(start))
        yield from value.scan(source)
    assert outcome.end is not None
    source.go_back(outcome.end.start)
    text = source.held(start)
    if text:
        value.write(text)
    if outcome.doubt:
        call.repair(outcome.doubt)
    if outcome.end.kind is Kind.VALUE_END:
        source.seek(outcome.end.end)
    else:
        call.repair(repairs.NO_VALUE_CLOSER)
    return outcome.end.kind is Kind.VALUE_END


def _look_ahead(
    source: Source, call: Call, lexer: Lexer, readings: Readings
) -> Reading[Outcome | None]:
    """Return the reading that wins, or None as soon as all that was read proves to be data."""
    try:
        while tag := (yield from lexer.next_tag()):
            if tag.kind in (Kind.SECTION, Kind.CALL):
                # The next call begins. If every tag so far is matched, there is no need to go on.
                leader = readings.leader_past_call()
                if leader and (not leader.cost or source.should_economize):
                    return leader
            if tag.kind is Kind.TEXT and not tag.is_mention:
                wanted = call.wanted_after
                tag.follows_calls = (yield from source.peek(wanted)) in wanted
            readings.take(tag)
            # A dry run's work is thrown away, and may be done again and again.
            if source.is_fork:
                source.charge(_COST_OF_A_TAG)
            if tag.kind is Kind.TEXT:
                if readings.value_goes_on:
                    return None
                yield from source.scan(lexer.stops, len)
    except LimitExceeded:  # a long answer after a call must not cost the call
        leader = readings.leader_past_call()
        if not (leader and source.may_reread):
            raise
        return leader
    outcome = readings.finish(is_cut=source.ending == CUT)
    if outcome.end is None:
        raise Truncated
    if not outcome.is_clean:
        source.skip_rest()
        # Later calls are lost with it, unless it plainly has its closer: they may be its data.
        end = outcome.sure_call_end
        if end and source.ending != CUT and not source.should_economize:
            source.charge((source.tell() - end) * _REREADS_OF_TAGS)
            source.go_back(end)
        raise Malformed("expected the tags in a value to have one reading")
    if not source.may_reread:
        raise LimitExceeded("rereading", source.tell() - source.start)
    call.rest_is_matched = outcome.sure_call_end is not None
    return outcome


def call_plainly_ends(tool: ToolParser, source: Source, call: Call) -> Reading[bool]:
    """Having read a call's closer, tell whether what follows can be no more of a value.

    That is the end of the turn, the next call, or another marker such as `</think>`. After prose,
    the closers may yet prove to be part of a file.
    """
    marks = tool.compiled
    # A dry run's call stands in a quote, and a call without an opener has a message of its own.
    if source.is_fork or not marks.openers or call.rest_is_matched or source.should_economize:
        return True
    try:
        found = yield from source.follow(marks.framing)
        if found in marks.section_ends:
            source.skip(found)
        elif found:
            return True
        return bool((yield from source.follow(call.wanted_after)))
    except LimitExceeded:  # the call is whole, whatever comes after it
        return True
