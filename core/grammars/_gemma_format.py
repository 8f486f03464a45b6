"""What a format in Gemma's notation declares, and the tables that its readers search with."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import regex

from callsift._declare.derive import Derived, header_framing, opener, pattern
from callsift._declare.fields import Marker
from callsift._declare.form import Form
from callsift._declare.shape import literal, shape
from callsift._text.markers import union
from callsift.grammars._base import CompiledFormat, ToolParser
from callsift.grammars._values.plain_nested import PlainGemma
from callsift.grammars._values.python_string import QUOTES
from callsift.grammars._values.writing import as_gemma

if TYPE_CHECKING:
    from callsift._ebnf.notation import Notation, Setting

CLOSERS = {"{": "}", "(": ")", "[": "]"}
OPENERS = ("[", *QUOTES)


class GemmaFormat(ToolParser):
    """The one marker that the notation leaves to each model."""

    string_delimiter: Marker = ()
    """Both opens and closes a string."""

    compiled: "CompiledGemma"

    @classmethod
    def _check_complete(cls) -> None:
        super()._check_complete()
        cls._require("string_delimiter", "call_end")

    def write_arguments(self, arguments: Mapping[str, Any], form: Form) -> str:
        return as_gemma(arguments, form)

    def notation_for(self, setting: "Setting", form: Form) -> "Notation":
        from callsift.grammars._values.notations import Gemma

        return Gemma(setting, form, self.compiled.string_stops)

    def plain_arguments_for(self, form: Form) -> PlainGemma:
        return self.compiled.plain

    @classmethod
    def _derive_call(cls, form: Form) -> Derived:
        call, string = shape(form.call), shape(form.string)
        if not string.head or string.head != string.tail:
            raise ValueError("must state `string`, with one delimiter on both sides of $value")
        header = call.before("arguments")
        return {
            **header_framing(form, header, call.tail, cls.call_start),
            "name_pattern": pattern(header.without(opener(header.head, cls.call_start))),
            "string_delimiter": (string.head,),
        }

    def _plain_forms(self) -> Iterator[Form]:
        delimiter = self._first("string_delimiter")
        for lead in (*self.name_lead, "call:", ""):
            body = f"{literal(lead)}$name${{arguments}}"
            yield self._plain_form(body, string=f"{delimiter}${{value}}{delimiter}")

    def _compile(self) -> "CompiledGemma":
        return CompiledGemma(self)


class CompiledGemma(CompiledFormat):
    def __init__(self, tool: GemmaFormat) -> None:
        super().__init__(tool)
        self.delimiters = tool.markers(tool.string_delimiter)
        self.string_stops = self.with_framing(self.delimiters)
        self.name_ends = self.with_framing("{(")
        self.after_arguments = union(self.call_ends, self.call_starts)
        self.end_of_call = regex.compile(r"[})]\L<closers>", closers=self.call_ends)
        self.next_string = regex.compile(r"[\w.-]+:\L<delimiters>", delimiters=self.delimiters)
        written = "".join(tool.spell_all(tool.string_delimiter)[:1])
        self.plain = PlainGemma(written, self.string_stops)

        # Each of these is by the closer of a container.
        self.key_ends = {
            "}": self.with_framing(":{}", self.delimiters),
            ")": self.with_framing(":=)", self.delimiters),
        }
        self.entry_ends = {one: union(one, ",", self.call_ends) for one in CLOSERS.values()}
        self.value_marks = {
            one: self.with_framing(one, ",{", OPENERS, self.delimiters) for one in CLOSERS.values()
        }
        """What begins or ends a value."""
