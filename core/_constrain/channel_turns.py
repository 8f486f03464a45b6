"""The rules for a turn of a channel format: messages of reasoning, then an answer or calls."""

from callsift._constrain.allowed import AllowedCalls
from callsift._constrain.calls import CallsGrammar
from callsift._declare.form import Form
from callsift._declare.shape import Shape, shape
from callsift._ebnf.rules import EMPTY, Expression, Rules, either, optional, repeat, row
from callsift._engine.prompt import Start
from callsift._text.markers import is_tag
from callsift.grammars._channels import ChannelParser
from callsift.grammars._values.notations import filled


class MessagesGrammar:
    """`start` says which message the prompt has opened, if any, and whether reasoning may come."""

    def __init__(self, rules: Rules, tool: ChannelParser, form: Form, start: Start) -> None:
        marks = tool.compiled
        self._rules, self._form, self._start = rules, form, start
        headers = filter(is_tag, marks.header_starts | marks.message_starts)
        self._text = rules.free_text((*marks.message_ends, *headers))
        self._end = optional(either(*map(rules.markup, sorted(marks.message_ends))))

    def turn(self, calls: list[CallsGrammar], allowed: AllowedCalls) -> Expression:
        rules, form = self._rules, self._form
        content = EMPTY if allowed.is_forced else self._text
        preamble = filled(rules, self._unopened(form.preamble or form.answer), content=content)
        if self._start is Start.ANSWERING:
            before = preamble
        else:
            before = optional(preamble)
        turn = row(before, either(*(one.expression() for one in calls)))
        if not allowed.is_forced:
            turn = either(turn, filled(rules, self._unopened(form.answer), content=content))
        return row(self._reasoning(), turn, self._end)

    def around_answer(self) -> tuple[Expression, Expression]:
        """Return what may come before an answer that has a format of its own, and after it."""
        answer, markup = self._unopened(self._form.answer), self._rules.markup
        return row(self._reasoning(), markup(answer.head)), row(markup(answer.tail), self._end)

    def _unopened(self, message: str) -> Shape:
        """Return a message of content, less the header if the prompt has written that."""
        whole = shape(message)
        if self._start is not Start.ANSWERING:
            return whole
        return whole.without(whole.head)

    def _reasoning(self) -> Expression:
        if self._start not in (Start.OPEN, Start.OUTSIDE):
            return EMPTY
        message = shape(self._form.reasoning)
        rest = row(self._text, self._rules.markup(message.tail))
        more = repeat(row(self._rules.markup(message.head), rest))
        if self._start is not Start.OPEN:
            return more
        return row(rest, more)
