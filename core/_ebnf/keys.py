"""The keys that a schema does not list. They must differ from those that it does."""

from collections.abc import Collection
from functools import partial

from callsift._ebnf.characters import Characters, among, common, one_of, union, without
from callsift._ebnf.patterns import Spell, UnreadablePattern, as_they_are
from callsift._ebnf.rules import EMPTY, Expression, Rules, either, quoted, row
from callsift._ebnf.strings import by_first_character, matching
from callsift._schema.branches import Branch

# Without quotes, a key is a word in one of the commonest scripts, or a few words.
_BARE = union(
    ((0x30, 0x39), (0x41, 0x5A), (0x61, 0x7A)),
    among("_.-@$"),
    ((0xC0, 0x17F), (0x391, 0x45F), (0x5D0, 0x669), (0x900, 0xE7F)),  # Latin to Thai
    ((0x3041, 0x9FFF), (0xAC00, 0xD7A3)),  # Japanese, Chinese and Korean
)


def bare_key(rules: Rules, names: Branch, listed: Collection[str]) -> Expression:
    """Return the expression for a key without quotes that `names` allows."""
    values = names.values
    if values is not None:
        return either(
            *(quoted(key) for key in values if isinstance(key, str) and key not in listed)
        )
    try:
        return matching(
            names, lambda some, *length: as_they_are(rules, common(some, _BARE), *length)
        )
    except UnreadablePattern:
        letter = one_of(_BARE)
        rest = rules.loop([f"{letter}", f"[ /] {letter}"])
        return other_than(rules, {"", *listed}, _BARE, partial(as_they_are, rules), rest, EMPTY)


def other_than(
    rules: Rules, listed: Collection[str], characters: Characters, spell: Spell, rest: str, end: str
) -> Expression:
    """Return text that is none of `listed`: it leaves each at some character, or ends early.

    `rest` is any more characters and then `end`.
    """

    def spelled(chars: str, *, is_excluded: bool) -> Expression:
        """`rest` tells the notations apart."""
        pick = without if is_excluded else common
        key = "one of", chars, is_excluded, rest
        return rules.once(key, lambda: spell(pick(characters, among(chars)), 1, 1))

    def unlike(words: Collection[str]) -> Expression:
        return rules.once(("other than", frozenset(words), rest), lambda: choices(words))

    def choices(words: Collection[str]) -> Expression:
        onward = by_first_character(words)
        leaves = row(spelled("".join(onward), is_excluded=True), rest)
        follows = [row(spelled(c, is_excluded=False), unlike(more)) for c, more in onward.items()]
        return rules.share(either(leaves, None if "" in words else end, *follows))

    return unlike(listed)
