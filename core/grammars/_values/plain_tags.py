"""Plain arguments in tags or in elements: each as the form writes it, with no tag in its value.

<parameter=room>den</parameter><parameter=pct>40</parameter>    {"room": "den", "pct": 40}
"""

import re
from collections.abc import Callable
from functools import lru_cache
from json.encoder import encode_basestring

from callsift._declare.shape import Shape
from callsift._limits import Limits
from callsift._schema.branches import STRING, Kinds
from callsift._schema.schema import Schema
from callsift._text.json_text import escape_surrogates
from callsift._text.markers import Markers
from callsift._text.sink import Sink
from callsift._tools.tools import Tools
from callsift.grammars._values.json import end_of_json
from callsift.grammars._values.plain import (
    PLAIN_DEPTH,
    PlainArguments,
    plain_word,
    spells_no_marker,
)
from callsift.grammars._values.python import JSON_NUMBER
from callsift.grammars._values.raw import RawValue

AS_DECLARED: Kinds = frozenset()

_LIMITS = Limits()
_STRUCTURE = tuple("[{(\"'")


class PlainTags(PlainArguments):
    """Reads by a form's `argument`, in which a plain `$value` has the pattern `value`.

    Given the tags before a value, the grammar's `kinds_after` returns the types that they give it,
    or AS_DECLARED, or None if they are not plain.
    """

    def __init__(
        self,
        argument: Shape,
        between: str,
        stops: Markers,
        value: str,
        kinds_after: Callable[[str], Kinds | None] = lambda tags: AS_DECLARED,
        *,
        python: bool = False,
    ) -> None:
        self._stops, self._python = stops, python
        is_plain = spells_no_marker(argument, "key", stops)
        self._kinds_after = lru_cache(maxsize=256)(
            lambda tags, key: kinds_after(tags) if is_plain(key) else None
        )
        holes = {
            "key": f"(?P<key>{plain_word(stops)})",
            "value": f"(?P<value>{value})",
            "type": "[a-z]{1,8}",
            "is_string": "(?:true|false)",
        }
        pattern = argument.as_pattern(holes)
        self._first = re.compile(f"(?P<tags>){pattern}").match
        self._next = re.compile(f"{re.escape(between)}(?P<tags>){pattern}").match
        self._closer = argument.after("value").head
        # How much longer than in JSON the markup of one argument is.
        self._markup_size = max(
            len(encode_basestring("".join(argument.texts))) - len('"", "": ""'), 0
        )

    def read(self, text: str, start: int, tools: Tools, name: str) -> tuple[str, int] | None:
        schema = tools.schema(name)
        members: dict[str, str] = {}
        found = self._first(text, start)
        while found:
            key, value = found.group("key", "value")
            kinds = self._kinds_after(text[found.start("tags") : found.start("value")], key)
            if kinds is None or key in members or schema.excludes(key):
                return None
            inner = schema.member(key)
            kinds = kinds or inner.kinds
            if kinds == STRING:
                value = encode_basestring(value)
            elif "string" in kinds or not JSON_NUMBER(value):
                value = self._typed(value, kinds, inner)
                if not value:
                    return None
            members[key] = f'"{key}": {value}'
            start = found.end()
            found = self._next(text, start)
        return escape_surrogates(f"{{{', '.join(members.values())}}}"), start

    def size(self, text: str) -> int:
        return len(encode_basestring(text)) - text.count(self._closer) * self._markup_size

    def _typed(self, text: str, kinds: Kinds, schema: Schema) -> str:
        """Return a value's JSON. Of lists and objects, only those that are JSON are plain."""
        if text.lstrip().startswith(_STRUCTURE):
            if end_of_json(text, 0, PLAIN_DEPTH) != len(text):
                return ""
            if "string" not in kinds:
                return text
        sink = Sink()
        value = RawValue(sink, self._stops, schema, kinds, python=self._python)
        if text:
            value.write(text)
        value.close(_LIMITS)
        return "".join(sink.pieces)
