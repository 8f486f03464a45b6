"""Strings in quotes, and strings that are raw text.

Raw text cannot escape anything, so it must not hold the markers that would end it. There is a rule
for "any text without these". But what is put before that rule might begin a marker which the
rule then finishes, as `<` and `/value>` do. The functions here guard that seam.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from callsift._ebnf.characters import (
    BEYOND_ASCII,
    CONTROLS,
    EVERY,
    Characters,
    among,
    includes,
    one_of,
    union,
    without,
)
from callsift._ebnf.patterns import Spell, UnreadablePattern, as_they_are, pattern_expression
from callsift._ebnf.rules import (
    EMPTY,
    Expression,
    Rules,
    count_of,
    either,
    optional,
    quoted,
    repeat,
    row,
)
from callsift._schema.branches import Branch

_HEX = "[0-9a-fA-F]"
_SHORT_ESCAPES = dict(zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True))
_CONTROL_ESCAPE = f'"u00" ("0" [0-9b-fB-F] | "1" {_HEX})'  # not a newline, so that `.` may have it
_OTHER_CONTROLS = without(CONTROLS, among("\n"))
# From U+0080 on, and surrogates only in pairs.
_WIDE_ESCAPE = (
    f'"u" ("00" [89a-fA-F] {_HEX} | "0" [1-9a-fA-F] {_HEX} {_HEX} | [dD] [0-7] {_HEX} {_HEX}'
    f" | [1-9a-cefA-CEF] {_HEX} {_HEX} {_HEX}"
    f' | [dD] [89abAB] {_HEX} {_HEX} "\\\\u" [dD] [c-fC-F] {_HEX} {_HEX})'
)
_PYTHON_ESCAPE = f'"x" {_HEX} {_HEX} | "U000" [1-9a-f] {_HEX} {_HEX} {_HEX} {_HEX}'


@dataclass(frozen=True, slots=True)
class Quoting:
    """A string between two of one mark, with backslash escapes."""

    rules: Rules
    mark: str = '"'
    is_python: bool = False
    markers: frozenset[str] = frozenset()  # that it must not hold, as it stands in raw text

    def string(self, branch: Branch) -> Expression:
        edge, (least, most) = quoted(self.mark), count_of(branch, "Length")
        with suppress(UnreadablePattern):
            return row(edge, matching(branch, self.spell), edge)
        if most is not None:
            return row(edge, self.spell(EVERY, least, most), edge)
        return row(edge, self.spell(EVERY, least, least), self.rest)

    @property
    def rest(self) -> str:
        """Any more characters, and the closing mark."""
        plain, escape = self._plain(EVERY), self._escape(EVERY)
        pair = _harmless_pair(self.markers, self._must_escape)
        return self.rules.loop(filter(None, (plain, escape, pair)), quoted(self.mark))

    def spell(self, characters: Characters, least: int, most: int | None) -> Expression:
        choices = filter(None, (self._plain(characters), self._escape(characters)))
        return self.rules.share(self.rules.run(list(choices), least, most))

    @property
    def _must_escape(self) -> Characters:
        return union(among("\r\n") if self.is_python else CONTROLS, among(self.mark + "\\"))

    def _plain(self, characters: Characters) -> Expression:
        firsts = among({marker[0] for marker in self.markers})
        return one_of(without(characters, union(self._must_escape, firsts)))

    def _escape(self, characters: Characters) -> Expression:
        shorts = _SHORT_ESCAPES | ({"'": "'"} if self.is_python else {})
        if characters == EVERY and not self.is_python:
            shorts["/"] = "/"
        letters = [letter for char, letter in shorts.items() if includes(characters, among(char))]
        after_backslash = either(
            one_of(among(letters)),
            _CONTROL_ESCAPE if includes(characters, _OTHER_CONTROLS) else None,
            _WIDE_ESCAPE if includes(characters, BEYOND_ASCII) else None,
            _PYTHON_ESCAPE if characters == EVERY and self.is_python else None,
        )
        return row('"\\\\"', self.rules.share(after_backslash))


def matching(branch: Branch, spell: Spell) -> Expression:
    """Return the text that fits a branch's pattern. Without one, raise `UnreadablePattern`."""
    patterns = branch.all("pattern", str)
    if not patterns:
        raise UnreadablePattern("there is none")
    return pattern_expression(patterns[0], spell, *count_of(branch, "Length"))


