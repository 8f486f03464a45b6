"""Following JSON that comes in pieces, and knowing the place in it. Nothing is checked.

    {"rows": [1, "a      has the path  ["rows", 1],  and is inside a string

Any text will do, so this also follows JSON that has broken. `JsonScanner` is the strict one.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import TypeAlias

from callsift._text.json_text import INSIDE_A_STRING, JSON_STRING
from callsift._text.json_values import loads


class Token(Enum):
    OPEN = auto()  # `{` or `[`
    CLOSE = auto()
    KEY = auto()  # with its quotes
    STRING = auto()  # likewise
    SCALAR = auto()  # a number or a word
    PUNCTUATION = auto()  # commas, colons and whitespace


# An enum's members are slow to look up.
OPEN, CLOSE, KEY, STRING, SCALAR, PUNCTUATION = Token

Step: TypeAlias = str | int | None
"""The position in an array, or the key in an object. It is None while a key is due."""

_SCALAR = r'[^\s,:{}\[\]"]'
_NEXT = re.compile(rf"([\s,:]++)|({JSON_STRING})|({_SCALAR}++)|.", re.DOTALL).match
_PUNCTUATION_GROUP, _STRING_GROUP, _SCALAR_GROUP = 1, 2, 3
_MORE_OF_A_SCALAR = re.compile(f"{_SCALAR}*+").match
_MORE_OF_A_STRING = re.compile(INSIDE_A_STRING, re.DOTALL).match


class JsonCursor:
    """While a value's token is being yielded, `path` is the place of that value."""

    __slots__ = ("_key", "is_escaped", "path", "unfinished")

    def __init__(self, path: Iterable[Step] = ()) -> None:
        self.path = list(path)
        self.unfinished: Token | None = None  # the key, string or scalar that the text stops in
        self.is_escaped = False  # it stops just after a backslash
        self._key: list[str] = []

    def read(self, text: str) -> Iterator[tuple[Token, str, bool]]:
        """Yield each token's kind, as much of it as this piece has, and whether it ends there."""
        path, at = self.path, 0
        while at < len(text):
            if self.unfinished:
                step = self._go_on(self.unfinished, text, at, at)
                at += len(step[1])
                yield step
                continue
            found = _NEXT(text, at)
            assert found is not None
            start, at, part = at, found.end(), found[0]
            if found.lastindex == _PUNCTUATION_GROUP:
                if "," in part and path:
                    path[-1] = _after_commas(path[-1], part.count(","))
                yield PUNCTUATION, part, True
            elif found.lastindex == _SCALAR_GROUP:
                if at == len(text):
                    self.unfinished = SCALAR
                yield SCALAR, part, at < len(text)
            elif found.lastindex == _STRING_GROUP:
                if path and path[-1] is None:
                    path[-1] = decoded(part)
                    yield KEY, part, True
                else:
                    yield STRING, part, True
            elif part == '"':
                if path and path[-1] is None:
                    self.unfinished = KEY
                else:
                    self.unfinished = STRING
                step = self._go_on(self.unfinished, text, start, at)
                at = start + len(step[1])
                yield step
            elif part in "{[":
                yield OPEN, part, True
                path.append(None if part == "{" else 0)
            else:
                del path[-1:]
                yield CLOSE, part, True

    def skip(self, text: str) -> None:
        for _ in self.read(text):
            pass

    def _go_on(self, token: Token, text: str, start: int, at: int) -> tuple[Token, str, bool]:
        """Read an unfinished token from `at`. Its part of this piece begins at `start`."""
        if token is SCALAR:
            end = _MORE_OF_A_SCALAR(text, at).end()  # type: ignore[union-attr]
            is_over = end < len(text)
        else:
            if self.is_escaped:
                at += 1
            end = _MORE_OF_A_STRING(text, at).end()  # type: ignore[union-attr]
            is_over, self.is_escaped = text.startswith('"', end), text.startswith("\\", end)
            end += 1
        if token is KEY:
            self._key.append(text[start:end])
            if is_over:
                self.path[-1], self._key = decoded("".join(self._key)), []
        if is_over:
            self.unfinished = None
        return token, text[start:end], is_over


def _after_commas(step: Step, count: int) -> Step:
    if isinstance(step, int):
        return step + count
    return None


def decoded(string: str) -> str:
    """Return what a JSON string says. One with a bad escape says what stands between its quotes."""
    if "\\" not in string:
        return string[1:-1]
    try:
        return str(loads(string))
    except ValueError:
        return string[1:-1]
