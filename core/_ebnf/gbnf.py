"""The rules in plain GBNF, as llama.cpp reads it.

Only a value that may hold itself gets a rule that refers to itself, and a unit's name begins with
`u`. The hosts rely on both when they rewrite the grammar for llguidance.
"""

import re
from collections.abc import Iterable

from callsift._ebnf.avoiding import as_loop, counted
from callsift._ebnf.rules import EMPTY, Expression, Rules, either, repeat, row

_LITERAL_OR_CLASS = r'"(?:[^"\\]|\\.)*"|\[(?:[^]\\]|\\.)*\]'

_LONGEST_COUNTED_TEXT = 256  # characters of a raw string, each of which costs a rule
_BLOCK = 1000  # llama.cpp refuses a count of 2,000
_HAS_COUNT = re.compile(r'[])"]\{\d').search
_PIECE = re.compile(rf"(\(|(?:{_LITERAL_OR_CLASS}|\))(?:\{{\d+,\d+\}})?)")
_COUNT = re.compile(r"(.*)\{(\d+),(\d+)\}", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-f]{4})|U([0-9a-f]{8}))([0-9a-fA-F]*)|\\.")
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


class GbnfRules(Rules):
    def token(self, token_id: int) -> str:
        return f"<[{token_id}]>"

    def unit(self, body: Expression) -> Expression:
        if body is None or body == EMPTY:
            return body
        return self.once(("unit", body), lambda: self.define(f"u{self.reserve()[1:]}", body))

    @property
    def border(self) -> str:
        return self.unit(f"({EMPTY})") or EMPTY

    def loop(self, steps: Iterable[str], end: str = EMPTY) -> str:
        return self.share(row(repeat(either(*steps)), end)) or EMPTY

    def _up_to(self, choices: list[str], most: int) -> Expression:
        return repeat(either(*choices), 0, most)

    def _text_without(self, markers: frozenset[str], most: int | None) -> Expression:
        if most is None:
            return as_loop(self, markers, self.unit(either(*self._tokens_beside(markers))))
        if most > _LONGEST_COUNTED_TEXT:
            return self.free_text(markers)
        return counted(self, markers, most)

    def define(self, name: str, body: str) -> str:
        return super().define(name, self._with_counts_apart(body) if _HAS_COUNT(body) else body)

    def with_root(self, root: str) -> str:
        return _ESCAPE.sub(_portable, super().with_root(self.share(root) or EMPTY))

    def _with_counts_apart(self, body: str) -> str:
        """Give each count a rule of its own, as llama.cpp multiplies those that it sees nested."""
        groups = [""]  # the text so far, and that of each open bracket
        for number, piece in enumerate(_PIECE.split(body)):
            if number % 2 and piece == "(":
                groups.append("")
            elif number % 2 and piece.startswith(")"):
                piece = groups.pop() + piece
            if number % 2 and (count := _COUNT.fullmatch(piece)):
                piece = self._repeated(self.share(count[1]) or EMPTY, int(count[2]), int(count[3]))
            groups[-1] += piece
        return groups[0]

    def _repeated(self, rule: str, least: int, most: int) -> str:
        if most <= _BLOCK:
            body, define = f"{rule}{{{least},{most}}}", super().define
            return self.once(body, lambda: define(self.reserve(), body)) or EMPTY
        block = self._repeated(rule, _BLOCK, _BLOCK)

        def exactly(count: int) -> Expression:
            blocks, rest = divmod(count, _BLOCK)
            return row(repeat(block, blocks, blocks), repeat(rule, rest, rest))

        blocks, rest = divmod(most - least, _BLOCK)
        fewer = row(repeat(block, 0, blocks - 1), repeat(rule, 0, _BLOCK - 1))
        more = either(fewer, row(exactly(blocks * _BLOCK), repeat(rule, 0, rest)))
        return self.share(row(exactly(least), more)) or EMPTY


def _portable(escape: re.Match[str]) -> str:
    """Spell a character as all readers agree: llguidance garbles `\\u0022`, xgrammar `\\x22a`."""
    code = escape[1] or escape[2]
    if not code:
        return escape[0]
    char, digits_after = chr(int(code, 16)), escape[3]
    if char in _SHORT_ESCAPES or char > "\xff":
        return _SHORT_ESCAPES.get(char, char) + digits_after
    return "".join(f"\\x{ord(one):02x}" for one in char + digits_after)
