"""Rendering an assistant's turn through a chat template, as the model would have written it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from os.path import commonprefix
from typing import Any

_QUESTION = "What now, qzprobe?"
_EOS = "\ue000eos\ue000"  # a stand-in that no format can mistake for anything
_THINKING = {"enable_thinking": True, "thinking": True}
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")


class TemplateError(ValueError):
    """The template could not render a conversation."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What an assistant means to say."""

    content: str = ""
    reasoning: str = ""
    calls: Sequence[tuple[str, Mapping[str, Any]]] = ()


@dataclass(frozen=True, slots=True)
class Dialect:
    """How a template wants a message to be given."""

    string_arguments: bool = False
    reasoning_as_part: bool = False
    thinking: bool = False


DIALECTS = tuple(
    Dialect(s, p, t) for t, p, s in product((True, False), (False, True), (False, True))
)


@dataclass(frozen=True, slots=True)
class Rendering:
    prompt: str
    output: str


def render(
    template: str, reply: Reply, tools: Sequence[Mapping[str, Any]], dialect: Dialect
) -> Rendering:
    """Cut the assistant's turn out of a rendered conversation."""
    question = {"role": "user", "content": _QUESTION}
    prompt = _apply(template, [question], tools, dialect, add_generation_prompt=True)
    message = _message(reply, dialect)
    try:
        whole = _apply(template, [question, message], tools, dialect)
    except TemplateError:  # some insist on a reasoning field, even an empty one
        whole = _apply(template, [question, {"reasoning_content": "", **message}], tools, dialect)
    # What comes before the question may differ between the two, as a date or a header can.
    asked = prompt.rfind(_QUESTION)
    lead, turn = prompt[max(asked, 0) :], whole[max(whole.find(_QUESTION), 0) :]
    shared = _shared_start(lead, turn)
    output = (
        turn[shared:].rstrip("\n").removesuffix(_EOS) if _EOS in turn[shared:] else turn[shared:]
    )
    return Rendering((prompt[: max(asked, 0)] + turn[:shared]).replace(_EOS, ""), output)


def generation_prompts(template: str, tools: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Yield the prompt as it is by default, then with thinking switched on."""
    for thinking in (False, True):
        question = {"role": "user", "content": _QUESTION}
        try:
            yield _apply(
                template, [question], tools, Dialect(thinking=thinking), add_generation_prompt=True
            )
        except TemplateError:
            continue


def _shared_start(lead: str, turn: str) -> int:
    """How much of the turn the prompt supplies: what they share, back to a marker's edge."""
    bare_lead = "".join(lead.split())  # the two often differ in whitespace alone
    places = [at for at, char in enumerate(turn) if not char.isspace()]
    count = len(commonprefix([bare_lead, "".join(turn.split())]))
    size = places[count - 1] + 1 if count else 0
    if count == len(bare_lead):
        return size + len(commonprefix([lead[len(lead.rstrip()) :], turn[size:]]))
    size = places[count] if count < len(places) else size
    for opener, closer in "<>", "[]":
        if (opened := turn.rfind(opener, 0, size)) > turn.rfind(closer, 0, size):
            size = opened
    return size


def _message(reply: Reply, dialect: Dialect) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply.content}
    if reply.reasoning and dialect.reasoning_as_part:
        parts = [{"type": "thinking", "thinking": reply.reasoning}]
        message["content"] = [*parts, {"type": "text", "text": reply.content}]
    elif reply.reasoning:
        message |= dict.fromkeys(_REASONING_KEYS, reply.reasoning)
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": f"call{position:05}",  # nine characters, which is all that Mistral takes
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": json.dumps(arguments, ensure_ascii=False)
                    if dialect.string_arguments
                    else arguments,
                },
            }
            for position, (name, arguments) in enumerate(reply.calls)
        ]
    return message


def _apply(
    template: str,
    messages: list[Any],
    tools: Sequence[Mapping[str, Any]],
    dialect: Dialect,
    add_generation_prompt: bool = False,
) -> str:
    try:
        import jinja2  # noqa: F401
        from transformers.utils.chat_template_utils import render_jinja_template
    except ImportError as error:
        raise ImportError("chat templates need the extra: callsift[transformers]") from error
    options: dict[str, Any] = {"bos_token": "", "eos_token": _EOS}
    try:
        rendered, _ = render_jinja_template(
            [messages],
            tools=[dict(tool) for tool in tools] or None,
            chat_template=template,
            add_generation_prompt=add_generation_prompt,
            **options,
            **(_THINKING if dialect.thinking else {}),
        )
    except Exception as error:  # a template may raise anything
        raise TemplateError(f"{type(error).__name__}: {error}") from error
    return str(rendered[0])
