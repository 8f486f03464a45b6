"""The delimiters of Gemma's notation, as `_values/readings.py` weighs them.

One delimiter both opens and closes a string, so its neighbours must tell which it does here:
it opens one in `{room:<escape>`, and closes one in `<escape>,pct:` or `<escape>}`.
"""

import regex

from callsift._output.call import Call
from callsift._text.source import ENDS, Reading, Source
from callsift.grammars._gemma_format import GemmaFormat
from callsift.grammars._values.readings import Kind, Readings, Tag

# What may stand between two strings: punctuation, keys with their colons, and bare values.
_NOTATION = regex.compile(
    r"(?:[\s,\[\]{}()]|(?<![\]})]\s*)[^,:=\[\]{}()\n]++(?:[:=]|(?=[,\]})]))|:)*+"
).fullmatch
_AFTER_A_STRING = regex.compile(r"\s*[,:\]})]")
_BEFORE_A_STRING = tuple(":=[,{(")
_LONGEST_KEY = 64


def _last_key(text: str) -> str:
    found = regex.search(r"(?r)[{,]\s*([\w.-]+):\Z", text)
    if not found:
        return ""
    return found[1]


class GemmaLexer:
    def __init__(self, parser: GemmaFormat, source: Source, call: Call) -> None:
        self._parser, self._source, self._call = parser, source, call
        self.stops = parser.compiled.string_stops
        self._in_notation = False  # the last tag closed a string or opened a call

    def readings(self) -> Readings:
        return Readings(self._parser, self._call, is_markup=True, repairs=False)

    def next_tag(self) -> Reading[Tag | None]:
        parser, source = self._parser, self._source
        before = source.tell()
        if self._in_notation:
            notation = yield from self._skip_notation()
        else:
            notation = ""
        marker = yield from source.follow(self.stops)
        if marker in ENDS:
            return None
        tag = Tag(Kind.TEXT, source.tell(), glued=source.tell() == before)
        follows_opener = source.previous in _BEFORE_A_STRING
        source.skip(marker)
        if marker in parser.compiled.delimiters:
            if (yield from source.match(parser.compiled.end_of_call)):
                tag.kind = Kind.VALUE_END
            elif notation.rstrip().endswith(_BEFORE_A_STRING):
                tag.kind, tag.key = Kind.KEY, self._argument_in(notation)
            elif (yield from self._closes_string()):
                tag.kind = Kind.VALUE_END
            elif follows_opener:
                before_it = source.held(max(tag.start - _LONGEST_KEY, source.start))
                tag.kind, tag.key = Kind.KEY, _last_key(before_it.removesuffix(marker))
        elif marker in parser.compiled.call_starts:
            after = source.tell()
            text, marker = yield from source.until(
                parser.compiled.name_ends, source.limits.header_size
            )
            if marker and source.patterns.match(parser.name_pattern, text.lstrip()):
                tag.kind = Kind.CALL
            else:
                source.seek(after)
        elif marker in parser.compiled.call_ends:
            tag.kind = Kind.CALL_END
        elif marker:
            if marker in parser.compiled.section_starts:
                tag.kind = Kind.SECTION
            else:
                tag.kind = Kind.SECTION_END
        tag.end = source.tell()
        self._in_notation = tag.kind in (Kind.VALUE_END, Kind.CALL)
        return tag

    def _argument_in(self, notation: str) -> str:
        """Return the last key, if it names an argument. Any other may be a nested object's."""
        key = notation.rpartition(",")[2].strip().rstrip(":=")
        if self._call.schema.names(key):
            return key
        return ""

    def _closes_string(self) -> Reading[bool]:
        source, parser = self._source, self._parser
        if (yield from source.sees(_AFTER_A_STRING)) or (
            yield from source.peek(parser.compiled.call_ends)
        ):
            return True
        return bool((yield from source.match(parser.compiled.next_string)))

    def _skip_notation(self) -> Reading[str]:
        """Step over the notation up to the next marker, and return its last part. Else stay."""
        source, start = self._source, self._source.tell()
        while True:
            text, marker = yield from source.until(self.stops, source.limits.header_size)
            if not _NOTATION(text if marker in self._parser.compiled.delimiters else text + ","):
                source.seek(start)
                return ""
            if marker:
                return text
