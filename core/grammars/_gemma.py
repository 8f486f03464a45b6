"""Gemma's object notation: `call:dim{pct:40,room:<escape>den<escape>}`.

Keys and numbers are bare. One delimiter stands on both sides of a string, and nothing in it is
escaped. So a string ends at a delimiter only if a next key or the end of the call follows it. Any
doubt goes to `_values/readings.py`.
"""

import regex

from callsift._output.call import Call
from callsift._schema.branches import STRING
from callsift._schema.schema import Schema
from callsift._text import repairs
from callsift._text.faults import Malformed, Truncated
from callsift._text.json_text import quote
from callsift._text.source import CUT, ENDS, Reading, Source
from callsift.grammars._base import id_in
from callsift.grammars._gemma_format import CLOSERS, OPENERS, GemmaFormat
from callsift.grammars._gemma_items import PlainItems
from callsift.grammars._gemma_lexer import GemmaLexer
from callsift.grammars._remains import refuse_stray_argument
from callsift.grammars._values.nesting import descend, unnest
from callsift.grammars._values.python import JSON_NUMBER, KEYWORDS, scalar
from callsift.grammars._values.python_string import QUOTES, read_string
from callsift.grammars._values.raw import RawValue
from callsift.grammars._values.value_end import call_plainly_ends, read_doubtful_value

_NEXT_KEY = regex.compile(r",\s*(?:[^\s,:={}\[\]][^,:={}\[\]\n]*[:=]|[})])")
_SOME_KEY = regex.compile(r"\s[\p{L}_]\w*+:(?!//)").search
_BETWEEN_TAGS = regex.compile(r"(<[^<>\s]++>).*\1", regex.DOTALL).fullmatch
_AFTER_QUOTES = regex.compile(r"\s*[,\])}<]")


