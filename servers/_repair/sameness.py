"""Whether two JSON objects are the arguments of one call, of two, or parts of one."""

import json
from collections.abc import Collection
from contextlib import suppress
from itertools import combinations
from typing import Any

from callsift._text.cut_json import read_cut_json
from callsift._text.json_values import decoder, loads

_PYTHON_WORDS = {"True": True, "False": False, "None": None}
_MOST_GLUED = 256  # objects, as each is compared with each


def is_empty(arguments: str) -> bool:
    return "".join(arguments.split(maxsplit=2)) == "{}"


def exact_meaning(arguments: str) -> str:
    """Return a text that is the same whatever the spacing and the order of keys."""
    return _canonical(_decoded(arguments))


def rough_meaning(arguments: str) -> str:
    """Return a text that duplicates share. So do a few that are none, such as "3.1" and "3.10"."""
    try:
        return _canonical(_typed(_decoded(arguments)))
    except RecursionError:
        return arguments


def are_duplicates(one: str, other: str) -> bool:
    """Whether two parsers may have read these from the same call.

    One may trim a value that the other does not, and give 40 for the other's `"40"`.
    """
    try:
        return _is_same(_decoded(one), _decoded(other))
    except RecursionError:
        return one == other


def are_separate_calls(objects: list[str], cut_off: str, required: Collection[str]) -> bool:
    """Whether glued objects must each be a call. `cut_off` is a last one that is not whole.

    `{"table": "t"}{"where": "id=1"}` may be one call in two parts. Two objects cannot be that if
    they give the same key different values.
    """
    values = [_decoded(text) for text in objects]
    if len(values) > _MOST_GLUED or not all(isinstance(one, dict) for one in values):
        return False
    if not all(key in one for one in values for key in required):
        return False
    spelled = [{key: _canonical(value) for key, value in one.items()} for one in values]
    for one, other in combinations(spelled, 2):
        if all(one[key] == other[key] for key in one.keys() & other.keys()):
            return False
    return not cut_off or all(_begins_otherwise(read_cut_json(cut_off), one) for one in spelled)


def _begins_otherwise(cut: dict[str, Any], whole: dict[str, str]) -> bool:
    """Whether a cut object has a value that cannot grow into that of a whole one."""
    starts = {key: _canonical(value).rstrip('"]}') for key, value in cut.items()}
    return any(key in whole and not whole[key].startswith(starts[key]) for key in starts)


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return one.strip() == other.strip()
    if isinstance(one, str) or isinstance(other, str):
        if isinstance(one, str):
            text, value = (one, other)
        else:
            text, value = (other, one)
        spelled = _spelled_by(text)
        return not isinstance(spelled, str) and _is_same(spelled, value)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return type(one) is type(other) and one == other


def _typed(value: Any) -> Any:
    if isinstance(value, str):
        value = _spelled_by(value)
    if isinstance(value, dict):
        return {key: _typed(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    return value


def _spelled_by(text: str) -> Any:
    """Return the value of another type that a string spells, or else the string, trimmed."""
    text = text.strip()
    if text in _PYTHON_WORDS:
        value = _PYTHON_WORDS[text]
    else:
        value = _decoded(text)
    if isinstance(value, str):
        return text
    return value


def _decoded(text: str) -> Any:
    """What is no JSON stays its text."""
    with suppress(ValueError):
        return loads(text, _WHOLE_AS_INTEGERS)
    return text


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _number(text: str) -> object:
    """2.0 is the same as 2."""
    number = loads(text)
    if isinstance(number, float) and number.is_integer():
        return int(number)
    return number


_WHOLE_AS_INTEGERS = decoder(parse_float=_number)
