"""Who claims which name."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from callsift._declare.reasoning import ReasoningParser
from callsift.grammars._base import ToolParser

Kind: TypeAlias = Literal["tool", "reasoning"]
ParserClass: TypeAlias = type[ToolParser] | type[ReasoningParser]


ANY = "any"  # stands for all the others, and so is in no catalog


class UnknownParserError(ValueError, LookupError):
    """No parser has this name."""


class PluginError(ValueError):
    """A plugin is broken, was refused by the lint gate, or claims another's name."""


@dataclass(frozen=True, slots=True)
class Entry:
    parser: ParserClass
    owner: str

    @classmethod
    def of(cls, parser: object, owner: str) -> "Entry":
        if not (isinstance(parser, type) and issubclass(parser, ToolParser | ReasoningParser)):
            raise TypeError(f"{parser!r} is not a subclass of ToolParser or ReasoningParser")
        if not parser.name:
            raise TypeError(f"{parser.__name__}.name must be set; a name is never inherited")
        if ANY in (parser.name, *parser.aliases):
            raise TypeError(f"{parser.__name__} cannot be called {ANY!r}, as that name is reserved")
        return cls(parser, owner)

    @property
    def kind(self) -> Kind:
        return "tool" if issubclass(self.parser, ToolParser) else "reasoning"

    @property
    def names(self) -> tuple[str, ...]:
        return self.parser.name, *self.parser.aliases

    def __str__(self) -> str:
        return f"{self.owner} ({self.parser.__module__}.{self.parser.__qualname__})"


@dataclass(frozen=True, slots=True)
class Refusal:
    """A plugin that was not loaded, and the names that it would have had."""

    plugin: str
    owner: str
    names: frozenset[str]
    reason: str


@dataclass(slots=True)
class Catalog:
    entries: list[Entry] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    claims: dict[tuple[Kind, str], list[Entry]] = field(default_factory=dict)

    def add(self, entry: Entry) -> None:
        if all(known.parser is not entry.parser for known in self.entries):
            self.entries.append(entry)
            for name in dict.fromkeys(entry.names):
                self.claims.setdefault((entry.kind, name), []).append(entry)

    def names(self, kind: Kind, *, broken: bool = False) -> list[str]:
        """The names and aliases that load, and with `broken` those that are refused or clash."""
        claims = {name: entries for (of, name), entries in list(self.claims.items()) if of == kind}
        if broken:
            return sorted({*claims, *(name for refusal in self.refusals for name in refusal.names)})
        return sorted(name for name, entries in claims.items() if len(entries) == 1)

    def loadable(self, kind: Kind) -> list[Entry]:
        names = set(self.names(kind))
        return [
            entry for entry in self.entries if entry.kind == kind and entry.parser.name in names
        ]

    def find(self, kind: Kind, name: str) -> ParserClass:
        if not isinstance(name, str):
            raise TypeError(f"a parser's name must be a string, not {name!r}")
        entries = self.claims.get((kind, name), [])
        if len(entries) == 1:
            return entries[0].parser
        if entries:
            raise clash(kind, name, entries)
        for refusal in self.refusals:
            if name in refusal.names:
                raise PluginError(f"the parser {name!r} of {refusal.owner} {refusal.reason}")
        raise UnknownParserError(f"there is no {kind} parser {name!r}; {self._advise(kind, name)}")

    def _advise(self, kind: Kind, name: str) -> str:
        from difflib import get_close_matches

        own = name.removeprefix("callsift_")
        if own == "auto":
            return "callsift.for_model(model) or `callsift detect MODEL` chooses one for a model"
        if own != name and (own == ANY or (kind, own) in self.claims):
            return f"only a server's flags take that prefix, so did you mean {own!r}?"
        other: Kind = "reasoning" if kind == "tool" else "tool"
        close = get_close_matches(name.lower(), self.names(kind), n=3)
        advice = [f"it names a {other} parser"] if (other, name) in self.claims else []
        if close:
            return "; ".join([*advice, f"did you mean {' or '.join(map(repr, close))}?"])
        return "; ".join([*advice, "`callsift list` shows the names"])


def clash(kind: Kind, name: str, entries: Iterable[Entry]) -> PluginError:
    owners = " and by ".join(map(str, entries))
    return PluginError(f"the {kind} parser {name!r} is claimed by {owners}; rename or remove one")
