"""Running a grammar's reader at an opener, and giving the text back if it finds no call.

The source holds the text from the opener on. If the reader raises, what that text becomes depends
on whether a call was *meant*:

    <tool_call>{"name": "dim", oops       meant: content, and a `malformed_call` problem
    <tool_call>{"name": "dim", "argu      meant, and the output ends: only a `truncated_call`
    {"name": "Fern", "age": 3}            not meant: plain content

After a call that was meant, reading goes on from where the fault was, so no text is read twice. One
that breaks before it has a name is first tried again in the formats that the model may have slipped
into.
"""

import sys
from contextlib import suppress

from callsift._engine.choosing import choose_format, pass_over
from callsift._engine.drift import read_drifted
from callsift._engine.sections import read_block
from callsift._engine.turn import Turn
from callsift._events import Problem
from callsift._output.quotes import Quotes
from callsift._output.read_call import Wait
from callsift._text.faults import (
    LimitExceeded,
    Malformed,
    PluginFault,
    TooManyCalls,
    Truncated,
    Unreadable,
)
from callsift._text.markers import markers, union
from callsift._text.repairs import DRIFTED
from callsift._text.source import STOP, Reading
from callsift._text.strays import next_stray_closer


def read_calls(
    turn: Turn, opener: str, wait: Wait = Wait.NOTHING, *, is_prompted: bool = False
) -> Reading[bool]:
    """Read the calls that begin here, with `opener` or with none.

    Return False, having moved nowhere, if text without a marker proves to be no call.
    """
    layout = turn.layout
    if opener and not is_prompted and not (yield from choose_format(turn, opener)):
        if not turn.layout.is_bare(opener):
            pass_over(turn, opener)
            return True
        opener = ""
    source, output, tool, call = turn.source, turn.output, turn.body_format, turn.call
    call.bare, call.mentioned = turn.layout.is_bare(opener), output.prose.mentions
    call.drafted, call.wait = turn.is_drafting, wait
    if not call.drafted:
        output.reject_reasoning_drafts()
        if wait is Wait.NOTHING:
            output.end_line()
    if opener and call.pending_closers is tool.compiled.call_ends:
        call.pending_closers = None
    source.hold()
    opened_at = source.start
    fault: Unreadable | None = Malformed("expected a call")
    if opener:
        reader = read_block(tool, source, call, opener if is_prompted else "")
        fault = yield from attempt(turn, reader)
    if fault and source.start == opened_at and _may_have_drifted(turn, fault):
        fault = yield from _retry_as_drifted(turn, fault)
    if not fault:
        yield from end_calls(turn)
        return True
    if _is_only_text(turn, fault) and not is_prompted:
        call.abort()
        source.go_back(source.start)
        source.release()
        has_read_calls = source.start != opened_at  # before the one that proved to be text
        if not has_read_calls:  # so it has shown no format either
            turn.change_layout(layout)
        return has_read_calls
    if source.tell() == opened_at and not is_prompted:  # or the opener would be tried again
        source.skip((yield from source.ahead(1)))
    recover(turn, fault)
    return True


def _is_only_text(turn: Turn, fault: Unreadable) -> bool:
    """Whether no call was meant, so that what was read is better read again as prose."""
    call = turn.call
    if isinstance(fault, PluginFault):
        return False
    if not (call.bare or call.is_unmarked):
        return turn.source.may_reread and _has_run_into_a_call(turn)
    if not turn.source.may_reread:  # then only if there is nothing to read again
        return turn.source.tell() == turn.source.start
    may_be_quoted = (
        call.wait is Wait.TURN_END and call.is_meant and turn.output.prose.quotes.is_open
    )
    return may_be_quoted or not call.is_meant


def _has_run_into_a_call(turn: Turn) -> bool:
    """Whether an opener that began nothing has taken another format's call for its header."""
    call, text = turn.call, turn.source.held()
    name, arguments = call.so_far
    if call.is_meant or name or arguments != "{":
        return False
    others = union(turn.layout.openers.own - turn.body_format.compiled.openers)
    at, opener = others.find(text, 1, len(text))
    ends_in_half_an_opener = at < len(text)
    return bool(opener) or (call.mentioned and ends_in_half_an_opener)


def attempt(turn: Turn, reader: Reading[object]) -> Reading[Unreadable | None]:
    """Run a reader of calls, and return the fault that stopped it, if one did."""
    try:
        yield from reader
    except Unreadable as fault:
        return fault.with_traceback(None)
    except RecursionError:
        return LimitExceeded("recursion", sys.getrecursionlimit())
    except Warning:  # the caller has asked for warnings to be raised
        raise
    except Exception as error:  # its message might quote the model
        turn.call.pieces.clear()
        return PluginFault(turn.layout.tool, f"raised {type(error).__name__}")
    return None


def _may_have_drifted(turn: Turn, fault: Unreadable) -> bool:
    """Whether what the format's reader could not name may be a call in another format."""
    call, output = turn.call, turn.output
    if call.name or isinstance(fault, PluginFault) or not turn.tools.declared:
        return False
    return not call.bare or output.follows_call or not output.prose.visible


