"""The grammar of formats whose calls are JSON objects."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import regex

from callsift._declare.call_object import find_call_object
from callsift._declare.derive import Derived, list_framing
from callsift._declare.fields import listed
from callsift._declare.form import Form
from callsift._declare.holes import HOLES
from callsift._declare.shape import literal, shape
from callsift._output.call import Call
from callsift._text.json_text import escape, quote
from callsift._text.source import Reading, Source
from callsift.grammars._objects import CompiledObjects, ObjectReader
from callsift.grammars._values.plain import PlainArguments, PlainJson

_ARRAY_STARTS = ("[{", "[ ", "[\n")
_OBJECT_STARTS = ('{"', "{'", "{ ", "{\n")
_NO_OBJECT = 'must have a JSON object whose members include "$name" and $arguments'


class JsonParser(ObjectReader):
    """The grammar of `{"name": ..., "arguments": {...}}`, with the keys in any order."""

    name_pattern = regex.compile(r"(?P<name>\S.*)")

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        return self._read_objects(source, call)

    def begins_body(self, source: Source, call: Call) -> Reading[bool]:
        call.bare = True
        return self.compiled.has_built_in_reader and (yield from source.ahead(1)) in ("{", "[")

    def _is_name(self, source: Source, name: str) -> bool:
        return source.patterns.match(self.name_pattern, name) is not None

    def plain_arguments_for(self, form: Form) -> PlainArguments:
        return PlainJson()

    @classmethod
    def _derive_call(cls, form: Form) -> Derived:
        found = find_call_object(shape(form.call))
        if found is None or found.before.holes or found.after.holes:
            raise ValueError(_NO_OBJECT)
        framing, bracketed = list_framing(form, found.before.head, found.after.tail)
        keys = _keys_in(found.decode(name="$name", arguments='"$arguments"'))
        derived: Derived = {**framing, **keys, "bare_start": ()}
        if not framing["call_start"]:
            derived["bare_start"] = _ARRAY_STARTS if bracketed else _OBJECT_STARTS
        separator = form.between.strip()
        if len(separator) == 1:
            derived["separators"] = (separator,)
        return derived

    def _plain_forms(self) -> Iterator[Form]:
        name, arguments = (
            literal(quote("".join(keys[:1]))) for keys in (self.name_keys, self.argument_keys)
        )
        if self.name_keys:
            body = f'{{{name}: "$name", {arguments}: $arguments}}'
        else:
            body = '{"$name": $arguments}'
        form = self._plain_form(body)
        if not self.call_start and all(start[0] == "[" for start in listed(self.bare_start)):
            form = replace(form, section="[$calls]", between=", ")
        yield form

    def _compile(self) -> "CompiledJson":
        return CompiledJson(self)

    def write_name(self, name: str) -> str:
        return escape(name)


class CompiledJson(CompiledObjects):
    escapes_strings = True


def _keys_in(outer: dict[str, Any]) -> Derived:
    """Tell what each key is for, from a call's object that has stand-ins for its holes."""
    if outer.get("$name") == "$arguments":
        return {"name_keys": ()}
    wrappers = {key: value for key, value in outer.items() if isinstance(value, dict)}
    members = [pair for one in (outer, *wrappers.values()) for pair in one.items()]

    def keys_of(stand_in: str) -> tuple[str, ...]:
        return tuple(key for key, value in members if str(value) == stand_in)

    names, arguments = keys_of("$name"), keys_of("$arguments")
    ids = keys_of(HOLES["id"].stand_in) + keys_of(HOLES["index"].stand_in)
    if not (names and arguments):
        raise ValueError(_NO_OBJECT)
    known = {*names, *arguments, *ids, *wrappers}
    return {
        "name_keys": names,
        "argument_keys": arguments,
        "id_keys": ids or ("id",),
        "label_keys": tuple(key for key, _ in members if key not in known),
        "wrapper_keys": tuple(wrappers),
    }


class PlainObjects(JsonParser):
    """The format that every model falls back on, whatever its own."""

    separators = (",", ";")


class ChatEnvelope(JsonParser):
    """The calls of a chat completion, written out as text: `{"tool_calls": [...]}`."""

    list_keys = ("tool_calls",)
    wrapper_keys = ("function",)
    argument_keys = ("arguments",)
    label_keys = ("index",)
    string_arguments = True
