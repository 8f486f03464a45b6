"""A stencil: the patterns, compiled from a form, that read a whole plain call at once.

    <calls><call>  dim<sep>  {"pct": 40}  </call>  <call>  ...  </call>  </calls>
    opening        header    arguments    tail     joint                 closing

It takes only what is written exactly as the form says, with a plain word for a name. It knows
nothing of repairs, quotes or drafts: whatever does not fit is left to the engine.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, TypeAlias

from callsift._declare.form import Form
from callsift._declare.holes import column
from callsift._declare.shape import shape
from callsift._engine.layout import Layout
from callsift._tools.tools import Tools
from callsift.grammars._base import ToolParser
from callsift.grammars._values.plain import (
    PlainArguments,
    plain_word,
    spells_no_marker,
)

Matcher: TypeAlias = Callable[[str, int], re.Match[str] | None]

SAMPLE_HOLES = {"name": "Dim_2-x", **column("sample")}


class PlainCall(NamedTuple):
    name: str
    written_id: str | None
    arguments: str
    end: int


class Proof(NamedTuple):
    """What the engine was seen to allow after a plain call."""

    settled_by: tuple[str, ...]  # after one of these, no more text can change the call
    endings: frozenset[str]  # the whole rest of a turn that holds nothing more
    unfinished: frozenset[str]  # the endings, and every way in which one begins


class Stencil:
    """One form of one loaded parser."""

    def __init__(self, layout: Layout, form: Form) -> None:
        self.layout, self.form = layout, form
        call, section = shape(form.call), shape(form.section)
        self._header, self._tail = call.before("arguments"), call.after("arguments")
        self.opening = (section.head + call.head).lstrip("\n")
        self.joint, self.closing = form.between + call.head, section.tail
        self.least_sequel = min(len(self.joint), len(self.closing))
        begins_with_name = self._header.holes[:1] == ("name",)
        self.after_name = self._header.texts[1] if begins_with_name else None
        """The text that follows the name, if the header begins with that."""
        self.opener = self._real_opener()
        """The marker that begins `opening`, unless ordinary text may begin so too."""
        self.is_unmarked = not (self.opener or layout.channels)
        self.proof: Proof | None = None  # until `proof_of` is first asked

    def first_lead(self, text: str) -> str:
        """Return what stands before the first header: `opening`, after up to two newlines."""
        if text[:1] != "\n" or self.layout.channels:
            return self.opening
        return text[: 1 + text.startswith("\n\n")] + self.opening

    def read(self, text: str, start: int, tools: Tools) -> PlainCall | None:
        """Read the call whose header begins at `start`."""
        header = self._match_header(text, start)
        if not (header and self.arguments):
            return None
        name = header["name"]
        if tools.excludes(name) or not self._is_plain_name(name):
            return None
        read = self.arguments.read(text, header.end(), tools, name)
        if not read:
            return None
        tail = self._match_tail(text, read[1])
        if not tail:
            return None
        holes = header.groupdict()
        if self._tail.holes:
            holes |= tail.groupdict()
            if holes["name"] != name:
                return None
        return PlainCall(name, holes.get("id") or holes.get("index"), read[0], tail.end())

    @cached_property
    def arguments(self) -> PlainArguments | None:
        assert self.layout.tool is not None
        return self.layout.tool.plain_arguments_for(self.form)

    @cached_property
    def last_text(self) -> str:
        """What a call ends with, and seldom holds: its closer, or else its last brackets."""
        assert self.layout.body is not None
        tail = self._tail.tail
        at, closer = self.layout.body.compiled.call_ends.find(tail, 0, len(tail))
        if closer or self._tail.holes or not self.arguments:
            if not closer:
                return tail
            return tail[at:]
        return self.arguments.closer + tail

    @cached_property
    def _match_header(self) -> Matcher:
        return re.compile(self._header.without(self._header.head).as_pattern(self._holes)).match

    @cached_property
    def _match_tail(self) -> Matcher:
        return re.compile(self._tail.as_pattern(self._holes)).match

    @property
    def _holes(self) -> dict[str, str]:
        return {"name": f"(?P<name>{plain_word(self.layout.declared_markers)})", **column("plain")}

    @cached_property
    def _is_plain_name(self) -> Callable[[str], bool]:
        """No name is plain that spells a marker, or is a channel format's word for no tool."""
        layout, form = self.layout, self.form
        assert layout.body is not None
        call = shape(form.section).before("calls").then(shape(form.call))
        markers = set(layout.declared_markers) - set(layout.body.compiled.bare_starts)
        is_plain = spells_no_marker(call, "name", markers)
        if not layout.channels:
            return is_plain
        reserved = layout.channels.compiled.other_recipients
        return lambda name: name not in reserved and is_plain(name)

    def _real_opener(self) -> str | None:
        layout = self.layout
        if layout.channels:
            return None
        opener = layout.openers.own.at(self.opening, 0, len(self.opening))
        if opener and not layout.is_bare(opener):
            return opener
        return None


Stencils: TypeAlias = Callable[[str], tuple[Stencil, ...] | None]
"""Returns the stencils that a text may fit, or None if it is too short to say."""


def is_readable(body: ToolParser) -> bool:
    """Whether a format's calls are read only by built-in code."""
    return body.compiled.has_built_in_reader and body.has_familiar_pattern("name_pattern")


def stencil_forms(tool: ToolParser) -> Iterable[Form]:
    return filter(_has_name_first, tool.compiled.forms)


def _has_name_first(form: Form) -> bool:
    holes = shape(form.call).holes
    return holes.count("arguments") == 1 and "name" in holes[: holes.index("arguments")]
