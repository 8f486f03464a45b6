"""Plain values in the two notations that nest as JSON does: Gemma's and Python's.

{on:true,rooms:[<escape>den<escape>]}   or   on=True, rooms=['den']
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from callsift._schema.branches import STRING
from callsift._schema.schema import ANYTHING, Schema
from callsift._text.json_text import quote
from callsift._text.markers import Markers
from callsift._tools.tools import Tools
from callsift.grammars._values.plain import PLAIN_DEPTH, PlainArguments, plain_character, plain_word
from callsift.grammars._values.python import JSON_NUMBER_PATTERN, KEYWORDS

_Entry: TypeAlias = Callable[[str, int], re.Match[str] | None]

_SCALAR = "|".join((JSON_NUMBER_PATTERN, *KEYWORDS))
_STRING_OR_NULL = STRING | {"null"}


class _PlainNested(PlainArguments):
    """`string` and `key` are patterns, each with a group of that name."""

    def __init__(self, string: str, key: str, comma: str) -> None:
        self._value = rf"(?:{string}|(?P<scalar>{_SCALAR})|[\[{{])"
        self._member = re.compile(key + self._value).match
        self._item = re.compile("(?P<key>)" + self._value).match
        self._comma = comma

    def _entries(
        self, text: str, at: int, entry: _Entry, closer: str, schema: Schema, levels: int
    ) -> tuple[str, int] | None:
        """Return the JSON of what stands between `at` and `closer`, and the closer's place.

        `levels` says how deep containers may nest inside.
        """
        if text.startswith(closer, at):
            return "", at
        pieces: list[str] = []
        keys, comma = set(), self._comma
        while found := entry(text, at):
            key, inner = found["key"], schema
            if schema is not ANYTHING:
                if key:
                    inner = schema.member(key)
                else:
                    inner = schema.item(len(pieces))
            if key in keys or not (read := self._read_value(text, found, inner, levels)):
                break
            value, at = read
            if key:
                keys.add(key)
            pieces.append(f'"{key}": {value}' if key else value)
            if text.startswith(closer, at):
                return ", ".join(pieces), at
            if not text.startswith(comma, at):
                break
            at += len(comma)
        return None

    def _read_value(
        self, text: str, found: re.Match[str], schema: Schema, levels: int
    ) -> tuple[str, int] | None:
        """A value that is written as another type than its schema has is not plain."""
        string, scalar, at = found["string"], found["scalar"], found.end()
        if string is not None:
            if "string" not in schema.kinds:
                return None
            return (quote(string), at)
        if scalar:
            if schema.kinds <= _STRING_OR_NULL:
                return None
            return (KEYWORDS.get(scalar, scalar), at)
        opener = text[at - 1]
        if opener == "[":
            entry, closer = (self._item, "]")
        else:
            entry, closer = (self._member, "}")
        inside = levels and self._entries(text, at, entry, closer, schema, levels - 1)
        if not inside:
            return None
        return (opener + inside[0] + closer, inside[1] + 1)


class PlainGemma(_PlainNested):
    closer = "}"

    def __init__(self, delimiter: str, stops: Markers) -> None:
        self._delimiter, mark = delimiter, re.escape(delimiter)
        string = f"{mark}(?P<string>{plain_character(stops)}*){mark}"
        super().__init__(string, f"(?P<key>{plain_word(stops)}):", ",")

    def read(self, text: str, start: int, tools: Tools, name: str) -> tuple[str, int] | None:
        if not text.startswith("{", start):
            return None
        inside = self._entries(text, start + 1, self._member, "}", tools.schema(name), PLAIN_DEPTH)
        return inside and (f"{{{inside[0]}}}", inside[1] + 1)

    def read_item(self, text: str, at: int, schema: Schema, levels: int) -> tuple[str, int] | None:
        """Return the JSON of an array's item, and where the comma after it ends."""
        found = self._item(text, at)
        read = found and self._read_value(text, found, schema, min(levels, PLAIN_DEPTH))
        if read and text.startswith(",", read[1]):
            return (read[0], read[1] + 1)
        return None

    def size(self, text: str) -> int:
        return 2 * len(text.replace(self._delimiter, ""))


class PlainKeywords(_PlainNested):
    """Python's keyword arguments, which say their own types."""

    _STRING = r"""["'](?P<string>(?<=")[^"\\]*(?=")|(?<=')[^'\\]*(?='))["']"""

    def __init__(self) -> None:
        key = f"(?P<key>{plain_word(())})"
        super().__init__(self._STRING, f"""(?P<quote>["']){key}(?P=quote): """, ", ")
        self._keyword = re.compile(f"{key}={self._value}").match

    def read(self, text: str, start: int, tools: Tools, name: str) -> tuple[str, int] | None:
        inside = self._entries(text, start, self._keyword, ")", ANYTHING, PLAIN_DEPTH)
        return inside and (f"{{{inside[0]}}}", inside[1])

    def size(self, text: str) -> int:
        return 2 * len(text)