class GemmaParser(GemmaFormat):
    """The grammar of bare keys, bare scalars, and strings between delimiters with no escapes."""

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        yield from self._read_one(source, call)
        while (yield from self._meets_next_call(source, call)):
            call.repair(repairs.SHARED_BLOCK)
            call.complete()
            yield from self._read_one(source, call)
        yield from self.close_call(source, call)

    def _meets_next_call(self, source: Source, call: Call) -> Reading[bool]:
        """Step up to another call's `call:dim{`, if that comes before the closer. Else stay."""
        start = source.tell()
        if (yield from source.skip_space()) in (",", ";"):
            source.pos += 1
            yield from source.skip_space()
        if not call.is_unmarked and (yield from source.ahead(1)).isalpha():
            name, marker = yield from self._header_ahead(source, self.compiled.name_ends)
            if name and marker in CLOSERS and not call.tools.excludes(name):
                return True
        source.seek(start)
        return False

    def _read_one(self, source: Source, call: Call) -> Reading[None]:
        header, marker = yield from self._read_call_header(source, call, self.compiled.name_ends)
        if marker not in CLOSERS and marker not in self.compiled.call_ends:
            raise Malformed("expected the arguments")
        call.begin(header["name"], id_in(header))
        if marker in CLOSERS:
            if marker == "(":
                call.repair(repairs.IN_PARENTHESES)
            source.pos += 1
            yield from unnest(self._read_entries(source, call, call.schema, 1, CLOSERS[marker]))
            yield from refuse_stray_argument(source, call)

    def _read_entries(
        self, source: Source, call: Call, schema: Schema, depth: int, closer: str
    ) -> Reading[None]:
        """Read an object's members or an array's items, through `closer`."""
        marks = self.compiled
        count, after, follows_bare_string = 0, ",", False
        if closer == "]":
            items = PlainItems(marks.plain, source, schema, depth)
        else:
            items = None
        while after == ",":
            if items:
                items.count = count
                yield from items.read(call)
                count = items.count
            separator = ", " if count else ""
            if closer == "]":
                inner = schema.item(count)
            else:
                key, after = yield from self._read_key(source, call, closer)
                if key is None:
                    break
                if follows_bare_string and schema.excludes(key):
                    raise Malformed("expected a key, and not the rest of a string")
                if depth == 1:
                    call.key(key)
                else:
                    call.write(f"{separator}{quote(key)}: ")
                inner, separator = schema.member(key), ""
            text, start = yield from source.word(marks.value_marks[closer])
            follows_bare_string = False
            if text.strip():
                call.write(separator)
                string = yield from self._read_bare(source, call, inner, closer, text, start)
                if string:
                    _refuse_fused(string, schema)
                    follows_bare_string = True
            elif start == closer == "]":
                after = start
                break
            else:
                call.write(separator)
                yield from self._read_opened(source, call, inner, depth, closer, start)
            count += 1
            after = yield from source.follow(marks.entry_ends[closer])
            if after == ",":
                source.pos += 1
            elif not after and depth == 1 and (yield from source.sees(marks.next_string)):
                call.repair(repairs.NO_COMMA)
                after = ","
        if after == closer:
            source.pos += 1
        elif depth == 1 and after in marks.call_ends:
            call.repair(repairs.NO_FINAL_BRACE)
        else:
            raise source.fault(f"',' or {closer!r}", after)

    def _read_key(self, source: Source, call: Call, closer: str) -> Reading[tuple[str | None, str]]:
        """Read a key through its colon. Where there is none, return what stands in its place."""
        marks = self.compiled
        ends = marks.key_ends[closer]
        key, marker = yield from source.header(ends)
        key = key.strip()
        if key:
            if key[0] in QUOTES and key[-1] == key[0] and len(key) > 1:
                call.repair(repairs.KEY_IN_ORDINARY_QUOTES)
                key = key[1:-1]
        elif marker in marks.delimiters:
            source.skip(marker)
            key, marker = yield from source.header(marks.delimiters)
            if marker in ENDS:
                raise Truncated
            source.skip(marker)
            marker = yield from source.follow(ends)
        else:
            return None, marker
        if marker != ":" and marker != "=":
            raise source.fault("a key and a colon", marker)
        source.pos += 1
        return key, marker

    def _read_opened(
        self, source: Source, call: Call, schema: Schema, depth: int, closer: str, opener: str
    ) -> Reading[None]:
        """Return the reader of the value that `opener` begins."""
        if opener in self.compiled.delimiters:
            source.skip(opener)
            return self._read_string(source, call, schema, depth, closer)
        if opener in QUOTES:
            call.repair(repairs.STRING_IN_ORDINARY_QUOTES)
            return read_string(source, call, _AFTER_QUOTES)
        if opener != "{" and opener != "[":
            raise source.fault("a value", opener)
        return self._read_container(source, call, schema, depth + 1, opener)

    def _read_container(
        self, source: Source, call: Call, schema: Schema, depth: int, opener: str
    ) -> Reading[None]:
        source.nest(depth)
        source.pos += 1
        call.write(opener)
        yield from descend(self._read_entries(source, call, schema, depth, CLOSERS[opener]))
        call.write(CLOSERS[opener])

    def _read_string(
        self, source: Source, call: Call, schema: Schema, depth: int, closer: str
    ) -> Reading[None]:
        kinds = STRING if "string" in schema.kinds else schema.kinds
        value = RawValue(call, self.compiled.string_stops, schema, kinds, depth=depth)
        marker = yield from value.scan(source)
        here = source.tell()
        source.skip(marker)
        ends = marker in self.compiled.delimiters and (
            yield from self._plainly_ends(source, call, depth, closer)
        )
        source.seek(here + len(marker) if ends else here)
        if not ends:
            yield from read_doubtful_value(source, call, value, GemmaLexer(self, source, call))
        value.close(source.limits)

    def _plainly_ends(self, source: Source, call: Call, depth: int, closer: str) -> Reading[bool]:
        """Having read a string's first delimiter, tell whether what follows leaves no doubt."""
        marks = self.compiled
        char = yield from source.skip_space()
        if depth > 1:
            return char in (",", closer)
        if char == ",":
            return (yield from source.sees(_NEXT_KEY))
        if char == closer:
            source.pos += 1
        found = yield from source.follow(marks.after_arguments)
        if found in marks.call_ends:
            source.skip(found)
            return (yield from call_plainly_ends(self, source, call))
        if found:
            return found != CUT
        if (yield from self._meets_next_call(source, call)):
            return True
        if char == closer:
            return call.drifted  # without its opener, a call mostly lacks its closer too
        return bool((yield from source.match(marks.next_string)))

    def _read_bare(
        self, source: Source, call: Call, schema: Schema, closer: str, text: str, marker: str
    ) -> Reading[str]:
        """Finish a value without delimiters, of which `text` has been read, up to `marker`.

        Return it if it is a string.
        """
        pieces = [text]
        if marker in OPENERS:
            value = None
        else:
            value = scalar(text.strip())
        # An undelimited string may hold quotes, brackets and commas.
        while value is None and (
            marker in OPENERS
            or (marker == "," and closer != "]" and not (yield from source.sees(_NEXT_KEY)))
        ):
            source.pos += 1
            text, following = yield from source.word(self.compiled.value_marks[closer])
            pieces.append(marker + text)
            marker = following
        text = "".join(pieces).strip()
        if marker in ENDS or marker in self.compiled.delimiters or marker == "{":
            raise source.fault("a value", marker)
        exact = text in KEYWORDS or JSON_NUMBER(text)
        if value and (value == "null" or schema.kinds - {"null"} != STRING):
            if exact or "string" not in schema.kinds:
                call.write(value)
                return ""
        call.repair(repairs.NO_DELIMITERS)
        call.write(quote(text))
        return text


def _refuse_fused(string: str, parent: Schema) -> None:
    """A string without delimiters may have swallowed the next key, or have another format's."""
    if parent.keys:
        has_key = any(f"{key}:" in string for key in parent.keys)
    else:
        has_key = bool(_SOME_KEY(string))
    if has_key or _BETWEEN_TAGS(string):
        raise Malformed("expected a string's delimiters")
