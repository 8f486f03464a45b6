"""Rendering an assistant's turn through a chat template, as the model would have written it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

from callsift._text.prefixes import common_prefix
from callsift.registry._holes import TAG
from callsift.registry._sandbox import Template, TemplateError

Tools: TypeAlias = Sequence[Mapping[str, Any]]

QUESTION, RESULT = "What now, qzprobe?", "qzresult"
EOS = "\ue000eos\ue000"  # a stand-in that no format can mistake for anything
_USER = {"role": "user", "content": QUESTION}
_THINKING_SWITCHES = ("enable_thinking", "thinking")
_LONGEST_MARKER, _SHORTEST_TURN = 100, 32  # characters
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "tool_plan")


@dataclass(frozen=True, slots=True)
class SampleReply:
    """What an assistant means to say."""

    content: str = ""
    reasoning: str = ""
    calls: Sequence[tuple[str, Mapping[str, Any]]] = ()

    def __str__(self) -> str:
        names = " and ".join(f"a call to {name}" for name, _ in self.calls)
        parts = ("reasoning" * bool(self.reasoning), "content" * bool(self.content), names)
        return f"the turn with {' and '.join(filter(None, parts))}"


@dataclass(frozen=True, slots=True)
class Dialect:
    """How a template wants a message to be given."""

    string_arguments: bool = False
    reasoning_as_part: bool = False
    thinking: bool = False
    named_ids: bool = False
    """The template prints only the id, and expects the name in it, as Kimi K2's first one does."""
    null_content: bool = False
    """It prints calls only if `content` is None, as those of R1's distillations do."""


DIALECTS = tuple(
    Dialect(s, p, t) for t, p, s in product((True, False), (False, True), (False, True))
)


@dataclass(frozen=True, slots=True)
class Rendering:
    prompt: str
    output: str


def render(template: Template, reply: SampleReply, tools: Tools, dialect: Dialect) -> Rendering:
    """Cut the assistant's turn out of a rendered conversation."""
    thinking, message = dialect.thinking or None, _message(reply, dialect)
    prompt = _apply(template, [_USER], tools, thinking, add_generation_prompt=True)
    whole = _apply(template, [_USER, message], tools, thinking)
    prompt, whole = _without_trailer(template, prompt, whole, tools, thinking)
    # What comes before the question may differ between the two, as a date or a header can.
    asked = prompt.rfind(QUESTION)
    lead, turn = prompt[max(asked, 0) :], whole[max(whole.find(QUESTION), 0) :]
    shared = _shared_start(lead, turn)
    output = turn[shared:].partition(EOS)[0]  # no model writes on after that token
    return Rendering((prompt[: max(asked, 0)] + turn[:shared]).replace(EOS, ""), output)


def _without_trailer(
    template: Template, prompt: str, whole: str, tools: Tools, thinking: bool | None
) -> tuple[str, str]:
    """Remove a turn that follows the last message, whichever that is, as instructions may.

    QUESTION trailer header     and     QUESTION header REPLY trailer
    """
    if len(prompt) - len(common_prefix(prompt, whole)) > _SHORTEST_TURN:
        with suppress(TemplateError):
            unanswered = _apply(template, [_USER], tools, thinking)
            header, asked = prompt.removeprefix(unanswered), whole.find(QUESTION)
            if header and (at := whole.find(header, asked)) >= 0:
                if unanswered.startswith(whole[:at]) and whole.endswith(trailer := unanswered[at:]):
                    return whole[:at] + header, whole.removesuffix(trailer)
    return prompt, whole


def steps_of(
    template: Template, replies: Sequence[SampleReply], tools: Tools, dialect: Dialect
) -> list[str]:
    """Return each prompt of a tool loop, in which a step takes a few seconds."""
    messages: list[Any] = [_USER]
    prompts, calls, thinking = [], 0, dialect.thinking or None
    for reply in (None, *replies):
        if reply:
            message = _message(reply, dialect, calls)
            messages += [message, *map(_result, message["tool_calls"])]
            calls += len(reply.calls)
        prompts.append(_apply(template, messages, tools, thinking, True, seconds=len(messages)))
    return prompts


