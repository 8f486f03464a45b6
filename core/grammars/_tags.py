"""Calls whose arguments are raw values between tags. It looks like XML, but nothing is escaped.

    <function=dim><parameter=room>007</parameter><parameter=pct>40</parameter></function>

Only the schema can tell that `007` is a string and `40` a number. A string streams as it comes. An
array or object is tentative at first: its start is held back, in case it proves to be no JSON.

A value nearly always ends at its first closer, which `_plainly_ends` confirms by the next tag. Any
doubt goes to `_values/readings.py`.
"""

import regex

from callsift._output.call import Call
from callsift._schema.branches import STRING, Kinds
from callsift._schema.schema import Schema
from callsift._text import repairs
from callsift._text.faults import Malformed, Truncated, Unreadable
from callsift._text.json_scanner import ReadLiteral
from callsift._text.json_text import escape
from callsift._text.sink import Sink
from callsift._text.source import ENDS, STOP, Reading, Source
from callsift.grammars._base import id_in
from callsift.grammars._remains import refuse_stray_tag
from callsift.grammars._tag_format import TagFormat
from callsift.grammars._tag_keys import Key, find_unopened_key, read_key
from callsift.grammars._tag_lexer import TagLexer
from callsift.grammars._values.json import read_json, read_json_arguments
from callsift.grammars._values.python import read_literal
from callsift.grammars._values.raw import RawValue
from callsift.grammars._values.value_end import call_plainly_ends, read_doubtful_value

_PLAIN_WORDS = regex.compile(r"[\w/.~][^<>{}\[\]\\\n]*+").fullmatch
_ATTRIBUTE = regex.compile(r"""\S\s+[\w:-]+\s*=|["']\s+["']""").search
_CONTAINERS = {"[": "array", "(": "array", "{": "object"}


def _is_fused(key: str, found: Key, parent: Schema) -> bool:
    """Whether an undeclared key may be two things, as `q string="true"` or `dimroom` is."""
    return bool(_ATTRIBUTE(key)) or (bool(found.repair) and parent.excludes(key))


