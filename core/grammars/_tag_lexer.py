"""The tags of a tag format, as `_values/readings.py` weighs them."""

from callsift._output.call import Call
from callsift._text.faults import LimitExceeded, Malformed, Truncated
from callsift._text.source import ENDS, Reading, Source
from callsift._text.strays import TAG, is_call_closer
from callsift.grammars._tag_format import UNOPENED_KEY, TagFormat
from callsift.grammars._tag_keys import find_unopened_key, read_key
from callsift.grammars._values.readings import Kind, Readings, Tag


class TagLexer:
    def __init__(
        self, parser: TagFormat, source: Source, call: Call, *, padded: bool, is_markup: bool
    ) -> None:
        self._parser, self._source, self._call = parser, source, call
        self._padded, self._is_markup = padded, is_markup
        self.stops = parser.compiled.value_stops

    def readings(self) -> Readings:
        return Readings(self._parser, self._call, is_markup=self._is_markup, repairs=True)

    def next_tag(self) -> Reading[Tag | None]:
        parser, source = self._parser, self._source
        before = source.tell()
        stops = parser.compiled.value_stops_and_fillers
        while (marker := (yield from source.follow(stops))) in parser.compiled.fillers:
            source.skip(marker)
        if marker in ENDS:
            return None
        tag = Tag(Kind.TEXT, source.tell(), glued=source.tell() == before)
        tag.in_place = not self._padded or source.previous == "\n"
        marker = yield from find_unopened_key(parser, source, marker)
        if marker in parser.compiled.key_starts or marker == UNOPENED_KEY:
            is_spaced = source.previous == " "
            yield from self._read_key(tag, marker)
            tag.is_word = is_spaced and self._goes_on((yield from source.ahead(1)))
        elif marker in parser.compiled.call_starts:
            yield from self._read_name(tag, marker)
        elif marker:
            source.skip(marker)
            tag.kind = parser.compiled.kinds_of_tags.get(marker, Kind.LOOSE_KEY)
        elif (yield from source.ahead(1)) == "<":
            marker = yield from source.match(TAG)
            if is_call_closer(marker):
                source.skip(marker)
                tag.kind = Kind.STRAY
        tag.end = source.tell()
        return tag

    def _goes_on(self, char: str) -> bool:
        """Whether this character after a key rather goes on with a sentence than begins a value."""
        if self._padded:
            return char not in "\r\n"
        return char in tuple(" .,;:)")

    def _read_key(self, tag: Tag, opener: str) -> Reading[None]:
        parser, source = self._parser, self._source
        try:
            key = yield from read_key(parser, source, opener)
        except (Malformed, Truncated, LimitExceeded):
            tag.kind = Kind.LOOSE_KEY
            if opener == UNOPENED_KEY:  # only the schema can tell it from a word before a closer
                opener = source.held(tag.start).partition("<")[0] or "<"
                if not self._call.schema.names(opener):
                    tag.kind = Kind.TEXT
            source.seek(tag.start + len(opener))
        else:
            tag.kind = Kind.KEY if key.has_value else Kind.STRAY
            tag.is_damaged = bool(key.repair)
            tag.key = parser.unescape(key.header["key"]).strip("\"'")

    def _read_name(self, tag: Tag, opener: str) -> Reading[None]:
        """An opener without a name, as in `START = "<function="`, is mere text."""
        parser, source = self._parser, self._source
        source.skip(opener)
        yield from source.skip_space()
        text, marker = yield from source.until(
            parser.compiled.name_stops, source.limits.header_size
        )
        if marker not in parser.compiled.empty_call_ends and source.patterns.match(
            parser.name_pattern, text
        ):
            source.skip(marker if marker in parser.compiled.name_ends else "")
            tag.kind = Kind.CALL
        else:
            source.seek(tag.start + len(opener))
