"""What a format in Gemma's notation declares, and the tables that its readers search with."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import regex

from callsift._declare.derive import Derived, header_framing, opener, pattern
from callsift._declare.fields import Marker
from callsift._declare.form import Form
from callsift._declare.shape import literal, shape
from callsift._text.markers import Markers
from callsift.grammars._base import ToolParser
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

    @classmethod
    def _check_complete(cls) -> None:
        super()._check_complete()
        cls._require("string_delimiter", "call_end")

    def write_arguments(self, arguments: Mapping[str, Any], form: Form) -> str:
        return as_gemma(arguments, form)

    def _notation(self, setting: "Setting", form: Form) -> "Notation":
        from callsift.grammars._values.notations import Gemma

        return Gemma(setting, form, self._string_stops)

    def _plain_arguments(self, form: Form) -> PlainGemma:
        return self._plain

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

    @cached_property
    def _plain(self) -> PlainGemma:
        return PlainGemma(self._spell(self.string_delimiter)[0], self._string_stops)

    @cached_property
    def _delimiters(self) -> Markers:
        return self.markers(self.string_delimiter)

    @cached_property
    def _string_stops(self) -> Markers:
        return self._header_ends(self.string_delimiter)

    @cached_property
    def _end_of_call(self) -> regex.Pattern[str]:
        return regex.compile(r"[})]\L<closers>", closers=self._call_ends)

    @cached_property
    def _next_string(self) -> regex.Pattern[str]:
        return regex.compile(r"[\w.-]+:\L<delimiters>", delimiters=self._delimiters)

    @cached_property
    def _name_ends(self) -> Markers:
        return self._header_ends("{", "(")

    @cached_property
    def _key_ends(self) -> dict[str, Markers]:
        ends = {"}": (":", "{", "}"), ")": (":", "=", ")")}
        return {
            closer: self._header_ends(marks, self.string_delimiter)
            for closer, marks in ends.items()
        }

    @cached_property
    def _value_marks(self) -> dict[str, Markers]:
        """What begins or ends a value, for each kind of container."""
        marks = ",", "{", OPENERS, self.string_delimiter
        return {closer: self._header_ends(closer, *marks) for closer in CLOSERS.values()}

    @cached_property
    def _entry_ends(self) -> dict[str, Markers]:
        return {closer: self.markers(",", closer, self.call_end) for closer in CLOSERS.values()}

    @cached_property
    def _after_arguments(self) -> Markers:
        return self.markers(self.call_end, self.call_start)
