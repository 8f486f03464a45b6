"""Mending the strings in one call's arguments, while those stream.

    {"pct": "40", "mode": " Eco", "note": "40"}    gives    {"pct": 40, "mode": "eco", "note": "40"}

The mender follows the place in the JSON. A string is held only where the schema's types allow none,
or list some. At its end the validator decides, so a string that may be valid is never changed.
"""

import json
import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from math import prod
from typing import Any

from callsift._filters.verdicts import MOST_WAYS, pointer, rejects
from callsift._text.json_text import quote
from callsift._tools.schema import ANYTHING, Schema

_STRUCTURE = re.compile(r'"([^"\\]*+)"|[][{}",]').search  # the first is a whole plain string
_INSIDE_A_STRING = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL).match
_QUOTE_PAIRS = ('""', "''", "``", "“”", "‘’")
_ROOM_FOR_PADDING = 64
_WAYS_IN_ALL = 20_000  # that the probes of one call may cost, about a second's worth
_LAST_PLACE = 64  # no schema tells more items of a list apart


class _String(Enum):
    KEY = auto()
    FREE = auto()
    HELD = auto()


@dataclass(slots=True)
class _Container:
    schema: Schema
    step: str | int | None  # the position or the key of the value in it; None while a key is due


class Mender:
    """The text may turn out to be no JSON, as a back end's may."""

    def __init__(self, schema: Schema, validator: Any) -> None:
        self._schema, self._validator = schema, validator
        self._open: list[_Container] = []
        self._string: _String | None = None
        self._pieces: list[str] = []  # of a key or a held string
        self._room = 0.0  # for the rest of a held string, past which it can match no listed one
        self._is_escaped = False
        self._ways_left = _WAYS_IN_ALL
        self.repairs: dict[str, tuple[str, str]] = {}  # the first place and string of each kind

    @property
    def is_holding(self) -> bool:
        return self._string is _String.HELD

    def passes(self, text: str) -> bool:
        """Tell quickly whether a piece only goes on with a free string, and need not be fed."""
        is_free = self._string is _String.FREE and not self._is_escaped
        return is_free and '"' not in text and "\\" not in text

    def feed(self, text: str) -> str:
        """Take the next piece, and return what may go out now."""
        passed, at = [], 0
        while at < len(text):
            if self._string is not None:
                end, is_over = self._end_of_string(text, at)
                passed.append(self._take(text[at:end], is_over))
            elif found := _STRUCTURE(text, at):
                end = found.end() if self._skips(found[1]) else self._step(found)
                passed.append(text[at : end - 1 if self.is_holding else end])
            else:
                passed.append(text[at : (end := len(text))])
            at = end
        return "".join(passed)

    def release(self) -> str:
        """Stop holding the open string, and return it as far as it goes."""
        held = "".join(self._pieces) if self.is_holding else ""
        self._string = _String.FREE if held else self._string
        return held

    def _skips(self, plain: str | None) -> bool:
        """Take a whole plain string in one step, unless it may have to be mended."""
        if plain is None or not self._open:
            return False
        if (inner := self._open[-1]).step is None:
            inner.step = plain
            return True
        return "string" in (schema := self._value_schema()).kinds and not schema._listed

    def _step(self, found: re.Match[str]) -> int:
        """Take the first character of what was found, and return the place after it."""
        char, inner = found[0][0], self._open[-1] if self._open else None
        if char in "{[":
            self._open.append(_Container(self._value_schema(), None if char == "{" else 0))
        elif char in "}]":
            del self._open[-1:]
        elif char == "," and inner:
            inner.step = inner.step + 1 if isinstance(inner.step, int) else None
        elif char == '"' and inner and inner.step is None:
            self._string, self._pieces = _String.KEY, [char]
        elif char == '"':
            self._begin_value(self._value_schema())
        return found.start() + 1

    def _begin_value(self, schema: Schema) -> None:
        self._string, self._pieces = _String.HELD, ['"']
        if "string" not in schema.kinds:
            self._room = float("inf")
        elif schema._listed:  # each of whose characters may be written as an escape
            self._room = max(map(len, schema._listed)) * len(r"\u0000") + _ROOM_FOR_PADDING
        else:
            self._string = _String.FREE

    def _value_schema(self) -> Schema:
        if not self._open:
            return self._schema
        schema, step = self._open[-1].schema, self._open[-1].step
        if step is None or schema is ANYTHING:
            return ANYTHING
        return schema.item(step) if isinstance(step, int) else schema.member(step)

    def _end_of_string(self, text: str, start: int) -> tuple[int, bool]:
        """Return how far the open string goes in the text, and whether it ends there."""
        start += self._is_escaped
        end = _INSIDE_A_STRING(text, start).end()  # type: ignore[union-attr]
        self._is_escaped = text[end : end + 1] == "\\"
        return min(end + 1, len(text)), text[end : end + 1] == '"'

    def _take(self, piece: str, is_over: bool) -> str:
        """Take a piece of the open string, and return what goes out for it."""
        if self._string is not _String.FREE:
            self._pieces.append(piece)
        if self._string is _String.HELD:
            self._room -= len(piece)
            piece = self.release() if self._room < 0 else ""
        if is_over and self._string is _String.HELD:
            piece = self._mended("".join(self._pieces))
        elif is_over and self._string is _String.KEY:
            self._open[-1].step = _decoded("".join(self._pieces))
        self._string = None if is_over else self._string
        return piece

    def _mended(self, written: str) -> str:
        schema, text = self._value_schema(), _decoded(written)
        if text in schema._listed:
            return written
        if len(members := _by_plain_form(schema._listed).get(_plain(text), [])) == 1:
            value, repair = quote(members[0]), "becomes the listed one that it resembles"
        elif "string" not in schema.kinds and _is_json(text):
            value, repair = text.strip(), "becomes the JSON that it spells"
        else:
            return written
        ways = prod(one.schema._ways for one in self._open) * schema._ways
        if ways > min(MOST_WAYS, self._ways_left):
            return written
        self._ways_left -= ways - 1
        place = [one.step for one in self._open if one.step is not None]
        probed = [
            min(step, _LAST_PLACE if one.schema._has_places else 0)
            if isinstance(step, int)
            else step
            for one, step in zip(self._open, place, strict=True)
        ]
        validator = self._validator
        if (
            not rejects(validator, probed, written)
            or rejects(validator, probed, value) is not False
        ):
            return written
        if repair not in self.repairs:
            self.repairs[repair] = pointer(self._schema, place), text
        return value


def _decoded(string: str) -> str:
    try:
        return str(json.loads(string))
    except ValueError:
        return string


def _is_json(text: str) -> bool:
    """Whether the text is one JSON value, and no string."""
    try:
        return not isinstance(json.loads(text), str)
    except (ValueError, RecursionError):
        return False


@lru_cache(maxsize=16)
def _by_plain_form(listed: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for member in listed:
        found.setdefault(_plain(member), []).append(member)
    return found


def _plain(text: str) -> str:
    text = text.strip()
    is_quoted = len(text) > 1 and text[0] + text[-1] in _QUOTE_PAIRS
    return (text[1:-1].strip() if is_quoted else text).casefold()
