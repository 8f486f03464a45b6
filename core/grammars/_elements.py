"""Calls whose arguments are nested elements, each named by its key, with raw leaves."""

from functools import cached_property

from callsift._declare.fields import Marker
from callsift._output.call import Call
from callsift._request.schema import Schema
from callsift._text.faults import Malformed, Truncated
from callsift._text.json_text import quote
from callsift._text.markers import Markers
from callsift._text.source import ENDS, Reading, Source
from callsift.grammars._base import ToolParser
from callsift.grammars._values.nesting import descend, unnest
from callsift.grammars._values.raw import RawValue

_EMPTY_VALUES = {"string": '""', "array": "[]", "object": "{}", "null": "null"}


class ElementParser(ToolParser):
    """The grammar of `<room>den</room>`, in which an array's members share one name."""

    element_start: Marker = ()
    element_close: Marker = ()
    """What begins a closing tag."""
    tag_end: Marker = ">"
    item_name: Marker = "item"

    @classmethod
    def _check_complete(cls) -> None:
        super()._check_complete()
        cls._require("call_end", "element_start", "element_close")

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        header, marker = yield from self._read_call_header(source, call, self._tag_ends)
        if marker not in self._plain_tag_ends:
            raise Malformed("expected the end of the tag")
        source.skip(marker)
        call.begin(header["name"])
        schema = call.schema
        while (tag := (yield from self._next_tag(source, call))) in self._element_starts:
            name = yield from self._read_tag(source, tag)
            call.key(key := self._unquoted_key(call, name, schema))
            yield from unnest(self._read_element(source, call, name, schema.member(key), 1))
        if tag in self._call_ends:
            source.skip(tag)
        elif tag in self._section_ends:
            call.repair("the call's closer is missing")
        else:
            raise source.fault("an element or the call's closer", tag)
        call.complete()

    def _next_tag(self, source: Source, call: Call) -> Reading[str]:
        """Find the next tag between two arguments, stepping over any that closes nothing."""
        while (tag := (yield from source.follow(self._tags))) in self._element_closes:
            start = source.tell()
            yield from self._read_tag(source, tag)
            call.strays.append(source.held(start))
        return tag or (yield from self._skip_surplus(source, call, self._tags))

    def _read_tag(self, source: Source, opener: str) -> Reading[str]:
        source.skip(opener)
        name, marker = yield from source.header(self._plain_tag_ends)
        if marker in ENDS:
            raise Truncated
        source.skip(marker)
        return name

    def _read_element(
        self, source: Source, call: Call, name: str, schema: Schema, depth: int
    ) -> Reading[None]:
        """Read from just after an element's opening tag through its closing tag."""
        start, kinds = source.tell(), schema.kinds
        tag = yield from source.follow(self._inner_tags)
        if tag in self._element_starts and not kinds.isdisjoint(("array", "object")):
            source.nest(depth + 1)
            yield from descend(self._read_children(source, call, tag, schema, depth + 1))
            if not (yield from self._closes(source, name)):
                raise source.fault(
                    "the element's closing tag", (yield from source.follow(self._tags))
                )
            return
        source.seek(start)
        if (yield from self._closes(source, name)):
            call.write(
                next((text for kind, text in _EMPTY_VALUES.items() if kind in kinds), "null")
            )
            return
        stops, namesakes = self._inner_tags, 0  # open elements of the same name, inside the value
        value = RawValue(call, stops, schema, kinds, depth=depth)
        while True:
            marker = yield from value.scan(source)
            if not namesakes and (yield from self._closes(source, name)):
                value.close(source)
                return
            here = source.tell()
            if (yield from self._is_tag_of(source, marker, name)):
                namesakes = (
                    namesakes + 1 if marker in self._element_starts else max(namesakes - 1, 0)
                )
            source.seek(here)
            source.skip(marker)
            value.write(marker)

    def _read_children(
        self, source: Source, call: Call, tag: str, schema: Schema, depth: int
    ) -> Reading[None]:
        key = yield from self._read_tag(source, tag)
        kinds = schema.kinds
        is_array = "object" not in kinds or ("array" in kinds and key in self._item_names)
        call.write("[" if is_array else "{")
        count = 0
        while True:
            call.write("" if is_array else f"{quote(key)}: ")
            inner = schema.item(count) if is_array else schema.member(key)
            yield from self._read_element(source, call, key, inner, depth)
            if (tag := (yield from source.follow(self._inner_tags))) not in self._element_starts:
                break
            key, count = (yield from self._read_tag(source, tag)), count + 1
            call.write(", ")
        call.write("]" if is_array else "}")

    def _closes(self, source: Source, name: str) -> Reading[bool]:
        """Step over the closing tag of `name`, if it stands here and another tag follows it."""
        mark = source.tell()
        if (tag := (yield from source.peek(self._element_closes))) in self._element_closes:
            if (yield from self._is_tag_of(source, tag, name)):
                if (yield from source.follow(self._tags)):
                    return True
        source.seek(mark)
        return False

    def _is_tag_of(self, source: Source, opener: str, name: str) -> Reading[bool]:
        """Read the tag that `opener` begins, for as long as it can be that of `name`."""
        source.skip(opener)
        text, marker = yield from source.until(self._plain_tag_ends, len(name))
        if text == name and marker in self._plain_tag_ends:
            source.skip(marker)
            return True
        return False

    @cached_property
    def _element_starts(self) -> Markers:
        return self.markers(self.element_start)

    @cached_property
    def _element_closes(self) -> Markers:
        return self.markers(self.element_close)

    @cached_property
    def _plain_tag_ends(self) -> Markers:
        return self.markers(self.tag_end)

    @cached_property
    def _tag_ends(self) -> Markers:
        return self._header_ends(self.tag_end)

    @cached_property
    def _item_names(self) -> Markers:
        return self.markers(self.item_name)

    @cached_property
    def _inner_tags(self) -> Markers:
        return self.markers(self.element_start, self.element_close)

    @cached_property
    def _tags(self) -> Markers:
        return self._header_ends(self.element_start, self.element_close)
