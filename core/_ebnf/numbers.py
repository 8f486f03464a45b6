"""The numbers between two bounds, digit by digit.

From 7 to 125 is `[7-9] | [1-9][0-9] | 1([0-1][0-9] | 2[0-5])`. Fractions are compared in the same
way, from the point on. Digits are limited, so that no model can write a number for ever.
"""

import math
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from callsift._ebnf.rules import EMPTY, Expression, either, optional, quoted, repeat, row
from callsift._schema.branches import Branch

_MOST_DIGITS = 32
_FRACTION_DIGITS = 20
_ANY_FRACTION = f'("." [0-9]{{1,{_FRACTION_DIGITS}}})?'
_MORE_DIGITS = f"[0-9]{{0,{_FRACTION_DIGITS}}}"
# Python prints a float with an exponent below 1e-4, and from 1e16 on.
_SMALL, _LARGE = Decimal("1e-4"), Decimal("1e16")
_FAR_EXPONENT = '[2-9] [0-9] | [12] [0-9] [0-9] | "30" [0-7]'
_TINY = f'[1-9] {_ANY_FRACTION} "e-" ("0"? [5-9] | "1" [0-9] | {_FAR_EXPONENT})'
_HUGE = f'[1-9] {_ANY_FRACTION} "e" "+"? ("1" [6-9] | {_FAR_EXPONENT})'


class Bound(NamedTuple):
    value: Decimal
    is_open: bool = False  # the value itself is not allowed

    def __neg__(self) -> "Bound":
        return Bound(self.value.copy_negate(), self.is_open)


def bounds_of(branch: Branch) -> tuple[Bound | None, Bound | None]:
    low = max(_stated(branch, "minimum", "exclusiveMinimum"), default=None)
    highs = _stated(branch, "maximum", "exclusiveMaximum")
    return low, max(highs, key=Bound.__neg__, default=None)


def _stated(branch: Branch, closed: str, opened: str) -> list[Bound]:
    return [
        Bound(Decimal(str(value)), is_open=keyword == opened)
        for keyword in (closed, opened)
        for value in branch.all(keyword)
        if type(value) is int or (type(value) is float and math.isfinite(value))
    ]


@lru_cache(maxsize=1024)
def numbers(low: Bound | None, high: Bound | None, *, whole: bool) -> Expression:
    negative = _magnitudes(high and -high, low and -low, whole)
    return either(_magnitudes(low, high, whole), row('"-"', negative))


def _magnitudes(low: Bound | None, high: Bound | None, whole: bool) -> Expression:
    """The numbers without a sign."""
    if low is None or low.value < 0:
        low = Bound(Decimal(0))
    if high and (
        high.value < low.value or (high.value == low.value and (low.is_open or high.is_open))
    ):
        return None
    first, last = math.floor(low.value), math.floor(high.value) if high else None
    if whole:
        first += low.is_open or first < low.value
        return _integers(
            first,
            last - (high.is_open and last == high.value) if high and last is not None else None,
        )
    above, below = _after_point(low), _after_point(high) if high else None
    if first == last:
        plain = row(quoted(str(first)), _fraction(above, below))
    else:
        plain = either(
            row(quoted(str(first)), _fraction(above, None)),
            row(_integers(first + 1, None if last is None else last - 1), _ANY_FRACTION),
            below and row(quoted(str(last)), _fraction(("", False), below)),
        )
    has_tiny = low.value == 0 and (high is None or high.value >= _SMALL)
    has_huge = high is None and low.value < _LARGE
    return either(plain, _TINY if has_tiny else None, _HUGE if has_huge else None)


def _integers(first: int, last: int | None) -> Expression:
    longest = max(_MOST_DIGITS, len(str(first)) + 1)
    if last is None:
        last = 10**longest - 1
    else:
        last = min(last, 10**longest - 1)
    if first > last:
        return None
    low, high = str(first), str(last)
    if len(low) == len(high):
        return _of_one_length(low, high)
    return either(
        _of_one_length(low, "9" * len(low)),
        row("[1-9]", repeat("[0-9]", len(low), len(high) - 2)),
        _of_one_length("1".ljust(len(high), "0"), high),
    )


def _of_one_length(low: str, high: str) -> Expression:
    if low == high:
        return quoted(low)
    a, b, rest = int(low[0]), int(high[0]), len(low) - 1
    if a == b:
        return row(quoted(low[0]), _of_one_length(low[1:], high[1:]))
    is_cut_below, is_cut_above = low[1:] != "0" * rest, high[1:] != "9" * rest
    return either(
        row(quoted(low[0]), _of_one_length(low[1:], "9" * rest)) if is_cut_below else None,
        row(_digit(a + is_cut_below, b - is_cut_above), repeat("[0-9]", rest, rest)),
        row(quoted(high[0]), _of_one_length("0" * rest, high[1:])) if is_cut_above else None,
    )


def _digit(low: int, high: int) -> Expression:
    if low <= high:
        return f"[{low}-{high}]"
    return None


_Digits = tuple[
    str, bool
]  # those after a bound's point, without last zeros, and whether it is open


def _after_point(bound: Bound) -> _Digits:
    return f"{bound.value:f}".partition(".")[2].rstrip("0"), bound.is_open


def _fraction(low: _Digits, high: _Digits | None, point: str = '"."') -> Expression:
    """The digits after the point that lie between two bounds. None for `high` stands for 1."""
    digits = row(point, _some_digits(low, high))
    may_be_none = low == ("", False) and high != ("", True)
    if not may_be_none:
        return digits
    return optional(digits)


def _some_digits(low: _Digits, high: _Digits | None) -> Expression:
    if high and not high[0]:
        if low == high == ("", False):
            return repeat('"0"', 1, _FRACTION_DIGITS)
        return None
    if not (low[0] or high):
        zeros = repeat('"0"', 0, _FRACTION_DIGITS)
        if low[1]:
            return row(zeros, "[1-9]", _MORE_DIGITS)
        return row("[0-9]", _MORE_DIGITS)
    a, b = int(low[0][:1] or 0), int(high[0][0]) if high else 10
    low_rest, high_rest = (low[0][1:], low[1]), high and (high[0][1:], high[1])
    if a == b:
        return row(f'"{a}"', _fraction(low_rest, high_rest, EMPTY))
    return either(
        row(f'"{a}"', _fraction(low_rest, None, EMPTY)),
        row(_digit(a + 1, b - 1), _MORE_DIGITS),
        high and row(f'"{b}"', _fraction(("", False), high_rest, EMPTY)),
    )
