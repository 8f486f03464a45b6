"""Telling what belongs to each of several repeated things, and what stands around them all.

With two calls, or two arguments, there are three stretches of text:

    <calls><call>   ...   </call>, <call>   ...   </call></calls>
    before                joint                   after

What `before` and `joint` both end with is each one's head, and what `joint` and `after` both begin
with is each one's tail. The rest of the joint is the separator.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from callsift.registry._holes import atoms, shared_end, shared_start

_MOST_READINGS = 4


class Repeat(NamedTuple):
    start: str
    head: str
    tail: str
    between: str
    end: str


def readings(before: str, joint: str, after: str) -> Iterator[Repeat]:
    """Yield each way to cut the joint. There are several if the head and the tail could overlap."""
    head_from = len(joint) - len(shared_end(before, joint))
    tail_to = len(shared_start(joint, after))
    if tail_to <= head_from:
        cuts = [(tail_to, head_from)]
    else:
        edges = [
            at for at in accumulate(map(len, atoms(joint)), initial=0) if head_from <= at <= tail_to
        ]
        edges.sort(key=lambda at: (not joint[max(at - 1, 0) : at].isspace(), -at))
        cuts = [(at, at) for at in edges]
    ends = dict.fromkeys((joint[:to].rstrip(), joint[start:].lstrip()) for to, start in cuts)
    for tail, head in list(ends)[:_MOST_READINGS]:
        between = joint[len(tail) : len(joint) - len(head)]
        yield Repeat(before.removesuffix(head), head, tail, between, after.removeprefix(tail))
