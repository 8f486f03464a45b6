"""Text that holds none of some markers, as rules of ordinary characters.

A *state* is the start of a marker that the text ends in so far. Without `<a>`, there are three:

    ""    `<` leads to "<", and any other character stays here
    "<"   `a` leads to "<a", `<` stays here, and any other leads back to ""
    "<a"  `>` is barred, `<` leads to "<", and any other leads back to ""
"""

from collections.abc import Iterable
from functools import cache, lru_cache

from callsift._ebnf.characters import EVERY, among, one_of, without
from callsift._ebnf.rules import EMPTY, Expression, Rules, either, repeat, row

_LONGEST_NEAR_MISS = 8  # characters away from the first state, where they are counted


@lru_cache(maxsize=256)
def _moves(markers: frozenset[str]) -> dict[str, dict[str, str]]:
    """Return for each state the class of characters that leads to each next one."""
    states = {"", *(marker[:size] for marker in markers for size in range(len(marker)))}
    moves = {}
    for state in sorted(states):
        leading: dict[str | None, list[str]] = {}
        for char in sorted({*"".join(markers)}):
            text = state + char
            if text.endswith((*markers,)):
                leading.setdefault(None, []).append(char)
            elif target := next(text[n:] for n in range(len(text) + 1) if text[n:] in states):
                leading.setdefault(target, []).append(char)
        classes = {target: among(chars) for target, chars in leading.items() if target}
        classes[""] = without(EVERY, among(char for chars in leading.values() for char in chars))
        moves[state] = {target: one_of(chars) or EMPTY for target, chars in classes.items()}
    return moves


def as_states(rules: Rules, markers: frozenset[str], tokens: Iterable[str]) -> str:
    """Return a rule of which each state has its own. `tokens` may stand among the characters."""
    moves = _moves(markers)
    names = {state: rules.reserve() for state in moves}
    for state, classes in moves.items():
        steps = [f"{chars} {names[target]}" for target, chars in classes.items()]
        steps += [f"{token} {names['']}" for token in tokens if not state]
        rules.define(names[state], " | ".join([EMPTY, *steps]))
    return names[""]


def as_loop(rules: Rules, markers: frozenset[str], token: Expression) -> Expression:
    """Return the same text without a rule that refers to itself, so that it can be one pattern.

    The states are removed one by one: each way into one is joined to each way out of it.
    """
    ways: dict[str | None, dict[str | None, Expression]] = {
        state: dict([*classes.items(), (None, EMPTY)]) for state, classes in _moves(markers).items()
    }  # the way to None ends the text
    for state in sorted(filter(None, ways), key=len, reverse=True):
        ways_out = ways.pop(state)
        again = repeat(ways_out.pop(state, None))
        for own in ways.values():
            way_in = own.pop(state, None)
            if way_in:
                for target, way_out in ways_out.items():
                    own[target] = rules.share(either(own.get(target), row(way_in, again, way_out)))
    return rules.share(row(repeat(either(ways[""][""], token)), ways[""][None]))


def counted(rules: Rules, markers: frozenset[str], most: int) -> Expression:
    """Return such text of `most` characters or fewer, as stretches that end in the first state."""
    moves = _moves(markers)

    @cache
    def back(state: str, size: int) -> Expression:
        """Just so many characters, of which only the last leads to the first state."""
        if size == 1:
            return moves[state][""]
        onward = (row(chars, back(to, size - 1)) for to, chars in moves[state].items() if to)
        return rules.share(either(*onward))

    @cache
    def away(state: str, size: int) -> Expression:
        """Up to so many characters, of which none leads there."""
        onward = (row(c, away(to, size - 1)) for to, c in moves[state].items() if to and size)
        return rules.share(either(EMPTY, *onward))

    texts: list[Expression] = []  # of at most 0, 1, 2, ... characters
    for room in range(most + 1):
        longest = min(room, _LONGEST_NEAR_MISS)
        stretches = (row(back("", size), texts[room - size]) for size in range(1, longest + 1))
        texts.append(rules.share(either(away("", longest), *stretches)))
    return texts[most]
