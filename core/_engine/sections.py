"""Reading the framing around calls, and handing each call's body to its grammar.

    <calls>   <call> ... </call>   <call> ... </call>   </calls>
    a section, which holds a call, and then another

A *block* is a section, or where the format has none, one call. A closer that is missing at the end
of a block is pending: the model may yet write it after some text, and it is then dropped there.
"""

from callsift._engine.supervision import supervise
from callsift._output.call import Call
from callsift._text import repairs
from callsift._text.faults import Malformed, Truncated
from callsift._text.source import ENDS, Reading, Source
from callsift._text.strays import sentence_goes_on
from callsift.grammars._base import ToolParser


def read_block(tool: ToolParser, source: Source, call: Call, prompted: str = "") -> Reading[None]:
    """Read from an opener through the calls that follow it without other text between.

    If the prompt ended in the opener, that is `prompted`, and reading starts just after it.
    """
    marks = tool.compiled
    found = prompted or (yield from source.peek(marks.framing))
    in_section = found in marks.section_starts
    if in_section:
        call.pending_closers = None
        if not prompted:
            source.skip(found)
        found = yield from _enter_section(tool, source, call)
        if not found:
            return
        prompted = ""
    elif tool.section_start and call.pending_closers is not marks.section_ends and not prompted:
        call.bare = not tool.section_optional
        call.repair(repairs.NO_SECTION_OPENER)
    while True:
        if found in marks.call_starts:
            if not prompted:
                source.skip(found)
            prompted = ""
            while (found := (yield from source.follow(marks.call_starts))) in marks.call_starts:
                if call.bare:  # a word that is repeated is just text
                    raise Malformed("expected a call")
                source.skip(found)
                call.repair(repairs.REPEATED_CALL_OPENER)
            if found in ENDS:
                raise Truncated
        yield from read_body(tool, source, call)
        if not (marks.section_ends or in_section):
            return
        has_no_marker = call.bare and call.is_unmarked and not in_section
        if has_no_marker:
            call.pending_closers = None
        else:
            call.pending_closers = marks.section_ends or None
        call_end = source.tell()
        found = yield from source.follow(marks.framing)
        found = found or (yield from tool.skip_strays(source, call, marks.framing))
        if found not in marks.call_starts:
            break
    if found in marks.section_ends:
        source.skip(found)
        call.pending_closers = None
    elif not marks.section_ends:  # the section ends with its last call
        call.strays.clear()
        source.seek(call_end)
    elif found in ENDS and in_section:
        source.skip_rest()
        call.repair(repairs.NO_SECTION_CLOSER)
    else:
        if in_section and found in marks.section_starts:
            call.repair(repairs.NO_SECTION_CLOSER)
        call.strays.clear()  # they are read again
        source.seek(call_end)
    # The last call is complete already. This reports what was wrong with the framing after it.
    if call.strays or call.needs_text:
        call.complete()


def read_body(tool: ToolParser, source: Source, call: Call) -> Reading[None]:
    """Return the grammar's `read_call`, under supervision if a plugin wrote it."""
    if tool.compiled.has_built_in_reader:
        return tool.read_call(source, call)
    return supervise(tool, source, call)


def _enter_section(tool: ToolParser, source: Source, call: Call) -> Reading[str]:
    """Read up to the first call and return what begins it, or nothing for an empty section."""
    marks = tool.compiled
    while (found := (yield from source.follow(marks.framing))) in marks.section_starts:
        source.skip(found)
        call.repair(repairs.REPEATED_SECTION_OPENER)
    found = found or (yield from tool.skip_strays(source, call, marks.call_starts))
    if found in marks.call_starts:
        return found
    if not found and tool.takes_object(char := (yield from source.ahead(1))):
        return char
    if not (call.waits or call.drifted):
        stray, marker = "", found
        if found not in marks.section_ends:
            stray, marker = yield from source.until(marks.stray_ends, source.limits.header_size)
        # Unlike "It writes <calls> and then <call> for each", which only mentions them.
        if (
            marker in marks.framing
            and call.mentioned
            and (yield from sentence_goes_on(source, marker))
        ):
            raise Malformed("expected a call")
        if found in marks.section_ends:
            source.skip(found)
            call.set_aside("", "a section holds no call")
            return ""
        if marker in marks.call_starts:
            call.set_aside(stray, "a section holds text before its first call")
            return marker
    if found in ENDS:
        raise Truncated
    raise Malformed("expected a call")