class TagParser(TagFormat):
    """The grammar of a name, then key and value pairs, then a closer."""

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        marks = self.compiled
        if self.accepts_objects and self.takes_object((yield from source.skip_space())):
            yield from self._read_objects(source, call)
            return
        is_next = True
        while is_next:
            text, marker = yield from self._read_name_text(source, call, marks.name_stops)
            written_id = None
            if marker in marks.key_closers and (name := self._name_before_key(call, text)):
                source.seek(source.tell() - len(text) + len(name))
            else:
                header = self._match_name(source, call, text, marker)
                name, written_id = self.unescape(header["name"]), id_in(header)
            if marker in marks.empty_call_ends:
                source.skip(marker)
                call.begin(name, written_id)
                call.complete()
                return
            if marker in marks.name_ends:
                source.skip(marker)
            is_next = yield from self._read_arguments_in_tags(source, call, name, written_id)

    def _name_before_key(self, call: Call, text: str) -> str:
        """Split `dimroom`, where the key's opener is missing, if the tools allow one way only."""
        tools = call.tools
        names = [
            name
            for name in tools.declared
            if text.startswith(name)
            and (name == text or tools.schema(name).names(text[len(name) :].strip()))
        ]
        if len(names) != 1:
            return ""
        return names[0]

    def read_named(self, source: Source, call: Call, name: str) -> Reading[None]:
        if (yield from self._read_arguments_in_tags(source, call, name, None)):
            yield from self.read_call(source, call)

    def _read_arguments_in_tags(
        self, source: Source, call: Call, name: str, written_id: str | None
    ) -> Reading[bool]:
        """Read the rest of a call. Tell whether another follows it in the same block."""
        marks = self.compiled
        call.seen_name = name
        tag = yield from self._next_tag(source, call)
        is_json = not tag and (yield from source.ahead(1)) == "{"
        if not is_json and tag not in marks.argument_starts and tag not in marks.closers:
            is_vouched_for = name in call.tools.declared and not call.mentioned
            if not (is_vouched_for and self._stops_one_closer_short(source, tag)):
                raise source.fault("an argument or the call's closer", tag)
        call.begin(name, written_id)
        if is_json:
            call.repair(repairs.JSON_ARGUMENTS)
            yield from read_json_arguments(source, call)
            tag = yield from self._next_tag(source, call)
        schema = call.schema
        while tag in marks.argument_starts and not is_json:
            key: Key | None = yield from read_key(self, source, tag)
            while key:
                key = yield from self._read_pair(source, call, schema, key)
            tag = yield from self._next_tag(source, call)
        is_next = not tag and (yield from self._is_next_call(source, call))
        if is_next:
            call.repair(repairs.SHARED_BLOCK)
        elif tag in marks.call_ends:
            source.skip(tag)
            yield from refuse_stray_tag(source, marks.tags, marks.key_starts, marks.section_ends)
        elif tag in marks.framing or self._stops_one_closer_short(source, tag):
            if not (self.closer_optional and tag == STOP and source.pos == source.end):
                call.repair(repairs.NO_CALL_CLOSER)
            if tag == STOP:
                source.skip_rest()
        else:
            raise source.fault("an argument or the call's closer", tag)
        call.complete()
        return is_next

    def _is_next_call(self, source: Source, call: Call) -> Reading[bool]:
        """Whether a declared tool's name and a key stand here, as in `dim<arg_key>`."""
        marks = self.compiled
        if not (call.tools.declared and (yield from source.ahead(1)).isidentifier()):
            return False
        name, marker = yield from self._header_ahead(source, marks.name_stops)
        return name in call.tools.declared and marker in marks.key_starts | marks.name_ends

    def _stops_one_closer_short(self, source: Source, tag: str) -> bool:
        """One missing closer is repaired. Two, as `</function></tool_call>`, mean a cut call."""
        return tag == STOP and not self.section_end and not source.may_be_cut

    def _next_tag(self, source: Source, call: Call) -> Reading[str]:
        """Find the tag after a name or a value, stepping over stray closers."""
        tag = yield from self._follow_tag(source)
        if not tag and (yield from self.skip_strays(source, call, self.compiled.tags)):
            tag = yield from self._follow_tag(source)
        return tag

    def _follow_tag(self, source: Source) -> Reading[str]:
        marks = self.compiled
        while (tag := (yield from source.follow(marks.tags))) in marks.fillers:
            source.skip(tag)
        if not tag or tag in marks.call_starts:
            return (yield from find_unopened_key(self, source, tag))
        return tag

    def _read_pair(
        self, source: Source, call: Call, parent: Schema, found: Key
    ) -> Reading[Key | None]:
        """Read a key's value. Return the next key, if that was read to see where the value ends."""
        header = found.header
        key = self._unquoted_key(call, self.unescape(header["key"]), parent)
        if not parent.names(key) and _is_fused(key, found, parent):
            raise Malformed("expected a key, and nothing else in its tag")
        if found.repair:
            call.repair(found.repair)
        if not found.has_value:
            return None
        call.key(key)
        schema = parent.member(key)
        kinds = self._kinds_after(header, schema.kinds)
        padded = self.newline_padding and (yield from source.ahead(1)) == "\n"
        if padded:
            source.pos += 1
        if self.verbatim_start and (yield from self._read_verbatim(source, call)):
            return None
        if self.json_values and (yield from source.skip_space()) == '"':
            yield from read_json(source, call, 1)
            closer = yield from source.follow(self.compiled.value_ends)
            if closer not in self.compiled.value_ends:
                raise source.fault("the value's closer", closer)
            source.skip(closer)
            return None
        if "string" not in kinds and ("array" in kinds or "object" in kinds):
            if (yield from self._read_container(source, call, schema, kinds)):
                return None
        return (yield from self._read_raw(source, call, call, schema, kinds, padded))

    def _read_raw(
        self, source: Source, call: Call, sink: Sink, schema: Schema, kinds: Kinds, padded: bool
    ) -> Reading[Key | None]:
        marks = self.compiled
        stops, key = marks.value_stops, None
        value = RawValue(
            sink,
            stops,
            schema,
            kinds,
            padded=marks.may_end_in_framing,
            python=self.python_values,
        )
        start = source.tell()
        marker = yield from value.scan(source)
        ends = marker in marks.value_ends
        if ends:
            ends, key = yield from self._plainly_ends(source, call, marker)
        has_closer = True
        if not ends:
            is_markup = "string" in kinds and not _PLAIN_WORDS(source.held(start))
            lexer = TagLexer(self, source, call, padded=padded, is_markup=is_markup)
            has_closer = yield from read_doubtful_value(source, call, value, lexer)
        if has_closer and not self._is_padded(call, value, padded):
            value.keep_newline()
        value.close(source.limits)
        return key

    def _is_padded(self, call: Call, value: RawValue, begins_padded: bool) -> bool:
        """Whether a newline before a value's closer is framing.

        Under `any`, a relative that writes none may have written the call. Then only a value with
        a newline on each side shows that they are framing.
        """
        if not (self.newline_padding and call.rules.padding_is_doubtful):
            return self.newline_padding
        if begins_padded and value.ends_in_newline:
            call.has_padding = True
        elif not begins_padded and call.has_padding is None:
            call.has_padding = False
        elif begins_padded and call.has_padding is False:
            raise Malformed("expected a value's first newline to be either framing or data")
        return bool(call.has_padding)

    def _plainly_ends(
        self, source: Source, call: Call, closer: str
    ) -> Reading[tuple[bool, Key | None]]:
        """Step over a value's first closer if what follows leaves no doubt, as it mostly does.

        If that is the next key, step over it too, and return it.
        """
        marks = self.compiled
        here, ends = source.tell(), False
        source.skip(closer)
        try:
            tag = yield from self._follow_tag(source)
            if tag in marks.argument_starts:
                key = yield from read_key(self, source, tag)
                name = self.unescape(key.header["key"])
                is_odd = name in call.keys or call.schema.excludes(name.strip("\"'"))
                if not is_odd or source.should_economize:
                    return True, key
            elif tag in marks.call_ends:
                source.skip(tag)
                ends = yield from call_plainly_ends(self, source, call)
            elif tag:  # before the next call, only this one's closer is missing
                ends = tag in ENDS or tag in marks.call_starts
            else:
                ends = yield from self._is_next_call(source, call)
        except Unreadable as fault:
            ends = isinstance(fault, Truncated)
        source.seek(here + len(closer) if ends else here)
        return ends, None

    def _read_container(
        self, source: Source, call: Call, schema: Schema, kinds: Kinds
    ) -> Reading[bool]:
        """Stream an array or object. Return False, back at the start, if the value is neither."""
        start = source.tell()
        char = yield from source.skip_space()
        opener = source.tell()
        readers: list[ReadLiteral] = []
        if _CONTAINERS.get(char) in kinds:
            readers = [read_literal] if char == "(" else [read_json, read_literal]
        for reader in readers:
            source.seek(opener)
            repairs, sent_before = len(call.repairs), call.begin_tentative()
            try:
                yield from reader(source, call, 1)
                marker = yield from source.follow(self.compiled.value_ends)
                if marker not in self.compiled.value_ends:
                    raise source.fault("the value's closer", marker)
                source.skip(marker)
            except (Malformed, Truncated) as fault:
                withdrawn = call.end_tentative(keep=False)
                if isinstance(fault, Truncated) and not (withdrawn and source.ending == STOP):
                    raise
                del call.repairs[repairs:]
                if not withdrawn:
                    yield from self._resume(source, call, schema, kinds, start, sent_before)
                    return True
            else:
                call.end_tentative(keep=True)
                return True
        source.seek(start)
        return False

    def _resume(
        self, source: Source, call: Call, schema: Schema, kinds: Kinds, start: int, sent_before: int
    ) -> Reading[None]:
        """Finish a container that stopped being JSON after part of it went out."""
        failed_at, sent = source.tell(), call.arguments_since(sent_before)
        source.seek(start)
        whole = Sink()
        key = yield from self._read_raw(source, call, whole, schema, kinds, False)
        if key:
            source.seek(key.start)
        value = "".join(whole.pieces)
        if not value.startswith(sent):
            source.seek(max(failed_at, source.tell()))
            raise Malformed("expected JSON or a Python literal")
        call.write(value[len(sent) :])

    def _read_verbatim(self, source: Source, call: Call) -> Reading[bool]:
        marks = self.compiled
        marker = yield from source.peek(marks.verbatim_starts)
        if marker not in marks.verbatim_starts:
            return False
        source.skip(marker)
        value = RawValue(call, marks.verbatim_ends, call.schema, STRING)
        while True:
            marker = yield from value.scan(source)
            source.skip(marker)
            closer = yield from source.peek(marks.value_ends)
            if closer in marks.value_ends:
                here = source.tell()
                source.skip(closer)
                if (yield from self._next_tag(source, call)):
                    value.close(source.limits)
                    return True
                source.seek(here)
            call.write(escape(marker))
