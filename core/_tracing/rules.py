"""What one parser's outputs are held against. It is worked out on first use, and then shared."""

from collections.abc import Iterator

from callsift._declare.form import Form
from callsift._engine.candidates import AnyLayout
from callsift._engine.layout import Layout, Role
from callsift._text.markers import Markers, is_tag, markers
from callsift._tools.tools import Tools
from callsift._tracing.forms import CallForm
from callsift._tracing.outline import MessagesCheck
from callsift._write.writer import Forms, Writer
from callsift.grammars._base import ToolParser
from callsift.grammars._channels import ChannelParser
from callsift.grammars._json import JsonParser
from callsift.grammars._pythonic import PythonCallParser

_REASONING = (Role.REASONING_START, Role.REASONING_END)
_ORDINARY = (Role.BARE_CALL, Role.WRAPPER, Role.INLINE_TAG)


class Rulebook:
    """A call is held against the forms that are written. Under `any`, each format has its own."""

    def __init__(self, writer: Writer) -> None:
        self._candidates: list[ToolParser] = []
        self._written: Forms | None = None
        if isinstance(writer.layout, AnyLayout):
            self._candidates = writer.layout.candidates.formats
        else:
            self._written = writer.forms
        self._calls: dict[ToolParser, list[CallForm]] = {}
        self._messages: dict[ToolParser, MessagesCheck] = {}
        self._markers: dict[Layout, Markers] = {}

    def call_forms(self, tool: ToolParser) -> list[CallForm]:
        """Return none for a plugin that has no form, and whose attributes give none."""
        if tool not in self._calls:
            self._calls[tool] = [CallForm(tool, form) for form in self._forms(tool)]
        return self._calls[tool]

    def forms_of_others(self, tool: ToolParser) -> Iterator[CallForm]:
        """Under `any`, one format reads the calls of others that differ only in their spacing."""
        has_messages = isinstance(tool, ChannelParser)
        for candidate in self._candidates:
            if candidate is not tool and isinstance(candidate, ChannelParser) == has_messages:
                yield from self.call_forms(candidate)

    def messages(self, tool: ChannelParser) -> MessagesCheck | None:
        if tool not in self._messages and self._forms(tool):
            self._messages[tool] = MessagesCheck(tool, self._forms(tool))
        return self._messages.get(tool)

    def markers_in_text(self, layout: Layout, tools: Tools) -> Markers:
        """Return the markers at which a parser that knows no quotes would cut running text."""
        if layout not in self._markers:
            roles = layout.table(False, layout.reads_calls, None)[1]
            found = {marker for marker, role in roles.items() if role not in _ORDINARY}
            channels = layout.channels
            if channels:
                found |= channels.compiled.boundaries | channels.compiled.message_starts
                found |= channels.compiled.headless_openers
            if layout.body:
                found.update(layout.body.compiled.header_tokens)
            tags = (one for one in found if is_tag(one) or roles.get(one) in _REASONING)
            self._markers[layout] = markers(*sorted(tags))
        signs = _signs_of_a_call(layout, tools)
        if signs and not self._candidates:
            return markers(*sorted(self._markers[layout]), *signs)
        return self._markers[layout]

    def _forms(self, tool: ToolParser) -> tuple[Form, ...]:
        if self._written is None:
            return tool.compiled.forms
        if tool in self._written.unproven:
            return ()
        return self._written.variants


def _signs_of_a_call(layout: Layout, tools: Tools) -> list[str]:
    """Where calls have no marker, a garbled one is read as an answer. These parts give it away."""
    tool = layout.body
    if not (tool and (layout.openers.is_bare_by_design or tool.opener_is_a_word)):
        return []
    if isinstance(tool, PythonCallParser):
        return [f"[{name}(" for name in tools.declared]
    if not isinstance(tool, JsonParser):
        return []
    return [f'{key}":' for key in tool.argument_keys]
