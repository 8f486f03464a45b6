"""The declaration and the cases with which a new plugin begins."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import callsift
from callsift import Form, Parser, ReasoningParser
from callsift._write.reply import CallToWrite
from callsift._write.round_trip import tools_for
from callsift.grammars import JsonParser
from callsift.registry._blueprint import Blueprint, Halves
from callsift.registry._derive.proof import prove
from callsift.registry._model_templates import ModelTemplates
from callsift.registry._probes import ANSWER, PLAIN, SECOND, THOUGHT
from callsift.registry._readback import Probe
from callsift.registry._response.fields import halves_of
from callsift.registry._templates import QUESTION, SampleReply
from callsift.testing import Case, check_case

_EXAMPLE = Halves(
    Blueprint.of(JsonParser, Form('<call>{"name": "$name", "arguments": $arguments}</call>')),
    Blueprint.of(ReasoningParser, Form(reasoning="<think>$reasoning</think>")),
)
_REPLIES = (
    SampleReply(calls=[PLAIN]),
    SampleReply(ANSWER, calls=[PLAIN, SECOND]),
    SampleReply(calls=[(PLAIN[0], {"room": "den"})]),
    SampleReply(ANSWER, THOUGHT),
    SampleReply(ANSWER),
)


@dataclass(frozen=True, slots=True)
class StartingPoint:
    halves: Halves
    origin: str
    """One sentence, which holds no text of the model's."""
    parser: Parser
    cases: list[dict[str, Any]]


def starting_point(name: str, templates: ModelTemplates | None) -> StartingPoint:
    halves, origin, rendered = _find(templates)
    halves = halves.named(name)
    parser = Parser(*halves.classes())
    cases = made_cases(
        parser, name if halves.tool else None, name if halves.style else None, rendered
    )
    for case in cases:
        try:
            check_case(Case(**case), parser)
        except AssertionError as error:
            raise ValueError(f"the parser that was found fails the test kit: {error}") from None
    return StartingPoint(halves, origin, parser, cases)


def made_cases(
    parser: Parser, tool: str | None, style: str | None, rendered: Iterable[Probe] = ()
) -> list[dict[str, Any]]:
    """Return cases of what the template has rendered, and of what the parser writes."""
    names = {"parser": tool, "reasoning": style}
    cases = [
        {"id": f"{kind}-{number}", **names, **_case(probe, parser)}
        for kind, probes in {"rendered": rendered, "written": _written(parser)}.items()
        for number, probe in enumerate(probes, 1)
    ]
    whole = next((case for case in cases if case["expected"]["tool_calls"]), None)
    return [*cases, _cut_off(whole)] if whole else cases


def _find(templates: ModelTemplates | None) -> tuple[Halves, str, list[Probe]]:
    if templates is None:
        return _EXAMPLE, "Its forms are examples: change them to what the model writes.", []
    failures = []
    if templates.chat:
        try:
            proven = prove(templates.chat)
            return proven.halves, "It is derived from the model's chat template.", proven.probes
        except ValueError as error:
            failures.append(str(error))
    if templates.response:
        try:
            return halves_of(templates.response), "It follows the model's response template.", []
        except ValueError as error:
            failures.append(str(error))
    if templates.chat and (found := callsift.detect(templates.chat)).parser:
        known = callsift.load(found.parser, found.reasoning)
        halves = known.tool_format, known.reasoning_style
        bases = (Blueprint.of(type(half)) if half else None for half in halves)
        evidence = "the example in" if found.weak else "the calls of"
        return Halves(*bases), f"Its base reads {evidence} the model's chat template.", []
    raise ValueError("; ".join(failures))


def _written(parser: Parser) -> Iterator[Probe]:
    for reply in _REPLIES:
        calls = [{"function": {"name": name, "arguments": given}} for name, given in reply.calls]
        message = {"content": reply.content, "reasoning": reply.reasoning, "tool_calls": calls}
        with suppress(ValueError):  # the parser has only one half, or the format holds less
            yield Probe(reply, "", parser.write(message, prompt=""), "", [])


def _case(probe: Probe, parser: Parser) -> dict[str, Any]:
    reply = probe.reply
    padded = parser.parse(probe.output, prompt=probe.prompt).content or ""  # by the template
    expected = {
        "reasoning": reply.reasoning or None,
        "content": (padded if padded.strip() == reply.content else reply.content) or None,
        "tool_calls": [{"name": name, "arguments": given} for name, given in reply.calls],
        "problems": [],
    }
    return {
        "prompt_tail": probe.prompt.rpartition(QUESTION)[2][-200:],
        "text": probe.output,
        "tools": tools_for(CallToWrite(name, dict(given)) for name, given in reply.calls),
        "expected": expected,
    }


def _cut_off(case: dict[str, Any]) -> dict[str, Any]:
    """A call that ends inside its first value must not be delivered."""
    value = next(iter(case["expected"]["tool_calls"][0]["arguments"].values()))
    text = case["text"][: case["text"].rindex(value) + 2]
    expected = {"tool_calls": [], "problems": ["truncated_call"]}
    return {**case, "id": "cut-off", "text": text, "finish": "length", "expected": expected}
