"""Plain arguments in tags or in elements: each as the form writes it, with no tag in its value.

<parameter=room>den</parameter><parameter=pct>40</parameter>    {"room": "den", "pct": 40}
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._limits import Limits
from callsift._request.schema import STRING, Kinds, Schema
from callsift._request.tools import Tools
from callsift._text.json_text import escape_surrogates, quote
from callsift._text.markers import Markers
from callsift._text.sink import Sink
from callsift.grammars._values.json import end_of_json
from callsift.grammars._values.plain import PLAIN_DEPTH, PlainArguments, plain_text, plain_word
from callsift.grammars._values.python import JSON_NUMBER
from callsift.grammars._values.raw import RawValue

ReadValue: TypeAlias = Callable[[re.Match[str], Kinds], tuple[str, Kinds] | None]
"""A grammar's part. Given an argument and the schema's types, returns its raw text and types."""

_LIMITS = Limits()
_STRUCTURE = tuple("[{(\"'")


class PlainTags(PlainArguments):
    def __init__(self, form: Form, stops: Markers, read_value: ReadValue, *, python: bool) -> None:
        self._stops, self._read_value, self._python = stops, read_value, python
        argument = shape(form.argument)
        holes = {
            "key": f"(?P<key>{plain_word(stops)})",
            "value": f"(?P<value>{plain_text(stops)})",
            "type": "[a-z]{1,8}",
            "is_string": "(?:true|false)",
        }
        self._first = re.compile(pattern := argument.as_pattern(holes)).match
        self._next = re.compile(re.escape(form.between_arguments) + pattern).match
        self._opener, self._markup = argument.head, len("".join(argument.texts))

    def read(self, text: str, start: int, tools: Tools, name: str) -> tuple[str, int] | None:
        schema = tools.schema(name)
        members: dict[str, str] = {}
        found = self._first(text, start)
        while found:
            key = found["key"]
            if key in members or (not schema.names(key) and schema.excludes(key)):
                return None
            inner = schema.member(key)
            if not (raw := self._read_value(found, inner.kinds)):
                return None
            if not (value := self._typed(*raw, inner)):
                return None
            members[key] = f'"{key}": {value}'
            found = self._next(text, start := found.end())
        return f"{{{', '.join(members.values())}}}", start

    def size(self, text: str) -> int:
        closed = max(text.count(self._opener) - 1, 0)
        return len(quote(text)) - closed * max(self._markup - len('"": "", '), 0)

    def _typed(self, text: str, kinds: Kinds, schema: Schema) -> str:
        """Return a value's JSON. Of lists and objects, only those that are JSON are plain."""
        if kinds == STRING:
            return quote(text)
        if "string" not in kinds and JSON_NUMBER(text):
            return text
        if (core := text.strip()).startswith(_STRUCTURE):
            if end_of_json(core, 0, PLAIN_DEPTH) != len(core) or core != text:
                return ""
            if "string" not in kinds:
                return escape_surrogates(core)
        value = RawValue(sink := Sink(), self._stops, schema, kinds, python=self._python)
        if text:
            value.write(text)
        value.close(_LIMITS)
        return "".join(sink.pieces)
