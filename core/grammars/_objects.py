"""Reading calls that are JSON objects: alone, in a row or in an array.

    {"name": "dim", "arguments": {"pct": 40}}

The keys may come in any order. Arguments that come before the name wait in the call until it is
known. Without a marker, an object is a call only if it has no other keys, as it may be an answer.
"""

from functools import partial

import regex

from callsift._declare.fields import Flag, Strings
from callsift._output.call import Call
from callsift._text import repairs
from callsift._text.faults import Malformed
from callsift._text.sink import Sink
from callsift._text.source import ENDS, Reading, Source
from callsift.grammars._base import CompiledFormat, ToolParser
from callsift.grammars._broken_items import read_item
from callsift.grammars._remains import may_be_argument, refuse_stray_argument
from callsift.grammars._values.json import (
    read_json_arguments,
    read_json_name,
    read_object_or_string,
)
from callsift.grammars._values.plain import SCHEMA_START
from callsift.grammars._values.python import read_literal

_SCHEMA = regex.compile(SCHEMA_START)
_LABEL = regex.compile(r'"?([A-Za-z0-9_.:-]{1,128})"?').fullmatch


def _read_label(source: Source) -> Reading[str]:
    """Read a value, and return it if it is a plain word or number, as an id or a type is."""
    value = Sink()
    yield from read_literal(source, value)
    found = _LABEL("".join(value.pieces))
    if not found:
        return ""
    return found[1]


def _after_member(source: Source, call: Call) -> Reading[str]:
    """Return the character after a member, and step over it if it is a comma or a brace."""
    char = yield from source.skip_space()
    if char in (",", "}"):
        source.pos += 1
    if char == "," and (yield from source.skip_space()) == "}":
        call.repair(repairs.TRAILING_COMMA)
        source.pos += 1
        return "}"
    return char


