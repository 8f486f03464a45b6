"""What a format in Gemma's notation declares, and the tables that its readers search with."""

from functools import cached_property

import regex

from callsift._declare.fields import Marker
from callsift._text.markers import Markers
from callsift.grammars._base import ToolParser
from callsift.grammars._values.python_string import QUOTES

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
