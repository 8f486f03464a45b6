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
from callsift._text.markers import union
from callsift.grammars._base import CompiledFormat, ToolParser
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

    compiled: "CompiledChannels"

    @classmethod
    def _check_complete(cls) -> None:
        cls._require("header_start", "message_start", "message_end")
        if cls.body is ToolParser:
            cls._refuse("body", "must be set")
        if not cls.body.call_start and cls.body.read_named is ToolParser.read_named:
            cls._refuse(
                "body", "needs a `call_start`, or a grammar whose name precedes the arguments"
            )

    def make_id(self, name: str, index: int, written: str | None) -> str:
        """An id that the model writes may be in the header's form, or in the body's."""
        if self.form and "id" in shape(self.form.call).holes:
            return super().make_id(name, index, written)
        return self.body_format.make_id(name, index, written)

    def write_arguments(self, arguments: Mapping[str, Any], form: Form) -> str:
        return self.body_format.write_arguments(arguments, form)

    def write_name(self, name: str) -> str:
        return self.body_format.write_name(name)

    def plain_arguments_for(self, form: Form) -> PlainArguments | None:
        return self.body_format.plain_arguments_for(form)

    @classmethod
    def _derive(cls, form: Form) -> Derived:
        """A header's fields come in any order, which no form shows, so nothing is derived."""
        if "body" not in shape(form.call).holes or not form.reasoning:
            raise ValueError("must state `reasoning`, and a `call` with the hole $body")
        return {}

    def candidate_forms(self) -> Iterator[Form]:
        """Yield this form with each of the body's inside it, whose notation for values it takes."""
        for form in super().candidate_forms():
            before, after = shape(form.call).before("body"), shape(form.call).after("body")
            for inner in self.body_format.candidate_forms():
                section = shape(inner.section)
                call = before.then(section.before("calls"), shape(inner.call))
                yield replace(
                    inner,
                    call=str(call.then(section.after("calls"), after)),
                    **{field: getattr(form, field) for field in _OF_THE_TURN},
                )

    @cached_property
    def body_format(self) -> ToolParser:
        return self.body()

    def _compile(self) -> "CompiledChannels":
        return CompiledChannels(self)


class CompiledChannels(CompiledFormat):
    def __init__(self, tool: ChannelParser) -> None:
        super().__init__(tool)
        body = tool.body_format.compiled
        self.every_marker += body.every_marker
        self.header_starts = tool.markers(tool.header_start, tool.header_lead)
        self.message_starts = tool.markers(tool.message_start)
        self.message_ends = tool.markers(tool.message_end)
        self.tool_prefixes = tool.spell_all(tool.tool_prefix)
        self.boundaries = tool.markers(tool.message_end, tool.header_start)
        self.between_messages = union(self.message_ends, self.header_starts)
        self.headless_openers = union(body.openers - self.boundaries)
        """The body's own, which show a call even where its header is missing."""
        self.prose_stops = union(self.boundaries, self.result_starts, self.headless_openers)
        self.header_stops = union(self.message_starts, self.message_ends, self.call_starts, "{")
        self.word_stops = union(self.header_stops, " \n")

        if tool.form:
            header = shape(tool.form.reasoning).head.strip()
        else:
            header = ""
        openers = tool.spell_all(tool.header_start)
        if header:
            openers = (header,)
        self.reasoning_markers = openers, tool.spell_all(tool.message_end)
        self.other_recipients = frozenset(
            (*tool.reasoning_routes, *tool.plain_recipients, *tool.unheard_recipients)
        )
        self._call_text = tool.form.call if tool.form else ""

    def is_tool(self, recipient: str) -> bool:
        return bool(recipient) and recipient not in self.other_recipients

    def is_for_user(self, channel: str) -> bool:
        """Whether a channel is the answer's, unlike one that calls are also made in."""
        return bool(channel) and channel not in self._call_text
