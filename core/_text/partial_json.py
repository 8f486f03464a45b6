"""Guessing at a JSON object while it grows, reading each character once.

    {"pct": 40, "rooms": ["den", "ha      gives      {"pct": 40, "rooms": ["den", "ha"]}

The text is always the start of valid JSON, as a call's arguments are, so nothing is checked. What
has ended is built once. A guess copies only the containers that are still open.
"""

import json
import re
from contextlib import suppress
from io import StringIO
from typing import Any

from callsift._text.json_text import SURROGATE, WHOLE_ESCAPES

_TOKEN = re.compile(r'[\s,:]*+(?:([{}\[\]"])|([^\s,\]}]++)(?=.))', re.DOTALL).match
_KEYWORDS = {"t": True, "f": False, "n": None}
_NOTHING: Any = object()


class PartialJson:
    """Follows the text of one object."""

    def __init__(self) -> None:
        self._size = 0  # of the text that has been fetched
        self._rest = ""  # its end, if that is half a number, a keyword or an escape
        self._string: str | None = None  # the one that is open
        # The open containers, from a list that takes the object itself. Each has its waiting key.
        self._open: list[Any] = [[]]
        self._keys: list[str | None] = [None]

    def guess(self, text: StringIO) -> dict[str, Any]:
        text.seek(self._size)
        self._read(self._rest + text.read())
        self._size = text.tell()
        value: Any = _scalar(self._rest) if self._string is None else self._string
        for container, key in zip(reversed(self._open), reversed(self._keys), strict=True):
            inner, value = value, container.copy()
            if inner is not _NOTHING and type(value) is list:
                value.append(inner)
            elif inner is not _NOTHING and key is not None:
                value[key] = inner
        whole: dict[str, Any] = value[0]
        return whole.copy() if len(self._open) == 1 else whole

    def _read(self, text: str) -> None:
        at = 0
        while True:
            if self._string is not None:
                piece = WHOLE_ESCAPES(text, at)[0]  # type: ignore[index]
                at += len(piece)
                if "\\" in piece:
                    piece = SURROGATE.sub("\ufffd", json.loads(f'"{piece}"'))
                self._string += piece
                if not text.startswith('"', at):
                    break
                self._add(self._string)
                self._string, at = None, at + 1
            if not (token := _TOKEN(text, at)):
                break
            at = token.end()
            match token[1]:
                case '"':
                    self._string = ""
                case "{" | "[" as opener:
                    self._open.append({} if opener == "{" else [])
                    self._keys.append(None)
                case "}" | "]":
                    self._keys.pop()
                    self._add(self._open.pop())
                case _:
                    self._add(_scalar(token[2]))
        self._rest = text[at:].lstrip(" \t\r\n,:")

    def _add(self, value: Any) -> None:
        container, key = self._open[-1], self._keys[-1]
        if type(container) is list:
            if value is not _NOTHING:
                container.append(value)
        elif key is None:
            self._keys[-1] = value
        else:
            self._keys[-1] = None
            if value is not _NOTHING:
                container[key] = value


def _scalar(text: str) -> Any:
    """Return the keyword or number that `text` is or begins, as far as it goes."""
    if text[:1] in _KEYWORDS:
        return _KEYWORDS[text[0]]
    if number := text.rstrip("+-.eE"):
        with suppress(ValueError):  # Python refuses an integer of thousands of digits
            return json.loads(number)
    return _NOTHING
