"""Running a grammar's reader at an opener, and giving the text back if it finds no call.

The source holds the text from the opener on. If the reader raises, what that text becomes depends
on whether a call was *meant*:

    <tool_call>{"name": "dim", oops       meant: content, and a `malformed_call` problem
    <tool_call>{"name": "dim", "argu      meant, and the output ends: only a `truncated_call`
    {"name": "Fern", "age": 3}            not meant: plain content

Reading goes on from where the fault was, so no text is read twice. A call that breaks before it has
a name is first tried again in the formats that the model may have slipped into.
"""

import sys
from contextlib import suppress

from callsift._engine.choosing import choose_format, pass_over
from callsift._engine.drift import read_drifted
from callsift._engine.sections import read_block
from callsift._engine.turn import Turn
from callsift._output.quotes import Quotes
from callsift._text.faults import LimitExceeded, Malformed, PluginFault, Truncated, Unreadable
from callsift._text.markers import markers
from callsift._text.source import STOP, Reading
from callsift._text.surplus import next_surplus


def read_calls(turn: Turn, opener: str, *, is_prompted: bool = False) -> Reading[str]:
    """Read the calls that `opener` begins. If they prove to be plain text, return that."""
    if not is_prompted and not (yield from choose_format(turn, opener)):
        pass_over(turn, opener)
        return ""
    source, output, tool, call = turn.source, turn.output, turn.body_format, turn.call
    call.bare, call.mentioned = turn.layout.is_bare(opener), output.prose.mentions
    call.drafted = turn.is_drafting
    if not call.drafted:
        output.reject_drafts()
    if call.owed is tool._call_ends:
        call.owed = None
    source.hold()
    opened_at = source.start
    fault = yield from attempt(turn, read_block(tool, source, call, opener * is_prompted))
    if fault and source.start == opened_at and _may_have_drifted(turn, fault):
        fault = yield from _retry_as_drifted(turn, fault)
    if not fault:
        yield from end_calls(turn)
        return ""
    if source.tell() == opened_at and not is_prompted:  # or the opener would be tried again
        source.skip(opener[0])
    is_text = call.bare and not call.evident and isinstance(fault, Malformed)
    text = recover(turn, fault)
    return text if is_text else ""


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
    call = turn.call
    if call.name or call.mentioned or isinstance(fault, PluginFault):
        return False
    return bool(turn.tools.declared) and not (call.bare and turn.output.prose.visible)


def _retry_as_drifted(turn: Turn, fault: Unreadable) -> Reading[Unreadable | None]:
    """Read the held text again in the other formats. If none names a call, `fault` stands."""
    source, call = turn.source, turn.call
    start, failed_at, state = source.start, source.tell(), (call.bare, call.evident)
    call.abort()
    source.seek(start)
    later_fault = yield from attempt(turn, read_drifted(turn.layout.formats, source, call))
    if call.name or source.start != start:
        return later_fault
    call.abort()
    call.bare, call.evident = state
    source.seek(failed_at)
    return later_fault if isinstance(later_fault, PluginFault) else fault


def end_calls(turn: Turn) -> Reading[None]:
    """Put the surplus closers that directly follow a call on a problem, and stop holding."""
    source, output, call = turn.source, turn.output, turn.call
    wanted = turn.layout.wanted_after_call(output.in_reasoning, call.owed)
    closers, strays = turn.body_format._own_closers, []
    turn.kept_call, turn.found = False, turn.layout.tool
    source.hold()
    end = source.start
    with suppress(LimitExceeded):
        while stray := (yield from next_surplus(source, closers, wanted)):
            if call.drafted and len(stray) == 1:  # a bracket may well be part of the thought
                break
            strays.append(stray)
            end = source.tell()
    source.seek(end)
    if strays:
        call._strays.append("".join(strays))
        call.complete()
    source.release()


def recover(turn: Turn, fault: Unreadable) -> str:
    """Give up the call being read, keeping its text. Reading goes on where it stopped."""
    source, output, call = turn.source, turn.output, turn.call
    if cut := isinstance(fault, Truncated):
        source.skip_rest()
    if output.in_reasoning:
        _return_to_closer(turn)
    text = source.held()
    source.release()
    meant = call.evident or not (call.bare or (cut and call.mentioned and source.ending == STOP))
    drafted, had_begun = (
        call.drafted,
        bool(call.name or any(call.pieces) or call.arguments.tell() > 1),
    )
    call.abort()
    if (meant and not drafted) or isinstance(fault, PluginFault):
        output.report(fault.code, str(fault), text)
    if cut and meant and not output.in_reasoning:
        output.content.trim()
        output.attempted = True
    else:
        output.say(text)
    if not output.in_reasoning:
        turn.kept_call = turn.kept_call or turn.body_format._openers.count(text) > 0
        if meant and had_begun:
            _expect_remains(turn, text)
    return text


def _expect_remains(turn: Turn, text: str) -> None:
    """Note the closers that a broken call has left to come. Calls before them are its data."""
    tool, quotes = turn.body_format, Quotes()
    if tool is turn.layout.tool:
        starts, ends = tool._outer_pair
        quotes.broken_calls = max(starts.count(text) - ends.count(text), 0)
    turn.output.content.quotes = quotes


def _return_to_closer(turn: Turn) -> None:
    """Undo the reading of a broken call in reasoning that ran over the block's closer."""
    if turn.source.rewind_to(markers(*turn.reasoning_closers)):
        turn.drafts_allowed = False  # so that no text is read a third time
