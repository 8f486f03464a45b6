"""Calls whose arguments are nested elements, each named by its key, with raw leaves.

    <invoke name="dim"><room>den</room><steps><item>1</item><item>2</item></steps></invoke>
    <dim><room>den</room></dim>

Only the schema can tell whether `<room><b>den</b></room>` is an object or a string with markup in
it. A leaf ends at its own closing tag, if no namesake is open inside it and another tag follows.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from callsift._declare.derive import Derived, ender, marker, pattern, tag_framing
from callsift._declare.fields import Marker, listed
from callsift._declare.form import Form
from callsift._declare.openers import Opener
from callsift._declare.shape import shape
from callsift._declare.tools import ToolFormat
from callsift._output.call import Call
from callsift._schema.schema import Schema
from callsift._text import repairs
from callsift._text.faults import Malformed, Truncated
from callsift._text.json_text import quote
from callsift._text.markers import union
from callsift._text.source import ENDS, STOP, Reading, Source
from callsift.grammars._base import CompiledFormat, ToolParser, id_in
from callsift.grammars._remains import refuse_stray_tag
from callsift.grammars._values.nesting import descend, unnest
from callsift.grammars._values.plain import plain_character
from callsift.grammars._values.plain_tags import PlainTags
from callsift.grammars._values.raw import RawValue
from callsift.grammars._values.writing import as_argument, as_raw

if TYPE_CHECKING:
    from callsift._ebnf.notation import Notation, Setting

_EMPTY_VALUES = {"string": '""', "array": "[]", "object": "{}", "null": "null"}
_ANY_NAME = "(any name)"
_LONGEST_PLAIN_TAG = 2


class ElementParser(ToolParser):
    """The grammar of `<room>den</room>`, in which an array's members share one name."""

    element_start: Marker = ()
    """What begins an opening tag."""
    element_close: Marker = ()
    """What begins a closing tag."""
    tag_end: Marker = ">"
    item_name: Marker = "item"
    """The name of an array's members."""
    name_end: Marker = ()
    """Ends a header of several tags, as `<args>` ends `<name>dim</name><args>`."""
    named_closer: Marker = ()
    """What begins a closer that repeats the call's name, in place of `call_end`."""

    compiled: "CompiledElements"

    @classmethod
    def _check_complete(cls) -> None:
        super()._check_complete()
        cls._require("named_closer" if cls.named_closer else "call_end")
        cls._require("element_start", "element_close")

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        marks = self.compiled
        if not self.call_start:
            opener = yield from source.peek(marks.element_starts)
            source.skip(opener if opener in marks.element_starts else "")
        header, end = yield from self._read_call_header(source, call, marks.name_stops)
        if end not in marks.name_ends:
            raise Malformed("expected the end of the tag")
        source.skip(end)
        tool = header["name"]
        if call.bare:  # it is a mention, as in "use <dim> for that", unless another tag follows
            if call.tools.excludes(tool):
                raise Malformed("expected a declared tool")
            tag = yield from source.follow(marks.tags)
            if tag not in marks.tags:
                raise source.fault("an element or the call's closer", tag)
        call.begin(tool, id_in(header))
        schema = call.schema
        while (tag := (yield from self._next_tag(source, call))) in marks.element_starts:
            name = yield from self._read_tag(source, tag)
            key = self._unquoted_key(call, name, schema)
            call.key(key)
            yield from unnest(
                self._read_element(
                    source, call, self._closer_of(call, schema, name), schema.member(key), 1
                )
            )
        if tag in marks.call_ends:
            source.skip(tag)
            if not marks.has_plain_tags:  # or the next may be any markup
                keys, ends = marks.element_starts, marks.section_ends
                yield from refuse_stray_tag(source, marks.tags, keys, ends)
        elif tag in marks.named_closers:
            yield from self._read_tag(source, tag)
        elif tag in marks.section_ends:
            call.repair(repairs.NO_CALL_CLOSER)
        else:
            raise source.fault("an element or the call's closer", tag)
        call.complete()

    def _next_tag(self, source: Source, call: Call) -> Reading[str]:
        """Find the next tag between two arguments, stepping over any that closes nothing."""
        marks = self.compiled
        while (tag := (yield from source.follow(marks.tags))) in marks.closing_tags:
            start = source.tell()
            name = yield from self._read_tag(source, tag)
            if name == call.name and tag in marks.named_closers:
                source.seek(start)
                break
            call.strays.append(source.held(start))
        return tag or (yield from self.skip_strays(source, call, marks.tags))

    def _read_tag(self, source: Source, opener: str) -> Reading[str]:
        source.skip(opener)
        name, marker = yield from source.header(self.compiled.plain_tag_ends)
        if marker in ENDS:
            raise Truncated
        source.skip(marker)
        return name

    def _closer_of(self, call: Call, parent: Schema, key: str) -> str:
        """Return the name that an element's closing tag must have, which is nearly always its key.

        No decoding grammar can make a model repeat a key of its own choice. So where the schema
        leaves the keys open, and no text would hold a tag by chance, any name closes the element.
        """
        if self.compiled.has_plain_tags or parent.names(key) or parent.excludes(key):
            return key
        if call.name in call.tools.declared:
            return _ANY_NAME
        return key

    def _read_element(
        self, source: Source, call: Call, name: str, schema: Schema, depth: int
    ) -> Reading[None]:
        """Read from just after an element's opening tag through its closing tag."""
        marks = self.compiled
        start, kinds = source.tell(), schema.kinds
        tag = yield from source.follow(marks.inner_tags)
        if tag in marks.element_starts and not kinds.isdisjoint(("array", "object")):
            source.nest(depth + 1)
            yield from descend(self._read_children(source, call, tag, schema, depth + 1))
            if not (yield from self._closes(source, name)):
                raise source.fault(
                    "the element's closing tag", (yield from source.follow(marks.tags))
                )
            return
        source.seek(start)
        if (yield from self._closes(source, name)):
            call.write(
                next((text for kind, text in _EMPTY_VALUES.items() if kind in kinds), "null")
            )
            return
        yield from self._read_leaf(
            source, RawValue(call, marks.inner_tags, schema, kinds, depth=depth), name
        )

    def _read_leaf(self, source: Source, value: RawValue, name: str) -> Reading[None]:
        marks = self.compiled
        namesakes = calls = 0  # open elements of the same name, and open calls, inside the value
        call_end = None  # the first closer of a call that the value has not opened
        while True:
            try:
                marker = yield from value.scan(source)
            except Truncated:
                if call_end is None or source.ending != STOP or source.should_economize:
                    raise
                source.go_back(call_end)  # the call is over, so later calls are not its data
                raise Malformed("expected the element's closing tag") from None
            if not namesakes and (yield from self._closes(source, name)):
                value.close(source.limits)
                return
            here, tag = source.tell(), (yield from source.peek(marks.tags))
            if tag in marks.call_starts:
                calls += 1
            if tag in marks.call_ends:
                calls -= 1
            if calls < 0 and call_end is None:
                call_end = here
            if (yield from self._is_tag_of(source, marker, name)):
                namesakes = max(namesakes + (1 if marker in marks.element_starts else -1), 0)
            source.seek(here)
            source.skip(marker)
            value.write(marker)

    def _read_children(
        self, source: Source, call: Call, tag: str, schema: Schema, depth: int
    ) -> Reading[None]:
        marks = self.compiled
        key = yield from self._read_tag(source, tag)
        kinds = schema.kinds
        is_array = "object" not in kinds or ("array" in kinds and key in marks.item_names)
        call.write("[" if is_array else "{")
        count = 0
        while True:
            call.write("" if is_array else f"{quote(key)}: ")
            if is_array:
                inner = schema.item(count)
            else:
                inner = schema.member(key)
            if is_array:
                name = key
            else:
                name = self._closer_of(call, schema, key)
            yield from self._read_element(source, call, name, inner, depth)
            tag = yield from source.follow(marks.inner_tags)
            if tag not in marks.element_starts:
                break
            key, count = (yield from self._read_tag(source, tag)), count + 1
            call.write(", ")
        call.write("]" if is_array else "}")

    def _closes(self, source: Source, name: str) -> Reading[bool]:
        """Step over the closing tag of `name`, if it stands here and another tag follows it."""
        marks = self.compiled
        mark = source.tell()
        tag = yield from source.peek(marks.element_closes)
        if tag in marks.element_closes:
            if (yield from self._is_tag_of(source, tag, name)):
                if (yield from source.follow(marks.tags)):
                    return True
        source.seek(mark)
        return False

    def _is_tag_of(self, source: Source, opener: str, name: str) -> Reading[bool]:
        """Read the tag that `opener` begins, for as long as it can be that of `name`."""
        marks = self.compiled
        if name is _ANY_NAME and (yield from source.peek(marks.tags)) != opener:
            return False  # it is the call's tag, or the section's
        source.skip(opener)
        if name is _ANY_NAME:
            longest = source.limits.header_size
        else:
            longest = len(name)
        text, marker = yield from source.until(marks.plain_tag_ends, longest)
        if (text == name or name is _ANY_NAME) and marker in marks.plain_tag_ends:
            source.skip(marker)
            return True
        return False

    def write_arguments(self, arguments: Mapping[str, Any], form: Form) -> str:
        return self._write_value(arguments, form)

    def _write_value(self, value: Any, form: Form) -> str:
        if not isinstance(value, list | dict):
            return as_raw(value, form)
        item = listed(self.item_name)[0]
        if isinstance(value, dict):
            children = list(value.items())
        else:
            children = [(item, one) for one in value]
        return form.between_arguments.join(
            as_argument(form, key, child, self._write_value(child, form)) for key, child in children
        )

    def notation_for(self, setting: "Setting", form: Form) -> "Notation":
        from callsift.grammars._values.notations import Elements

        item = listed(self.item_name)[0]
        return Elements(
            setting, form, self.compiled.inner_tags, item, is_plain=self.compiled.has_plain_tags
        )

    def plain_arguments_for(self, form: Form) -> PlainTags:
        value = f"{plain_character(self.compiled.tags)}+"  # an empty element may stand for any type
        return PlainTags(shape(form.argument), form.between_arguments, self.compiled.tags, value)

    @classmethod
    def _derive_call(cls, form: Form) -> Derived:
        element = shape(form.argument)
        if element.holes != ("key", "value", "key"):
            raise ValueError("must state `argument`, like '<$key>$value</$key>'")
        derived, header = tag_framing(form, cls.call_start)
        start, end = marker(element.head), ender(element.texts[1], cls.tag_end)
        closer = shape(form.call).after("arguments")
        if closer.holes:
            derived["named_closer"] = marker(closer.head)
        else:
            derived["named_closer"] = ()
        if closer.holes:
            derived["call_end"] = ()
        is_bare = derived["call_start"] == start  # as in `<dim>`, which any tag may be
        has_several_tags = end in "".join(header.without("", end).texts)
        if has_several_tags:
            name_end = ender(header.tail, cls.name_end)
        else:
            name_end = ""
        return derived | {
            "name_end": marker(name_end),
            "call_start": () if is_bare else derived["call_start"],
            "bare_start": start if is_bare else (),
            "name_pattern": pattern(header.without("", name_end or end)),
            "element_start": start,
            "element_close": marker(element.texts[2]),
            "tag_end": (end,),
        }

    def _plain_forms(self) -> Iterator[Form]:
        start, close, end = map(self._first, ("element_start", "element_close", "tag_end"))
        element = f"{start}${{key}}{end}${{value}}{close}${{key}}{end}"
        if self.named_closer:
            closer = f"{self._first('named_closer')}${{name}}{end}"
        else:
            closer = ""
        for name in ("${name}", 'name="$name"', '"$name"'):
            opener = "" if self.call_start else start
            yield self._plain_form(f"{opener}{name}{end}${{arguments}}{closer}", argument=element)

    def _compile(self) -> "CompiledElements":
        return CompiledElements(self)


class CompiledElements(CompiledFormat):
    def __init__(self, tool: ElementParser) -> None:
        self.element_starts = tool.markers(tool.element_start)  # which `_kind_of` needs
        super().__init__(tool)
        self.element_closes = tool.markers(tool.element_close)
        self.named_closers = tool.markers(tool.named_closer)
        self.plain_tag_ends = tool.markers(tool.tag_end)
        self.item_names = tool.markers(tool.item_name)
        self.name_ends = tool.markers(tool.name_end or tool.tag_end)
        self.name_stops = self.with_framing(self.name_ends)
        self.closing_tags = union(self.element_closes, self.named_closers)
        self.inner_tags = union(self.element_starts, self.element_closes)
        self.tags = self.with_framing(self.inner_tags, self.named_closers)
        self.has_plain_tags = self.inner_tags.longest <= _LONGEST_PLAIN_TAG
        """Whether they begin as `<` and `</` do, which text may well hold."""

    def _kind_of(self, tool: ToolFormat, opener: str) -> Opener:
        is_named_tag = opener in self.element_starts and not tool.call_start  # as in `<dim>`
        if is_named_tag and tool.bare_after_text:
            return Opener.WORD
        return super()._kind_of(tool, opener)