def _retry_as_drifted(turn: Turn, fault: Unreadable) -> Reading[Unreadable | None]:
    """Read the held text again in the other formats. If none names a call, `fault` stands."""
    source, call = turn.source, turn.call
    start, failed_at = source.start, source.tell()
    state = call.bare, call.is_meant, call.mentioned
    call.abort()
    source.seek(start)
    later_fault = yield from attempt(turn, read_drifted(turn.layout.formats, source, call))
    if call.name or source.start != start:
        return later_fault
    call.abort()
    call.bare, call.is_meant, call.mentioned = state
    source.seek(failed_at)
    if isinstance(later_fault, PluginFault):
        return later_fault
    return fault


def end_calls(turn: Turn) -> Reading[None]:
    """Put the stray closers that directly follow a call on a problem, and stop holding."""
    source, output, call = turn.source, turn.output, turn.call
    wanted = turn.layout.wanted_after_call(output.in_reasoning, call.pending_closers)
    closers, strays = turn.body_format.compiled.own_closers, []
    turn.kept_call, turn.found = False, turn.layout.tool
    source.hold()
    end = source.start
    with suppress(LimitExceeded):
        brackets = call.wait is not Wait.TURN_END
        while stray := (yield from next_stray_closer(source, closers, wanted, brackets=brackets)):
            strays.append(stray)
            end = source.tell()
    source.seek(end)
    if strays:
        call.strays.append("".join(strays))
        call.complete()
    source.release()
    # A reader may take the end of the line for part of its call. A real closer is as good.
    line_ends = turn.body_format.compiled.line_ends
    if output.waiting and output.last_drafted.rstrip(" \t").endswith(line_ends):
        output.end_line()


def recover(turn: Turn, fault: Unreadable) -> None:
    """Give up the call being read, keeping its text. Reading goes on where it stopped."""
    source, output, call = turn.source, turn.output, turn.call
    is_cut = isinstance(fault, Truncated)
    if is_cut:
        source.skip_rest()
    is_reasoning = _stays_in_reasoning(turn)
    text = source.held()
    source.release()
    if output.doubt and markers(*turn.reasoning_closers).count(text):
        output.close_doubt("")  # the call may be a draft that has run over it

    # All that is to be known of the call must be read before `abort` forgets it.
    meant = _was_meant(turn, is_cut=is_cut)
    is_dropped = is_cut and meant and not (is_reasoning or _may_be_prose(turn))
    is_reported = (meant and not call.drafted) or isinstance(fault, PluginFault)
    is_next_call = is_dropped or call.name in turn.tools.declared
    has_arguments = any(call.pieces) or call.arguments.tell() > len("{")
    had_begun = bool(call.name) or has_arguments
    is_unmarked = call.is_unmarked
    call_id, so_far = call.sent_id, call.so_far
    call.abort()
    if isinstance(fault, TooManyCalls):
        turn.effort = None
    if is_next_call:  # so the line held only calls, and the earlier ones stay
        output.end_line()
    if is_reported:
        output.report_broken(Problem(fault.code, str(fault), text, call_id), *so_far)
    if is_dropped:
        output.reject_drafts()
        output.content.trim()
        output.attempted = True
    else:
        output.say(text)
    if not is_reasoning:
        turn.kept_call = turn.kept_call or turn.body_format.compiled.openers.count(text) > 0
        if meant and had_begun:
            _expect_remains(turn, text)
            turn.has_broken_call = is_unmarked


def _stays_in_reasoning(turn: Turn) -> bool:
    """Tell whether a broken call stands in reasoning, and if so go back to any closer in it."""
    output = turn.output
    if output.in_reasoning:
        _return_to_closer(turn)
        return True
    if output.doubt and output.doubt.is_open and turn.drafts_allowed:
        return _return_to_closer(turn)
    return False


def _was_meant(turn: Turn, *, is_cut: bool) -> bool:
    """A marker shows that a call was, unless it is only the last word of a sentence."""
    call = turn.call
    if call.is_meant:
        return True
    is_last_word = is_cut and call.mentioned and turn.source.ending == STOP
    return not (call.bare or is_last_word)


def _may_be_prose(turn: Turn) -> bool:
    """Whether a call without a marker may have got to the end only by taking prose for a value."""
    call, source = turn.call, turn.source
    if call.is_unmarked and call.drifted and source.ending == STOP and not source.may_be_cut:
        return True
    return call.is_unmarked and any(repair != DRIFTED for repair in call.repairs)


def _expect_remains(turn: Turn, text: str) -> None:
    """Note the closers that a broken call has left to come. Calls before them are its data."""
    tool, quotes = turn.body_format, Quotes.after_call()
    if tool is turn.layout.tool:
        starts, ends = tool.compiled.outer_pair
        quotes.broken_calls = max(starts.count(text) - ends.count(text), 0)
    turn.output.content.quotes = quotes
    quotes.follows_broken_call = True


def _return_to_closer(turn: Turn) -> bool:
    """Undo the reading of a broken call in reasoning that ran over the closer. Tell if one did."""
    has_run_over = turn.source.rewind_to(markers(*turn.reasoning_closers))
    if has_run_over:
        turn.drafts_allowed = False  # so that no text is read a third time
    return has_run_over
