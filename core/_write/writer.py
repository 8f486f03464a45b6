"""Choosing the forms that a parser writes with, and holding each result to the law.

A class that states no form has only guesses: its parent's form with its own markers put in, then
plain forms made of its attributes. The first guess that brings back some awkward replies counts.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from callsift._declare.base import Declaration
from callsift._declare.derive import tags_in
from callsift._declare.form import Form
from callsift._declare.reasoning import ReasoningParser
from callsift._message import Message
from callsift._reading.reader import Reader
from callsift._request import Request
from callsift._write.compose import compose
from callsift._write.law import cause, difference, tools_for
from callsift._write.reply import CallToWrite, MessageToWrite, message_to_write
from callsift.grammars._any import AnyFormat

_NO_FORM = Form()
_CALLS = (CallToWrite("dim", {"room": "\nden", "pct": 40}), CallToWrite("ping", {}))
_TRIALS_OF_CALLS = (
    MessageToWrite(calls=_CALLS),
    MessageToWrite("On it.", calls=_CALLS[:1]),
    MessageToWrite("Done."),
)
_TRIALS_OF_REASONING = (MessageToWrite("Done.", "Too bright."), MessageToWrite("Done."))


class Forms(NamedTuple):
    """What one loaded parser writes with. A half that it lacks has the empty form."""

    tool: Form
    style: Form
    variants: tuple[Form, ...]  # `tool`, and the other forms of its family
    unproven: tuple[Declaration, ...]  # the halves for which no guess was lawful


class Writer:
    """Writes for one loaded parser."""

    def __init__(self, reader: Reader) -> None:
        self.layout, self._reader = reader.layout, reader

    def write(self, message: object, prompt: str | None) -> str:
        layout, forms = self.layout, self.forms
        try:
            reply = message_to_write(message)
            if reply.calls and not layout.reads_calls:
                raise ValueError("the message has tool calls, but the parser has no tool format")
            if reply.reasoning and not layout.reasons:
                raise ValueError("the message has reasoning, but the parser has no reasoning style")
            text, back = self._try(forms.tool, forms.style, reply, prompt)
            lost = difference(reply, back)
        except RecursionError:
            raise ValueError("the message's arguments are nested too deeply") from None
        if lost and forms.unproven:
            raise lacks_form(forms.unproven[0])
        if lost:
            names = " with ".join(repr(half.name or type(half).__name__) for half in layout.halves)
            why = cause(reply, back, layout.declared_markers)
            raise ValueError(f"{names} cannot hold {lost}: {why}")
        return text

    def can_write(self, name: str, arguments: dict[str, Any]) -> bool:
        reply = MessageToWrite(calls=(CallToWrite(name, arguments),))
        return self._holds(self.forms.tool, self.forms.style, (reply,))

    def _try(
        self, tool: Form, style: Form, reply: MessageToWrite, prompt: str | None
    ) -> tuple[str, Message]:
        """Return the reply's text, and the message that this gives."""
        text = compose(self.layout, tool, style, reply, prompt)
        tools, thinking = tools_for(reply.calls), bool(reply.reasoning)
        return text, self._reader.parse(text, Request(tools, prompt=prompt, thinking=thinking))

    def _holds(self, tool: Form, style: Form, replies: tuple[MessageToWrite, ...]) -> bool:
        return not any(difference(one, self._try(tool, style, one, None)[1]) for one in replies)

    @cached_property
    def forms(self) -> Forms:
        layout = self.layout
        if isinstance(layout.tool, AnyFormat):
            raise ValueError("'any' only reads: to write or to constrain, load the model's format")
        trials = _TRIALS_OF_CALLS if layout.reads_calls else _TRIALS_OF_REASONING
        unproven: list[Declaration] = []

        def choose(half: Declaration | None, is_lawful: Callable[[Form], bool]) -> Form:
            if half is None:
                return _NO_FORM
            forms = list(map(half.compiled.as_spelled, half.candidate_forms()))
            if half.other_forms:
                forms.sort(key=lambda form: not _is_in_vocabulary(form, half))
            if half.states_form and len(forms) == len(half.compiled.forms):
                return forms[0]
            if lawful := next(filter(is_lawful, forms), None):
                return lawful
            unproven.append(half)
            return forms[0] if forms else _NO_FORM  # it may yet hold the messages that it is for

        style = choose(
            layout.reasoning, lambda form: self._holds(_NO_FORM, form, _TRIALS_OF_REASONING)
        )
        tool = choose(layout.tool, lambda form: self._holds(form, style, trials))
        stated = layout.tool.compiled.forms if layout.tool else ()
        others = [form for form in stated if form != tool and self._holds(form, style, trials)]
        return Forms(tool, style, (tool, *others), tuple(unproven))


def _is_in_vocabulary(form: Form, half: Declaration) -> bool:
    tags = tags_in((form.section, form.call, form.reasoning))
    return all(tag in half.vocab for tag in tags if "$" not in tag) and bool(half.vocab)


def lacks_form(half: Declaration) -> ValueError:
    is_style = isinstance(half, ReasoningParser)
    example = (
        'reasoning="<think>$reasoning</think>"' if is_style else '"<call>$name $arguments</call>"'
    )
    return ValueError(
        f"{type(half).__name__}.form must be set to write with it, as nothing that follows from "
        f"its attributes reads back; for example, form = Form({example})"
    )
