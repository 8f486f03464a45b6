"""Reading nested values without using Python's call stack, of which the caller may leave little.

A reader of a container calls `yield from descend(reader)` for each child, in place of
`yield from reader`. `unnest`, around the outermost, keeps the waiting readers in a list. An
exception ends them all, so none of them may catch a child's.
"""

from types import GeneratorType
from typing import Any, cast

from callsift._text.source import Reading


def descend(reader: Reading[None]) -> Reading[None]:
    """Have the enclosing `unnest` run `reader` to its end."""
    yield cast(Any, reader)


def unnest(outermost: Reading[None]) -> Reading[None]:
    """Run a reader, and each that it descends into."""
    waiting = [outermost]
    while waiting:
        for step in waiting[-1]:
            if isinstance(step, GeneratorType):
                waiting.append(step)
                break
            yield step
        else:
            waiting.pop()
