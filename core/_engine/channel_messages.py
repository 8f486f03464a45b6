"""The engine's loop for a turn that is made of messages: a header, then a body, again and again.

    <|channel|>analysis<|message|>Too bright.<|end|>     reasoning, by its channel
    <|start|>assistant to=functions.dim<|message|>{...}  a call, by its recipient

The prompt has begun the first header, so the output starts inside one.
"""

from contextlib import suppress
from functools import partial

from callsift._engine.attempts import attempt, end_calls, recover
from callsift._engine.choosing import choose_by_body
from callsift._engine.examples import ExampleReader
from callsift._engine.headers import Header, prompt_header, read_boundary
from callsift._engine.mentions import is_mentioned
from callsift._engine.opening import read_at_opener, read_opening
from callsift._engine.sections import read_block
from callsift._engine.standing import end_at_result, has_calls_ended, read_result_marker
from callsift._engine.turn import OFFER, Turn
from callsift._output.call import Call
from callsift._output.quotes import Quotes
from callsift._output.read_call import Wait
from callsift._text import repairs
from callsift._text.faults import LimitExceeded, Malformed
from callsift._text.source import ENDS, Reading, Source
from callsift.grammars._channels import ChannelParser
from callsift.grammars._values.json import read_all, read_json_arguments


def begin_messages(
    tool: ChannelParser, turn: Turn, prompt: str, thinking: bool | None
) -> Reading[None]:
    """Set the starting state, and return the reader of the whole turn."""
    header = prompt_header(tool, turn.source, prompt)
    if header is not None:
        _open_prose(tool, turn, header)
    elif thinking and not prompt:
        turn.output.open_reasoning()
    else:
        turn.opens_plainly = True
    return _read_messages(tool, turn, in_header=header is None)


def read_messages(turn: Turn) -> Reading[None]:
    """Read the rest of a turn that has proved to be made of messages, from a header on."""
    assert turn.layout.channels is not None
    turn.found = turn.layout.channels
    turn.output.end_doubt()
    turn.output.content.forget_blank()
    turn.output.content.trim()
    return _read_messages(turn.layout.channels, turn, in_header=True)


def _read_messages(tool: ChannelParser, turn: Turn, *, in_header: bool) -> Reading[None]:
    if in_header:
        header = yield from read_boundary(tool, turn, "")
    else:
        header = None
    output, left_as_text = turn.output, False
    while True:
        if header is not None:
            left_as_text = yield from _route(tool, turn, header)
        while not output.prose.visible or output.follows_call:
            if not (yield from read_opening(turn, tool.compiled.prose_stops)):
                break
        if output.in_reasoning:
            marks = tool.compiled.boundaries
        else:
            marks = tool.compiled.prose_stops
        marker = yield from turn.read_prose(marks)
        if marker in ENDS:
            return
        output.end_line()
        may_be_word = output.prose.mentions and marker not in tool.compiled.message_ends
        begins_text = marker in tool.compiled.message_starts
        if may_be_word and (yield from is_mentioned(turn, marker, begins_text=begins_text)):
            turn.keep_as_text(marker)
            header = None
            continue
        if marker in tool.compiled.headless_openers:
            yield from _read_headless(turn, marker, is_text=left_as_text)
            header = None
            continue
        if marker not in tool.compiled.boundaries:
            yield from read_result_marker(turn, marker)
            header = None
            continue
        if not left_as_text and (yield from _read_example(tool, turn, marker)):
            header = None
            continue
        closes_text = left_as_text and marker in tool.compiled.message_ends
        if turn.is_worth_offering and not left_as_text:
            yield OFFER
        header = yield from read_boundary(tool, turn, marker, keep_marker=closes_text)


def _read_headless(turn: Turn, opener: str, *, is_text: bool) -> Reading[None]:
    """Read a call that has its own markers, and stands in the content without a header."""
    if is_text or turn.kept_call or not turn.reads_calls or turn.output.defers_calls:
        turn.keep_as_text(opener)
        return
    turn.call.repair(repairs.NO_HEADER)
    yield from read_at_opener(turn, opener)
    turn.call.repairs.clear()


def _read_example(tool: ChannelParser, turn: Turn, marker: str) -> Reading[bool]:
    """Pass on a quoted header or call as text, and tell whether there was one.

    A message's end marker is real even in a quote that the model left open, unless that quote
    closes directly after it, or after the call that follows it.
    """
    prose, ends_message = turn.output.prose, marker in tool.compiled.message_ends
    if not (prose.has_words and prose.quotes.may_hold_example):
        return False
    if prose.quotes.is_quoted_line:  # there it is the end of a message that was quoted
        ends_message, turn.kept_call = ends_message and not turn.kept_call, not ends_message
    examples = ExampleReader(turn, tool.compiled.boundaries, partial(_read_next_call, tool))
    return (yield from examples.read(marker, must_touch=ends_message))


