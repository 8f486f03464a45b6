"""The rules for a turn of running text: its reasoning, its text and its calls."""

from functools import cached_property

from callsift._constrain.allowed import AllowedCalls
from callsift._constrain.calls import CallsGrammar
from callsift._constrain.text import TextGrammar, unquoted_line
from callsift._declare.form import Form
from callsift._declare.reasoning import ReasoningParser
from callsift._declare.shape import shape
from callsift._ebnf.rules import EMPTY, Expression, Rules, either, optional, repeat, row
from callsift._engine.layout import Layout
from callsift._engine.prompt import Start
from callsift._text.markers import is_tag

_MOST_PADDING = 6  # newlines and wrappers on each side of calls, or of an answer
_NEWLINES = repeat('"\\n"', 0, _MOST_PADDING)


class Framing:
    """What stands around the calls or the answer. `start` says whether reasoning comes first."""

    def __init__(self, rules: Rules, layout: Layout, style_form: Form, start: Start) -> None:
        self.rules, self.layout, self.start = rules, layout, start
        if start in (Start.OPEN, Start.OUTSIDE):
            self.style = layout.reasoning
        else:
            self.style = None
        self._style_form = style_form
        style = self.style  # where each opener has its own closer, the prompt may have chosen any
        self._any_pair = (
            style and style.paired and start is Start.OPEN and style.starts_inside != "no"
        )
        self.wrappers = [
            w for declaration in layout.declarations for w in declaration.compiled.wrappers
        ]
        self.wrapper = either(*map(rules.markup, self.wrappers))
        self.padding = rules.share(
            repeat(rules.share(either('"\\n"', self.wrapper)), 0, _MOST_PADDING)
        )

    def rest_of_wrapper(self, prompted: str) -> Expression:
        """Return how an answer goes on from the opener in which the prompt ends."""
        rests = [one.removeprefix(prompted) for one in self.wrappers if one.startswith(prompted)]
        return either(*map(self.rules.markup, rests))

    def around_answer(self, prompted: str) -> tuple[Expression, Expression]:
        """Return what may come before an answer that has a format of its own, and after it."""
        newline = optional('"\\n"')  # it is framing only beside a wrapper
        before = repeat(row(self.wrapper, newline), 0, _MOST_PADDING)
        after = row(repeat(row(newline, self.wrapper), 0, _MOST_PADDING), self.stop)
        if prompted and (rest := self.rest_of_wrapper(prompted)):
            return rest, after
        style = self.style
        if style is None:
            return before, after
        block = row(self.opener, self.thought(style), self.closer(style), self.padding)
        if self.start is Start.OUTSIDE:
            return either(block, before), after
        return block, after

    @property
    def opener(self) -> Expression:
        """A prompt's opener may be repeated. If the prompt has none, a block must have one."""
        opener = self.rules.markup(shape(self._style_form.reasoning).head.rstrip("\n"))
        if self.start is Start.OUTSIDE:
            return opener
        if self._any_pair:
            return EMPTY
        return optional(opener)

    def thought(self, style: ReasoningParser) -> str:
        """Return the rule for reasoning in which no call begins, and which nothing closes."""
        return self.rules.free_text(self.thought_markers(style))

    def thought_markers(self, style: ReasoningParser) -> tuple[str, ...]:
        marks = style.compiled
        if style.reads_calls:
            formats = self.layout.formats[:1]
        else:
            formats = ()
        openers = filter(is_tag, (opener for tool in formats for opener in tool.compiled.openers))
        return (*marks.starts, *marks.ends, *marks.answer_ends, *openers)

    def closer(self, style: ReasoningParser) -> Expression:
        if style.paired and not self._any_pair:
            closers = style.compiled.ends[:1]
        else:
            closers = style.compiled.ends
        return either(*map(self.rules.markup, closers))

    @property
    def stop(self) -> Expression:
        """A model may end with a stop token that the host does not know for one."""
        tokens = [
            f"\n{one}" if one[0].isalnum() else one for one in sorted(self.layout.stop_tokens)
        ]
        return optional(either(*map(self.rules.markup, tokens)))


