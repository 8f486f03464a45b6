"""Calls whose body is the raw text of their one argument.

    Action: search
    Action Input: Paris

The tool's schema names the argument and gives its type. Models that were taught this format write a
JSON object where a tool has several arguments, so a body that is an object of its keys is those.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from callsift._declare.derive import Derived, ender, pattern, tag_framing
from callsift._declare.fields import Flag, Marker
from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._output.call import Call
from callsift._schema.schema import Schema
from callsift._text import repairs
from callsift._text.faults import LimitExceeded, Malformed, Truncated
from callsift._text.json_values import loads
from callsift._text.markers import Markers, union
from callsift._text.sink import Sink
from callsift._text.source import CUT, STOP, Reading, Source
from callsift.grammars._base import CompiledFormat, ToolParser, id_in
from callsift.grammars._remains import refuse_stray_argument
from callsift.grammars._values.json import read_json, read_json_arguments
from callsift.grammars._values.raw import RawValue
from callsift.grammars._values.writing import as_json, as_raw

if TYPE_CHECKING:
    from callsift._ebnf.notation import Notation, Setting

_USUAL_KEY = "input"  # as for the custom tools of OpenAI


class RawBodyParser(ToolParser):
    """The grammar of a name, then text up to a closer, or without one, up to the next call."""

    name_end: Marker = ()
    """The body begins right after this."""
    body_end: Marker = ()
    """Also ends a body that has no closer, and is then text. Stop tokens need no mention."""
    body_key: str = ""
    """The argument's key. Left out: the tool's only key, its only required one, or `input`."""
    newline_padding: Flag = False
    """Whether one newline on each side of the body is framing."""

    compiled: "CompiledRawBody"

    @classmethod
    def _check_complete(cls) -> None:
        super()._check_complete()
        cls._require("name_end")

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        header, end = yield from self._read_call_header(source, call, self.compiled.name_stops)
        if end not in self.compiled.name_ends:
            raise Malformed("expected the body")
        source.skip(end)
        call.begin(header["name"], id_in(header))
        yield from self._read_body(source, call)

    def read_named(self, source: Source, call: Call, name: str) -> Reading[None]:
        call.begin(name)
        yield from self._read_body(source, call)

    def _read_body(self, source: Source, call: Call) -> Reading[None]:
        if self.newline_padding and (yield from source.ahead(1)) == "\n":
            source.skip("\n")
        key = self.body_key or _only_key(call.schema)
        if not self.body_key and (yield from self._is_object_of_arguments(source, call.schema)):
            yield from read_json_arguments(source, call)
            yield from refuse_stray_argument(source, call)
        elif key or not (yield from self._is_empty(source)):
            if not key and call.schema.excludes(_USUAL_KEY):
                raise Malformed("expected a JSON object, as the tool has several arguments")
            key = key or _USUAL_KEY
            call.key(key)
            schema, padded = call.schema.member(key), self.newline_padding or not self.call_end
            value = RawValue(call, self.compiled.stops, schema, schema.kinds, padded=padded)
            yield from self._pass_body(source, call, value)
            value.close(source.limits)
        yield from self.close_call(source, call)

    def _is_object_of_arguments(self, source: Source, schema: Schema) -> Reading[bool]:
        start, answer = source.tell(), False
        if (yield from source.skip_space()) == "{":
            if not source.may_reread:
                raise LimitExceeded("rereading", source.tell() - source.start)
            with suppress(Malformed, Truncated):
                text = Sink()
                yield from read_json(source, text, 0)
                keys = loads("".join(text.pieces))
                is_all = not self.call_end or bool(
                    (yield from source.follow(self.compiled.call_ends))
                )
                answer = is_all and not any(map(schema.excludes, keys))
        source.go_back(start)
        return answer

    def _is_empty(self, source: Source) -> Reading[bool]:
        """Whether only whitespace comes before the body's end. If so, stop where that is."""
        start = source.tell()
        while not (found := (yield from source.peek(self.compiled.stops))):
            char = yield from source.ahead(1)
            if not char.isspace():
                break
            source.skip(char)
        if found == CUT:
            raise Truncated
        if found and found not in self.compiled.call_starts:
            return True
        source.go_back(start)
        return False

    def _pass_body(self, source: Source, call: Call, value: RawValue) -> Reading[None]:
        marks = self.compiled
        nested = 0  # calls that the body shows, and that are still open
        while True:
            found = yield from source.scan(marks.stops, value.write, value.fast_path)
            if found == CUT:
                break
            if found == STOP:
                if marks.needs_closer or source.may_be_cut:
                    break
                return
            if found in marks.call_starts:
                nested += 1
            elif nested:
                if found in marks.call_ends:
                    nested -= 1
            elif (yield from self._ends_body(source, found)):
                return
            elif found in marks.call_ends:
                call.repair(repairs.CLOSER_IN_BODY)
            source.skip(found)
            value.write(found)
        raise Truncated

    def _ends_body(self, source: Source, found: str) -> Reading[bool]:
        """Look past a marker, as a body may merely show it."""
        marks = self.compiled
        here, ends = source.tell(), True
        source.skip(found)
        # A closer ends the body, unless one more follows that would close nothing.
        if found in marks.call_ends and marks.needs_closer:
            if not source.may_reread:
                raise LimitExceeded("rereading", here - source.start)
            ends = (yield from source.scan(marks.stops, len)) not in marks.call_ends
        elif found.lstrip("\n") in marks.call_starts:  # if a whole header follows
            text, end = yield from source.until(marks.name_stops, source.limits.header_size)
            is_header = source.patterns.match(self.name_pattern, text.lstrip())
            ends = end in marks.name_ends and bool(is_header)
        source.go_back(here)
        return ends

    def write_arguments(self, arguments: Mapping[str, Any], form: Form) -> str:
        if len(arguments) == 1:
            body = as_raw(next(iter(arguments.values())), form)
        else:
            body = None
        if body is None or (body.lstrip()[:1] in ("", "{") and not self.body_key):
            return as_json(arguments, form)
        return body

    def notation_for(self, setting: "Setting", form: Form) -> "Notation":
        from callsift.grammars._values.notations import RawBody

        return RawBody(setting, self.compiled.stops, self.body_key, has_an_end=bool(self.call_end))

    @classmethod
    def _derive_call(cls, form: Form) -> Derived:
        derived, header = tag_framing(form, cls.call_start)
        before, after = header.tail, shape(form.call).tail
        derived["newline_padding"] = before.endswith("\n") and after.startswith("\n")
        if header.holes:  # else this is the body of a message, whose header has the name
            end = ender(before, cls.name_end)
            if not end:
                raise ValueError("must have text between $name and $arguments")
            spaced = before[before.rindex(end) :].removesuffix(
                "\n" if derived["newline_padding"] else ""
            )
            derived["name_end"] = tuple(dict.fromkeys((end, spaced or end)))
            derived["name_pattern"] = pattern(header.without("", end))
        return derived

    def _plain_forms(self) -> Iterator[Form]:
        padding = "\n" if self.newline_padding else ""
        body = f"{self._first('name_end')}{padding}${{arguments}}{padding}"
        for name in ("${name}", 'name="$name"', '"$name"'):
            yield self._plain_form(name + body, between="\n")

    def _compile(self) -> "CompiledRawBody":
        return CompiledRawBody(self)


class CompiledRawBody(CompiledFormat):
    def __init__(self, tool: RawBodyParser) -> None:
        super().__init__(tool)
        self.needs_closer = bool(tool.call_end) and not tool.closer_optional
        self.name_ends = tool.markers(tool.name_end)
        self.name_stops = self.with_framing(self.name_ends)
        self.stops = self._body_stops(tool)

    def _body_stops(self, tool: RawBodyParser) -> Markers:
        if self.needs_closer and tool.opener_is_a_word:
            return self.call_ends
        if self.needs_closer:
            return union(self.call_ends, self.call_starts)
        # The next opener, or a word such as `Observation:`, ends a body only if it begins a line.
        ends = {*self.call_starts, *self.closers, *tool.spell_all(tool.body_end), *self.stop_tokens}
        on_a_new_line = {end for end in ends if end in self.call_starts or end[0].isalnum()}
        return union(ends - on_a_new_line, (f"\n{end}" for end in on_a_new_line))


def _only_key(schema: Schema) -> str:
    if len(schema.keys) == 1:
        keys = schema.keys
    else:
        keys = schema.required
    if len(keys) != 1:
        return ""
    return keys[0]
