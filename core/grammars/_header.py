"""Calls whose header gives the name, and whose body is the JSON arguments.

[TOOL_CALLS]dim[ARGS]{"pct": 40}
"""

from collections.abc import Iterator
from functools import partial
from itertools import product

from callsift._declare.derive import Derived, framing, header_framing, opener, pattern, tags_in
from callsift._declare.fields import listed
from callsift._declare.form import Form
from callsift._declare.shape import literal, shape
from callsift._output.call import Call
from callsift._text import repairs
from callsift._text.faults import Malformed
from callsift._text.source import Reading, Source
from callsift.grammars._base import id_in
from callsift.grammars._objects import CompiledObjects, TakesObjects
from callsift.grammars._remains import refuse_stray_argument
from callsift.grammars._values.json import read_json_arguments
from callsift.grammars._values.plain import PlainArguments, PlainJson

_BODY_STARTS = ("{", '"')


def _is_name_of_a_call(call: Call, key: str) -> bool:
    """The model may go on with a call that is a JSON object."""
    return key == "name" and not call.schema.names(key)


class HeaderParser(TakesObjects):
    """The grammar of a header that `name_pattern` reads, up to the arguments' opening brace."""

    compiled: "CompiledHeader"

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        char = yield from source.skip_space()
        if self.takes_object(char) or (call.bare and char in ("{", "[") and self.bare_start):
            yield from self._read_objects(source, call)
            return
        header, marker = yield from self._read_call_header(source, call, self.compiled.name_ends)
        if marker not in _BODY_STARTS and marker not in self.compiled.call_ends:
            raise Malformed("expected the arguments")
        name = header["name"]
        if name is None and len(call.tools.declared) == 1:
            (name,) = call.tools.declared
            call.repair(repairs.NO_NAME)
        yield from self.read_named(source, call, name or "", id_in(header))

    def read_named(
        self, source: Source, call: Call, name: str, written_id: str | None = None
    ) -> Reading[None]:
        marks = self.compiled
        call.seen_name = name
        found = yield from source.follow(marks.call_ends)
        if found in marks.call_ends:
            call.repair(repairs.NO_ARGUMENTS)
        elif (yield from source.ahead(1)) not in _BODY_STARTS:
            raise source.fault("a JSON object of arguments", found)
        call.begin(name, written_id)
        if found not in marks.call_ends:
            yield from read_json_arguments(source, call)
            yield from refuse_stray_argument(source, call, partial(_is_name_of_a_call, call))
        yield from self.close_call(source, call)

    def plain_arguments_for(self, form: Form) -> PlainArguments:
        return PlainJson()

    @classmethod
    def _derive_call(cls, form: Form) -> Derived:
        call = shape(form.call)
        header = call.before("arguments")
        if not header.holes:  # the body of a message, whose header has the name
            return framing(form, opener(header.head, cls.call_start), call.tail)
        inside = header.without(opener(header.head, cls.call_start))
        return {
            **header_framing(form, header, call.tail, cls.call_start),
            "header_tokens": tags_in(inside.texts),
            "name_pattern": pattern(inside),
        }

    def _plain_forms(self) -> Iterator[Form]:
        tokens = listed(self.header_tokens)
        for lead, end in product((*self.name_lead, ""), (*tokens[::-1], "", "\n", ":", ">")):
            yield self._plain_form(f"{literal(lead)}${{name}}{literal(end)}$arguments")
        yield self._plain_form("$arguments")

    def _compile(self) -> "CompiledHeader":
        return CompiledHeader(self)


class CompiledHeader(CompiledObjects):
    escapes_strings = True

    def __init__(self, tool: HeaderParser) -> None:
        super().__init__(tool)
        self.name_ends = self.with_framing(_BODY_STARTS)
