"""The grammar of formats whose calls are JSON objects."""

import regex

from callsift._output.call import Call
from callsift._text.source import Reading, Source
from callsift.grammars._objects import ObjectReader


class JsonParser(ObjectReader):
    """The grammar of `{"name": ..., "arguments": {...}}`, with the keys in any order."""

    name_pattern = regex.compile(r"(?P<name>\S.*)")
    _escapes_strings = True

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        return self._read_objects(source, call)

    def _begins_body(self, source: Source, call: Call) -> Reading[bool]:
        call.bare = True
        return self._has_built_in_reader and (yield from source.ahead(1)) in ("{", "[")

    def _is_name(self, source: Source, name: str) -> bool:
        return source.patterns.match(self.name_pattern, name) is not None


class PlainObjects(JsonParser):
    """The format that every model falls back on, whatever its own."""

    separators = (",", ";")
