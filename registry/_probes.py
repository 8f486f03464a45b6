"""The conversations that detection renders, adapted to what a template is able to render."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from os.path import commonprefix
from typing import Any

from callsift.registry._templates import (
    DIALECTS,
    Dialect,
    Reply,
    TemplateError,
    generation_prompts,
    render,
)

_ANSWER, _THOUGHT = "Dimming it now.", "It is too bright."
_PLAIN = ("dim_lamp", {"room": "007", "level": 40})
_SECOND: tuple[str, dict[str, Any]] = ("ping_hub", {})
_RICH = (
    "dim_lamp",
    {"room": 'the "big"\nden, é', "soft": True, "steps": [{"at": 1.5}, {"at": -2}]},
)
_EDGES = ("dim_lamp", {"room": "\nden\n"})


def _tool(name: str, **properties: dict[str, Any]) -> dict[str, Any]:
    described = {key: {**schema, "description": key} for key, schema in properties.items()}
    parameters = {"type": "object", "properties": described, "required": []}
    function = {"name": name, "description": name, "parameters": parameters}
    return {"type": "function", "function": function}


_STEP = {"type": "object", "properties": {"at": {"type": "number"}}}
_TOOLS = [
    _tool(
        "dim_lamp",
        room={"type": "string"},
        level={"type": "integer"},
        soft={"type": "boolean"},
        steps={"type": "array", "items": _STEP},
    ),
    _tool("ping_hub"),
]


@dataclass(frozen=True, slots=True)
class Probe:
    """A rendered turn, and what of the reply the template put into it."""

    reply: Reply
    prompt: str
    output: str
    ending: str
    """The end of the turn, which a parser may need, or may not know."""
    tools: list[dict[str, Any]]


class Probes:
    """All that one template renders."""

    def __init__(self, template: str) -> None:
        self.template = template
        self.prompts = list(generation_prompts(template, _TOOLS))
        self.ending = ""
        self.plain = self.render(Reply(_ANSWER), Dialect(), _TOOLS)
        self.ending = self.plain.output.partition(_ANSWER)[2]
        thoughtful = self._render_each(Reply(_ANSWER, _THOUGHT), DIALECTS)
        # A template that takes no content parts prints the list of them as Python does.
        self.reasoning = next(
            (p for p in thoughtful if p.reply.reasoning and "'type'" not in p.output), None
        )
        forms = [Dialect(), Dialect(string_arguments=True)]
        self.calls = [probes for form in forms if (probes := self._with_calls(form))]
        """One list for each form of arguments that renders. The last probe has awkward values."""
        optional = Reply(calls=[_EDGES]), Reply(_ANSWER, calls=[_SECOND])
        self.optional = [probe for reply in optional for probe in self._render_each(reply, forms)]
        """Turns that some templates render with a loss, and that so only break ties."""

    def strips(self, opener: str, closer: str) -> bool:
        """Whether the template takes a block between these markers out of an answer."""
        if closer not in self.template:
            return False
        with suppress(TemplateError):
            reply = Reply(f"{opener}{_THOUGHT}{closer}{_ANSWER}")
            output = render(self.template, reply, _TOOLS, Dialect()).output
            return _ANSWER in output and _THOUGHT not in output
        return False

    def render(self, reply: Reply, dialect: Dialect, tools: list[dict[str, Any]]) -> Probe:
        rendering = render(self.template, reply, tools, dialect)
        output = _without_ending(rendering.output, self.ending)
        first = reply.calls[:1] if reply.calls and reply.calls[0][0] in output else ()
        rendered = replace(
            reply,
            content=reply.content if reply.content in output else "",
            reasoning=reply.reasoning if reply.reasoning in output else "",
            calls=reply.calls if all(name in output for name, _ in reply.calls) else first,
        )
        return Probe(rendered, rendering.prompt, output, rendering.output[len(output) :], tools)

    def _render_each(self, reply: Reply, dialects: Any) -> Iterator[Probe]:
        for dialect in dialects:
            with suppress(TemplateError):
                yield self.render(reply, dialect, _TOOLS)

    def _with_calls(self, dialect: Dialect) -> list[Probe]:
        replies = [
            Reply(calls=[_PLAIN]),
            Reply(calls=[_PLAIN, _SECOND]),
            Reply(calls=[_RICH]),
        ]
        probes = [probe for reply in replies for probe in self._render_each(reply, [dialect])]
        return [probe for probe in probes if probe.reply.calls]


def _without_ending(output: str, ending: str) -> str:
    """Remove the end of turn that an output shares with a plain answer, in whole markers."""
    shared = commonprefix([output[::-1], ending[::-1]])[::-1]
    if shared != ending:
        starts = [at for opener in "<[" if (at := shared.find(opener)) >= 0]
        shared = shared[min(starts, default=len(shared)) :]
    return output.removesuffix(shared)
