"""From a request to its grammar: a structural tag, or GBNF.

In a tag, a turn with calls is one `grammar` node. Other nodes cannot refer to each other, which
recursive schemas need, and each would be compiled apart, where here all tools share their rules.
"""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any

from callsift._constrain.allowed import AllowedCalls
from callsift._constrain.answers import answer_expression
from callsift._constrain.arguments import ArgumentsGrammar, readable_schemas
from callsift._constrain.calls import CallsGrammar
from callsift._constrain.channel_turns import MessagesGrammar
from callsift._constrain.kept import KeptGrammars
from callsift._constrain.turns import Framing, RunningTextGrammar
from callsift._ebnf.for_xgrammar import XgrammarRules
from callsift._ebnf.gbnf import GbnfRules
from callsift._ebnf.rules import EMPTY, Expression, Rules, either, row
from callsift._engine.prompt import Start, prompted_opener
from callsift._request import Request
from callsift._schema.branches import TooLarge
from callsift._write.writer import Writer


@dataclass(frozen=True, slots=True)
class GrammarBuilder:
    """The grammar of one turn: an answer, calls, or either."""

    writer: Writer
    kept: KeptGrammars
    tokens: Mapping[str, int]  # the ids of the control tokens
    request: Request
    allowed: AllowedCalls
    strict: frozenset[str]
    answer: Mapping[str, Any] | None
    start: Start

    def structural_tag(self, *, are_tokens_spelled: bool) -> dict[str, Any]:
        def new_rules() -> Rules:
            return XgrammarRules(
                self.tokens, self.writer.layout.declared_markers, are_spelled=are_tokens_spelled
            )

        def beside_answer(side: int) -> list[dict[str, Any]]:
            rules = new_rules()
            root = self._around_answer(rules)[side] or EMPTY
            if root == EMPTY:
                return []
            return [{"type": "grammar", "grammar": rules.with_root(root)}]

        turns: list[dict[str, Any]] = []
        answer = self._answer
        if answer is not None:
            elements = [*beside_answer(0), dict(answer), *beside_answer(1)]
            turns.append({"type": "sequence", "elements": elements})
        if self.allowed.names:
            turns.append({"type": "grammar", "grammar": self._text(new_rules(), self._calls)})
        if turns[1:]:
            turn = {"type": "or", "elements": turns}
        else:
            turn = turns[0]
        return {"type": "structural_tag", "format": turn}

    def gbnf(self) -> str:
        return self._text(
            GbnfRules(self.tokens, self.writer.layout.declared_markers), self._answer_or_calls
        )

    @property
    def _answer(self) -> Mapping[str, Any] | None:
        if self.allowed.is_forced:
            return None
        return self.answer

    @property
    def _prompted(self) -> str:
        """The opener of a call, if the prompt ends in one."""
        is_reasoning = self.start is Start.OPEN
        if is_reasoning:
            return ""
        return prompted_opener(self.writer.layout, self.request.prompt)

    def _text(self, rules: Rules, root_of: Callable[[Rules], Expression]) -> str:
        def build() -> str:
            try:
                root = root_of(rules)
            except RecursionError:
                raise TooLarge from None
            assert root is not None
            return rules.with_root(root)

        schemas = readable_schemas(self.request.toolset, self.allowed.names)
        choice = astuple(self.allowed), sorted(self.strict), self._answer
        return self.kept.get(
            (type(rules).__name__, schemas, choice, self.start.name, self._prompted), build
        )

    def _answer_or_calls(self, rules: Rules) -> Expression:
        if self.allowed.names:
            calls = self._calls(rules)
        else:
            calls = None
        answer = self._answer
        if answer is None:
            return calls
        content = answer_expression(rules, answer)
        if content is None:
            raise ValueError("the answer's format allows no text")
        before, after = self._around_answer(rules)
        return either(row(before, content, after), calls)

    def _around_answer(self, rules: Rules) -> tuple[Expression, Expression]:
        layout, forms = self.writer.layout, self.writer.forms
        if layout.channels:
            return MessagesGrammar(rules, layout.channels, forms.tool, self.start).around_answer()
        return Framing(rules, layout, forms.style, self.start).around_answer(self._prompted)

    def _calls(self, rules: Rules) -> Expression:
        """Return a turn that may hold calls. Where the answer has a format, it must."""
        layout, forms, tools = self.writer.layout, self.writer.forms, self.request.toolset
        if self.answer is None:
            allowed = self.allowed
        else:
            allowed = replace(self.allowed, is_forced=True)
        arguments = ArgumentsGrammar(rules, self.writer, tools, allowed.names, self.strict)
        calls = [
            CallsGrammar(
                rules, arguments.tool, form, arguments.by_name, is_single=allowed.is_single
            )
            for form in forms.variants
        ]
        if layout.channels:
            messages = MessagesGrammar(rules, layout.channels, forms.tool, self.start)
            return messages.turn(calls, allowed)
        framing = Framing(rules, layout, forms.style, self.start)
        text = RunningTextGrammar(framing, calls, allowed, has_an_end=arguments.has_an_end)
        return text.turn(self._prompted)
