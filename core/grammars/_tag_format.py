"""What a tag format declares, and the tables of markers that its readers search with."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

import regex

from callsift._declare.derive import (
    Derived,
    PatternText,
    ender,
    marker,
    opener,
    pattern,
    tag_framing,
    tags_in,
)
from callsift._declare.fields import Flag, Marker, pattern_with
from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._declare.tools import ToolFormat
from callsift._schema.branches import EVERY_KIND, STRING, Kinds
from callsift._text.markers import union
from callsift._text.trust import is_built_in
from callsift.grammars._objects import CompiledObjects, TakesObjects
from callsift.grammars._values.plain import plain_character
from callsift.grammars._values.plain_tags import AS_DECLARED, PlainTags
from callsift.grammars._values.readings import Kind
from callsift.grammars._values.writing import as_argument, as_raw

if TYPE_CHECKING:
    from callsift._ebnf.notation import Notation, Setting

UNOPENED_KEY = "(a key without its opener)"  # stands in for the marker where that is missing
_PLAIN_KEY = PatternText(r"\s*+(?P<key>[^<\n]*[^<\s])\s*")
_NO_STRING = EVERY_KIND - STRING
_MARKUP = frozenset("<&\n")


class TagFormat(TakesObjects):
    """The tags of a call: after its name, around each key, and after each value."""

    name_end: Marker = ()
    """Ends the text that `name_pattern` is applied to. So does the first key, or the closer."""
    empty_call_end: Marker = ()
    """Ends the header of a call without arguments, and the call with it."""
    key_start: Marker = ()
    key_end: Marker = ()
    """The value begins right after this."""
    key_pattern: Annotated[regex.Pattern[str], pattern_with("key")] = regex.compile(_PLAIN_KEY.text)
    """Applied to the text between the two. A group `text` or `json` that matches gives the type."""
    key_closer: Marker = ()
    """A closing tag that `key_pattern` spells out. With it, a key that lost a tag is repaired."""
    value_end: Marker = ()
    newline_padding: Flag = False
    """Whether one newline on each side of a value is framing."""
    python_values: Flag = False
    """Whether the template prints values as Python does: `None`, `True`, `['a']`."""
    json_values: Flag = False
    """Whether every value is JSON, so that a string has quotes and escapes."""
    verbatim_start: Marker = ()
    verbatim_end: Marker = ()
    """Around a string in which closers are data."""
    filler: Marker = ()
    """Ignored between tags."""

    compiled: "CompiledTags"

    @classmethod
    def _check_complete(cls) -> None:
        super()._check_complete()
        cls._require("call_end", "key_start", "key_end", "value_end")

    def unescape(self, attribute: str) -> str:
        """Return the name or key that an attribute's text stands for."""
        return attribute

    def escape(self, text: str) -> str:
        """Return a name or a key as it is written. This undoes `unescape`."""
        return text

    def write_arguments(self, arguments: Mapping[str, Any], form: Form) -> str:
        written = []
        for key, value in arguments.items():
            text = as_raw(value, form)
            if form.string and isinstance(value, str) and not _MARKUP.isdisjoint(value):
                text = shape(form.string).fill(value=value)
            written.append(as_argument(form, self.escape(key), value, text))
        return form.between_arguments.join(written)

    def write_name(self, name: str) -> str:
        return self.escape(name)

    def notation_for(self, setting: "Setting", form: Form) -> "Notation":
        from callsift.grammars._values.notations import Raw, Tagged

        markers = self.compiled.value_stops | self.compiled.verbatim_starts
        notation = Tagged if self.json_values else Raw
        return notation(setting, form, markers, python=self.python_values, escape=self.escape)

    def _kinds_after(self, header: regex.Match[str], declared: Kinds) -> Kinds:
        """Return the types that a value may have, where the text of its key may overrule them."""
        groups = self.compiled.key_groups
        if self.json_values or ("json" in groups and header["json"]):
            return _NO_STRING
        if "text" in groups and header["text"]:
            return STRING
        return declared

    def plain_arguments_for(self, form: Form) -> PlainTags | None:
        argument = shape(form.argument)
        before, after = argument.before("value"), argument.after("value")
        padding = "\n" if self.newline_padding else ""
        start = self.compiled.key_starts.at(before.head, 0, len(before.head))
        # The form's newlines around a value are framing only where the reader takes them so.
        ends = [end + pad for end in self.compiled.key_ends for pad in (padding, "")]
        end = next(filter(before.tail.endswith, ends), "")
        is_closed = after.head.removeprefix(padding).startswith(tuple(self.compiled.value_ends))
        is_familiar = is_built_in(self.unescape) and self.has_familiar_pattern("key_pattern")
        if not (start and end and is_closed and is_familiar):
            return None

        def kinds_after(tags: str) -> Kinds | None:
            header = self.key_pattern.fullmatch(tags[len(start) : -len(end)])
            if not header:
                return None
            return self._kinds_after(header, AS_DECLARED)

        stops = union(self.compiled.value_stops_and_fillers, self.compiled.verbatim_starts)
        value = f"{plain_character(stops)}*"
        if padding and not (end.endswith(padding) and after.head.startswith(padding)):
            value = rf"(?!\n){value}(?<!\n)"  # the reader would drop what the form leaves out
        return PlainTags(
            argument, form.between_arguments, stops, value, kinds_after, python=self.python_values
        )

    @classmethod
    def _derive_call(cls, form: Form) -> Derived:
        if not form.argument:
            raise ValueError("must state `argument`, the tags around $key and $value")
        derived, header = tag_framing(form, cls.call_start)
        if header.holes:  # else this is the body of a message, whose header has the name
            end = ender(header.tail, cls.name_end)
            derived["name_end"] = (end,) if end else ()
            inside = header.without("", end)
            derived["name_pattern"] = pattern(inside)
            derived["header_tokens"] = tags_in(inside.texts)
        if form.values != "json":
            derived["json_values" if form.values == "json_strings" else "python_values"] = True
        string = shape(form.string)
        verbatim = {"verbatim_start": marker(string.head), "verbatim_end": marker(string.tail)}
        return derived | verbatim | cls._derive_argument(form)

    @classmethod
    def _derive_argument(cls, form: Form) -> Derived:
        argument = shape(form.argument)
        header = argument.before("value")
        start, end = opener(header.head, cls.key_start), ender(header.tail, cls.key_end)
        if not (start and end and "key" in header.holes):
            raise ValueError("must have text before $key, and between that and $value")
        inside = header.without(start, end)
        has_closer = inside.holes == ("key",) and not inside.head and "</" in inside.tail
        derived: Derived = {
            "key_start": (start,),
            "key_closer": marker(inside.tail) if has_closer else (),
            "key_end": (end,),
            "value_end": marker(argument.tail),
            "newline_padding": header.tail.endswith("\n") and argument.tail.startswith("\n"),
        }
        is_only_a_key = inside.holes == ("key",) and not "".join(inside.texts).strip()
        return derived | {"key_pattern": _PLAIN_KEY if is_only_a_key else pattern(inside)}

    def _plain_forms(self) -> Iterator[Form]:
        padding = "\n" if self.newline_padding else ""
        value = f"{self._first('key_end')}{padding}${{value}}{padding}{self._first('value_end')}"
        start = self._first("key_start")
        closer = self._first("key_closer") or start.replace("<", "</", 1)
        names = ("${name}", 'name="$name"', '"$name"')
        for name, key in product(names, ("${key}", f"${{key}}{closer}", 'name="$key"', '"$key"')):
            body = f"{name}{self._first('name_end')}${{arguments}}"
            yield self._plain_form(body, argument=start + key + value)

    def _compile(self) -> "CompiledTags":
        return CompiledTags(self)