class RunningTextGrammar:
    """A turn with calls in it. `has_an_end` is False if a call runs on to the turn's end."""

    def __init__(
        self,
        framing: Framing,
        calls: list[CallsGrammar],
        allowed: AllowedCalls,
        *,
        has_an_end: bool,
    ) -> None:
        rules = self._rules = framing.rules
        self._framing, self._allowed, self._has_an_end = framing, allowed, has_an_end
        self._each_form = calls
        self._calls = rules.share(either(*(one.expression() for one in calls)))
        self._ending = rules.share(row(framing.padding if has_an_end else EMPTY, framing.stop))

    def turn(self, prompted: str) -> Expression:
        """`prompted` is the opener of a call, if the prompt ends in one."""
        framing = self._framing
        if prompted or framing.style is None:
            return self._answer(prompted, is_alone=not prompted)
        answer, alone = self._answer("", is_alone=False), self._answer("", is_alone=True)
        reasoned = row(framing.opener, self._reasoning(framing.style, answer, alone))
        if framing.start is Start.OUTSIDE:
            return either(row(_NEWLINES, reasoned), answer)
        return reasoned

    def _answer(self, prompted: str, *, is_alone: bool) -> Expression:
        """`is_alone` says that no other rule, such as one for newlines, could read its start."""
        if self._allowed.is_forced:
            return self._rules.share(self._forced(prompted))
        return self._rules.share(self._free(prompted, is_alone=is_alone))

    def _forced(self, prompted: str) -> Expression:
        framing = self._framing
        if framing.start is Start.OPEN and not framing.style:  # no marker shows what is reasoning
            text = self._text
            before: Expression = optional(row(text.before_calls, '"\\n"'))
            # Only a call with a marker may have text before it on its line.
            if not any(one.needs_name for one in self._each_form):
                before = row(before, text.unquoted_line)
            return row(before, self._calls, self._ending)
        first = self._calls_after(prompted) or row(framing.padding, self._calls)
        return row(first, self._ending)

    def _reasoning(
        self, style: ReasoningParser, answer: Expression, alone: Expression
    ) -> Expression:
        """Return the block after its opener, and the rest: `answer`, or `alone` (see `_answer`).

        A call in the block has the same rules as any other, since it may turn out to be meant:

            ...<tool_call>...</tool_call> No, wait.</think>    more reasoning disowns it
            ...<tool_call>...</tool_call>                      the turn ends, so it is the call
            > <tool_call>...</tool_call>                       a quotation: a forced turn goes on
        """
        framing, tool = self._framing, self._framing.layout.formats[0]
        thought, closer = framing.thought(style), framing.closer(style)
        markers, is_forced = framing.thought_markers(style), self._allowed.is_forced
        if is_forced:
            first = thought
        else:
            first = self._rules.free_tokens(markers)
        marked = [one.expression() for one in self._each_form if one.is_tagged]
        may_call = style.reads_calls and self._allowed.may_call_in_reasoning
        if not (marked and may_call and self._has_an_end):
            return row(first, closer, alone)
        draft, last = self._rules.share(either(*marked)), row(_NEWLINES, framing.stop)
        disowned: Expression = EMPTY
        closed = row(closer, alone)
        if not (tool.calls_in_reasoning and self._allowed.is_single):  # else nothing can disown it
            disowned = repeat(row(draft, self._text.words_after_calls(thought)))
            closed = either(closed, row(draft, _NEWLINES, closer, answer))
        ends_turn = row(draft, either(last, row(_NEWLINES, closer, self._ending)))
        if not is_forced:
            return row(first, disowned, either(closed, ends_turn))
        last_line = self._rules.share(row(unquoted_line(self._rules, markers), ends_turn))
        rest = either(closed, row('"\\n"', last_line))
        return either(last_line, row(thought, disowned, rest))

    def _free(self, prompted: str, *, is_alone: bool) -> Expression:
        text, after = self._text, self._after_calls
        tokens = text.as_tokens if is_alone else None
        calls = row(tokens or text.before_calls, self._calls, after)
        turn = self._rules.share(either(tokens or text.any, calls))
        if not prompted:
            return turn
        answer = row(self._framing.rest_of_wrapper(prompted), turn)
        return either(row(self._calls_after(prompted), after), answer)

    @cached_property
    def _after_calls(self) -> Expression:
        """What may follow a free turn's first calls: text, more calls, and the end."""
        text, padding, after = self._text, self._framing.padding, self._ending
        if self._has_an_end:
            after = either(after, row(padding, text.after_calls(text.any)))
        if self._has_an_end and not self._allowed.is_single:
            between = row(padding, text.after_calls(text.before_calls))
            after = row(repeat(row(between, self._calls)), after)
        return self._rules.share(after)

    @cached_property
    def _text(self) -> TextGrammar:
        layout, wrappers = self._framing.layout, self._framing.wrappers
        return TextGrammar(self._rules, layout, self._each_form, wrappers, self._allowed.declared)

    def _calls_after(self, prompted: str) -> Expression:
        return either(*(one.expression(prompted) for one in self._each_form if prompted))
