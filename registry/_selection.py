"""Choosing a model's parsers from its templates.

The first of these that has a tool format counts:

1. a registered parser that reads the chat template's calls back
2. the checkpoint's response template
3. a parser that is derived from the chat template
4. a registered parser that reads the example in the chat template's instructions
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from callsift._declare.reasoning import ReasoningParser
from callsift._parser import Parser
from callsift._vocab import Vocab
from callsift.grammars._base import ToolParser
from callsift.registry._api import load
from callsift.registry._derive import derive
from callsift.registry._detect import Detection, detect
from callsift.registry._response import from_response_template

Tool = str | type[ToolParser] | None
Style = str | type[ReasoningParser] | None


@dataclass(frozen=True, slots=True)
class Selection:
    """Each half is a registered name, or a class that was made for this model."""

    tool: Tool = None
    reasoning: Style = None
    note: str = ""
    """Where a half came from, unless by plain detection. Without a tool format, why."""
    warnings: tuple[str, ...] = ()
    """What the chat template would do wrong."""

    @property
    def is_registered(self) -> bool:
        return not any(isinstance(half, type) for half in (self.tool, self.reasoning))

    def __str__(self) -> str:
        tool, style = (getattr(half, "name", half) for half in (self.tool, self.reasoning))
        names = f"tool parser {tool} and reasoning parser {style}"
        return f"{names}: {self.note}" if self.note else names

    def load(self, vocab: Vocab | None) -> Parser:
        tool: Any = self.tool
        style: Any = self.reasoning
        if self.is_registered:
            return load(tool, style, vocab=vocab)
        if isinstance(tool, str):
            tool = type(load(tool).tool_format)
        if isinstance(style, str) and not (style := _style_of(load(None, style))):
            raise ValueError(f"the reasoning parser {self.reasoning!r} needs its own tool format")
        return Parser(tool, style, vocab)


def from_checkpoint(response_template: Mapping[str, Any]) -> Selection:
    parser = from_response_template(response_template)
    tool = type(parser.tool_format) if parser.tool_format else None
    return Selection(
        tool, _style_of(parser), "the checkpoint's response template describes the format"
    )


def choose(
    chat_template: str | None,
    response_template: Mapping[str, Any] | None,
    found: Detection | None = None,
) -> Selection:
    """`found` is the chat template's detection, if that is at hand."""
    found = found or (detect(chat_template) if chat_template else None)
    chosen = _first_that_fits(chat_template, response_template, found)
    return replace(chosen, warnings=found.warnings) if found else chosen


def _first_that_fits(
    chat_template: str | None, response_template: Mapping[str, Any] | None, found: Detection | None
) -> Selection:
    known = Selection(found.parser, found.reasoning) if found else Selection()
    is_proved = found is not None and found.parser is not None and not found.weak
    if is_proved and known.reasoning:
        return known
    reasons = [found.reason] if found else []
    is_derivable = found is not None and bool(found.sample) and not found.weak
    for made in _made(chat_template if is_derivable else None, response_template, reasons):
        if made.tool and not is_proved:
            return replace(made, reasoning=made.reasoning or known.reasoning)
        if made.reasoning and not (known.reasoning or getattr(made.reasoning, "framing", None)):
            known = replace(made, tool=known.tool)
    return known if is_proved else replace(known, note="; ".join(reasons))


def _made(
    chat_template: str | None, response_template: Mapping[str, Any] | None, failures: list[str]
) -> Iterator[Selection]:
    try:
        yield from [from_checkpoint(response_template)] if response_template else ()
    except ValueError as error:
        failures.append(str(error))
    try:
        if chat_template:
            found = derive(chat_template)
            note = "it is derived from the chat template, as no registered one fits"
            yield Selection(found.tool, found.reasoning, note)
    except ValueError as error:
        if not any(failure in str(error) for failure in failures):
            failures.append(str(error))


def _style_of(parser: Parser) -> type[ReasoningParser] | None:
    return type(parser.reasoning_style) if parser.reasoning_style else None
