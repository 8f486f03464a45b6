"""Deciding whether a call that begins here counts, and what it must wait for.

A marker such as `<tool_call>` announces a call anywhere. Without one, a call must *stand alone*:

    dim(pct=40)                        it opens the reply or follows a call: its line must end
    On it.\\n{"name": "dim", ...}       it begins a line after prose: only calls may follow it
    Send {"name": "dim", ...} to it.   anywhere else it is text

`Output` does the waiting. Nothing counts after a tool result that the model wrote itself.
"""

from contextlib import suppress

import regex

from callsift._declare.openers import Opener
from callsift._engine.turn import Turn
from callsift._output.read_call import Wait
from callsift._text.faults import LimitExceeded
from callsift._text.source import Reading
from callsift._text.strays import sentence_goes_on

# An attempt must be paid for with so many characters of the output.
_EFFORT, _EFFORT_WITH_A_NAME, _FREE_EFFORT = 16, 48, 8192
_DATA = regex.compile(r"\s*+(?:\{|\[[^A-Z])|\w")


def wait_for(turn: Turn, opener: str) -> Wait | None:
    """Return what a call with this opener, or with none, waits for here. None if it is text."""
    output, prose, tool = turn.output, turn.output.prose, turn.body_format
    kind = turn.layout.openers.kinds.get(opener, Opener.BARE_AT_START)
    if turn.is_drafting:
        return Wait.TURN_END
    if kind is Opener.MARKER or (
        turn.pending_closers is tool.compiled.section_ends and opener in tool.compiled.call_starts
    ):
        wait = Wait.NOTHING
    elif turn.is_routed_to_user or turn.has_answer_format:
        return None
    elif output.follows_call or not prose.visible:
        if output.follows_call and output.waiting:
            wait = output.wait
        else:
            wait = Wait.LINE_END
    elif kind is Opener.WORD:
        wait = Wait.TURN_END if prose.mentions else Wait.LINE_END
    elif kind is Opener.BARE and _may_follow_prose(turn, opener):
        wait = Wait.TURN_END
    else:
        return None
    if has_calls_ended(turn):
        return None
    return wait


def _may_follow_prose(turn: Turn, opener: str) -> bool:
    prose = turn.output.prose
    if turn.effort is None or not turn.tools.known:
        return False
    turn.has_broken_call = turn.has_broken_call and prose.quotes.follows_broken_call
    runs_on = prose.ends_sentence and turn.layout.openers.runs_on
    if turn.opens_with_a_word and opener[0].isalnum():
        runs_on = not prose.mentions
    if not (prose.at_line_start or runs_on or turn.has_broken_call):
        return False
    return not prose.quotes.quotes_a_last_call


def count_attempt(turn: Turn, *, had_name: bool) -> None:
    """Stop trying the lines after prose if the model repeats what only looks like a call."""
    if turn.effort is None:
        return
    turn.effort += _EFFORT_WITH_A_NAME if had_name else _EFFORT
    if turn.effort > _FREE_EFFORT + turn.source.tell():
        turn.effort = None
        message = "too many lines have begun as a call without a marker does, so the rest are text"
        turn.output.report("limit_exceeded", message, "")


def read_result_marker(turn: Turn, marker: str) -> Reading[None]:
    """Pass on what may begin a tool's result. If it does, the calls are over."""
    if (yield from _begins_result(turn, marker)):
        end_at_result(turn, marker)
    turn.keep_as_text(marker)


def end_at_result(turn: Turn, markup: str) -> None:
    """Make text of all later calls. Without a call before it or after it, no harm is reported."""
    if turn.reads_calls and turn.invented_result is None and not turn.output.defers_calls:
        turn.invented_result, turn.kept_call = markup, True
        turn.output.end_line()
        if turn.output.attempted or turn.output.follows_call:
            has_calls_ended(turn)


def has_calls_ended(turn: Turn) -> bool:
    """Tell whether a result has come, and report it the first time that this matters."""
    markup = turn.invented_result
    if markup:
        message = "the model wrote a tool's result itself, so the calls from there on are text"
        turn.output.report("invented_result", message, markup)
        turn.invented_result = ""
    return turn.invented_result is not None


def _begins_result(turn: Turn, marker: str) -> Reading[bool]:
    """Tell a result from a mention, such as "It comes in <tool_response> tags"."""
    source, prose = turn.source, turn.output.prose
    if not turn.reads_calls or turn.is_drafting:
        return False
    if turn.output.follows_call:
        return True
    if prose.quotes.is_quoted_line or prose.quotes.is_open:
        return False
    source.hold()
    is_result = False
    with suppress(LimitExceeded):
        is_result = not (prose.mentions or (yield from sentence_goes_on(source, marker)))
        source.skip(marker)
        is_result = is_result or bool((yield from source.match(_DATA)))
    source.seek(source.start)
    source.release()
    return is_result
