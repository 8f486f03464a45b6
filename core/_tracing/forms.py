"""Holding the text of calls against one form.

    <calls>[   {"name": "dim", ...}   ,   {"name": "ping", ...}   ]</calls>
    head       a call                 |   a call                  tail
                                   between

The engine's text of a call may include some of what stands around it. The form tells which part is
the call's own: what fills its `call`.
"""

import re
from collections.abc import Callable
from typing import Any

from callsift._declare.call_object import find_call_object
from callsift._declare.form import Form
from callsift._declare.holes import HOLES, column
from callsift._declare.shape import Shape, shape
from callsift._text.json_values import loads
from callsift._text.markers import Markers, is_tag, markers, union
from callsift._trace import Range
from callsift._tracing.arguments import ArgumentsCheck, without_space
from callsift.grammars._base import ToolParser
from callsift.grammars._channels import ChannelParser

_HOLES = {"name": "(?P=name)", "arguments": "(?P<arguments>.*)", **column("exact")}
_SPACE = re.compile(r"\s*").match
_Spellings = tuple[str, ...]
_SEPARATORS = (",", ";")


class CallForm:
    """One form of one format, compiled."""

    def __init__(self, tool: ToolParser, form: Form) -> None:
        self.tool, self.form, self._section = tool, form, shape(form.section)
        whole = shape(form.call).without("", message_end_in(tool, form))
        call = _stripped(whole)
        self._indent = whole.head.removesuffix(call.head)
        self._line_end = whole.tail.removeprefix(call.tail)
        self._arguments = ArgumentsCheck(tool, form)
        self._object, self._call = find_call_object(call), call
        if self._object:  # `$arguments` stands for all of it, as its keys may come in any order
            self._call = self._object.before.then(shape("$arguments"), self._object.after)
        self._pattern = _compiled(self._call)
        self._spaceless = _compiled(self._call, without_space)
        self._before, self._after = _around_a_call(tool, form)
        self._openers: tuple[
            str, ...
        ] = ()  # the spellings of the marker that each call begins with
        for openers in (tool.compiled.call_starts, tool.compiled.section_starts):
            if call.head.startswith(tuple(openers)):
                self._openers = tuple(openers)

    def own_part(self, text: str, start: int, end: int, *, is_whole: bool = True) -> Range:
        """Leave out the whitespace, and the pieces of the section, at each end of a call's text."""
        for spellings in self._before:
            standing = [one for one in spellings if text.startswith(one, start)]
            start += max(map(len, standing), default=0)
            start = min(_end_of_space(text, start), end)
        call = text[start:end].rstrip()
        if is_whole:
            for spellings in self._after:
                ending = max(filter(call.endswith, spellings), default="")
                call = call.removesuffix(ending).rstrip()
            if call.endswith(("),", "},", "};")):
                call = call[:-1]
        return start, start + len(call)

    def call_deviation(self, text: str, name: str, arguments: str) -> str:
        """Return the code of what is wrong with a call's own part, or nothing."""
        name = self.tool.write_name(name)
        found = self._pattern.fullmatch(f"{name}\0{text}")
        if not found:
            is_spacing = self._spaceless.fullmatch(without_space(f"{name}\0{text}"))
            return "whitespace" if is_spacing else "wrong_markup"
        if self._object is None:
            return self._arguments.deviation(found["arguments"] or "", arguments)
        try:
            written = loads(found["arguments"])
        except ValueError:
            return "wrong_markup"
        return _object_deviation(written, self._object.decode(name=name, arguments="{}"))

    def lacks_opener(self, text: str) -> bool:
        """Whether a call does without the marker that this form has before each."""
        return bool(self._openers) and not text.startswith(self._openers)

    def lacks_indent(self, text: str, start: int) -> bool:
        """A tokenizer may drop the space with which an output begins."""
        return start > 0 and not text.endswith(self._indent, 0, start)

    def head_deviation(self, text: str) -> str:
        expected = (self._section.head + self._indent).lstrip()
        if self._object and expected.rstrip().endswith("["):
            text, expected = text.rstrip(), expected.rstrip()
        return _deviation(text.lstrip(), expected)

    def tail_deviation(self, text: str) -> str:
        expected = (self._line_end + self._section.tail).rstrip()
        if self._object and expected.lstrip().startswith("]"):
            text, expected = text.lstrip(), expected.lstrip()
        return _deviation(text.rstrip(), expected)

    def between_deviation(self, text: str) -> str:
        """Whitespace is free there, unless only a line's end parts one call from the next."""
        between = self.form.between
        if between == "\n" and not is_tag(self._call.tail.strip()) and text.strip(" ") == "":
            return "whitespace"
        return _deviation(text.strip(), between.strip())

    def opening_through(self, opener: str) -> str:
        """Return what comes before the first call's name, as far as an opener that is prompted."""
        before, found, _ = (self._section.head + shape(self.form.call).head).partition(opener)
        if not found:
            return opener
        return before + opener