def with_what_follows(
    template: Template, reply: SampleReply, tools: Tools, dialect: Dialect
) -> str:
    """Return the conversation in which the reply is followed by its results, or by the user."""
    message = _message(reply, dialect)
    following = [*map(_result, message.get("tool_calls", ()))] or [_USER | {"content": RESULT}]
    return _apply(template, [_USER, message, *following], tools, None, add_generation_prompt=True)


def generation_prompts(template: Template, tools: Tools) -> Iterator[str]:
    """Yield the prompt as it is by default, then with thinking switched on, then off."""
    for thinking in (None, True, False):
        with suppress(TemplateError):
            yield _apply(template, [_USER], tools, thinking, add_generation_prompt=True)


def call_id(position: int) -> str:
    return f"call{position:05}"  # nine characters, which is all that Mistral takes


def _shared_start(lead: str, turn: str) -> int:
    """How much of the turn the prompt supplies: what they share, back to a marker's edge."""
    bare_lead = "".join(lead.split())  # the two often differ in whitespace alone
    places = [at for at, char in enumerate(turn) if not char.isspace()]
    count = len(common_prefix(bare_lead, "".join(turn.split())))
    size = places[count - 1] + 1 if count else 0
    if count == len(bare_lead):
        return size + len(common_prefix(lead[len(lead.rstrip()) :], turn[size:]))
    size = places[count] if count < len(places) else size
    for opener, closer in "<>", "[]":
        if (opened := turn.rfind(opener, 0, size)) > turn.rfind(closer, 0, size):
            size = opened
    return _before_half_a_marker(turn, size)


def _before_half_a_marker(turn: str, size: int) -> int:
    """Go back over what `◁call▷` shares with `◁think▷`, or `## Call` with `## Plan`."""
    edge = turn.rfind("\n", 0, size) + 1
    for tag in TAG.finditer(turn, edge, size + _LONGEST_MARKER):
        if tag.start() < size < tag.end():
            return tag.start()
        edge = tag.end() if tag.end() <= size else edge
    begun = turn[edge:size].strip()
    return edge if begun and not any(map(str.isalnum, begun)) else size


def _message(reply: SampleReply, dialect: Dialect, earlier_calls: int = 0) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply.content}
    if reply.reasoning and dialect.reasoning_as_part:
        parts = [{"type": "thinking", "thinking": reply.reasoning}]
        message["content"] = [*parts, {"type": "text", "text": reply.content}]
    elif reply.reasoning:
        message |= dict.fromkeys(_REASONING_KEYS, reply.reasoning)
    if reply.calls:
        message |= {"content": None} if dialect.null_content and not message["content"] else {}
        message["tool_calls"] = [
            {
                "id": f"functions.{name}:{position}" if dialect.named_ids else call_id(position),
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": json.dumps(arguments, ensure_ascii=False)
                    if dialect.string_arguments
                    else arguments,
                },
            }
            for position, (name, arguments) in enumerate(reply.calls, earlier_calls)
        ]
    return message


def _result(call: Mapping[str, Any]) -> dict[str, Any]:
    name = call["function"]["name"]
    return {"role": "tool", "tool_call_id": call["id"], "name": name, "content": RESULT}


def _apply(
    template: Template,
    messages: list[Any],
    tools: Tools,
    thinking: bool | None,
    add_generation_prompt: bool = False,
    seconds: int = 0,
) -> str:
    options = {
        "tools": [dict(tool) for tool in tools] or None,
        "add_generation_prompt": add_generation_prompt,
        "bos_token": "",
        "eos_token": EOS,
        **({} if thinking is None else dict.fromkeys(_THINKING_SWITCHES, thinking)),
    }
    try:
        return template.render(messages, seconds, **options)
    except TemplateError:
        if not messages[1:]:
            raise
    # Some insist on a reasoning field, even an empty one.
    empty = {"reasoning_content": ""}
    messages = [empty | one if one["role"] == "assistant" else one for one in messages]
    return template.render(messages, seconds, **options)
