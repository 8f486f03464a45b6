"""What one parser's outputs are held against. It is worked out on first use, and then shared."""

from collections.abc import Iterator

from callsift._declare.form import Form
from callsift._engine.layout import Layout, Role
from callsift._engine.rivals import AnyLayout
from callsift._text.markers import Markers, is_tag, markers
from callsift._tracing.forms import CallForm
from callsift._tracing.messages import MessagesCheck
from callsift._write.writer import Forms, stated_forms
from callsift.grammars._base import ToolParser
from callsift.grammars._channels import ChannelParser

_REASONING = (Role.REASONING_START, Role.REASONING_END)
_ORDINARY = (Role.BARE_CALL, Role.WRAPPER, Role.INLINE_TAG)


class Rulebook:
    """`written` has the forms that the parser writes with. Under `any`, each format has its own."""

    def __init__(self, layout: Layout, written: Forms | None) -> None:
        self._rivals = layout.rivals.formats if isinstance(layout, AnyLayout) else []
        self._written = written
        self._calls: dict[ToolParser, list[CallForm]] = {}
        self._messages: dict[ToolParser, MessagesCheck] = {}
        self._markers: dict[Layout, Markers] = {}

    def call_forms(self, tool: ToolParser) -> list[CallForm]:
        """Return none for a plugin that has no form, and whose attributes give none."""
        if tool not in self._calls:
            self._calls[tool] = [CallForm(tool, form) for form in self._forms(tool)]
        return self._calls[tool]

    def rival_forms(self, tool: ToolParser) -> Iterator[CallForm]:
        """Under `any`, one format reads the calls of others that differ only in their spacing."""
        has_messages = isinstance(tool, ChannelParser)
        for rival in self._rivals:
            if rival is not tool and isinstance(rival, ChannelParser) == has_messages:
                yield from self.call_forms(rival)

    def messages(self, tool: ChannelParser) -> MessagesCheck | None:
        if tool not in self._messages and (forms := self._forms(tool)):
            self._messages[tool] = MessagesCheck(tool, forms)
        return self._messages.get(tool)

    def markers_in_text(self, layout: Layout) -> Markers:
        """Return the markers at which a parser that knows no quotes would cut running text."""
        if layout not in self._markers:
            roles = layout.table(False, layout.reads_calls, None)[1]
            found = {marker for marker, role in roles.items() if role not in _ORDINARY}
            found |= set(layout.channels._boundaries if layout.channels else ())
            found |= set(layout.body._spell(layout.body.header_tokens) if layout.body else ())
            tags = (one for one in found if is_tag(one) or roles.get(one) in _REASONING)
            self._markers[layout] = markers(*sorted(tags))
        return self._markers[layout]

    def _forms(self, tool: ToolParser) -> tuple[Form, ...]:
        if self._written is None:
            return tuple(stated_forms(tool)) if tool._form else ()
        return () if tool in self._written.unproven else self._written.variants
