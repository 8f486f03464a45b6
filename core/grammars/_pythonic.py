"""Calls written as Python: `[dim(room="den", pct=40), ping()]`. Nothing is evaluated.

Prose can look just like this, as "search(for) it" does. So a call is begun only at its first
`key=`, or at its closing parenthesis.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from string import ascii_letters
from typing import TYPE_CHECKING, Any

import regex

from callsift._declare.derive import Derived, list_framing
from callsift._declare.fields import Flag
from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._output.call import Call
from callsift._text import repairs
from callsift._text.faults import Malformed, Truncated
from callsift._text.json_text import quote
from callsift._text.markers import markers, union
from callsift._text.source import CUT, ENDS, Reading, Source
from callsift.grammars._broken_items import read_item
from callsift.grammars._objects import CompiledObjects, TakesObjects
from callsift.grammars._remains import refuse_stray_argument
from callsift.grammars._values.plain_nested import PlainKeywords
from callsift.grammars._values.python import EXPRESSION, read_comma, read_literal
from callsift.grammars._values.writing import as_python, as_raw, in_quotes

if TYPE_CHECKING:
    from callsift._ebnf.notation import Notation, Setting

_KEY = r"""[^\s=(),'"\[\]{}][^=(),'"\[\]{}\n]*"""
_KEY_ENDS = markers(*"=(),'\"[]{}")
_QUOTED_KEY = regex.compile(r"""(?:"[\w. -]+"|'[\w. -]+') *=""")
_LISTED_CALL = regex.compile(r"\[[\w.]++\(").search
_OBJECTS = regex.compile(r"\[?\s*\{")
_LIST_STARTS = tuple("[" + char for char in ascii_letters + "_ \n")


class PythonCallParser(TakesObjects):
    """The grammar of calls with keyword arguments whose values are literals."""

    name_pattern = regex.compile(r"(?P<name>[\w.:/-]+)")
    name_lead = ("[",)
    bracketed: Flag = True
    """False if the calls stand one on a line, in place of a list."""

    compiled: "CompiledPython"

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        char = yield from source.skip_space()
        if self.takes_object(char) and (yield from source.sees(_OBJECTS)):
            yield from self._read_objects(source, call)
            return
        listed = char == "["
        if not listed and self.bracketed and not call.bare:
            call.repair(repairs.NO_LIST)
        if listed:
            source.pos += 1
        is_loose = call.drifted and not listed  # whatever follows it may be prose
        while True:
            reader = self._read_one(source, call)
            if listed:
                yield from read_item(source, call, reader)
            else:
                yield from reader
            call_end = source.tell()
            found = yield from source.follow(self.compiled.after_call)
            if listed and not found:
                raise Malformed("expected ',' or ']'")
            if found == ",":
                source.pos += 1
                yield from source.skip_space()
                if is_loose and not (yield from self.begins_body(source, call)):
                    break
            elif found or is_loose or source.text[source.pos] == "<":  # as any closer begins
                break
            call.complete()
            call.bare = call.bare and not listed  # one declared name vouches for a whole list
            call_end = source.tell()
            found = yield from source.follow(self.compiled.after_call)
            if found:
                if found == CUT:
                    raise Truncated
                break
        if listed and found == "]":
            source.pos += 1
        elif listed:
            call.repair(repairs.NO_LIST_END)
        elif found not in ENDS:
            source.seek(call_end)
        yield from self.close_call(source, call)

    def _read_one(self, source: Source, call: Call) -> Reading[None]:
        yield from source.skip_space()
        header, marker = yield from self._read_call_header(source, call, self.compiled.name_ends)
        if marker != "(":
            raise Malformed("expected '(' after a name")
        call.vouch(header["name"])
        source.pos += 1
        while (yield from source.skip_space()) != ")":
            key, marker = yield from source.header(_KEY_ENDS)
            if not key and (quoted := (yield from source.match(_QUOTED_KEY))):
                call.repair(repairs.QUOTED_KEY)
                source.skip(quoted[:-1])
                key, marker = quoted[:-1].rstrip()[1:-1], "="
            if marker != "=" or not key or "\n" in key.rstrip():
                raise source.fault("a keyword argument", marker)
            source.pos += 1
            if not call.name:
                call.begin(header["name"])
            call.key(key.rstrip())
            start = source.tell()
            yield from read_literal(source, call, 1, self.compiled.string_follower)
            has_loose_quote = repairs.UNESCAPED_QUOTE in call.repairs
            if has_loose_quote and self._holds_a_call(call, source.held(start)):
                raise Malformed("expected the quotes of a call in a string to be escaped")
            yield from read_comma(source, ")")
        source.pos += 1
        if not call.name:
            call.begin(header["name"])
        yield from refuse_stray_argument(source, call)

    def _holds_a_call(self, call: Call, value: str) -> bool:
        """If so, the quote that seems to end the string may be one of that call's."""
        is_named = any(f"{name}(" in value for name in (call.name, *call.tools.declared))
        return is_named or bool(self.compiled.call_starts.count(value) or _LISTED_CALL(value))

    def write_arguments(self, arguments: Mapping[str, Any], form: Form) -> str:
        string: Callable[[str], str] = quote
        if form.string:
            string = partial(in_quotes, shape(form.string).head)
        written = []
        for key, value in arguments.items():
            if isinstance(value, str) or form.values == "python":
                written.append(f"{key}={as_python(value, string)}")
            else:
                written.append(f"{key}={as_raw(value, form)}")
        return ", ".join(written)

    def notation_for(self, setting: "Setting", form: Form) -> "Notation":
        from callsift.grammars._values.notations import Keywords

        return Keywords(setting)

    def plain_arguments_for(self, form: Form) -> PlainKeywords:
        return PlainKeywords()

    @classmethod
    def _derive_call(cls, form: Form) -> Derived:
        call = shape(form.call)
        if call.holes != ("name", "arguments") or call.texts[1] != "(" or call.tail[:1] != ")":
            raise ValueError("must have the call as $name($arguments)")
        framing, bracketed = list_framing(form, call.head, call.tail[1:])
        is_bare_list = bracketed and not framing["call_start"]
        bare_start = _LIST_STARTS if is_bare_list else ()
        return {**framing, "bracketed": bracketed, "bare_start": bare_start}

    def _plain_forms(self) -> Iterator[Form]:
        if self.bracketed:
            calls, between = ("[$calls]", ", ")
        else:
            calls, between = ("${calls}", "\n")
        start = self._first("section_start") + self._first("call_start")
        end = self._first("call_end") + self._first("section_end")
        yield Form(
            "$name($arguments)", section=start + calls + end, between=between, values="python"
        )

    def _compile(self) -> "CompiledPython":
        return CompiledPython(self)


class CompiledPython(CompiledObjects):
    brackets = "[]"
    escapes_strings = True

    def __init__(self, tool: PythonCallParser) -> None:
        super().__init__(tool)
        self.name_ends = self.with_framing("()[], \n")
        self.after_call = union(",]", self.call_ends)
        after_call = r"\s*(?:[,\]<]|\L<closers>)"
        if not tool.bracketed:
            after_call += r"|\s*[\w.:/-]+\("
        next_argument = rf"\s*,\s*(?:{_KEY}=|{_QUOTED_KEY.pattern})"
        self.string_follower = regex.compile(
            rf"{next_argument}|\s*,?\s*\)(?:{after_call})|\s+\w+=|{EXPRESSION}",
            closers=self.call_ends or ("]",),
        )
        """What follows an argument's closing quote: another argument, or the end of the call."""