def raw_string(
    rules: Rules, branch: Branch, markers: Collection[str], not_first: str = ""
) -> Expression:
    """Return the raw text that a branch allows: with no marker, and no `not_first` first."""
    firsts = among({marker[0] for marker in markers})

    def spell(characters: Characters, least: int, most: int | None) -> Expression:
        # A class such as `.` could spell a marker. One that names its characters is trusted.
        is_wide = includes(characters, BEYOND_ASCII)
        return as_they_are(
            rules, without(characters, firsts) if is_wide else characters, least, most
        )

    with suppress(UnreadablePattern):
        return matching(branch, spell)
    least, most = count_of(branch, "Length")
    if most is not None and most < max(least, 1):
        if least:
            return None
        return EMPTY
    if not (least or not_first):
        return rules.free_text(markers, most)
    count, plain = max(least, 1), spell(EVERY, 1, 1)  # so many characters are counted one by one
    if most is None:
        pair = _harmless_pair(markers, ())
    else:
        pair = None
    first = one_of(without(EVERY, union(firsts, among(not_first))))
    rest = rules.free_text(markers, None if most is None else most - count)
    if count > 1:
        others = repeat(rules.share(either(plain, pair)), count - 1, count - 1)
        return row(either(first, pair), others, rest)
    near = [marker for marker in markers if marker[0] not in not_first and most is None]
    text = either(row(first, rest), near_marker(rules, near, rest))
    if least:
        return text
    return optional(text)


def _harmless_pair(markers: Collection[str], barred: Characters) -> Expression:
    """Return a marker's first character, and then one that cannot be its second."""
    firsts = among({marker[0] for marker in markers})
    seconds = among({marker[1:2] or marker for marker in markers})
    return row(
        one_of(without(firsts, barred)), one_of(without(EVERY, union(firsts, seconds, barred)))
    )


def unlike(
    rules: Rules,
    words: Collection[str],
    barred: Characters,
    rest: str,
    otherwise: Expression = None,
) -> Expression:
    """Return text that does not begin with any of `words`.

    It follows them up to a character that none has there, and that is not `barred`. Then comes
    `rest`. In place of that character may stand `otherwise`.
    """
    if "" in words:
        return None
    onward = by_first_character(words)
    leaves = rules.share(row(one_of(without(EVERY, union(barred, among(onward)))), rest))
    follows = [
        row(quoted(char), unlike(rules, rests, barred, rest, otherwise))
        for char, rests in onward.items()
    ]
    return rules.share(either(leaves, *follows, otherwise))


def unfinished(rules: Rules, words: Collection[str]) -> Expression:
    """Return any beginning of one of `words`, however short, that holds none of them."""
    if "" in words:
        return None
    each = by_first_character(words).items()
    return rules.share(
        either(EMPTY, *(row(quoted(c), unfinished(rules, more)) for c, more in each))
    )


def near_marker(rules: Rules, markers: Collection[str], rest: str, barred: str = "") -> Expression:
    """Return text that begins as one of `markers` does, but is none, and then `rest`."""
    firsts = among({*barred, *(marker[0] for marker in markers)})
    each = by_first_character(markers).items()
    return either(
        *(row(quoted(char), unlike(rules, rests, firsts, rest, EMPTY)) for char, rests in each)
    )


def by_first_character(words: Collection[str]) -> dict[str, list[str]]:
    """Return the rest of each word, grouped by the character that it begins with."""
    rests: dict[str, list[str]] = {}
    for word in sorted(filter(None, words)):
        rests.setdefault(word[0], []).append(word[1:])
    return rests
