"""Writing a grammar in EBNF. What xgrammar's dialect and GBNF say differently is in a subclass.

An expression is plain text, such as `("a" | "b")`, or None where nothing can match: an optional
key with an impossible schema is then left out, and a required one makes its object impossible.

Rules with the same body are one rule. That matters, because xgrammar works out the allowed tokens
once for each place in the grammar. So a hundred tools that have strings pay for one string.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import TypeAlias

from callsift._schema.branches import Branch, TooLarge

Expression: TypeAlias = str | None

EMPTY = '""'
_LARGEST = 2_000_000  # characters in a grammar
_LONGEST_COUNT = 1_000_000
_COUNTED_EXACTLY = 16  # characters that a run may have beyond its fewest
_ONE_CLASS = re.compile(r"\[[^\]]+\]").fullmatch
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f]')


def quoted(text: str) -> str:
    """Return the expression for just this text. Nothing in it can be taken for grammar."""
    if text.isalnum():
        return f'"{text}"'
    return '"' + _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + '"'


def row(*parts: Expression) -> Expression:
    if None in parts:
        return None
    return " ".join([part for part in parts if part and part != EMPTY]) or EMPTY


def either(*choices: Expression) -> Expression:
    possible = list(dict.fromkeys(filter(None, choices)))
    if len(possible) > 1:
        return f"({' | '.join(possible)})"
    if not possible:
        return None
    return possible[0]


def optional(part: Expression) -> str:
    if part in (None, EMPTY):
        return EMPTY
    return f"({part})?"


def countable(least: int, most: int | None) -> tuple[int, int | None]:
    """Return bounds that xgrammar can count to. No output is long enough to tell the difference."""
    if most is not None and most > _LONGEST_COUNT:
        most = None
    return min(least, _LONGEST_COUNT), most


def count_of(branch: Branch, noun: str) -> tuple[int, int | None]:
    """Return the least and the most `Length`, `Items` or `Properties` that a branch allows."""
    least = max([0, *branch.all(f"min{noun}", int)])
    return countable(least, min(branch.all(f"max{noun}", int), default=None))


def repeat(part: Expression, least: int = 0, most: int | None = None) -> Expression:
    if most is not None and most < least:
        return None
    if part in (None, EMPTY) or most == 0:
        if least and part is None:
            return None
        return EMPTY
    if least == most == 1:
        return part
    one = f"({part})"
    if part and _ONE_CLASS(part):  # xgrammar is far quicker with a bare class
        one = part
    if most is None:
        return row(repeat(part, least, least), f"{one}*")
    return f"{one}{{{least},{most}}}"


def shortest(markers: Collection[str]) -> frozenset[str]:
    """Leave out each marker that holds another. Text without the rest cannot have it."""
    distinct = set(markers)
    return frozenset(one for one in distinct if sum(other in one for other in distinct) == 1)


class Rules(ABC):
    """The rules of one grammar. `tokens` has the ids of the control tokens in `markers`."""

    def __init__(self, tokens: Mapping[str, int], markers: Collection[str] = ()) -> None:
        self._tokens, self._markers = tokens, markers
        longest_first = sorted(tokens, key=len, reverse=True)
        self._split = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})").split
        self._lines: list[str] = []
        self._names: dict[str, str] = {}
        self._made: dict[Hashable, Expression] = {}
        self._count = self._size = 0

    def markup(self, text: str) -> str:
        """Like `quoted`, for a format's own text. A control token in it must be that token.

        The same characters in ordinary tokens would be a look-alike, and so no marker.
        """

        def make() -> Expression:
            pieces = enumerate(self._split(text))
            parts = [self.token(self._tokens[p]) if n % 2 else quoted(p) for n, p in pieces]
            return self.share(row(*parts))

        return self.once(("markup", text), make) or EMPTY

    def once(self, key: Hashable, make: Callable[[], Expression]) -> Expression:
        """Return what `make` gave when this key was first asked for."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def share(self, body: Expression) -> Expression:
        """Return the name of a rule with this body."""
        if body is None or body == EMPTY or body.isalnum():
            return body
        if body not in self._names:
            self._names[body] = self.define(self.reserve(), body)
        return self._names[body]

    def stamp(
        self, first: Expression, lines: str, numbered: list[str], named: Mapping[str, Expression]
    ) -> Expression:
        """Fill in templates of an expression and of its rules, whose names begin with `{own}`."""

        def make() -> Expression:
            own = self.reserve()
            text = lines.format(*numbered, own=own, **named)
            self._lines.append(text)
            self.spend(len(text))
            return first and first.format(*numbered, own=own, **named)

        return first and self.once((first, lines, *numbered, *named.values()), make)

    def free_text(self, excluded: Iterable[str], most: int | None = None) -> str:
        """Return the name of a rule for text without these in it, of `most` characters or fewer."""
        markers = frozenset(excluded)
        return (
            self.once((markers, most), lambda: self._text_without(shortest(markers), most)) or EMPTY
        )

    def free_tokens(self, excluded: Collection[str]) -> str:
        """Like `free_text`, where it starts at a token's edge and no other rule could read it."""
        return self.free_text(excluded)

    def run(self, choices: list[str], least: int, most: int | None) -> Expression:
        """Return a run of characters, each of which is written as one of `choices`."""
        one = either(*choices)
        if one is None or (most is not None and most - least <= _COUNTED_EXACTLY):
            return repeat(one, least, most)
        more: Expression
        if most is None:
            more = self.loop(choices)
        else:
            more = self._up_to(choices, most - least)
        return row(repeat(one, least, least), more)

    def unit(self, body: Expression) -> Expression:
        """Mark a part of a call across whose ends no other reading of the text runs."""
        return body

    @property
    def border(self) -> str:
        """An empty unit, for a place at which every reading of the text has an end."""
        return EMPTY

    def bordered(self, opener: str, rest: str) -> Expression:
        """Return the markup for both texts, with a border between them."""
        if self.border == EMPTY:
            return self.markup(opener + rest)
        return row(self.markup(opener), self.border, self.markup(rest))

    @abstractmethod
    def token(self, token_id: int) -> str:
        """Return the expression for one token."""

    @abstractmethod
    def loop(self, steps: Iterable[str], end: str = EMPTY) -> str:
        """Return the name of a rule for any number of these steps, and then `end`."""

    @abstractmethod
    def _up_to(self, choices: list[str], most: int) -> Expression:
        """Return a long run of characters. To count them one by one costs xgrammar seconds."""

    @abstractmethod
    def _text_without(self, markers: frozenset[str], most: int | None) -> Expression:
        """Make the rule for `free_text`. None of these markers holds another."""

    def _tokens_in(self, markers: Iterable[str]) -> set[str]:
        return {token for marker in markers for token in self._split(marker)[1::2]}

    def _tokens_beside(self, excluded: Collection[str]) -> list[str]:
        """Return the markers that end in a control token, and may stand in text without these."""
        harmless = (m for m in self._markers if not any(m in one or one in m for one in excluded))
        return [self.markup(marker) for marker in sorted(harmless) if not self._split(marker)[-1]]

    def reserve(self) -> str:
        """Return a new name, for a rule that is used before its body is known."""
        self._count += 1
        return f"r{self._count}"

    def define(self, name: str, body: str) -> str:
        self.spend(len(body) + len(name))
        self._lines.append(f"{name} ::= {body}\n")
        return name

    def spend(self, size: int) -> None:
        """Count work against the size that a grammar may have."""
        self._size += size
        if self._size > _LARGEST:
            raise TooLarge

    def with_root(self, root: str) -> str:
        return f"root ::= {root}\n" + "".join(self._lines)
