"""Choosing the forms that a parser writes with, and checking that each result reads back.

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
from callsift._write.reply import CallToWrite, MessageToWrite, message_to_write
from callsift._write.round_trip import cause, difference, tools_for
from callsift.grammars._any import AnyFormat

_NO_FORM = Form()
_CALLS = (CallToWrite("dim", {"room": "\nden", "pct": 40}), CallToWrite("ping", {}))
_SAMPLES_OF_CALLS = (
    MessageToWrite(calls=_CALLS),
    MessageToWrite("On it.", calls=_CALLS[:1]),
    MessageToWrite("Done."),
)
_SAMPLES_OF_REASONING = (MessageToWrite("Done.", "Too bright."), MessageToWrite("Done."))


class Forms(NamedTuple):
    """What one loaded parser writes with. A declaration that it lacks has the empty form."""

    tool: Form
    style: Form
    variants: tuple[Form, ...]  # `tool`, and the other forms of its family
    unproven: tuple[Declaration, ...]  # those for which no guess read back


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
            names = " with ".join(
                repr(declaration.name or type(declaration).__name__)
                for declaration in layout.declarations
            )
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
        samples = _SAMPLES_OF_CALLS if layout.reads_calls else _SAMPLES_OF_REASONING
        unproven: list[Declaration] = []

        def choose(declaration: Declaration | None, round_trips: Callable[[Form], bool]) -> Form:
            if declaration is None:
                return _NO_FORM
            forms = list(map(declaration.compiled.as_spelled, declaration.candidate_forms()))
            if declaration.other_forms:
                forms.sort(key=lambda form: not _is_in_vocabulary(form, declaration))
            if declaration.states_form and len(forms) == len(declaration.compiled.forms):
                return forms[0]
            sound = next(filter(round_trips, forms), None)
            if sound:
                return sound
            unproven.append(declaration)
            return forms[0] if forms else _NO_FORM  # it may yet hold the messages that it is for

        style = choose(
            layout.reasoning, lambda form: self._holds(_NO_FORM, form, _SAMPLES_OF_REASONING)
        )
        tool = choose(layout.tool, lambda form: self._holds(form, style, samples))
        stated = layout.tool.compiled.forms if layout.tool else ()
        others = [form for form in stated if form != tool and self._holds(form, style, samples)]
        return Forms(tool, style, (tool, *others), tuple(unproven))


def _is_in_vocabulary(form: Form, declaration: Declaration) -> bool:
    tags = tags_in((form.section, form.call, form.reasoning))
    return all(tag in declaration.vocab for tag in tags if "$" not in tag) and bool(
        declaration.vocab
    )


def lacks_form(declaration: Declaration) -> ValueError:
    example = '"<call>$name $arguments</call>"'
    if isinstance(declaration, ReasoningParser):
        example = 'reasoning="<think>$reasoning</think>"'
    return ValueError(
        f"{type(declaration).__name__}.form must be set to write with it, as nothing that follows "
        f"from its attributes reads back; for example, form = Form({example})"
    )
