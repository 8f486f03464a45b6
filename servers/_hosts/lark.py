"""Our GBNF as the Lark grammar that llguidance, the hosts' `guidance` back end, reads exactly.

llguidance cuts text into the longest lexemes that it can, and never goes back. Given free text and
then `"</arg>"`, the text would swallow `</arg`, and then refuse `>`. So here a lexeme ends only at
a *cut*, which nothing can run across: a special token, or an end of a rule whose name begins with
`u`. Those are the *units* of arguments, such as one member with the comma before it.

    root ::= text ("<call>" u1 "</call>")?      start: TEXT | TEXT_AND_OPENER u1 CLOSER
"""

import json
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

_PIECE = re.compile(
    r'("(?:[^"\\]|\\.)*"|<\[\d+\]>|\[(?:[^]\\]|\\.)*\]|\w+|[()|])(?:([*+?])|\{(\d+),(\d+)\})?'
)
_MOST_AFTER_A_LOOP = 8  # lexemes that begin alike. With 16, llguidance gives up in mid-reply.
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_TEXT, _UNITS, _TOKENS = frozenset({"text"}), frozenset({"units"}), frozenset({"tokens"})


class _Repetition(NamedTuple):
    part: str
    least: int
    most: int | None


_Part: TypeAlias = str | _Repetition
_Row: TypeAlias = tuple[_Part, ...]
_Starts: TypeAlias = dict[tuple[_Part, _Row] | None, str]
"""For each first cut and what follows it, the text that may come before. None is for no cut."""


def as_lark(gbnf: str, plain_text_of: Callable[[int], str | None]) -> str:
    """`plain_text_of` spells a token, unless it is special to llguidance."""
    return _LarkWriter(_Gbnf(gbnf, plain_text_of)).text()


class _Gbnf:
    """Each rule's choices. A group in brackets becomes a rule too."""

    def __init__(self, gbnf: str, plain_text_of: Callable[[int], str | None]) -> None:
        self._plain_text_of = plain_text_of
        self.choices: dict[str, list[_Row]] = {}
        self.looping: set[str] = set()  # the lexemes that can go on for ever
        self._kinds: dict[str, frozenset[str]] = {}
        root, *lines = gbnf.split("\n")[:-1]
        for line in (*lines, root):
            self._read(*line.split(" ::= ", 1))

    def kinds(self, part: _Part) -> frozenset[str]:
        """Return what a part is made of. Of a rule that is yet to be read, that may be anything."""
        name = part if isinstance(part, str) else part.part
        if name[0] in '"/':
            return _TEXT
        if name[0] in "u<":
            return _UNITS if name[0] == "u" else _TOKENS
        return self._kinds.get(name, _TEXT | _UNITS)

    def can_loop(self, text: str) -> bool:
        return text.endswith("*") or not self.looping.isdisjoint(re.findall(r"\w+", text))

    def _read(self, name: str, body: str) -> None:
        groups: list[list[_Row]] = [[()]]  # the choices of each open bracket
        for piece, sign, least, most in _PIECE.findall(body):
            if piece == "(":
                groups.append([()])
            elif piece == "|":
                groups[-1].append(())
            elif piece != '""':
                one = (
                    self._add(f"g{len(self.choices)}", groups.pop())
                    if piece == ")"
                    else self._leaf(piece)
                )
                counts = _COUNTS[sign] if sign else (int(least), int(most)) if most else None
                groups[-1][-1] += (_Repetition(one, *counts) if counts else one,)
        self._add(name, groups[0])

    def _add(self, name: str, choices: list[_Row]) -> str:
        self.choices[name] = choices
        kinds = [self.kinds(part) for row in choices for part in row]
        self._kinds[name] = frozenset().union(*kinds) or _TEXT
        if any(self.can_loop(_as_text(part)) for row in choices for part in row):
            self.looping.add(_as_text(name))
        return name

    def _leaf(self, piece: str) -> str:
        if piece.startswith("["):
            return "/" + piece.replace("/", r"\/") + "/"
        if piece.startswith("<") and (text := self._plain_text_of(int(piece[2:-2]))):
            return json.dumps(text, ensure_ascii=False)
        return piece


