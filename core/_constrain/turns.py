"""The rules for a whole turn: its reasoning, its text and its calls."""

from callsift._constrain.calls import Calls
from callsift._constrain.choice import Choice
from callsift._constrain.text import Text
from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._ebnf.rules import EMPTY, Expression, Rules, either, optional, repeat, row
from callsift._engine.layout import Layout, is_tag
from callsift._engine.prompt import prompted_opener
from callsift.grammars._channels import ChannelParser
from callsift.grammars._values.notations import filled

_MOST_PADDING = 6  # newlines and wrappers on each side of calls


class RunningText:
    """A turn of text with markers in it. `has_an_end` is False if a call runs on to the turn's."""

    def __init__(
        self, rules: Rules, layout: Layout, calls: list[Calls], *, has_an_end: bool
    ) -> None:
        self._rules, self._layout, self._has_an_end = rules, layout, has_an_end
        self._wrappers = [w for half in layout.halves for w in half._spell(half.content_wrappers)]
        self._each_form = calls
        self._calls = rules.share(either(*(one.expression() for one in calls)))
        pieces = either('"\\n"', *map(rules.markup, self._wrappers))
        self._padding = rules.share(repeat(rules.share(pieces), 0, _MOST_PADDING))

    def turn(self, choice: Choice, style: Form, thinking: bool) -> Expression:
        prompted = "" if thinking else prompted_opener(self._layout, None)
        if not choice.is_forced:
            answer = self._free(choice, prompted)
        elif thinking and not self._layout.reasoning:  # no marker tells reasoning from other text
            answer = row(self._text(choice).before_calls, self._calls, self._ending())
        else:
            first = self._calls_after(prompted) or row(self._padding, self._calls)
            answer = row(first, self._ending())
        return row(self._reasoning(style) if thinking else EMPTY, answer)

    def _free(self, choice: Choice, prompted: str) -> Expression:
        rules, text = self._rules, self._text(choice)
        after = self._ending()
        if self._has_an_end:
            after = either(after, row(self._padding, text.after_calls(text.any)))
        if self._has_an_end and not choice.is_single:
            between = row(self._padding, text.after_calls(text.before_calls))
            after = row(repeat(row(between, self._calls)), after)
        after = rules.share(after)
        turn = rules.share(either(text.any, row(text.before_calls, self._calls, after)))
        if not prompted:
            return turn
        rests = [one.removeprefix(prompted) for one in self._wrappers if one.startswith(prompted)]
        answer = row(either(*map(rules.markup, rests)), turn)
        return either(row(self._calls_after(prompted), after), answer)

    def _text(self, choice: Choice) -> Text:
        return Text(self._rules, self._layout, self._each_form, self._wrappers, choice.declared)

    def _calls_after(self, prompted: str) -> Expression:
        return either(*(one.expression(prompted) for one in self._each_form if prompted))

    def _ending(self) -> Expression:
        """A model may end with a stop token that the host does not know for one."""
        tokens = ["\n" * one[0].isalnum() + one for one in sorted(self._layout.stop_tokens)]
        last = optional(either(*map(self._rules.markup, tokens)))
        return self._rules.share(row(self._padding if self._has_an_end else EMPTY, last))

    def _reasoning(self, form: Form) -> Expression:
        if (style := self._layout.reasoning) is None:
            return EMPTY
        rules, tool = self._rules, self._layout.formats[0]
        # A call in it would be a draft, which no rule could hold to its schema.
        drafts = filter(is_tag, tool._openers if style.reads_calls else ())
        markers = (*style._starts, *style._ends, *style._spell(style.answer_end), *drafts)
        opener = optional(rules.markup(shape(form.reasoning).head))
        closers = style._ends[:1] if style.paired else style._ends
        return row(opener, rules.free_text(markers), either(*map(rules.markup, closers)))


def messages(
    rules: Rules,
    tool: ChannelParser,
    form: Form,
    calls: list[Calls],
    choice: Choice,
    thinking: bool,
) -> Expression:
    """Return a turn of a channel format."""
    headers = filter(is_tag, tool._header_starts | tool._message_starts)
    markers = (*tool._message_ends, *headers)
    content = EMPTY if choice.is_forced else rules.free_text(markers)
    preamble = filled(rules, shape(form.preamble or form.answer), content=content)
    turn = row(optional(preamble), either(*(one.expression() for one in calls)))
    if not choice.is_forced:
        turn = either(turn, filled(rules, shape(form.answer), content=content))
    if thinking:
        reasoning = filled(rules, shape(form.reasoning), reasoning=rules.free_text(markers))
        turn = row(repeat(reasoning), turn)
    return row(turn, optional(either(*map(rules.markup, sorted(tool._message_ends)))))