class CompiledTags(CompiledObjects):
    def __init__(self, tool: TagFormat) -> None:
        self.value_ends = tool.markers(tool.value_end)  # these two may stray too
        self.key_closers = tool.markers(tool.key_closer)
        super().__init__(tool)
        self.name_ends = tool.markers(tool.name_end)
        self.empty_call_ends = tool.markers(tool.empty_call_end)
        self.key_starts = tool.markers(tool.key_start)
        self.key_ends = tool.markers(tool.key_end)
        self.fillers = tool.markers(tool.filler)
        self.verbatim_starts = tool.markers(tool.verbatim_start)
        self.verbatim_ends = tool.markers(tool.verbatim_end)

        in_arguments = self.key_starts, self.key_closers, self.value_ends, "{"
        self.name_stops = self.with_framing(self.name_ends, self.empty_call_ends, *in_arguments)
        self.tags = self.with_framing(self.key_starts, self.fillers)
        self.argument_starts = self.key_starts | {UNOPENED_KEY}
        self.key_groups = frozenset(tool.key_pattern.groupindex)
        self.key_stops = self.with_framing(self.key_ends, self.key_starts)
        self.unopened_key: regex.Pattern[str] | None = None
        if self.key_closers:  # then a key that has lost a tag is repaired
            self.key_stops = union(self.key_stops, self.value_ends)
            self.unopened_key = regex.compile(
                r"\L<openers>?[\w.-]{1,64}\L<closers>",
                openers=self.call_starts,
                closers=self.key_closers,
            )

        # Plain XML may hold `<parameter>`, which is no tag of the format, but pairs with one.
        partners = [f"<{end[2:]}" for end in self.value_ends if end.startswith("</")]
        self.value_stops = self.with_framing(self.value_ends, self.key_starts, partners)
        self.value_stops_and_fillers = union(self.value_stops, self.fillers)
        self.kinds_of_tags = {
            **dict.fromkeys(self.section_starts, Kind.SECTION),
            **dict.fromkeys(self.section_ends, Kind.SECTION_END),
            **dict.fromkeys(self.call_ends, Kind.CALL_END),
            **dict.fromkeys(self.value_ends, Kind.VALUE_END),
        }
        self.may_end_in_framing = tool.newline_padding or _has_newline_after_value(tool.form)
        """Whether a value's last newline may be the form's: before its closer, or in its place."""

    def _closers_that_may_stray(self, tool: ToolFormat) -> list[str]:
        return [*super()._closers_that_may_stray(tool), *self.value_ends, *self.key_closers]


def _has_newline_after_value(form: Form | None) -> bool:
    if form is None:
        return False
    after_closer = shape(form.argument).tail + form.between_arguments
    return "\n" in after_closer + shape(form.call).after("arguments").head[:1]
