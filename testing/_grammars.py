"""Checking that a parser and its decoding grammar agree."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any

from callsift import Message, Parser
from callsift._text.json_values import loads
from callsift._text.prefixes import common_prefix
from callsift._tools.shapes import parameters_of
from callsift._tools.tools import Tools
from callsift.testing import _sample_tools
from callsift.testing._guard import methods_replaced
from callsift.testing._round_trips import markers_of, reasons
from callsift.testing._walks import Grammar, Walker

Calls = Sequence[tuple[str, Mapping[str, Any]]]

_CLOSING_TAG = re.compile(r"</[^<>]+>")
_SOUND_SHARE = 0.998
_TRIES = 20  # for a walk that comes to an end


@dataclass(frozen=True, slots=True)
class Mode:
    tool_choice: str
    thinking: bool = False
    parallel: bool = True
    prompt: str | None = None  # an empty one leaves it to the model whether to reason


@dataclass(slots=True)
class Findings:
    walks: int = 0
    unsound: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)

    def require_none(self, grammar: str) -> None:
        if self.incomplete:
            raise AssertionError(f"{grammar} refuses what is written: {self.incomplete[0]}")
        if len(self.unsound) > self.walks * (1 - _SOUND_SHARE):
            count = f"{len(self.unsound)} of {self.walks} random outputs of {grammar}"
            raise AssertionError(f"{count} are unsound, such as {min(self.unsound, key=len)}")


def check_grammar(
    parser: Parser,
    tools: Iterable[object] | None = None,
    calls: Calls = (),
    *,
    walks: int = 100,
    seed: int = 0,
) -> None:
    """Check `structural_tag` and `gbnf` with xgrammar: forced and free, with and without reasoning.

    Sound: 99.8% of random outputs parse, with no problem, to calls that fit their schemas.
    Complete: it allows what `write` gives for `calls`, pairs of a name and valid arguments.
    By default, the tools and the calls are samples with many kinds of schema.
    """
    tools = None if tools is None else list(tools)
    for build in (Parser.structural_tag, Parser.gbnf):
        with methods_replaced():
            examine(parser, tools, calls, walks, seed, build=build).require_none(build.__name__)


def examine(
    parser: Parser,
    tools: Iterable[object] | None,
    calls: Calls,
    walks: int,
    seed: int,
    *,
    is_harsh: bool = False,
    build: Callable[..., Grammar | None] = Parser.structural_tag,
    walker_class: type[Walker] = Walker,
) -> Findings:
    if tools is None:
        tools, calls = _sample_tools.TOOLS, calls or _sample_tools.CALLS
    tools, random, found = list(tools), Random(seed), Findings()
    tool, style = parser.tool_format, parser.reasoning_style
    # Without its vocab, as the walks have a vocabulary of their own.
    parser = Parser(
        type(tool) if tool else None, type(style) if style else None, None, parser.limits
    )
    modes = [Mode("required"), Mode("auto"), Mode("required", parallel=False)]
    if reasons(parser):
        modes += [Mode("required", True), Mode("auto", True)]
        if not style or style.starts_inside == "no":
            modes.append(Mode("required", True, prompt=""))
    for mode in modes:
        grammar = build(
            parser, tools, mode.tool_choice, mode.parallel, True, mode.thinking, prompt=mode.prompt
        )
        assert grammar is not None
        walker = walker_class(grammar, _pieces_of(parser, calls), is_harsh=is_harsh)
        found.incomplete += [
            f"{text!r} in {mode}"
            for text in _written(parser, calls, mode)
            if not walker.accepts(text)
        ]
        for _ in range(-(-walks // len(modes))):
            tries = (walker.walk(random) for _ in range(_TRIES))
            text = next((one for one in tries if one is not None), None)
            found.walks += 1
            if fault := _fault(parser, tools, mode, text):
                found.unsound.append(f"{text!r} in {mode}: {fault}")
    return found


def _pieces_of(parser: Parser, calls: Calls) -> set[str]:
    """Return the markers and other parts of calls that no walk would spell by chance."""
    pieces = set(markers_of(parser))
    for name, arguments in calls:
        with suppress(ValueError):
            texts = [parser.write(_message([(name, given)])) for given in (arguments, {"_": 1})]
            pieces |= {common_prefix(*texts).lstrip("\n"), *_CLOSING_TAG.findall(texts[0])}
    return pieces - {""}


def _message(calls: Calls, **fields: str | None) -> dict[str, Any]:
    listed = [{"function": {"name": name, "arguments": given}} for name, given in calls]
    return {"tool_calls": listed, **fields}


def _written(parser: Parser, calls: Calls, mode: Mode) -> Iterator[str]:
    reasoning = "Too bright." if mode.thinking else None
    contents = [None, "On it."] if mode.tool_choice == "auto" else [None]
    # With one schema for each call, no two of a turn may be to the same tool.
    turns = [[call] for call in calls]
    if calls and mode.parallel:
        turns.append(list(dict(calls).items()))
    for content in contents:
        for turn in [*turns, []] if content else turns:
            yield parser.write(
                _message(turn, content=content, reasoning=reasoning), prompt=mode.prompt
            )


def _fault(parser: Parser, tools: list[object], mode: Mode, text: str | None) -> str:
    import jsonschema

    if text is None:
        return "no walk came to an end"
    message: Message = parser.parse(text, tools=tools, prompt=mode.prompt, thinking=mode.thinking)
    for problem in message.problems:
        if problem.code != "quoted_call":  # free text may quote one
            return f"{problem.code}: {problem.message}"
    if mode.tool_choice == "required" and not message.tool_calls:
        return "it has no call"
    if not mode.parallel and len(message.tool_calls) > 1:
        return "it has several calls"
    for call in message.tool_calls:
        schema = parameters_of(Tools(tools).declared[call.name]) or {}
        validator = jsonschema.validators.validator_for(schema)(schema)
        if error := next(validator.iter_errors(loads(call.arguments)), None):
            return f"{call.name}: {error.message}"
    return ""
