"""Turns made of messages, each with a header that routes its body.

    <|channel|>analysis<|message|>Too bright.<|end|><|start|>assistant to=dim<|message|>{"pct": 40}

This is only the declaration. The engine reads the messages, and `body` reads each call.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import regex

from callsift._declare.derive import Derived
from callsift._declare.fields import Marker, Strings, pattern_with
from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._text.markers import Markers, markers
from callsift.grammars._base import ToolParser
from callsift.grammars._values.plain import PlainArguments

_OF_THE_TURN = (
    "section",
    "between",
    "reasoning",
    "skipped",
    "answer",
    "preamble",
    "turn",
    "prompted",
)


def _body_class(value: object) -> object:
    if not (isinstance(value, type) and issubclass(value, ToolParser)):
        raise ValueError("must be a ToolParser class")
    return value


class ChannelParser(ToolParser):
    """The grammar of header, body and end marker, repeated. The output begins in a header."""

    header_start: Marker = ()
    """What begins a header, wherever it stands."""
    header_lead: Marker = ()
    """Words that begin a header only where one is due, as at the start of the output."""
    header_field: Annotated[regex.Pattern[str], pattern_with()] = regex.compile(r"(?!)")
    """Matches each field of a header in turn. The groups `channel` and `recipient` route it.

    A group `author` that matches shows the message to be a tool's result.
    """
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

    @classmethod
    def _check_complete(cls) -> None:
        cls._require("header_start", "message_start", "message_end")
        if cls.body is ToolParser:
            cls._refuse("body", "must be set")
        if not cls.body.call_start and cls.body._read_named is ToolParser._read_named:
            cls._refuse(
                "body", "needs a `call_start`, or a grammar whose name precedes the arguments"
            )

    def make_id(self, name: str, index: int, written: str | None) -> str:
        """An id that the model writes may be in the header's form, or in the body's."""
        if self._form and "id" in shape(self._form.call).holes:
            return super().make_id(name, index, written)
        return self._body.make_id(name, index, written)

    def write_arguments(self, arguments: Mapping[str, Any], form: Form) -> str:
        return self._body.write_arguments(arguments, form)

    def _write_name(self, name: str) -> str:
        return self._body._write_name(name)

    def _plain_arguments(self, form: Form) -> PlainArguments | None:
        return self._body._plain_arguments(form)

    @classmethod
    def _derive(cls, form: Form) -> Derived:
        """A header's fields come in any order, which no form shows, so nothing is derived."""
        if "body" not in shape(form.call).holes or not form.reasoning:
            raise ValueError("must state `reasoning`, and a `call` with the hole $body")
        return {}

    def _forms(self) -> Iterator[Form]:
        """Yield this form with each of the body's inside it, whose notation for values it takes."""
        for form in super()._forms():
            before, after = shape(form.call).before("body"), shape(form.call).after("body")
            for inner in self._body._forms():
                section = shape(inner.section)
                call = before.then(section.before("calls"), shape(inner.call))
                yield replace(
                    inner,
                    call=str(call.then(section.after("calls"), after)),
                    **{field: getattr(form, field) for field in _OF_THE_TURN},
                )

    def _every_marker(self) -> Iterator[str]:
        yield from super()._every_marker()
        yield from self._body._every_marker()

    def _is_tool(self, recipient: str) -> bool:
        others = (*self.reasoning_routes, *self.plain_recipients, *self.unheard_recipients)
        return bool(recipient) and recipient not in others

    def _is_for_user(self, channel: str) -> bool:
        """Whether a channel is the answer's, unlike one that calls are also made in."""
        return bool(channel) and not (self._form and channel in self._form.call)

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
    def _reasoning_markers(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        header = shape(self._form.reasoning).head.strip() if self._form else ""
        return (header,) if header else self._spell(self.header_start), self._spell(
            self.message_end
        )

    @cached_property
    def _call_openers(self) -> Markers:
        return self.markers(self.call_start)

    @cached_property
    def _boundaries(self) -> Markers:
        return self.markers(self.message_end, self.header_start)

    @cached_property
    def _headless_openers(self) -> Markers:
        """The body's own, which show a call even where its header is missing."""
        return markers(*sorted(self._body._openers - self._boundaries))

    @cached_property
    def _prose_stops(self) -> Markers:
        return markers(*sorted(self._boundaries | self._result_starts | self._headless_openers))

    @cached_property
    def _between_messages(self) -> Markers:
        return self.markers(self.message_end, self.header_start, self.header_lead)

    @cached_property
    def _header_stops(self) -> Markers:
        return self.markers(self.message_start, self.message_end, self.call_start, "{")

    @cached_property
    def _word_stops(self) -> Markers:
        return self.markers(*self._header_stops, " ", "\n")
