"""Deriving a declaration from a chat template, and proving it.

`marked` renders replies whose names and values are sentinels, and turns those into holes. `block`
and `frame` find what stands around the calls, `arguments` their notation, and `calls` or `channels`
the rest. Each may find several readings. `proof` keeps one that survives awkward round trips.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from callsift._declare.reasoning import ReasoningParser
from callsift._limits import Limits
from callsift._parser import Parser
from callsift.grammars._base import ToolParser

__all__ = ["Derivation", "derive"]


@dataclass(frozen=True, slots=True)
class Derivation:
    """A parser that was derived from a chat template, and proved by round trip through it."""

    parser: Parser
    source: str
    """The same declaration as a Python module, ready to be a plugin."""
    sample: str
    """A turn with calls, as the template renders it."""
    tool: type[ToolParser] = field(repr=False)
    reasoning: type[ReasoningParser] | None = field(repr=False)
    """The two classes, for `Parser(tool, reasoning, vocab)`."""
    warnings: tuple[str, ...] = ()
    """As a `Detection`'s. What the template drops was no part of the proof."""


def derive(
    chat_template: str, *, vocab: Mapping[str, int] | None = None, limits: Limits | None = None
) -> Derivation:
    """Derive a parser for the format that a template writes, whether or not any parser knows it.

    Raises `ValueError`, with the reason and a rendered sample, unless the result is proved.
    """
    from callsift.registry._derive.proof import prove

    proven = prove(chat_template)
    halves = proven.halves.named("derived")
    tool, style = halves.classes()
    source = halves.source("Derived from a chat template.")
    return Derivation(
        Parser(tool, style, vocab, limits), source, proven.sample, tool, style, proven.warnings
    )
