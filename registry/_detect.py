"""Choosing parsers by proof: those that give back what a template was asked to render.

A few replies go through the template, and each parser reads the results. One that returns them
exactly *fits*. Relatives often fit equally, and then the one whose own tokens the template uses is
chosen: Granite 4's calls are Hermes's, but its turn ends with `<|end_of_text|>`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

from callsift._declare.fields import listed, marker_attributes
from callsift._declare.reasoning import ReasoningParser
from callsift._parser import Parser
from callsift.grammars import ChannelParser
from callsift.grammars._base import ToolParser
from callsift.registry._api import load
from callsift.registry._discovery import catalog

if TYPE_CHECKING:
    from callsift.registry._probes import Probes, Trial
    from callsift.registry._readback import Probe

_UNTELLING_MARKERS = (
    "stop_tokens",
    "inline_tags",
    "bare_start",
    "filler",
    "empty_call_end",
)
_IS_A_NAME = re.compile(r"[^{}\n]+").fullmatch  # as a template has braces
_FOR_A_MODEL = "For a model's name, folder or tokenizer, use callsift.for_model()"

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
    weak: bool = False
    """True if the tool parser has only read an example in the instructions to the model."""
    warnings: tuple[str, ...] = ()
    """What the template would do wrong in service, each with a small sample."""


def detect(chat_template: str) -> Detection:
    """Render probe conversations through a template, and pick the parsers that read them back."""
    from callsift.registry._faults import template_warnings
    from callsift.registry._probes import Probes
    from callsift.registry._sandbox import TemplateError, TemplateRefused

    if not isinstance(chat_template, str):
        raise TypeError(f"detect() takes a chat template's text. {_FOR_A_MODEL}")
    if _IS_A_NAME(chat_template):
        return Detection(None, None, f"this is a name, and no chat template. {_FOR_A_MODEL}", "")
    try:
        found = _detect(probes := Probes(chat_template))
        return replace(found, warnings=template_warnings(probes, _loaded(found)))
    except TemplateError as error:
        return Detection(None, None, f"the template does not render: {error}", "")
    except TemplateRefused as error:
        return Detection(None, None, str(error), "")


def _detect(probes: Probes) -> Detection:
    plain_styles = (style for style in _classes("reasoning") if not style.framing)
    styles = [style for style in plain_styles if probes.shows_style(_parser(None, style))]
    if not probes.trials:
        return _by_example(probes, styles)
    for trial in chain(probes.trials, probes.lenient_trials()):
        calls = trial.probes
        if tools := [tool for tool in _classes("tool") if _reads_all(calls, tool, styles)]:
            tools.sort(key=lambda tool: _rank_tool(tool, probes, calls, styles))
            return _detection(probes, tools, styles, _evidence(tools[0], trial), calls[0])
    reason = "no parser reads the template's tool calls back exactly"
    return _detection(probes, [], styles, reason, probes.trials[0].probes[0])


def _evidence(tool: Tool, trial: Trial) -> str:
    count, whole = len(trial.probes), sum(not probe.drops_calls for probe in trial.probes)
    share = f"all {count}" if whole == count else f"{whole} of {count}"
    reason = f"{tool.name} gave back {share} probe turns with calls exactly"
    reason += ", and of the rest what the template prints" * (whole < count)
    reason += ", but only with arguments given as text" * trial.dialect.string_arguments
    return reason + f", given that the template {trial.allowance}" * bool(trial.allowance)


def _loaded(found: Detection) -> Parser | None:
    return load(found.parser, found.reasoning) if found.parser or found.reasoning else None


def _by_example(probes: Probes, styles: list[Style]) -> Detection:
    """Go by what the template tells the model, as it prints no call itself."""
    from callsift.registry._examples import example_read_by, with_examples_filled

    instructions = with_examples_filled("".join(probes.prompts[:1]))
    found = {tool: example_read_by(_parser(tool, None), instructions) for tool in _classes("tool")}
    examples = {tool: example for tool, example in found.items() if example}
    if not examples:
        return _detection(probes, [], styles, probes.why_no_calls, probes.plain)
    longest = max(examples.values(), key=lambda example: len(example.output))
    tools = [tool for tool, example in examples.items() if example == longest]
    tools.sort(key=lambda tool: _rank_tool(tool, probes, [longest, longest], styles))
    reason = (
        f"weaker evidence: {tools[0].name} reads the example of a call in the instructions to the "
        f"model, but {probes.why_no_calls}"
    )
    return replace(_detection(probes, tools, styles, reason, longest), weak=True)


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
    return Detection(*chosen, reason, sample.turn, tool_names, style_names)


def _classes(kind: Any) -> list[Any]:
    return [entry.parser for entry in catalog().loadable(kind) if _can_be_built(entry.parser)]


def _can_be_built(declaration: Tool | Style) -> bool:
    try:
        declaration()
    except Exception:  # a plugin that raises fits nothing
        return False
    return True


@cache
def _parser(tool: Tool | None, style: Style | None) -> Parser:
    # Some templates encode arguments twice. That is no sign of the model which writes them so.
    if tool and getattr(tool, "string_arguments", False):
        tool = type(tool.__name__, (tool,), {"string_arguments": False, "__module__": __name__})
    return Parser(tool, style)


def _reads_all(probes: list[Probe], tool: Tool, styles: list[Style]) -> bool:
    parsers = (_parser(tool, style) for style in (None, *styles))
    return any(all(probe.is_read_by(parser) for probe in probes) for parser in parsers)


def _is_spelled_out(style: Style, tool: Tool, template: str) -> bool:
    """Whether the template holds the markers of its own family's style, in a way not probed."""
    if style.framing or style.__module__ != tool.__module__:
        return False
    return all(marker[0] in template for marker in _parser(None, style).reasoning_markers)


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
    return -passed, used <= 0, not ends_turn, not named, -used


def _rank_style(style: Style, tool: Tool | None, probes: Probes) -> tuple[bool, ...]:
    if tool is None or style.__module__ != tool.__module__:
        return (True,)
    starts, ends = _parser(None, style).reasoning_markers
    # A template that can neither open nor close the block leaves a model that always reasons.
    switched = any(marker in "".join(probes.prompts) for marker in starts + ends)
    if switched or probes.reasoning:
        fits = probes.opens_by_default(starts) == (style.starts_inside != "no")
    else:
        fits = style.starts_inside == "always"
    return False, not fits, style.name != tool.name