class ObjectReader(ToolParser):
    """The base of every grammar whose calls are, or may be, such objects."""

    name_keys: Strings = ("name",)
    """Empty if the name is itself the key, as in `{"dim": {...}}`."""
    argument_keys: Strings = ("arguments", "parameters")
    id_keys: Strings = ("id",)
    label_keys: Strings = ()
    """Keys whose value is a word or a number that says nothing, as in `"kind": "call"`."""
    wrapper_keys: Strings = ()
    """Keys of an inner object that has the call's members, as in `"function": {"name": ...}`."""
    list_keys: Strings = ()
    """Keys of an outer object that has only a list of calls, as in `{"tool_calls": [...]}`."""
    separators: Strings = (",",)
    """Characters that may stand between two objects."""
    python_dicts: Flag = True
    """False if a call's own keys and its name are not to be repaired in single quotes."""
    string_arguments: Flag = False
    """True if arguments that are encoded as a JSON string are no deviation."""

    compiled: "CompiledObjects"

    def _read_objects(self, source: Source, call: Call) -> Reading[None]:
        envelope = ""
        if self.compiled.envelope:
            envelope = yield from source.match(self.compiled.envelope)
            source.skip(envelope)
        yield from self._read_row(source, call)
        if envelope:
            if (yield from source.skip_space()) != "}":
                raise source.fault("only a list of calls")
            source.pos += 1
        yield from self.close_call(source, call)

    def _read_row(self, source: Source, call: Call) -> Reading[None]:
        listed = (yield from source.skip_space()) == "["
        if listed:
            source.pos += 1
        while True:
            reader = self._read_whole_object(source, call)
            if not listed:
                yield from reader
            elif (yield from read_item(source, call, reader)):
                call.complete()
            if not (listed or self.call_end):
                call.complete()
            row_end = source.tell()
            char = yield from source.skip_space()
            separated = char in self.separators
            if separated:
                source.pos += 1
                separator_end = source.tell()
                char = yield from source.skip_space()
                if not (call.name or (char and "\n" not in source.held(separator_end))):
                    row_end = separator_end  # it ends its line, and so begins no prose
            if char != "{":
                break
            if call.name:  # what stands between the two goes with the second
                next_start = source.tell()
                source.seek(row_end)
                call.complete()
                source.seek(next_start)
        if not listed:
            source.seek(row_end)
        elif char == "]":
            source.pos += 1
            if separated:
                call.repair(repairs.TRAILING_COMMA)
        else:
            found = yield from source.follow(self.compiled.closers)
            if separated or not found:
                raise source.fault("another call or ']'", found)
            call.repair(repairs.NO_ARRAY_END)

    def _read_whole_object(self, source: Source, call: Call) -> Reading[None]:
        has_arguments = yield from self._read_object(source, call)
        may_begin_call = partial(self._may_begin_call, call, has_arguments)
        yield from refuse_stray_argument(source, call, may_begin_call)

    def _may_begin_call(self, call: Call, has_arguments: bool, key: str) -> bool:
        """Whether an object that follows a call, and has this key first, may be the next call."""
        if not self.name_keys:
            return key in call.tools.declared or not call.schema.names(key)
        if key in self.argument_keys:
            return has_arguments
        return key in ("type", *self.name_keys, *self.id_keys, *self.label_keys, *self.wrapper_keys)

    def _read_object(self, source: Source, call: Call) -> Reading[bool]:
        """Read one call, and tell whether it had a key for its arguments."""
        if (yield from source.skip_space()) != "{":
            raise source.fault("a JSON object")
        source.pos += 1
        # The first Qwen2.5 template taught doubled braces.
        doubled = (call.drifted or not call.bare) and (yield from source.skip_space()) == "{"
        if doubled:
            source.pos += 1
            call.repair(repairs.DOUBLED_BRACES)
        has_arguments = yield from self._read_members(source, call)
        if doubled and (yield from source.skip_space()) == "}":
            source.pos += 1
        return has_arguments

    def _read_members(self, source: Source, call: Call) -> Reading[bool]:
        name = written_id = None
        has_arguments = is_inner = False
        other_keys = []
        while True:
            key = yield from self._read_name(source, call)
            if (yield from source.skip_space()) != ":":
                raise source.fault("':' after a key")
            source.pos += 1
            if (
                key in self.wrapper_keys
                and not is_inner
                and (yield from source.skip_space()) == "{"
            ):
                source.pos += 1
                is_inner = True
                continue
            if key in self.argument_keys or not self.name_keys:
                if has_arguments:
                    raise Malformed("expected one set of arguments")
                has_arguments = True
                if call.bare and (yield from self._is_other_json(source, key)):
                    call.is_meant = False
                    raise Malformed("expected arguments")
                if not self.name_keys:
                    name = key
                if name is not None and not call.name:
                    call.begin(name, written_id)
                yield from self._read_arguments(source, call)
            elif key in self.name_keys:
                if name is not None:
                    raise Malformed("expected one name")
                name = yield from self._read_name(source, call)
                if not (self._is_name(source, name) or call.tools.will_mend(name)):
                    raise Malformed("expected a tool name")
                call.vouch(name)
                if has_arguments or not call.bare:
                    call.begin(name, written_id)
            else:
                may_be_framing = key == "type" or key in self.id_keys or key in self.label_keys
                if may_be_framing:
                    value = yield from _read_label(source)
                else:
                    value = ""
                if value and key in self.id_keys:
                    written_id = value
                    call.identify(written_id)
                elif value != "function" and not (value and key in self.label_keys):
                    if call.drifted or (call.bare and (call.is_unmarked or not call.name)):
                        call.is_meant = False
                        raise Malformed("expected only the keys of a call")
                    other_keys.append(key)
                    call.repair(repairs.OTHER_KEY)
                    if not may_be_framing:
                        yield from read_literal(source, Sink())
            char = yield from _after_member(source, call)
            if char == "}" and is_inner:
                char, is_inner = (yield from _after_member(source, call)), False
            if char not in (",", "}"):
                found = yield from source.follow(self.compiled.closers)
                if found in ENDS or not found:
                    raise source.fault("',' or '}'", found)
                call.repair(repairs.NO_OBJECT_END)
            if char != ",":
                break
        if not call.name or (other_keys and not has_arguments):
            call.is_meant = call.is_meant and not call.bare
            raise Malformed("expected a name and arguments")
        if other_keys and any(may_be_argument(call, key) for key in other_keys):
            raise Malformed("expected each argument to stand among the arguments")
        return has_arguments

    def _is_other_json(self, source: Source, key: str) -> Reading[bool]:
        """Tell a tool's definition, or an answer such as `{"search": "cats"}`, from a call."""
        char = yield from source.skip_space()
        if not self.name_keys:
            return char != "{"
        return key == "parameters" and bool((yield from source.match(_SCHEMA)))

    def _is_name(self, source: Source, name: str) -> bool:
        return True

    def _read_name(self, source: Source, call: Call) -> Reading[str]:
        char = yield from source.skip_space()
        if char == "'" and self.python_dicts:
            call.repair(repairs.PYTHON_DICT)
        elif char != '"':
            raise source.fault("a JSON string")
        return (yield from read_json_name(source))

    def _read_arguments(self, source: Source, call: Call) -> Reading[None]:
        char = yield from source.skip_space()
        if char in ("n", "N"):
            word = yield from source.ahead(4)
        else:
            word = ""
        if word and ("null".startswith(word) or "None".startswith(word)):
            source.skip(word)
            call.repair(repairs.NULL_ARGUMENTS)
        elif self.string_arguments:
            yield from read_object_or_string(source, call)
        else:
            yield from read_json_arguments(source, call)

    def _compile(self) -> "CompiledObjects":
        return CompiledObjects(self)


class CompiledObjects(CompiledFormat):
    def __init__(self, tool: ObjectReader) -> None:
        super().__init__(tool)
        self.envelope: regex.Pattern[str] | None = None
        """The start of an outer object, up to its list of calls."""
        if tool.list_keys:
            start = r'\s*+\{\s*+"\L<keys>"\s*+:\s*+(?=\[)'
            self.envelope = regex.compile(start, keys=tool.list_keys)


class TakesObjects(ObjectReader):
    """A grammar of its own, in whose place some models write the JSON object."""

    name_pattern = regex.compile(r"(?P<name>\S(?:.*\S)?)\s*")
    accepts_objects: Flag = False
    """True if a JSON object with a name and arguments may follow the opener."""

    def takes_object(self, char: str) -> bool:
        return self.accepts_objects and char in ("{", "[")
