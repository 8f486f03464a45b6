"""Values written without quotes or escapes, whose type only the schema can tell.

Where only a string is allowed, `007` streams as `"007"` at once. Where other types are allowed too,
the first characters are held: `12345` may be a number until `12345 Main Street` shows that it is
not, and from there it streams. A value that stays in doubt is typed at its end.
"""

import re
from functools import partial
from json.encoder import encode_basestring

from callsift._limits import Limits
from callsift._schema.branches import EVERY_KIND, STRING, Kinds
from callsift._schema.schema import Schema
from callsift._text.faults import LimitExceeded, Truncated
from callsift._text.json_text import escape, quote
from callsift._text.json_values import loads
from callsift._text.markers import Markers
from callsift._text.sink import Sink
from callsift._text.source import ENDS, Reading, Source
from callsift.grammars._interface import PluginCall, PluginSource
from callsift.grammars._values.json import read_all, read_json
from callsift.grammars._values.python import JSON_NUMBER, KEYWORDS, read_literal, scalar

_HEAD_SIZE = 16  # longer than any keyword
_NUMBER_SO_FAR = re.compile(r"[-+.0-9eE]*\n*|[a-zA-Z]{4,5}\n+").fullmatch
_KIND_BY_FIRST = {"t": "boolean", "f": "boolean", "n": "null", "[": "array", "{": "object"}
_KIND_BY_FIRST['"'] = "string"


def read_raw_value(
    source: PluginSource, call: PluginCall, ends: Markers, schema: Schema
) -> Reading[str]:
    """Write the text up to one of `ends` as the JSON that `schema` makes of it.

    So `40` becomes `40` or `"40"`. Return the marker, still unread.
    """
    assert isinstance(source, Source) and isinstance(call, Sink)
    value = RawValue(call, ends, schema, schema.kinds)
    marker = yield from value.scan(source)
    value.close(source.limits)
    return marker


class RawValue:
    """Takes a value's text, and writes its JSON: as it arrives, once it can only be a string."""

    __slots__ = (
        "_depth",
        "_flowing",
        "_held",
        "_kinds",
        "_newline",
        "_padded",
        "_python",
        "_schema",
        "_sink",
        "_size",
        "_stops",
        "_streaming",
    )

    def __init__(
        self,
        sink: Sink,
        stops: Markers,
        schema: Schema,
        kinds: Kinds,
        *,
        depth: int = 1,
        padded: bool = False,
        python: bool = False,
    ) -> None:
        self._sink, self._stops, self._schema, self._kinds = sink, stops, schema, kinds
        self._depth, self._padded, self._python = depth, padded, python
        self._held: list[str] = []
        self._size = 0
        self._newline = False  # one is held back, as it may be the padding before the closer
        self._streaming = kinds == STRING
        self._flowing = False  # streaming, past the start, and with no newline held
        if self._streaming:
            sink.write('"')

    def scan(self, source: Source) -> Reading[str]:
        """Take text up to the next of the stops, and return that."""
        fast_path = self.fast_path if self._sink.streams else None
        marker = yield from source.scan(self._stops, self.write, fast_path)
        if marker in ENDS:
            raise Truncated
        return marker

    def fast_path(self, delta: str) -> str | None:
        if self._stops.first in delta and self._stops.touches(delta):
            return None
        if self._flowing:
            if '"' not in delta and "\\" not in delta and delta.isprintable():
                return delta
            if delta.isascii() and not (self._padded and delta[-1] == "\n"):
                return encode_basestring(delta)[1:-1]
        return self._take(delta)

    def write(self, text: str) -> None:
        self._sink.write(self._take(text))

    @property
    def ends_in_newline(self) -> bool:
        """Whether one is held back, which `close` would drop."""
        return self._newline

    def keep_newline(self) -> None:
        """Take that newline for the end of the value after all."""
        if self._newline:
            self._newline = self._padded = False
            self.write("\n")

    def close(self, limits: Limits) -> None:
        if self._streaming:
            self._sink.write('"')
        else:
            self._sink.write(self._typed("".join(self._held), limits))

    def _take(self, text: str) -> str:
        undecided = self._size <= _HEAD_SIZE
        self._size += len(text)
        if self._newline:
            text = "\n" + text
        self._newline = self._padded and text[-1] == "\n"
        if self._newline:
            text = text[:-1]
        if self._streaming:
            self._flowing = not self._newline
            return escape(text)
        self._held.append(text)
        if undecided and self._size > _HEAD_SIZE and self._is_string("".join(self._held)):
            self._streaming = True
            return quote("".join(self._held))[:-1]
        return ""

    def _is_string(self, text: str) -> bool:
        """Whether no other type that the schema allows can begin with `text`."""
        head = text[:_HEAD_SIZE].lstrip("\n")
        if "string" not in self._kinds or _NUMBER_SO_FAR(head) or len(head) < 6:
            return False
        return head[0] not in "[{" or _KIND_BY_FIRST[head[0]] not in self._kinds

    def _typed(self, text: str, limits: Limits) -> str:
        kinds = self._kinds
        if "string" not in kinds:
            core = text.strip()
            if JSON_NUMBER(core):
                return core
            keyword = KEYWORDS.get(core.capitalize()) or KEYWORDS.get(core.lower())
            return keyword or scalar(core) or self._structured(core, limits, True) or quote(text)
        # A string is allowed, so another type must be spelled just as the template prints it.
        core, python = text.strip("\n"), self._python or kinds == EVERY_KIND
        if JSON_NUMBER(core):
            value = core
            kind = "integer" if core.lstrip("-").isdigit() else "number"
        else:
            if python or core.islower():
                value = KEYWORDS.get(core, "")
            else:
                value = ""
            if core[:1] in ("[", "{"):
                try:
                    value = self._structured(core, limits, self._python)
                except LimitExceeded:
                    value = ""
            kind = _KIND_BY_FIRST.get(value[:1], "")
        if kind not in kinds or self._schema.lists(text):
            return quote(text)
        if kind not in ("array", "object") and self._is_valid_only_as_text(value):
            return quote(text)
        return value

    def _is_valid_only_as_text(self, scalar: str) -> bool:
        """So is `5` under a schema that takes any string, and the integers from 10."""
        value = loads(scalar)
        return not isinstance(value, str) and self._schema.takes_only_as_text(value)

    def _structured(self, text: str, limits: Limits, python: bool) -> str:
        if text[:1] in ("[", "{", '"'):
            readers = [read_json]
        else:
            readers = []
        if python and text[:1] in ("[", "{", "(", "'"):
            readers.append(read_literal)
        for reader in readers:
            sink = Sink()
            if (
                read_all(partial(reader, depth=self._depth), text, limits, sink)
                and not sink.repairs
            ):
                return "".join(sink.pieces)
        return ""
