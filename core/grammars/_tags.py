"""Calls whose arguments are raw values between tags. It looks like XML, but nothing is escaped."""

from functools import cached_property
from typing import Annotated

import regex

from callsift._call import Call, Sink
from callsift._declaration import Flag, Marker, pattern_with
from callsift._faults import Malformed, Truncated
from callsift._json_text import escape
from callsift._markers import Markers
from callsift._schema import EVERY_KIND, STRING, Kinds, Schema
from callsift._source import CUT, ENDS, STOP, Reading, Source
from callsift.grammars._json import JsonFallback
from callsift.grammars._json_value import read_json, read_json_arguments
from callsift.grammars._python_value import read_literal
from callsift.grammars._raw_value import RawValue

_CONTAINERS = {"[": "array", "(": "array", "{": "object"}


class TagParser(JsonFallback):
    """The grammar of a name, then key and value pairs, then a closer."""

    name_end: Marker = ()
    empty_call_end: Marker = ()
    """Ends the header of a call without arguments, and the call with it."""
    key_start: Marker = ()
    key_end: Marker = ()
    """The value begins right after this."""
    key_pattern: Annotated[regex.Pattern[str], pattern_with("key")] = regex.compile(
        r"\s*+(?P<key>[^<\n]*[^<\s])\s*"
    )
    """Applied to the text between the two. A group `text` or `json` that matches gives the type."""
    value_end: Marker = ()
    newline_padding: Flag = False
    """Whether one newline on each side of a value is framing."""
    python_values: Flag = False
    """Whether the template prints values as Python does: `None`, `True`, `['a']`."""
    verbatim_start: Marker = ()
    verbatim_end: Marker = ()
    """Around a string in which closers are data."""
    filler: Marker = ()
    """Ignored between tags."""

    @classmethod
    def _check_complete(cls) -> None:
        super()._check_complete()
        cls._require("call_end", "key_start", "key_end", "value_end")

    def unescape(self, attribute: str) -> str:
        """Return the name or key that an attribute's text stands for."""
        return attribute

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        if self.accepts_objects and self._takes_object((yield from source.skip_space())):
            yield from super().read_call(source, call)
            return
        header, marker = yield from self.read_header(source, self._name_stops, self.name_pattern)
        name = self.unescape(header["name"])
        if marker in self._empty_call_ends:
            source.skip(marker)
            call.begin(name)
            call.complete()
            return
        if marker in self._name_ends:
            source.skip(marker)
        yield from self._read_named(source, call, name)

    def _read_named(self, source: Source, call: Call, name: str) -> Reading[None]:
        tag = yield from self._next_tag(source)
        is_json = not tag and (yield from source.ahead(1)) == "{"
        if not is_json and tag not in self._key_starts and tag not in self._closers:
            is_vouched_for = name in call.tools.declared and not call.mentioned
            if not (is_vouched_for and self._stops_one_closer_short(source, tag)):
                raise source.fault("an argument or the call's closer", tag)
        call.begin(name)
        if is_json:
            call.repair("the arguments are written as JSON")
            yield from read_json_arguments(source, call)
            tag = yield from self._next_tag(source)
        schema = call.schema
        while tag in self._key_starts and not is_json:
            source.skip(tag)
            yield from self._read_pair(source, call, schema)
            tag = yield from self._next_tag(source)
        if tag in self._call_ends:
            source.skip(tag)
        elif tag in self._framing or self._stops_one_closer_short(source, tag):
            if tag == STOP:
                source.skip_rest()
            call.repair("the call's closer is missing")
        else:
            raise source.fault("an argument or the call's closer", tag)
        call.complete()

    def _stops_one_closer_short(self, source: Source, tag: str) -> bool:
        """One missing closer is repaired. Two, as `</function></tool_call>`, mean a cut call."""
        return tag == STOP and not self.section_end and not source.may_be_cut

    def _next_tag(self, source: Source) -> Reading[str]:
        return self._tag_after_filler(source) if self.filler else source.follow(self._tags)

    def _tag_after_filler(self, source: Source) -> Reading[str]:
        while (tag := (yield from source.follow(self._tags))) in self._fillers:
            source.skip(tag)
        return tag

    def _read_pair(self, source: Source, call: Call, parent: Schema) -> Reading[None]:
        header, marker = yield from self.read_header(source, self._key_stops, self.key_pattern)
        if marker not in self._key_ends:
            call.repair("a key without a value is left out")
            return
        source.skip(marker)
        call.key(key := self.unescape(header["key"]))
        schema, groups = parent.member(key), self._key_groups
        kinds = STRING if "text" in groups and header["text"] else schema.kinds
        if "json" in groups and header["json"]:
            kinds = EVERY_KIND - STRING
        padded = self.newline_padding and (yield from source.ahead(1)) == "\n"
        source.pos += padded
        if self.verbatim_start and (yield from self._read_verbatim(source, call)):
            return
        if "string" not in kinds and ("array" in kinds or "object" in kinds):
            if (yield from self._read_container(source, call, schema, kinds)):
                return
        yield from self._read_raw(source, call, call, schema, kinds, padded)

    def _read_raw(
        self, source: Source, call: Call, sink: Sink, schema: Schema, kinds: Kinds, padded: bool
    ) -> Reading[None]:
        stops = self._value_stops
        value = RawValue(
            sink, stops, schema, kinds, padded=self.newline_padding, python=self.python_values
        )
        shortcut = value.shortcut if sink.streams else None
        while (marker := (yield from source.scan(stops, value.write, shortcut))) not in ENDS:
            if (
                yield from self._ends_value(source, call, marker, value.at_line_start or not padded)
            ):
                value.close(source)
                return
            source.skip(marker)
            value.write(marker)
        raise Truncated

    def _read_container(
        self, source: Source, call: Call, schema: Schema, kinds: Kinds
    ) -> Reading[bool]:
        """Stream an array or object. Return False, back at the start, if the value is neither."""
        start = source.tell()
        char = yield from source.skip_space()
        opener = source.tell()
        readers = (read_literal,) if char == "(" else (read_json, read_literal)
        for reader in readers if _CONTAINERS.get(char) in kinds else ():
            source.seek(opener)
            repairs, sent_before = len(call.repairs), call.begin_trial()
            try:
                yield from reader(source, call, 1)
                marker = yield from source.follow(self._value_stops)
                if marker not in self._value_stops:
                    raise source.fault("the value's closer", marker)
                if marker in self._value_ends:
                    source.skip(marker)
                elif not (yield from self._ends_value(source, call, marker)):
                    raise (
                        Truncated
                        if source.ending == CUT
                        else Malformed("expected the value's closer")
                    )
            except (Malformed, Truncated) as fault:
                withdrawn = call.end_trial(keep=False)
                if isinstance(fault, Truncated) and not (withdrawn and source.ending == STOP):
                    raise
                del call.repairs[repairs:]
                if not withdrawn:
                    yield from self._resume(source, call, schema, kinds, start, sent_before)
                    return True
            else:
                call.end_trial(keep=True)
                return True
        source.seek(start)
        return False

    def _resume(
        self, source: Source, call: Call, schema: Schema, kinds: Kinds, start: int, sent_before: int
    ) -> Reading[None]:
        """Finish a container that stopped being JSON after part of it went out."""
        failed_at, sent = source.tell(), call.arguments_since(sent_before)
        source.seek(start)
        yield from self._read_raw(source, call, whole := Sink(), schema, kinds, False)
        value = "".join(whole.pieces)
        if not value.startswith(sent):
            source.seek(max(failed_at, source.tell()))
            raise Malformed("expected JSON or a Python literal")
        call.write(value[len(sent) :])

    def _read_verbatim(self, source: Source, call: Call) -> Reading[bool]:
        if (marker := (yield from source.peek(self._verbatim_starts))) not in self._verbatim_starts:
            return False
        source.skip(marker)
        value = RawValue(call, self._verbatim_ends, call.schema, STRING)
        while True:
            marker = yield from source.scan(self._verbatim_ends, value.write, value.shortcut)
            if marker in ENDS:
                raise Truncated
            source.skip(marker)
            closer = yield from source.peek(self._value_ends)
            if closer in self._value_ends and (yield from self._ends_value(source, call, closer)):
                value.close(source)
                return True
            call.write(escape(marker))

    def _ends_value(
        self, source: Source, call: Call, marker: str, in_place: bool = True
    ) -> Reading[bool]:
        """Decide whether the marker here ends the value or is data. Step over a real closer."""
        here = after = source.tell()
        tag = marker
        if closed := marker in self._value_ends:
            source.skip(marker)
            after = source.tell()
            tag = yield from self._next_tag(source)
        if not tag or tag in ENDS:
            ends = bool(tag)
        elif tag in self._key_starts:
            if closed and in_place:
                return True
            ends = (closed or in_place) and (yield from self._is_new_key(source, call, tag))
        else:
            source.skip(tag)
            ends = firm = closed and in_place and tag in self._call_ends
            if firm and self.section_end:
                ends = bool((yield from source.follow(self._framing)))
            if not ends:
                later = yield from self._next_telling_tag(source, tag in self._openers)
                ends = later == STOP or later in self._key_starts or (firm and not later)
        source.seek(after if ends else here)
        if ends and not closed:
            call.repair("a value's closer is missing")
        return ends

    def _is_new_key(self, source: Source, call: Call, tag: str) -> Reading[bool]:
        source.skip(tag)
        text, marker = yield from source.until(self._key_stops, source.limits.header_size)
        if marker not in self._key_ends or not (
            header := source.patterns.match(self.key_pattern, text)
        ):
            return False
        key = self.unescape(header["key"])
        return key not in call.keys and not call.schema.excludes(key)

    def _next_telling_tag(self, source: Source, reopened: bool) -> Reading[str]:
        """Find the end, a value's closer, or a key of another call, if one is near."""
        left = source.limits.header_size
        while left >= 0:
            text, marker = yield from source.until(self._telling_tags, left)
            if marker not in self._openers and (reopened or marker not in self._key_starts):
                return marker
            source.skip(marker)
            left -= len(text) + len(marker)
            reopened = reopened or marker in self._openers
        return ""

    @cached_property
    def _name_ends(self) -> Markers:
        return self.markers(self.name_end)

    @cached_property
    def _empty_call_ends(self) -> Markers:
        return self.markers(self.empty_call_end)

    @cached_property
    def _name_stops(self) -> Markers:
        return self._header_ends(self.name_end, self.empty_call_end, self.key_start, "{")

    @cached_property
    def _key_groups(self) -> frozenset[str]:
        return frozenset(self.key_pattern.groupindex)

    @cached_property
    def _key_starts(self) -> Markers:
        return self.markers(self.key_start)

    @cached_property
    def _key_ends(self) -> Markers:
        return self.markers(self.key_end)

    @cached_property
    def _key_stops(self) -> Markers:
        return self._header_ends(self.key_end, self.key_start)

    @cached_property
    def _value_ends(self) -> Markers:
        return self.markers(self.value_end)

    @cached_property
    def _value_stops(self) -> Markers:
        return self.markers(self.value_end, self.key_start, self.call_end, self.section_end)

    @cached_property
    def _openers(self) -> Markers:
        return self.markers(self.section_start, self.call_start)

    @cached_property
    def _telling_tags(self) -> Markers:
        return self.markers(self.value_end, self.key_start, self.section_start, self.call_start)

    @cached_property
    def _fillers(self) -> Markers:
        return self.markers(self.filler)

    @cached_property
    def _tags(self) -> Markers:
        return self._header_ends(self.key_start, self.filler)

    @cached_property
    def _verbatim_starts(self) -> Markers:
        return self.markers(self.verbatim_start)

    @cached_property
    def _verbatim_ends(self) -> Markers:
        return self.markers(self.verbatim_end)
