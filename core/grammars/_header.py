"""Calls whose header gives the name, and whose body is the JSON arguments."""

from functools import cached_property

from callsift._declare.fields import Marker
from callsift._output.call import Call
from callsift._text.faults import Malformed
from callsift._text.markers import Markers
from callsift._text.source import Reading, Source
from callsift.grammars._objects import TakesObjects
from callsift.grammars._values.json import read_json_arguments

_BODY_STARTS = ("{", '"')


class HeaderParser(TakesObjects):
    """The grammar of a header that `name_pattern` reads, up to the arguments' opening brace."""

    header_tokens: Marker = ()
    """The control tokens that `name_pattern` spells out."""

    _escapes_strings = True

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        if call.bare or self._takes_object((yield from source.skip_space())):
            yield from self._read_objects(source, call)
            return
        header, marker = yield from self._read_call_header(source, call, self._name_ends)
        if marker not in _BODY_STARTS and marker not in self._call_ends:
            raise Malformed("expected the arguments")
        name = header["name"]
        if name is None and len(call.tools.declared) == 1:
            (name,) = call.tools.declared
            call.repair("the name is missing, and only one tool is declared")
        yield from self._read_named(source, call, name or "", header.groupdict().get("id"))

    def _read_named(
        self, source: Source, call: Call, name: str, written_id: str | None = None
    ) -> Reading[None]:
        found = yield from source.follow(self._call_ends)
        if found in self._call_ends:
            call.repair("the arguments are missing")
        elif (yield from source.ahead(1)) not in _BODY_STARTS:
            raise source.fault("a JSON object of arguments", found)
        call.begin(name, written_id)
        if found not in self._call_ends:
            yield from read_json_arguments(source, call)
        yield from self.close_call(source, call)

    @cached_property
    def _name_ends(self) -> Markers:
        return self._header_ends(_BODY_STARTS)