def _read_next_call(tool: ChannelParser, turn: Turn, marker: str) -> Reading[None]:
    header = yield from read_boundary(tool, turn, marker)
    if header is not None:
        yield from _route(tool, turn, header)
    if turn.output.completed:
        end = yield from turn.source.peek(tool.compiled.message_ends)
        if end in tool.compiled.message_ends:
            turn.source.skip(end)


def _route(tool: ChannelParser, turn: Turn, header: Header) -> Reading[bool]:
    """Act on the header that is being held. Tell whether a call was left as text."""
    source, output, recipient = turn.source, turn.output, header.recipient
    turn.is_routed_to_user = turn.kept_call = False
    if header.author:
        output.open_answer()
        end_at_result(turn, source.held(header.start))
        return (yield from _leave_as_text(tool, turn, header))
    if recipient in tool.unheard_recipients:
        source.release()
        yield from _set_aside(tool, turn, "unrouted_message", "a message is for nobody", "")
    elif header.opens_call or tool.compiled.is_tool(recipient):
        output.open_answer()
        source.start = header.start  # the marker before it closed another message
        if not turn.reads_calls or output.defers_calls or has_calls_ended(turn):
            return (yield from _leave_as_text(tool, turn, header))
        yield from _read_addressed((yield from choose_by_body(turn, tool)), turn, header)
    else:
        source.release()
        _open_prose(tool, turn, header)
    return False


def _leave_as_text(tool: ChannelParser, turn: Turn, header: Header) -> Reading[bool]:
    source = turn.source
    if header.opens_call:
        source.skip((yield from source.peek(tool.compiled.call_starts)))
    turn.output.say(source.held(header.start))
    source.release()
    return True


def _open_prose(tool: ChannelParser, turn: Turn, header: Header) -> None:
    routes = tool.reasoning_routes
    if (header.recipient or tool.default_recipient) in routes or header.channel in routes:
        turn.output.open_reasoning()
    else:
        turn.output.open_answer()
        turn.output.content.quotes = Quotes()
        turn.route(to_user=bool(header.recipient) or tool.compiled.is_for_user(header.channel))


def _read_addressed(tool: ChannelParser, turn: Turn, header: Header) -> Reading[None]:
    source, call = turn.source, turn.call
    call.bare, call.wait = False, Wait.NOTHING
    prefix = _prefix_of(tool, header.recipient)
    fault = yield from attempt(turn, _read_call_to(tool, source, call, header.recipient, prefix))
    if fault is None:
        yield from end_calls(turn)
    elif isinstance(fault, Malformed) and tool.tool_prefix and not prefix:
        call.abort()
        text = source.held()
        source.release()
        yield from _set_aside(tool, turn, "builtin_tool", "a message is no function call", text)
    else:
        recover(turn, fault)


def _prefix_of(tool: ChannelParser, recipient: str) -> str:
    return next((p for p in tool.compiled.tool_prefixes if recipient.startswith(p)), "")


def _read_call_to(
    tool: ChannelParser, source: Source, call: Call, recipient: str, prefix: str
) -> Reading[None]:
    body, name = tool.body_format, recipient.removeprefix(prefix)
    unquoted = name.strip("\"'`")
    if unquoted != name and unquoted:
        call.repair(repairs.QUOTED_NAME)
        recipient = prefix + unquoted
        prefix = _prefix_of(tool, recipient)
        name = recipient.removeprefix(prefix)
    if body.call_start:
        call.announced = recipient
        found = yield from source.follow(body.compiled.framing)
        if found not in body.compiled.framing:
            raise source.fault("a call", found)
        yield from read_block(body, source, call)
    elif tool.tool_prefix and not prefix and recipient not in call.tools.declared:
        yield from _read_whole_json(tool, source, call, recipient)
    else:
        yield from body.read_named(source, call, name)


def _read_whole_json(tool: ChannelParser, source: Source, call: Call, name: str) -> Reading[None]:
    """A built-in tool's body may be code that only begins like JSON, so wait for all of it."""
    text, _ = yield from source.word(tool.compiled.message_ends)
    text = text.strip()
    if not (text.startswith("{") and read_all(read_json_arguments, text, source.limits, call)):
        raise Malformed("expected a JSON object of arguments")
    call.begin(name)
    call.complete()


def _set_aside(
    tool: ChannelParser, turn: Turn, code: str, message: str, text: str
) -> Reading[None]:
    """Put the rest of a message on a problem, or on several if it is past the limit."""
    source, is_whole = turn.source, False
    while not is_whole:
        source.hold()
        with suppress(LimitExceeded):
            is_whole = bool((yield from source.scan(tool.compiled.message_ends, len)))
        if not (is_whole or source.held()):  # the limit is shorter than an end marker
            source.release()
            is_whole = bool((yield from source.peek(tool.compiled.message_ends)))
            if not is_whole:
                text += yield from source.take(1)
            source.hold()
        turn.output.report(code, message, text + source.held())
        source.release()
        text = ""
