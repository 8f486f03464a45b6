"""Choosing the forms that a parser writes with, and holding each result to the law.

A class that states no form has only guesses: its parent's form with its own markers put in, then
plain forms made of its attributes. The first guess that brings back some awkward replies counts.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from callsift._declare.base import Declaration
from callsift._declare.derive import tags_in
from callsift._declare.form import Form
from callsift._declare.reasoning import ReasoningParser
from callsift._engine.layout import Layout
from callsift._message import Message
from callsift._write.compose import as_spelled, compose
from callsift._write.law import difference, tools_for
from callsift._write.reply import Reply, Request

Parse: TypeAlias = Callable[..., Message]

_NO_FORM = Form()
_CALLS = (Request("dim", {"room": "\nden", "pct": 40}), Request("ping", {}))
_TRIALS_OF_CALLS = (Reply(calls=_CALLS), Reply("On it.", calls=_CALLS[:1]), Reply("Done."))
_TRIALS_OF_REASONING = (Reply("Done.", "Too bright."), Reply("Done."))


class Forms(NamedTuple):
    """What one loaded parser writes with. A half that it lacks has the empty form."""

    tool: Form
    style: Form
    variants: tuple[Form, ...]  # `tool`, and the other forms of its family
    unproven: tuple[Declaration, ...]  # the halves for which no guess was lawful


def choose_forms(layout: Layout, parse: Parse) -> Forms:
    def holds(tool: Form, style: Form, trials: tuple[Reply, ...]) -> bool:
        return not any(_try(layout, parse, tool, style, reply, None)[1] for reply in trials)

    unproven: list[Declaration] = []

    def choose(half: Declaration | None, is_lawful: Callable[[Form], bool]) -> Form:
        if half is None:
            return _NO_FORM
        forms = _spelled_forms(half)
        if half.other_forms:
            forms.sort(key=lambda form: not _is_in_vocabulary(form, half))
        if half._states_form and len(forms) == 1 + len(half.other_forms):
            return forms[0]
        if lawful := next(filter(is_lawful, forms), None):
            return lawful
        unproven.append(half)
        return forms[0] if forms else _NO_FORM  # it may yet hold the messages that it is for

    style = choose(layout.reasoning, lambda form: holds(_NO_FORM, form, _TRIALS_OF_REASONING))
    trials = _TRIALS_OF_CALLS if layout.reads_calls else _TRIALS_OF_REASONING
    tool = choose(layout.tool, lambda form: holds(form, style, trials))
    stated = _spelled_forms(layout.tool)[: 1 + len(layout.tool.other_forms)] if layout.tool else []
    others = [form for form in stated if form != tool and holds(form, style, trials)]
    return Forms(tool, style, (tool, *others), tuple(unproven))


def _spelled_forms(half: Declaration) -> list[Form]:
    return [as_spelled(form, half) for form in half._forms()]


def write(layout: Layout, parse: Parse, forms: Forms, reply: Reply, prompt: str | None) -> str:
    if reply.calls and not layout.reads_calls:
        raise ValueError("the message has tool calls, but the parser has no tool format")
    if reply.reasoning and not layout.reasons:
        raise ValueError("the message has reasoning, but the parser has no reasoning style")
    text, lost = _try(layout, parse, forms.tool, forms.style, reply, prompt)
    if lost and forms.unproven:
        raise lacks_form(forms.unproven[0])
    if lost:
        names = " with ".join(repr(half.name or type(half).__name__) for half in layout.halves)
        raise ValueError(f"{names} cannot hold {lost}: it would be read back as something else")
    return text


def can_write(layout: Layout, parse: Parse, forms: Forms, call: Request) -> bool:
    return not _try(layout, parse, forms.tool, forms.style, Reply(calls=(call,)), None)[1]


def _try(
    layout: Layout, parse: Parse, tool: Form, style: Form, reply: Reply, prompt: str | None
) -> tuple[str, str]:
    """Return the reply's text, and what of it does not come back."""
    text = compose(layout, tool, style, reply, prompt)
    tools, thinking = tools_for(reply.calls), bool(reply.reasoning)
    return text, difference(reply, parse(text, tools=tools, prompt=prompt, thinking=thinking))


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
