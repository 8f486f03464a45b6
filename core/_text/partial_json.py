"""Guessing at a JSON object while it grows, reading each character once.

    {"pct": 40, "rooms": ["den", "ha      gives      {"pct": 40, "rooms": ["den", "ha"]}

The text is always the start of valid JSON, as a call's arguments are. What has ended is built once.
A guess copies only the containers that are still open.
"""

from io import StringIO
from typing import Any

from callsift._text.json_cursor import CLOSE, OPEN, SCALAR, STRING, JsonCursor, Step, decoded
from callsift._text.json_text import SURROGATE, WHOLE_ESCAPES
from callsift._text.json_values import loads

_KEYWORDS = {"t": True, "f": False, "n": None}
_NOTHING: Any = object()


class PartialJson:
    """Follows the text of one object."""

    def __init__(self) -> None:
        self._cursor = JsonCursor([0])
        self._open: list[Any] = [[]]  # the containers, from a list that takes the object itself
        self._size = 0  # of the text that has been read
        self._string = ""  # the one that is open, as far as it can be decoded
        self._rest = ""  # half an escape after that, or the start of a number or a keyword

    def guess(self, text: StringIO) -> dict[str, Any]:
        text.seek(self._size)
        self._read(text.read())
        self._size = text.tell()
        value = self._unfinished_value()
        for container, step in zip(reversed(self._open), reversed(self._cursor.path), strict=True):
            inner, value = value, container.copy()
            _put(value, step, inner)
        whole: dict[str, Any] = value[0]
        if len(self._open) == 1:  # it has ended, and so was not copied
            return whole.copy()
        return whole

    def _unfinished_value(self) -> Any:
        if self._cursor.unfinished is STRING:
            return self._string
        return _scalar(self._rest)

    def _read(self, text: str) -> None:
        continues = self._cursor.unfinished is STRING
        for token, part, is_over in self._cursor.read(text):
            if token is STRING:
                self._add_to_string(part if continues else part[1:])
                if is_over:
                    self._end_value(self._string)
            elif token is SCALAR:
                self._rest += part
                if is_over:
                    self._end_value(_scalar(self._rest))
            elif token is OPEN:
                self._open.append({} if part == "{" else [])
            elif token is CLOSE:
                self._end_value(self._open.pop())
            continues = False

    def _add_to_string(self, part: str) -> None:
        text = self._rest + part
        whole = WHOLE_ESCAPES(text)[0]  # type: ignore[index]
        self._rest = text[len(whole) :]
        if "\\" in whole:
            whole = SURROGATE.sub("\ufffd", decoded(f'"{whole}"'))
        self._string += whole

    def _end_value(self, value: Any) -> None:
        _put(self._open[-1], self._cursor.path[-1], value)
        self._string = self._rest = ""


def _put(container: Any, step: Step, value: Any) -> None:
    if value is _NOTHING:
        return
    if isinstance(step, str):
        container[SURROGATE.sub("\ufffd", step)] = value
    else:
        container.append(value)


def _scalar(text: str) -> Any:
    """Return the keyword or number that `text` is or begins, as far as it goes."""
    if text[:1] in _KEYWORDS:
        return _KEYWORDS[text[0]]
    number = text.rstrip("+-.eE")
    if not number:
        return _NOTHING
    return loads(number)
