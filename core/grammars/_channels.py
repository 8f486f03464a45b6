"""Turns made of messages, each with a header that routes its body."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import regex

from callsift._declare.base import Marker, Strings, pattern_with
from callsift._declare.tools import ToolParser
from callsift._engine.attempts import attempt, end_calls, recover
from callsift._engine.examples import ExampleReader
from callsift._engine.opening import read_opening
from callsift._engine.turn import Turn
from callsift._output.call import Call
from callsift._output.quotes import Quotes
from callsift._text.faults import LimitExceeded, Malformed
from callsift._text.markers import Markers
from callsift._text.source import CUT, ENDS, STOP, Reading, Source
from callsift.grammars._values.json import read_all, read_json_arguments


def _body_class(value: object) -> object:
    if not (isinstance(value, type) and issubclass(value, ToolParser)):
        raise ValueError("must be a ToolParser class")
    return value


@dataclass(slots=True)
class _Header:
    start: int = 0
    channel: str = ""
    recipient: str = ""
    opens_call: bool = False  # it ends at the body's own opener


class ChannelParser(ToolParser):
    """The grammar of header, body and end marker, repeated. The output begins in a header."""

    header_start: Marker = ()
    header_lead: Marker = ()
    """Words that begin a header only where one is due, as at the start of the output."""
    header_field: Annotated[regex.Pattern[str], pattern_with()] = regex.compile(r"(?!)")
    """Matches each field of a header in turn. The groups `channel` and `recipient` route it."""
    message_start: Marker = ()
    """Ends the header, and is its last field."""
    message_end: Marker = ()
    reasoning_routes: Strings = ()
    """Channels or recipients whose messages are reasoning."""
    default_recipient: str = ""
    """Who a message is for when its header does not say."""
    plain_recipients: Strings = ()
    """Recipients that are no tool."""
    unheard_recipients: Strings = ()
    """Recipients whose messages are neither reasoning nor content, and become problems."""
    tool_prefix: Marker = ()
    """Marks a recipient as a function. Without it, a body that is no call is a built-in tool's."""
    body: Annotated[type[ToolParser], _body_class] = ToolParser
    """The format of a call's body. If it has no opener, the recipient is the call's name."""

    _routes_reasoning = True

    @classmethod
    def _check_complete(cls) -> None:
        cls._require("header_start", "message_start", "message_end")
        if cls.body is ToolParser:
            cls._refuse("body", "must be set")

    def _read_turn(self, turn: Turn, prompt: str, thinking: bool | None) -> Reading[None]:
        header = self._prompt_header(turn.source, prompt)
        if header is not None:
            self._open_prose(turn, header)
        elif thinking and not prompt:
            turn.output.open_reasoning()
        return self._read_messages(turn, in_header=header is None)

    def _prompt_header(self, source: Source, prompt: str) -> _Header | None:
        """Return the header of the message that the prompt leaves open, if it does."""
        opened = max(prompt.rfind(marker) for marker in self._message_starts)
        if opened < 0 or any(marker in prompt[opened:] for marker in self._boundaries):
            return None
        starts = [prompt.rfind(marker, 0, opened) for marker in self._message_ends]
        header = prompt[max(*starts, opened - source.limits.header_size, 0) :]
        return self._parse_header(source, header, whole=True)[0]

    def _read_messages(self, turn: Turn, *, in_header: bool) -> Reading[None]:
        header = (yield from self._read_boundary(turn, "")) if in_header else None
        left_as_text = False
        while True:
            if header is not None:
                left_as_text = yield from self._route(turn, header)
            is_call = True
            while is_call and not turn.output.prose.visible:
                is_call = yield from read_opening(turn, self._boundaries)
            marker = yield from turn.read_prose(self._boundaries)
            if marker in ENDS:
                return
            if not left_as_text and (yield from self._read_example(turn, marker)):
                header = None
                continue
            closes_text = left_as_text and marker in self._message_ends
            header = yield from self._read_boundary(turn, marker, keep_marker=closes_text)

    def _read_example(self, turn: Turn, marker: str) -> Reading[bool]:
        """Pass on a quoted header or call as text, and tell whether there was one.

        A message's end marker is real even in code that the model left open, unless that code
        closes directly after it, or after the call that follows it.
        """
        quotes, ends_message = turn.output.prose.quotes, marker in self._message_ends
        if not (quotes.fence or quotes.span or (quotes.hint and not ends_message)):
            return False
        examples = ExampleReader(turn, self._boundaries, self._read_next_call)
        return (yield from examples.read(marker, must_touch=ends_message))

    def _read_next_call(self, turn: Turn, marker: str) -> Reading[None]:
        if (header := (yield from self._read_boundary(turn, marker))) is not None:
            yield from self._route(turn, header)
        if turn.output.completed:
            end = yield from turn.source.peek(self._message_ends)
            turn.source.skip(end if end in self._message_ends else "")

    def _read_boundary(
        self, turn: Turn, marker: str, *, keep_marker: bool = False
    ) -> Reading[_Header | None]:
        """Read from `marker` to the next body, and go on holding. With no header, it is text."""
        source, output = turn.source, turn.output
        source.hold()
        # A call's reader may have taken its message's end marker already.
        is_due = not marker or marker in self._message_ends or output.follows_call
        found = ""
        try:
            found = yield from source.follow(self._between_messages)
            for _ in range(2):  # the end of a message, then perhaps the end of the turn
                if found in self._message_ends:
                    source.skip(found)
                    found = yield from source.follow(self._between_messages)
            if found in ENDS and source.pos == source.end:
                output.say(marker if keep_marker else "")
                source.release()
                return None
            is_due = is_due and (found in self._header_starts or found in ENDS)
            if header := (yield from self._read_header(turn, is_due)):
                output.say(marker if keep_marker else "")
                return header
            source.seek(source.start + len(marker))
        except LimitExceeded as fault:  # all that was read is text, and is not read again
            source.seek(max(source.tell(), source.start + len(marker)))
            if is_due and found in self._header_starts:
                output.report(fault.code, str(fault), source.held())
        output.say(source.held())
        source.release()
        return None

    def _read_header(self, turn: Turn, is_due: bool) -> Reading[_Header | None]:
        """Read a header. One that stands where a header is due counts even if it is garbled."""
        source, start = turn.source, turn.source.tell()
        if is_due:
            text, marker = yield from source.until(self._header_stops, source.limits.header_size)
        else:
            text, marker = yield from self._read_fields(source)
        if opens_call := marker in self._call_openers:
            marker = ""
        elif marker not in self._message_starts:
            return (yield from self._repair_header(turn, text, marker)) if is_due else None
        header, size = self._parse_header(source, text + marker, whole=is_due)
        if size < len(text + marker):
            if not is_due:
                return None
            turn.output.report("repaired", "a header holds unknown text", text + marker)
        source.skip(marker)
        header.start, header.opens_call = start, opens_call
        return header

    def _read_fields(self, source: Source) -> Reading[tuple[str, str]]:
        """Read what may be a header or prose, giving up at the first word that is no field."""
        text = ""
        while True:
            word, marker = yield from source.header(self._word_stops, used=len(text))
            text += word
            if marker != " " or self._parse_header(source, word)[1] < len(word):
                return text, marker
            source.skip(marker)
            text += marker

    def _repair_header(self, turn: Turn, text: str, marker: str) -> Reading[_Header | None]:
        """Make what can be made of a header that has no end marker."""
        source = turn.source
        if marker == CUT:
            source.skip_rest()
            turn.output.report("truncated_call", "the output ended inside a header", source.held())
            return _Header()
        header, size = self._parse_header(source, text)
        if marker == STOP and size == len(text) and not header.recipient:  # nothing more came
            return header
        if not marker and size == len(text):
            raise LimitExceeded("header_size", source.limits.header_size)
        is_ended = marker in self._message_ends
        if is_ended and (yield from self._is_garbled(source, header, text[size:])):
            turn.output.report("stray_marker", "a header is garbled, and has no message", text)
            return _Header(channel=header.channel)
        if not (header.channel or header.recipient or (is_ended and size)):
            return None
        header.start = source.tell() - len(text)
        source.seek(header.start + size)
        turn.output.report("repaired", "a header lacks its end marker", text[:size])
        if (yield from source.ahead(1)) == " ":
            source.skip(" ")
        return header

    def _is_garbled(self, source: Source, header: _Header, rest: str) -> Reading[bool]:
        """Whether a message is all header, where `rest` is what follows the header's fields.

        `<|channel|>commentary?<|end|>` is, and `<|channel|>final 42<|end|>` is not.
        """
        if rest.strip() and not (header.recipient or any(char.isalnum() for char in rest)):
            return not (header.channel and rest[0].isspace())
        mark = source.tell()
        source.skip((yield from source.peek(self._message_ends)))
        starts_again = (yield from source.follow(self._header_starts)) in self._header_starts
        source.seek(mark)
        has_words = rest[:1].isspace() or len(rest.split()) > 1
        return starts_again and not (has_words and (header.channel or header.recipient))

    def _parse_header(self, source: Source, text: str, whole: bool = False) -> tuple[_Header, int]:
        """Return a header's routing, and how much of `text` its fields account for.

        Fields are read up to the first other text, or with `whole`, past it.
        """
        header, size, end = _Header(), 0, 0
        for field in source.patterns.find_all(self.header_field, text):
            if field.start() > end and not text[end : field.start()].isspace():
                if not whole:
                    break
                size -= field.start() - end
            size, end = size + field.end() - end, field.end()
            groups = field.groupdict()
            if header.recipient and groups.get("recipient") not in (None, header.recipient):
                size -= 1  # the first recipient is then text that nothing accounts for
            header.channel = groups.get("channel") or header.channel
            header.recipient = groups.get("recipient") or header.recipient
        return header, size + (len(text) - end) * text[end:].isspace()

    def _route(self, turn: Turn, header: _Header) -> Reading[bool]:
        """Act on the header that is being held. Tell whether a call was left as text."""
        source, output, recipient = turn.source, turn.output, header.recipient
        no_tools = ("", *self.reasoning_routes, *self.plain_recipients)
        if recipient in self.unheard_recipients:
            source.release()
            yield from self._set_aside(turn, "unrouted_message", "a message is for nobody", "")
        elif header.opens_call or recipient not in no_tools:
            output.open_answer()
            source.start = header.start  # the marker before it closed another message
            if turn.reads_calls and not output.defers_calls:
                yield from self._read_addressed(turn, header)
            else:
                source.skip(
                    (yield from source.peek(self._call_openers)) if header.opens_call else ""
                )
                output.say(source.held())
                source.release()
                return True
        else:
            source.release()
            self._open_prose(turn, header)
        return False

    def _open_prose(self, turn: Turn, header: _Header) -> None:
        routes = self.reasoning_routes
        if (header.recipient or self.default_recipient) in routes or header.channel in routes:
            turn.output.open_reasoning()
        else:
            turn.output.open_answer()
            turn.output.content.quotes = Quotes()

    def _read_addressed(self, turn: Turn, header: _Header) -> Reading[None]:
        source, call = turn.source, turn.call
        call.bare = False
        prefix = self._prefix_of(header.recipient)
        fault = yield from attempt(turn, self._read_call_to(source, call, header.recipient, prefix))
        if fault is None:
            yield from end_calls(turn)
        elif isinstance(fault, Malformed) and self.tool_prefix and not prefix:
            call.abort()
            text = source.held()
            source.release()
            yield from self._set_aside(turn, "builtin_tool", "a message is no function call", text)
        else:
            recover(turn, fault)

    def _prefix_of(self, recipient: str) -> str:
        return next((p for p in self._spell(self.tool_prefix) if recipient.startswith(p)), "")

    def _read_call_to(
        self, source: Source, call: Call, recipient: str, prefix: str
    ) -> Reading[None]:
        body, name = self._body, recipient.removeprefix(prefix)
        if (unquoted := name.strip("\"'`")) != name and unquoted:
            call.repair("the name stands in quotes")
            recipient = prefix + unquoted
            prefix = self._prefix_of(recipient)
            name = recipient.removeprefix(prefix)
        if body.call_start:
            call.announced = recipient
            if (found := (yield from source.follow(body._framing))) not in body._framing:
                raise source.fault("a call", found)
            yield from body._read_block(source, call)
        elif self.tool_prefix and not prefix and recipient not in call.tools.declared:
            yield from self._read_whole_json(source, call, recipient)
        else:
            yield from body._read_named(source, call, name)

    def _read_whole_json(self, source: Source, call: Call, name: str) -> Reading[None]:
        """A built-in tool's body may be code that only begins like JSON, so wait for all of it."""
        text, _ = yield from source.word(self._message_ends)
        text = text.strip()
        if not (text.startswith("{") and read_all(read_json_arguments, text, source, call)):
            raise Malformed("expected a JSON object of arguments")
        call.begin(name)
        call.complete()

    def _set_aside(self, turn: Turn, code: str, message: str, text: str) -> Reading[None]:
        """Put the rest of a message on a problem, or on several if it is past the limit."""
        source, is_whole = turn.source, False
        while not is_whole:
            source.hold()
            with suppress(LimitExceeded):
                is_whole = bool((yield from source.scan(self._message_ends, len)))
            if not (is_whole or source.held()):  # the limit is shorter than an end marker
                source.release()
                is_whole = bool((yield from source.peek(self._message_ends)))
                text += "" if is_whole else (yield from source.take(1))
                source.hold()
            turn.output.report(code, message, text + source.held())
            source.release()
            text = ""

    def _every_marker(self) -> Iterator[str]:
        yield from super()._every_marker()
        yield from self._body._every_marker()

    @cached_property
    def _body(self) -> ToolParser:
        return self.body()

    @cached_property
    def _header_starts(self) -> Markers:
        return self.markers(self.header_start, self.header_lead)

    @cached_property
    def _message_starts(self) -> Markers:
        return self.markers(self.message_start)

    @cached_property
    def _message_ends(self) -> Markers:
        return self.markers(self.message_end)

    @cached_property
    def _call_openers(self) -> Markers:
        return self.markers(self.call_start)

    @cached_property
    def _boundaries(self) -> Markers:
        return self.markers(self.message_end, self.header_start)

    @cached_property
    def _between_messages(self) -> Markers:
        return self.markers(self.message_end, self.header_start, self.header_lead)

    @cached_property
    def _header_stops(self) -> Markers:
        return self.markers(self.message_start, self.message_end, self.call_start, "{")

    @cached_property
    def _word_stops(self) -> Markers:
        return self.markers(*self._header_stops, " ", "\n")
