"""Choosing parsers by proof: those that give back what a template was asked to render.

A few replies go through the template, and each parser reads the results. One that returns them
exactly *fits*. Relatives often fit equally, and then the one whose own tokens the template uses is
chosen: Granite 4's calls are Hermes's, but its turn ends with `<|end_of_text|>`.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from callsift._declare.fields import listed, marker_attributes
from callsift._declare.reasoning import ReasoningParser
from callsift._message import Message
from callsift._parser import Parser
from callsift.grammars import ChannelParser
from callsift.grammars._base import ToolParser
from callsift.registry._discovery import catalog

if TYPE_CHECKING:
    from callsift.registry._probes import Probe, Probes

_UNTELLING_MARKERS = (
    "stop_tokens",
    "inline_tags",
    "bare_start",
    "example_fence",
    "filler",
    "empty_call_end",
)

Tool = type[ToolParser]
Style = type[ReasoningParser]


@dataclass(frozen=True, slots=True)
class Detection:
    """The parsers for a template. A name is None where nothing is proven."""

    parser: str | None
    reasoning: str | None
    reason: str
    """What was shown, or why nothing fits."""
    sample: str
    """An assistant's turn as the template renders it."""
    parsers_that_fit: tuple[str, ...] = ()
    reasoning_that_fits: tuple[str, ...] = ()
    """Every name and alias that passes, the chosen one first."""


def detect(chat_template: str) -> Detection:
    """Render probe conversations through a template, and pick the parsers that read them back."""
    from callsift.registry._probes import Probes
    from callsift.registry._templates import TemplateError

    if not isinstance(chat_template, str):
        raise TypeError(f"expected a chat template's text, not {type(chat_template).__name__}")
    try:
        probes = Probes(chat_template)
    except TemplateError as error:
        return Detection(None, None, f"the template does not render: {error}", "")
    styles = [style for style in _classes("reasoning") if _shows_style(probes, style)]
    tools: list[Tool] = []
    for calls in probes.calls:
        if tools := [tool for tool in _classes("tool") if _reads_all(calls, tool, styles)]:
            break
    else:
        sample = probes.calls[0][0] if probes.calls else probes.plain
        reason = "no parser reads the template's tool calls back exactly"
        reason = reason if probes.calls else "the template renders no tool calls"
        return _detection(probes, [], styles, reason, sample)
    tools.sort(key=lambda tool: _rank_tool(tool, probes, calls, styles))
    reason = f"{tools[0].name} gave back all {len(calls)} probe turns with calls exactly"
    return _detection(probes, tools, styles, reason, calls[0])


def _detection(
    probes: Probes, tools: list[Tool], styles: list[Style], reason: str, sample: Probe
) -> Detection:
    tool = tools[0] if tools else None
    if tool and (issubclass(tool, ChannelParser) or tool.reasoning):
        styles = [s for s in _classes("reasoning") if s.framing is tool or s is tool.reasoning]
    elif tool and not styles:
        styles = [s for s in _classes("reasoning") if _is_spelled_out(s, tool, probes.template)]
    styles = sorted(styles, key=lambda style: _rank_style(style, tool, probes))
    if styles:
        reason += f"; the template marks reasoning as {styles[0].name} does"
    tool_names, style_names = (
        tuple(name for cls in classes for name in (cls.name, *cls.aliases))
        for classes in (tools, styles)
    )
    chosen = tool.name if tool else None, styles[0].name if styles else None
    return Detection(*chosen, reason, sample.output + sample.ending, tool_names, style_names)


def _classes(kind: Any) -> list[Any]:
    known = catalog()
    loadable = set(known.names(kind))
    return [e.parser for e in known.entries if e.kind == kind and e.parser.name in loadable]


@cache
def _parser(tool: Tool | None, style: Style | None) -> Parser:
    return Parser(tool, style)


def _gives_back(probe: Probe, tool: Tool | None, style: Style | None) -> bool:
    outputs = dict.fromkeys([probe.output, probe.output + probe.ending])
    return any(_is_reply(output, probe, tool, style) for output in outputs)


def _is_reply(output: str, probe: Probe, tool: Tool | None, style: Style | None) -> bool:
    message: Message | None = None
    with suppress(Exception):  # a plugin that raises fits nothing
        message = _parser(tool, style).parse(output, tools=probe.tools, prompt=probe.prompt)
    if message is None or message.problems:
        return False
    calls = [[call.name, json.loads(call.arguments)] for call in message.tool_calls]
    return (
        json.dumps(calls, sort_keys=True) == json.dumps(probe.reply.calls, sort_keys=True)
        and (message.content or "").strip() == probe.reply.content
        and (message.reasoning or "").strip() == probe.reply.reasoning
    )


def _reads_all(probes: list[Probe], tool: Tool, styles: list[Style]) -> bool:
    choices = [None, *styles]
    return any(all(_gives_back(probe, tool, style) for probe in probes) for style in choices)


def _shows_style(probes: Probes, style: Style) -> bool:
    """Whether the template writes this style's blocks, opens or closes one, or strips one."""
    if style.framing:
        return False
    if probes.reasoning:
        return _gives_back(probes.reasoning, None, style)
    starts, ends = _parser(None, style).reasoning_markers
    if _opened_by(probes.prompts, starts) or any(p.rstrip().endswith(ends) for p in probes.prompts):
        return True
    return probes.strips(starts[0], ends[0])


def _is_spelled_out(style: Style, tool: Tool, template: str) -> bool:
    """Whether the template holds the markers of its own family's style, in a way not probed."""
    if style.framing or style.__module__ != tool.__module__:
        return False
    return all(marker[0] in template for marker in _parser(None, style).reasoning_markers)


def _opened_by(prompts: list[str], starts: tuple[str, ...]) -> bool:
    return any(prompt.rstrip().endswith(start.rstrip()) for prompt in prompts for start in starts)


def _rank_tool(
    tool: Tool, probes: Probes, calls: list[Probe], styles: list[Style]
) -> tuple[int, ...]:
    """Among equal fits, the family's own parser is the one whose tokens the template uses."""
    declared, sample = tool(), "".join(probe.output for probe in (probes.plain, *calls[:-1]))
    stop_tokens = declared.markers(declared.stop_tokens)
    ends_turn = any(token in probes.ending for token in stop_tokens)
    named = any(token in probes.template for token in stop_tokens)
    used = 0
    for attribute in marker_attributes(tool):
        if attribute not in _UNTELLING_MARKERS and (marker := getattr(declared, attribute, ())):
            usual = declared.spellings(listed(marker)[0])
            used += 1 if any(spelling in sample for spelling in usual) else -1
    passed = sum(_reads_all([probe], tool, styles) for probe in probes.optional)
    return -passed, not ends_turn, not named, -used


def _rank_style(style: Style, tool: Tool | None, probes: Probes) -> tuple[bool, ...]:
    if tool is None or style.__module__ != tool.__module__:
        return (True,)
    starts, ends = _parser(None, style).reasoning_markers
    # A template that can neither open nor close the block leaves a model that always reasons.
    switched = any(marker in "".join(probes.prompts) for marker in starts + ends)
    if switched or probes.reasoning:
        fits = _opened_by(probes.prompts[:1], starts) == (style.starts_inside != "no")
    else:
        fits = style.starts_inside == "always"
    return False, not fits, style.name != tool.name