def _deviation(text: str, expected: str) -> str:
    if text == expected:
        return ""
    if without_space(text) == without_space(expected):
        return "whitespace"
    return "wrong_markup"


def _object_deviation(written: Any, expected: dict[str, Any]) -> str:
    """Compare a call's JSON object with the form's, in which the arguments are `{}`."""
    if not isinstance(written, dict):
        return "wrong_markup"
    if written.keys() != expected.keys():
        return "wrong_key"
    for key, wanted in expected.items():
        value = written[key]
        if wanted == {} and not isinstance(value, dict):
            return "encoded_arguments"
        if wanted and isinstance(wanted, dict):
            code = _object_deviation(value, wanted)
            if code:
                return code
        if type(value) is not type(wanted):
            return "wrong_key"
        if isinstance(wanted, str) and value != wanted and not _fills_holes(value, wanted):
            return "wrong_key"
    return ""


def _fills_holes(value: str, wanted: str) -> bool:
    pattern = re.escape(wanted)
    for hole in HOLES.values():
        pattern = pattern.replace(hole.stand_in, hole.exact)
    return re.fullmatch(pattern, value) is not None


def message_end_in(tool: ToolParser, form: Form) -> str:
    """Return the end of a message with which a form's call ends. It is no part of the call."""
    return max(filter(form.call.endswith, _message_ends(tool)), default="")


def _message_ends(tool: ToolParser) -> Markers:
    if isinstance(tool, ChannelParser):
        return tool.compiled.message_ends
    return markers()


def _around_a_call(tool: ToolParser, form: Form) -> tuple[list[_Spellings], list[_Spellings]]:
    """Return the pieces of markup that may stand before a call, and after it, outermost first."""
    body, ends, section = tool.body_format.compiled, _message_ends(tool), shape(form.section)
    marks = union(body.framing, body.call_ends, tool.compiled.framing, ends)
    joint = form.between
    if ends and not joint:  # calls share a message, which begins as that after reasoning does
        joint = shape(form.reasoning).tail
    only_space: _Spellings = ()
    before = [only_space, _SEPARATORS, *_pieces(joint, marks, markers())]
    before += _pieces(section.head, marks, body.section_starts)
    after = [tuple(ends), *reversed(_pieces(section.tail, marks, body.section_ends))]
    return before, after


def _compiled(call: Shape, change: Callable[[str], str] = str) -> re.Pattern[str]:
    """The pattern is for a name, a NUL and then the call, in which `$name` must be that name."""
    pattern = Shape(tuple(map(change, call.texts)), call.holes).as_pattern(_HOLES)
    if "arguments" not in call.holes:
        pattern += "(?P<arguments>)"
    return re.compile(rf"(?P<name>[^\0]*)\0{pattern}", re.DOTALL)


def _stripped(call: Shape) -> Shape:
    texts = list(call.texts)
    texts[0] = texts[0].lstrip()
    texts[-1] = texts[-1].rstrip()
    return Shape(tuple(texts), call.holes)


def _pieces(text: str, marks: Markers, alike: Markers) -> list[_Spellings]:
    """Cut markup at its markers and spaces. Any of the markers in `alike` may stand for another."""
    pieces, start = [], 0
    for at, marker in (*marks.places(text), (len(text), "")):
        pieces += [*text[start:at].split(), marker]
        start = at + len(marker)
    return [tuple(alike) if piece in alike else (piece,) for piece in pieces if piece]


def _end_of_space(text: str, start: int) -> int:
    found = _SPACE(text, start)
    if not found:
        return start
    return found.end()
