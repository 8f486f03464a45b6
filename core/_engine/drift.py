"""Calls that are not written in the format's own way. A declared tool's name must vouch for them.

{"name": "dim", "arguments": {}}                    no opener
<tools>{"name": "dim", "arguments": {}}</tools>     another wrapper
<tool_call><function=dim></function></tool_call>    a sibling's body
"""

from callsift._engine.sections import read_block, read_body
from callsift._output.call import Call
from callsift._output.read_call import Wait
from callsift._text import repairs
from callsift._text.faults import Unreadable
from callsift._text.source import Reading, Source
from callsift._text.strays import TAG, is_call_opener, next_stray_closer
from callsift.grammars._base import ToolParser

_MOST_WRAPPERS = 2  # a section, and a call in it


def read_drifted(formats: tuple[ToolParser, ...], source: Source, call: Call) -> Reading[bool]:
    """Read such a call from held text. Return False, back at the start, if none is named there."""
    start, tool = source.tell(), formats[0]
    for wrappers in range(_MOST_WRAPPERS + 1):
        if not source.may_reread:
            break
        for other in formats:
            if (
                yield from _read_as(other, source, call, may_open=wrappers > 0 or other is not tool)
            ):
                yield from _close_wrappers(tool, source, call, wrappers)
                return True
        if not (yield from _skip_wrapper(tool, source)):
            break
    source.go_back(start)
    return False


def _read_as(tool: ToolParser, source: Source, call: Call, *, may_open: bool) -> Reading[bool]:
    marks = tool.compiled
    here, held_from, pending_closers, wait = (
        source.tell(),
        source.start,
        call.pending_closers,
        call.wait,
    )
    call.bare = False
    opener = yield from source.peek(marks.openers)
    if opener in marks.openers:
        if not may_open:
            return False
        reader = read_block(tool, source, call)
        if marks.is_control_marker(opener) and wait is Wait.LINE_END:
            call.wait = Wait.NOTHING
    elif (yield from tool.begins_body(source, call)):
        reader = read_body(tool, source, call)
    else:
        return False
    call.drifted = True
    call.repair(repairs.DRIFTED)
    try:
        yield from reader
    except Unreadable:
        if call.name or source.start != held_from:
            raise
        call.abort()
        call.wait = wait
        source.go_back(here)
        return False
    finally:
        call.pending_closers = (
            pending_closers  # no closer is due for an opener that the model never wrote
        )
    return True


def _skip_wrapper(tool: ToolParser, source: Source) -> Reading[bool]:
    marks = tool.compiled
    tag = yield from source.peek(marks.openers)
    if tag not in marks.openers:
        if (yield from source.ahead(1)) in ("<", "["):
            tag = yield from source.match(TAG)
        else:
            tag = ""
        # An opener that `peek` did not find is one that the ids show to be text.
        if tag in marks.openers or not is_call_opener(tag):
            return False
    source.skip(tag)
    yield from source.skip_space()
    return True


def _close_wrappers(tool: ToolParser, source: Source, call: Call, count: int) -> Reading[None]:
    """Step over the wrappers' closers, if the body's own reader has left them."""
    marks = tool.compiled
    for _ in range(count):
        closer = yield from next_stray_closer(
            source, marks.own_closers, marks.openers, brackets=False
        )
        if not closer:
            break
        if closer not in marks.own_closers:
            call.repair(repairs.OTHER_WRAPPER)
    call.complete()
