"""The members of an object, in as many orders as a grammar of bounded size can take.

To allow any order, with each key once and all the required ones, a grammar must remember which keys
it has seen: 2^n rules for n keys. So the keys are put in *lanes*. Within a lane they keep the
schema's order, lanes mix freely, and a rule remembers only how far each lane has got.

    [a] [b] [c]       any order, in 8 rules
    [a] [b c d e]     `a` anywhere among the others, in 10 rules
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from callsift._ebnf.rules import EMPTY, Expression, Rules, either, optional, repeat, row

_RULES_IN_ALL, _FEWEST_RULES, _MOST_RULES = 1280, 12, 256


class Member(NamedTuple):
    text: str  # the name of the rule for its key and its value
    is_required: bool


def order_budget(schemas: Iterable[object]) -> int:
    """Return the rules that one object may spend on its order: fewer, the more there are."""
    objects = sum(max(repr(schema).count("'properties'"), 1) for schema in schemas)
    return min(max(_RULES_IN_ALL // objects, _FEWEST_RULES), _MOST_RULES)


def members(
    rules: Rules, listed: list[Member], other: Expression, comma: str, most_rules: int, least: int
) -> Expression:
    """Return the members with commas between. Any number of `other` may stand among them.

    Of `least`, the fewest that there may be, it counts only whether that is more than none.
    """
    others = rules.share(repeat(rules.unit(row(comma, other)))) or EMPTY
    required = tuple(member.is_required for member in listed)
    first, rests = _plan(required, most_rules, other is not None)
    texts = [member.text for member in listed]
    later = [rules.unit(row(comma, text)) or EMPTY for text in texts]
    found = rules.stamp(first, rests, texts + later, {"other": other, "others": others})
    if least or any(required):
        return found
    return optional(found)


@lru_cache(maxsize=1024)
def _plan(required: tuple[bool, ...], most_rules: int, has_others: bool) -> tuple[Expression, str]:
    """Return a template of the expression, and one of its rules.

    Of five members, `{0}` is the first, and `{5}` is the same after a comma.
    """
    lanes = _lanes(required, most_rules)
    others = "{others}" if has_others else EMPTY
    last_required = [
        max((n for n, key in enumerate(lane) if required[key]), default=-1) for lane in lanes
    ]
    lines: list[str] = []
    rests: dict[tuple[int, ...], str] = {}  # what may follow, once the lanes have got so far
    for places in product(*(range(len(lane), -1, -1) for lane in lanes)):
        choices: list[Expression] = []
        for n, (lane, place) in enumerate(zip(lanes, places, strict=True)):
            if place < len(lane):
                rest = rests[(*places[:n], place + 1, *places[n + 1 :])]
                choices.append(row(f"{{{len(required) + lane[place]}}}", others, rest))
                if len(lane) > 1 and not required[lane[place]]:
                    choices.append(rest)  # it is left out
        may_end = all(place > last for place, last in zip(places, last_required, strict=True))
        if choices:
            rests[places] = f"{{own}}x{len(lines)}"
        else:
            rests[places] = EMPTY
        if choices and (any(places) or has_others):
            lines.append(f"{rests[places]} ::= {either(*choices, EMPTY if may_end else None)}\n")
    firsts = [row("{other}", others, rests[(0,) * len(lanes)]) if has_others else None]
    for n, lane in enumerate(lanes):
        for place, key in enumerate(lane):
            places = (0,) * n + (place + 1,) + (0,) * (len(lanes) - n - 1)
            firsts.append(row(f"{{{key}}}", others, rests[places]))
            if required[key]:
                break
    return either(*firsts), "".join(lines)


def _lanes(required: tuple[bool, ...], most_rules: int) -> list[list[int]]:
    """Give as many keys as fit a lane of their own, the required ones first."""
    count = len(required)
    fitting = (n for n in range(min(count, 16), 0, -1) if 2**n * (count - n + 1) <= most_rules)
    alone = sorted(range(count), key=lambda key: not required[key])[: next(fitting, 0)]
    shared = sorted(set(range(count)) - set(alone))
    return [[key] for key in alone] + ([shared] if shared else [])