class _LarkWriter:
    """Writes a rule for each place after a cut: a lexeme, the next cut, and the rule for the rest.

    "a" ("b" u1 | "c") "d"      n0: A_B u1 n1 | A_C_D      n1: D
    """

    def __init__(self, rules: _Gbnf) -> None:
        self._rules = rules
        self._lexemes: dict[str, str] = {}  # each name, by its body
        self._rows: dict[tuple[_Row, ...], str] = {}  # the name of the rule for these choices
        self._unwritten: list[tuple[_Row, ...]] = []
        self._known: dict[_Part, _Starts] = {}

    def text(self) -> str:
        lines = ["%llguidance {}", f"start: {self._rule([('root',)])}"]
        while self._unwritten:
            choices = self._unwritten.pop()
            ways = []
            for first, before in self._either(map(self._starts_of_row, choices)).items():
                cut, rest = first or ("", ())
                parts = (before, cut and self._cut(cut), self._rule([rest]) if rest else "")
                ways.append(" ".join(filter(None, parts)) or '""')
            lines.append(f"{self._rows[choices]}: {' | '.join(ways)}")
        for name, rows in self._rules.choices.items():
            if self._rules.kinds(name) == _TEXT:
                body = " | ".join(" ".join(map(_as_text, row)) or '""' for row in rows)
                lines.append(f"{_as_text(name)}: {body}")
        lines += [f"{name}: {body}" for body, name in self._lexemes.items()]
        return "\n".join(lines) + "\n"

    def _rule(self, rows: list[_Row]) -> str:
        if (choices := tuple(rows)) not in self._rows:
            self._rows[choices] = f"n{len(self._rows)}"
            self._unwritten.append(choices)
        return self._rows[choices]

    def _cut(self, part: _Part) -> str:
        if isinstance(part, _Repetition):
            return self._cut(part.part) + _count(part)
        return part if part.startswith("<") else self._rule(self._rules.choices[part])

    def _starts_of_row(self, row: _Row) -> _Starts:
        found: list[_Starts] = []
        before = ""
        for place, part in enumerate(row, 1):
            starts = self._starts_of(part)
            if len({*starts.values()}) > _MOST_AFTER_A_LOOP and self._rules.can_loop(before):
                raise ValueError("llguidance cannot tell so many unmarked calls from free text")
            cuts = ((first, text) for first, text in starts.items() if first)
            found.append(
                {(cut, rest + row[place:]): self._join(before, text) for (cut, rest), text in cuts}
            )
            if None not in starts:
                return self._either(found)
            before = self._join(before, starts[None])
        return self._either([*found, {None: before}])

    def _starts_of(self, part: _Part) -> _Starts:
        if (kinds := self._rules.kinds(part)) == _TEXT:
            return {None: self._lexeme(_as_text(part))}
        if kinds == _UNITS or (isinstance(part, str) and part.startswith("<")):
            return {(part, ()): ""}
        if part not in self._known:
            self._known[part] = (
                self._starts_of_repeat(part)
                if isinstance(part, _Repetition)
                else self._either(map(self._starts_of_row, self._rules.choices[part]))
            )
        return self._known[part]

    def _starts_of_repeat(self, repeat: _Repetition) -> _Starts:
        part, least, most = repeat
        if least or most:
            more = () if most == 1 else (_Repetition(part, max(least - 1, 0), most and most - 1),)
            return self._either(map(self._starts_of_row, [(part, *more), *([] if least else [()])]))
        starts = self._starts_of(part)
        again = self._lexeme(f"{starts[None]}*") if starts.get(None) else ""
        cuts = ((first, text) for first, text in starts.items() if first)
        found: _Starts = {
            (cut, (*rest, repeat)): self._join(again, text) for (cut, rest), text in cuts
        }
        return found | {None: again}

    def _either(self, choices: Iterable[_Starts]) -> _Starts:
        texts: dict[tuple[_Part, _Row] | None, dict[str, None]] = {}
        for starts in choices:
            for first, text in starts.items():
                texts.setdefault(first, {})[text or '""'] = None
        return {first: self._lexeme(" | ".join(each)) for first, each in texts.items()}

    def _join(self, one: str, other: str) -> str:
        return self._lexeme(f"{one} {other}".strip())

    def _lexeme(self, body: str) -> str:
        if body == '""' or not body or body.isalnum():
            return body.strip('"')
        name = self._lexemes.setdefault(body, f"L{len(self._lexemes)}")
        if self._rules.can_loop(body):
            self._rules.looping.add(name)
        return name


def _as_text(part: _Part) -> str:
    if isinstance(part, _Repetition):
        return _as_text(part.part) + _count(part)
    return part if part[0] in '"/' else part.upper()


def _count(repeat: _Repetition) -> str:
    return "*+"[repeat.least] if repeat.most is None else f"{{{repeat.least},{repeat.most}}}"
