"""Decoding JSON that a model wrote. Every such text goes through here."""

import json
from collections.abc import Callable
from math import isfinite
from typing import Any, NoReturn

_MOST_DIGITS = 4300  # that Python converts between text and an integer


def _integer(text: str) -> int | str:
    if len(text) > _MOST_DIGITS:
        return text
    return int(text)


def _float(text: str) -> float | str:
    number = float(text)
    if not isfinite(number):
        return text
    return number


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


def decoder(**hooks: Callable[[Any], Any]) -> json.JSONDecoder:
    """Return a decoder like that of `loads`, but for some of `json.JSONDecoder`'s hooks."""
    usual = {"parse_int": _integer, "parse_float": _float, "parse_constant": _refuse_constant}
    every: dict[str, Any] = usual | hooks
    return json.JSONDecoder(**every)


_USUAL = decoder()


def loads(text: str, using: json.JSONDecoder = _USUAL) -> Any:
    """Decode strict JSON, or raise `ValueError`.

    A number that Python cannot hold, such as an integer of 5,000 digits or `1e999`, stays its text.
    So whatever this returns can be written as JSON again.
    """
    try:
        return using.decode(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
