"""The one other reading that a value may have. What has two readings has none here."""

import re
from decimal import Decimal
from functools import lru_cache
from math import isfinite

from callsift._schema.schema import Schema
from callsift._text.json_text import quote
from callsift._text.json_values import decoder, loads

_QUOTE_PAIRS = ('""', "''", "``", "“”", "‘’")
_INTEGER_PART = re.compile(r"-?[0-9]*+").match
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.000").fullmatch  # as half the world writes 10000
_NEGATIVE_EXPONENT = re.compile("[eE]-").search
_LONGEST_WHOLE_FLOAT = 64  # characters
_LARGEST_INTEGER = 2**63  # that a typed client is sure to hold
# The end of a number, or now and then something in a string. Each begins with a literal, for speed.
_ZERO_FRACTION = re.compile(r"\.0++(?=[\s,\]}])")
_EXPONENTS = [re.compile(rf"{e}(?<=[0-9]{e})\+?[0-9]++[\s,\]}}]").search for e in "eE"]
# `-d` and `-D` are two flags, and `5m` and `5M` two units.
_CASE_MATTERS = re.compile(r"-.*|[\W\d_]*[^\W\d_]", re.DOTALL).fullmatch


# Strings


def listed_member(text: str, schema: Schema) -> str | None:
    """Return the JSON of the one listed string that `text` misses by case, padding or quotes."""
    bare = _bare(text)
    members = _by_plain_form(schema.listed_strings).get(bare.casefold(), [])
    if len(members) != 1:
        return None
    if _CASE_MATTERS(bare) and _bare(members[0]) != bare:
        return None
    return quote(members[0])


def spelled_json(text: str, schema: Schema) -> str | None:
    """Return the JSON that a string spells, if its place takes no string."""
    if "string" in schema.kinds:
        return None
    if takes_only_integers(schema) and _THOUSANDS(text.strip()):
        return None
    try:
        value = loads(text, _WITHOUT_OVERFLOW)
    except ValueError:
        return None
    if isinstance(value, str):
        return None
    return text.strip()


@lru_cache(maxsize=16)
def _by_plain_form(listed: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for member in listed:
        found.setdefault(_bare(member).casefold(), []).append(member)
    return found


def _bare(text: str) -> str:
    text = text.strip()
    if len(text) > 1 and text[0] + text[-1] in _QUOTE_PAIRS:
        return text[1:-1].strip()
    return text


def _finite(text: str) -> float:
    if not isfinite(float(text)):
        raise ValueError("a client would read the number as infinity")
    return 0


_WITHOUT_OVERFLOW = decoder(parse_int=_finite, parse_float=_finite)


# Numbers


def takes_only_integers(schema: Schema) -> bool:
    return "integer" in schema.kinds and "number" not in schema.kinds


def integer_part(number: str) -> str:
    return _INTEGER_PART(number)[0]  # type: ignore[index]


def as_integer(scalar: str) -> str | None:
    """Return `45` for `45.0` or `4.5e1`, and None for whatever else."""
    if not integer_part(scalar) or len(scalar) > _LONGEST_WHOLE_FLOAT:
        return None
    if _THOUSANDS(scalar) or _NEGATIVE_EXPONENT(scalar) or abs(float(scalar)) >= _LARGEST_INTEGER:
        return None
    if float(scalar):
        exact = Decimal(scalar)
    else:
        exact = Decimal(integer_part(scalar))
    whole = exact.to_integral_value()
    if whole != exact:
        return None
    return f"{whole:f}"


def may_have_whole_float(json: str) -> bool:
    return has_exponent(json) or _ZERO_FRACTION.search(json) is not None


def has_exponent(json: str) -> bool:
    return any(search(json) for search in _EXPONENTS)


def with_halves(json: str) -> str:
    """Turn each `45.0` into `45.5`. If that is valid too, no place takes only integers."""
    return _ZERO_FRACTION.sub(".5", json)
