"""Gemma's object notation: `call:dim{pct:40,room:<escape>den<escape>}`."""

from functools import cached_property

import regex

from callsift._call import Call, Sink
from callsift._declaration import Marker
from callsift._faults import Malformed, Truncated
from callsift._json_text import quote
from callsift._markers import Markers
from callsift._schema import STRING, Schema
from callsift._source import CUT, ENDS, Reading, Source
from callsift._tool_parser import ToolParser
from callsift.grammars._json_value import read_json_name
from callsift.grammars._python_string import QUOTES, read_string
from callsift.grammars._python_value import JSON_NUMBER, KEYWORDS, scalar
from callsift.grammars._raw_value import RawValue

_CLOSERS = {"{": "}", "(": ")", "[": "]"}
_NEXT_KEY = regex.compile(r",\s*(?:[^\s,:={}\[\]][^,:={}\[\]\n]*[:=]|[})])")
_AFTER_QUOTES = regex.compile(r"\s*[,\])}<]")


class GemmaParser(ToolParser):
    """The grammar of bare keys, bare scalars, and strings between delimiters with no escapes."""

    string_delimiter: Marker = ()

    @classmethod
    def _check_complete(cls) -> None:
        super()._check_complete()
        cls._require("string_delimiter", "call_end")

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        header, marker = yield from self.read_header(source, self._name_ends, self.name_pattern)
        if marker not in _CLOSERS and marker not in self._call_ends:
            raise Malformed("expected the arguments")
        call.begin(header["name"])
        if marker in _CLOSERS:
            if marker == "(":
                call.repair("the arguments stand in parentheses")
            source.pos += 1
            yield from self._read_entries(source, call, call.schema, 1, _CLOSERS[marker])
        yield from self.close_call(source, call)

    def _read_entries(
        self, source: Source, call: Call, schema: Schema, depth: int, closer: str
    ) -> Reading[None]:
        """Read an object's members or an array's items, through `closer`."""
        count = 0
        while (char := (yield from source.skip_space())) != closer:
            if closer == "]":
                call.write(", " if count else "")
                inner = schema.item(count)
            else:
                if depth == 1 and (yield from self._is_cut_short(source, call)):
                    return
                key = yield from self._read_key(source, char, closer)
                if depth == 1:
                    call.key(key)
                else:
                    call.write(f", {quote(key)}: " if count else f"{quote(key)}: ")
                inner = schema.member(key)
                char = yield from source.skip_space()
            if char == "{" or char == "[":
                source.nest(depth + 1)
                source.pos += 1
                call.write(char)
                yield from self._read_entries(source, call, inner, depth + 1, _CLOSERS[char])
                call.write(_CLOSERS[char])
            elif char in QUOTES:
                call.repair("a string stands in ordinary quotes")
                yield from read_string(source, call, _AFTER_QUOTES)
            elif char in self._delimiters.firsts and (yield from self._skip_delimiter(source)):
                yield from self._read_string(source, call, inner, depth, closer)
            else:
                yield from self._read_bare(source, call, inner, closer)
            count += 1
            if (char := (yield from source.skip_space())) == ",":
                source.pos += 1
            elif char != closer:
                if depth == 1 and (yield from self._is_cut_short(source, call)):
                    return
                raise source.fault(
                    f"',' or {closer!r}", (yield from source.follow(self._call_ends))
                )
        source.pos += 1

    def _is_cut_short(self, source: Source, call: Call) -> Reading[bool]:
        if missing := (yield from source.follow(self._call_ends)) in self._call_ends:
            call.repair("the final brace is missing")
        return missing

    def _skip_delimiter(self, source: Source) -> Reading[bool]:
        if (marker := (yield from source.peek(self._delimiters))) in ENDS:
            raise Truncated
        source.skip(marker)
        return bool(marker)

    def _read_key(self, source: Source, char: str, closer: str) -> Reading[str]:
        ends = self._keyword_ends if closer == ")" else self._key_ends
        if char in QUOTES:
            key = yield from read_json_name(source)
            marker = yield from source.follow(ends)
        elif char in self._delimiters.firsts and (yield from self._skip_delimiter(source)):
            key, _ = yield from source.header(self._delimiters)
            yield from self._skip_delimiter(source)
            marker = yield from source.follow(ends)
        else:
            key, marker = yield from source.header(ends)
            if not (key := key.rstrip()) and marker not in ENDS:
                marker = ""
        if marker != ":" and marker != "=":
            raise source.fault("a key and a colon", marker)
        source.pos += 1
        return key

    def _read_string(
        self, source: Source, call: Sink, schema: Schema, depth: int, closer: str
    ) -> Reading[None]:
        kinds = STRING if "string" in schema.kinds else schema.kinds
        value = RawValue(call, self._delimiters, schema, kinds, depth=depth)
        while True:
            marker = yield from source.scan(self._delimiters, value.write, value.shortcut)
            if marker in ENDS:
                raise Truncated
            source.skip(marker)
            mark = source.tell()
            char = yield from source.skip_space()
            if depth > 1:
                if char == "," or char == closer:
                    break
            elif (yield from self._ends_argument(source, char, closer)):
                break
            source.seek(mark)
            value.write(marker)
        value.close(source)

    def _ends_argument(self, source: Source, char: str, closer: str) -> Reading[bool]:
        """Whether another argument or the end of the call stands here."""
        if char == ",":
            return (yield from source.sees(_NEXT_KEY))
        mark = source.tell()
        source.pos += char == closer
        found = yield from source.follow(self._after_arguments)
        source.seek(mark)
        return bool(found) and found != CUT

    def _read_bare(self, source: Source, call: Call, schema: Schema, closer: str) -> Reading[None]:
        ends = self._value_ends[closer]
        text, marker = yield from source.word(ends)
        if (value := scalar(text.strip())) is None:
            pieces = [text]  # an undelimited string may hold commas
            while marker == "," and closer != "]" and not (yield from source.sees(_NEXT_KEY)):
                source.pos += 1
                text, marker = yield from source.word(ends)
                pieces.append(text)
            text = ",".join(pieces)
        text = text.strip()
        if marker in ENDS or marker in self._delimiters or not text:
            raise source.fault("a value", marker)
        exact = text in KEYWORDS or JSON_NUMBER(text)
        if value and (value == "null" or schema.kinds - {"null"} != STRING):
            if exact or "string" not in schema.kinds:
                call.write(value)
                return
        call.repair("a string has no delimiters")
        call.write(quote(text))

    @cached_property
    def _delimiters(self) -> Markers:
        return self.markers(self.string_delimiter)

    @cached_property
    def _name_ends(self) -> Markers:
        return self._header_ends("{", "(")

    @cached_property
    def _key_ends(self) -> Markers:
        return self._header_ends(":", "{", "}", self.string_delimiter)

    @cached_property
    def _keyword_ends(self) -> Markers:
        return self._header_ends(":", "=", ")", self.string_delimiter)

    @cached_property
    def _value_ends(self) -> dict[str, Markers]:
        return {c: self._header_ends(",", c, self.string_delimiter) for c in _CLOSERS.values()}

    @cached_property
    def _after_arguments(self) -> Markers:
        return self.markers(self.call_end, self.call_start)
