"""Reading the header that stands before each message of a channel format.

    <|end|><|start|>assistant<|channel|>commentary to=functions.dim<|message|>

A header is *due* at the start of the output and after a message's end. There it counts even if it
is garbled. Anywhere else it must be made of nothing but fields, or it is text.
"""

from dataclasses import dataclass

from callsift._engine.turn import Turn
from callsift._events import Problem
from callsift._text import repairs
from callsift._text.faults import LimitExceeded
from callsift._text.source import CUT, ENDS, STOP, Reading, Source
from callsift.grammars._channels import ChannelParser


@dataclass(slots=True)
class Header:
    """Where a message goes."""

    start: int = 0
    channel: str = ""
    recipient: str = ""
    author: str = ""  # if that is a tool
    opens_call: bool = False  # it ends at the body's own opener


def open_body_in(tool: ChannelParser, prompt: str) -> int:
    """Return where a header ends whose message the prompt leaves open, or -1."""
    opened = max(prompt.rfind(marker) for marker in tool.compiled.message_starts)
    if opened < 0 or any(marker in prompt[opened:] for marker in tool.compiled.boundaries):
        return -1
    return opened


def prompt_header(tool: ChannelParser, source: Source, prompt: str) -> Header | None:
    """Return the header of the message that the prompt leaves open, if it does."""
    opened = open_body_in(tool, prompt)
    if opened < 0:
        return None
    starts = [prompt.rfind(marker, 0, opened) for marker in tool.compiled.message_ends]
    header = prompt[max(*starts, opened - source.limits.header_size, 0) :]
    return _parse_header(tool, source, header, whole=True)[0]


def read_boundary(
    tool: ChannelParser, turn: Turn, marker: str, *, keep_marker: bool = False
) -> Reading[Header | None]:
    """Read from `marker` to the next body, and go on holding. With no header, it is text."""
    marks = tool.compiled
    source, output = turn.source, turn.output
    source.hold()
    # A call's reader may have taken its message's end marker already.
    is_due = not marker or marker in marks.message_ends or output.follows_call
    found = ""
    try:
        found = yield from source.follow(marks.between_messages)
        for _ in range(2):  # the end of a message, then perhaps the end of the turn
            if found in marks.message_ends:
                source.skip(found)
                found = yield from source.follow(marks.between_messages)
        if found in ENDS and source.pos == source.end:
            output.say(marker if keep_marker else "")
            source.release()
            return None
        is_due = is_due and (found in marks.header_starts or found in ENDS)
        header = yield from _read_header(tool, turn, is_due)
        if header:
            output.say(marker if keep_marker else "")
            return header
        source.seek(source.start + len(marker))
    except LimitExceeded as fault:  # all that was read is text, and is not read again
        source.seek(max(source.tell(), source.start + len(marker)))
        if is_due and found in marks.header_starts:
            output.report(fault.code, str(fault), source.held())
    output.say(source.held())
    source.release()
    return None


def _read_header(tool: ChannelParser, turn: Turn, is_due: bool) -> Reading[Header | None]:
    """Read a header. One that stands where a header is due counts even if it is garbled."""
    marks = tool.compiled
    source, start = turn.source, turn.source.tell()
    if is_due:
        text, marker = yield from source.until(marks.header_stops, source.limits.header_size)
    else:
        text, marker = yield from _read_fields(tool, source)
    opens_call = marker in marks.call_starts
    if opens_call:
        marker = ""
    elif marker not in marks.message_starts:
        if not is_due:
            return None
        return (yield from _repair_header(tool, turn, text, marker))
    header, size = _parse_header(tool, source, text + marker, whole=is_due)
    if size < len(text + marker):
        if not is_due:
            return None
        turn.output.report("repaired", repairs.UNKNOWN_IN_HEADER, text + marker)
    source.skip(marker)
    header.start, header.opens_call = start, opens_call
    return header


def _read_fields(tool: ChannelParser, source: Source) -> Reading[tuple[str, str]]:
    """Read what may be a header or prose, giving up at the first word that is no field."""
    text = ""
    while True:
        word, marker = yield from source.header(tool.compiled.word_stops, used=len(text))
        text += word
        if marker != " " or _parse_header(tool, source, word)[1] < len(word):
            return text, marker
        source.skip(marker)
        text += marker


def _repair_header(
    tool: ChannelParser, turn: Turn, text: str, marker: str
) -> Reading[Header | None]:
    """Make what can be made of a header that has no end marker."""
    source = turn.source
    header, size = _parse_header(tool, source, text)
    if marker == CUT:
        source.skip_rest()
        problem = Problem("truncated_call", "the output ended inside a header", source.held())
        if tool.compiled.is_tool(header.recipient):
            turn.output.report_broken(problem, "", "{")
        else:
            turn.output.report(problem.code, problem.message, problem.text)
        return Header()
    header.start = source.tell() - len(text)
    if marker == STOP and size == len(text) and not header.recipient:  # nothing more came
        return header
    if not marker and size == len(text):
        raise LimitExceeded("header_size", source.limits.header_size)
    is_ended = marker in tool.compiled.message_ends
    if is_ended and (yield from _is_garbled(tool, source, header, text[size:])):
        turn.output.report("stray_marker", "a header is garbled, and has no message", text)
        return Header(channel=header.channel)
    if not (header.channel or header.recipient or (is_ended and size)):
        return None
    source.seek(header.start + size)
    turn.output.report("repaired", repairs.NO_HEADER_END, text[:size])
    if (yield from source.ahead(1)) == " ":
        source.skip(" ")
    return header


def _is_garbled(tool: ChannelParser, source: Source, header: Header, rest: str) -> Reading[bool]:
    """Whether a message is all header, where `rest` is what follows the header's fields.

    `<|channel|>commentary?<|end|>` is, and `<|channel|>final 42<|end|>` is not.
    """
    marks = tool.compiled
    if rest.strip() and not (header.recipient or any(char.isalnum() for char in rest)):
        return not (header.channel and rest[0].isspace())
    mark = source.tell()
    source.skip((yield from source.peek(marks.message_ends)))
    starts_again = (yield from source.follow(marks.header_starts)) in marks.header_starts
    source.seek(mark)
    has_words = rest[:1].isspace() or len(rest.split()) > 1
    return starts_again and not (has_words and (header.channel or header.recipient))


def _parse_header(
    tool: ChannelParser, source: Source, text: str, whole: bool = False
) -> tuple[Header, int]:
    """Return a header's routing, and how much of `text` its fields account for.

    Fields are read up to the first other text, or with `whole`, past it.
    """
    header, size, end = Header(), 0, 0
    for field in source.patterns.find_all(tool.header_field, text):
        if field.start() > end and not text[end : field.start()].isspace():
            if not whole:
                break
            size -= field.start() - end
        size, end = size + field.end() - end, field.end()
        groups = field.groupdict()
        if header.recipient and groups.get("recipient") not in (None, header.recipient):
            size -= 1  # the first recipient is then text that nothing accounts for
        header.author = groups.get("author") or header.author
        header.channel = groups.get("channel") or header.channel
        header.recipient = groups.get("recipient") or header.recipient
    if text[end:].isspace():
        size += len(text) - end
    return header, size
