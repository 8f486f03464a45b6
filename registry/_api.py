"""Loading and registering parsers by name."""

from collections.abc import Mapping
from typing import Any, TypeVar

from callsift._limits import Limits
from callsift._parser import Parser
from callsift.registry._catalog import ANY, Catalog, Entry, Kind, ParserClass, clash
from callsift.registry._discovery import catalog, lock

P = TypeVar("P", bound=ParserClass)


def load(
    name: str | None = None,
    reasoning: str | None = None,
    *,
    vocab: Mapping[str, int] | None = None,
    limits: Limits | None = None,
) -> Parser:
    """Return an immutable parser for a tool format, a reasoning style or both.

    The name `"any"` reads every format and style.
    `vocab` is needed only for token ids. With it, a missing required token is an error.
    """
    wanted: list[Any] = [("tool", name), ("reasoning", reasoning)]
    known = catalog(*(key for key in wanted if isinstance(key[1], str)))
    tool: Any = None if name is None else _find(known, "tool", name)
    style: Any = None if reasoning is None else _find(known, "reasoning", reasoning)
    return Parser(tool, style, vocab, limits)


def _find(known: Catalog, kind: Kind, name: str) -> ParserClass:
    if name == ANY:
        from callsift.registry._any import AnyParser, AnyReasoningParser

        return AnyParser if kind == "tool" else AnyReasoningParser
    return known.find(kind, name)


def register(parser: P) -> P:
    """Lint a parser class that no package offers, and make it loadable. Also a decorator."""
    from callsift.registry._gate import check_registered

    entry = Entry.of(parser, "register()")
    check_registered(parser)
    with lock:
        known = catalog()
        for name in entry.names:
            rivals = [e for e in known.claims.get((entry.kind, name), ()) if e.parser is not parser]
            if rivals:
                raise clash(entry.kind, name, [*rivals, entry])
        known.add(entry)
    return parser


def available(*, broken: bool = False) -> list[str]:
    """List the names of the tool parsers, aliases included.

    With `broken`, also list those for which `load` raises a `PluginError` that says why.
    """
    return catalog().names("tool", broken=broken)


def available_reasoning(*, broken: bool = False) -> list[str]:
    """Like `available`, for the reasoning parsers."""
    return catalog().names("reasoning", broken=broken)
