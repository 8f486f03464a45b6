"""The base of tool-call declarations, and the framing that all grammars share."""

import os
from collections.abc import Callable
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated

import regex

from callsift._declare.base import Declaration, Flag, Marker, Strings, pattern_with
from callsift._declare.reasoning import ReasoningParser
from callsift._engine.supervision import supervise
from callsift._output.call import Call
from callsift._request.schema import Schema
from callsift._text.faults import Malformed, Truncated
from callsift._text.markers import Markers, markers
from callsift._text.source import ENDS, Reading, Source
from callsift._text.surplus import next_surplus

if TYPE_CHECKING:
    from callsift._engine.turn import Turn

_LEFTOVER_JSON = tuple('}],"')
_STRUCTURE = tuple('<{["`')  # text with one of these may be a call in another form, or a quote
_QUOTE_MARKS = regex.compile(r"""(["'`])([\w.:/@$-]+)\1""")
_AFTER_A_NAME = regex.compile(r'\n?[<{(\[]|\n```|:[0-9]|">')


def _reasoning_class(value: object) -> object:
    if not (value is None or (isinstance(value, type) and issubclass(value, ReasoningParser))):
        raise ValueError("must be a ReasoningParser class")
    return value


def _tool_parser_classes(value: object) -> object:
    if not isinstance(value, tuple) or not all(
        isinstance(one, str) or hasattr(one, "read_call") for one in value
    ):
        raise ValueError("must be a tuple of ToolParser classes, or of their 'module:Class' names")
    return value


class ToolParser(Declaration):
    """A tool-call format: calls between markers, perhaps grouped in a section.

    A format subclasses a grammar from `callsift.grammars`. A grammar implements `read_call`.
    """

    section_start: Marker = ()
    section_end: Marker = ()
    section_optional: Flag = True
    """False if `call_start` is so ordinary that, outside a section, a call is a bare one."""
    call_start: Marker = ()
    call_end: Marker = ()
    closer_optional: Flag = False
    """True if a call without its closer is no deviation, and so is not reported."""
    opener_is_a_word: Flag = False
    """True if the opener also occurs in ordinary text, so that the call must vouch for itself."""
    bare_start: Marker = ()
    """How a call without a marker begins. A declared tool's name must then vouch for it."""
    bare_after_text: Flag = True
    """False if a call without a marker can only open the reply."""
    example_fence: Marker = ()
    """Between two of these, a call without a marker is text. Markdown's fences need no mention."""
    writes_fences: Flag = False
    """True if calls in a code fence that is the whole reply are no deviation."""
    name_pattern: Annotated[regex.Pattern[str], pattern_with("name")] = regex.compile(
        r"\s*(?P<name>[\w.:/@$-]+)\s*"
    )
    """Applied to the complete header of a call. A group called `id` gives the call's id."""
    name_lead: Strings = ()
    """What `name_pattern` takes before the name, by which a call without its opener is known."""
    sibling_formats: Annotated["tuple[type[ToolParser] | str, ...]", _tool_parser_classes] = ()
    """Formats that the model sometimes writes in place of its own. JSON objects need no mention.

    Each is a class, or where two formats list each other, its name as `"module:Class"`.
    """
    calls_in_reasoning: Flag = False
    """True if the model calls from inside reasoning by design."""
    reasoning: Annotated[type[ReasoningParser] | None, _reasoning_class] = None
    """The reasoning style that is part of this format, and so applies without being asked for."""

    _routes_reasoning = False
    _brackets = "{}"  # the outermost of a call's body
    _escapes_strings = False  # if so, no marker inside a string can be taken for a real one

    def read_call(self, source: Source, call: Call) -> Reading[None]:
        """Read from just after `call_start` to the end of the call, and `complete` it."""
        raise NotImplementedError

    def make_id(self, name: str, index: int, written: str | None) -> str:
        """Return a call's id. `written` is the one that the model gave, if any."""
        return "call_" + os.urandom(12).hex()

    # For grammars

    def read_header(
        self, source: Source, ends: Markers, pattern: regex.Pattern[str]
    ) -> Reading[tuple[regex.Match[str], str]]:
        """Read up to one of `ends`. Return the match of `pattern`, and the marker, still unread."""
        header, marker = yield from source.header(ends)
        return self._match_header(source, pattern, header, marker), marker

    def _match_header(
        self, source: Source, pattern: regex.Pattern[str], header: str, marker: str
    ) -> regex.Match[str]:
        if marker in ENDS:
            if source.patterns.match(pattern, header, partial=True):
                raise Truncated
        elif found := source.patterns.match(pattern, header):
            return found
        raise Malformed("expected a name")

    def _read_call_header(
        self, source: Source, call: Call, ends: Markers
    ) -> Reading[tuple[regex.Match[str], str]]:
        """Like `read_header` with `name_pattern`, repairing a name that stands in quotes."""
        header, marker = yield from source.header(ends)
        if marker == '"' and (quoted := (yield from source.match(_QUOTE_MARKS))):
            source.skip(quoted)
            rest, marker = yield from source.header(ends, len(header))
            header += quoted + rest
        return self._match_name(source, call, header, marker), marker

    def _match_name(self, source: Source, call: Call, header: str, marker: str) -> regex.Match[str]:
        try:
            return self._match_header(source, self.name_pattern, header, marker)
        except Malformed:
            unquoted, count = _QUOTE_MARKS.subn(r"\2", header, count=1)
            if not count or call.bare:
                raise
        found = self._match_header(source, self.name_pattern, unquoted, marker)
        if call.tools.excludes(found["name"]):
            raise Malformed("expected a name")
        call.repair("the name stands in quotes")
        return found

    def _unquoted_key(self, call: Call, key: str, schema: Schema) -> str:
        """Take the quotes off `"room"`, unless they are part of a key that the schema names."""
        if len(key) > 2 and key[0] == key[-1] and key[0] in "\"'`" and not schema.names(key):
            call.repair("a key stands in quotes")
            return key[1:-1]
        return key

    def close_call(self, source: Source, call: Call) -> Reading[None]:
        """Read the closer after a complete body, or do without it, and `complete` the call."""
        if self._call_ends:
            body_end = source.tell()
            found = yield from source.follow(self._call_ends)
            found = found or (yield from self._skip_surplus(source, call, self._call_ends))
            if found in self._call_ends:
                source.skip(found)
            elif found in ENDS:
                if source.pos < source.end or not self.closer_optional:
                    call.repair("the call's closer is missing")
                source.skip_rest()
            elif (yield from source.ahead(1)) in _LEFTOVER_JSON and not self.closer_optional:
                raise Malformed("expected the call's closer")
            else:
                source.seek(body_end)
                if not self.closer_optional:
                    call.owed = call.owed or self._call_ends
                    call.repair("the call's closer is missing")
        call.complete()

    def _skip_surplus(self, source: Source, call: Call, wanted: Markers) -> Reading[str]:
        """Step over surplus closers if one of `wanted`, or the end, follows. Return which."""
        mark, strays = source.tell(), []
        kept = markers(*sorted(wanted | self._framing))
        while stray := (yield from next_surplus(source, self._own_closers, kept)):
            strays.append(stray)
        if strays and (found := (yield from source.follow(wanted))):
            if not call.drifted:  # else they close its wrapper, and the repair reports them
                call.strays.append("".join(strays))
            return found
        source.seek(mark)
        return ""

    # For the engine

    @classmethod
    def _check_complete(cls) -> None:
        if cls.read_call is ToolParser.read_call:
            cls._refuse("read_call", "is missing: subclass a grammar from callsift.grammars")
        if not cls.bare_start:
            cls._require("call_start")
        if cls.section_start:
            cls._require("section_end")

    def _read_turn(self, turn: "Turn", prompt: str, thinking: bool | None) -> Reading[None] | None:
        """Return the reader of a whole turn, for a format that is not text with calls in it."""
        return None

    def _read_block(self, source: Source, call: Call) -> Reading[None]:
        """Read from an opener through the calls that follow it without other text between."""
        found = yield from source.peek(self._framing)
        if in_section := found in self._section_starts:
            call.owed = None
            if not (found := (yield from self._enter_section(source, call, found))):
                return
        elif self.section_start and call.owed is not self._section_ends:
            call.bare = not self.section_optional
            if call.bare and call.mentioned:
                raise Malformed("expected a section")
            call.repair("the section's opener is missing")
        while True:
            if found in self._call_starts:
                source.skip(found)
                while (found := (yield from source.follow(self._call_starts))) in self._call_starts:
                    if call.bare:  # a word that is repeated is just text
                        raise Malformed("expected a call")
                    source.skip(found)
                    call.repair("the call's opener is repeated")
                if found in ENDS:
                    raise Truncated
            yield from self._read_body(source, call)
            if not self._section_ends:
                return
            call.owed = self._section_ends
            call_end = source.tell()
            found = yield from source.follow(self._framing)
            found = found or (yield from self._skip_surplus(source, call, self._framing))
            if found not in self._call_starts:
                break
        if found in self._section_ends:
            source.skip(found)
            call.owed = None
        elif found in ENDS and in_section:
            source.skip_rest()
            call.repair("the section's closer is missing")
        else:
            if in_section and found in self._section_starts:
                call.repair("the section's closer is missing")
            call.strays.clear()  # they are read again
            source.seek(call_end)
        # Otherwise there is nothing to tell of the framing.
        if call.repairs or call.strays or call.drafted:
            call.complete()

    def _enter_section(self, source: Source, call: Call, opener: str) -> Reading[str]:
        """Read up to the first call and return what begins it, or nothing for an empty section."""
        source.skip(opener)
        while (found := (yield from source.follow(self._framing))) in self._section_starts:
            source.skip(found)
            call.repair("the section's opener is repeated")
        found = found or (yield from self._skip_surplus(source, call, self._call_starts))
        if found in self._call_starts:
            return found
        if not found and self._takes_object(char := (yield from source.ahead(1))):
            return char
        if not (call.mentioned or call.drafted or call.drifted):
            if found in self._section_ends:
                source.skip(found)
                call.set_aside("", "a section holds no call")
                return ""
            stray, marker = yield from source.until(self._stray_ends, source.limits.header_size)
            if marker in self._call_starts:
                call.set_aside(stray, "a section holds text before its first call")
                return marker
        raise Truncated if found in ENDS else Malformed("expected a call")

    def _read_body(self, source: Source, call: Call) -> Reading[None]:
        """Return `read_call`, under supervision if a plugin wrote it."""
        if self._has_built_in_reader:
            return self.read_call(source, call)
        return supervise(self, source, call)

    def _begins_body(self, source: Source, call: Call) -> Reading[bool]:
        """Whether a call without its opener seems to begin here, as in `call:dim{`."""
        if not self._has_built_in_reader:  # it may take any text for a call
            return False
        first = yield from source.ahead(1)
        starts = [
            lead + name
            for lead in ("", *self.name_lead)
            if lead[:1] in ("", first)
            for name in call.tools.declared
            if lead or name[0] == first
        ]
        mark, size = source.tell(), 0
        while starts and len(text := (yield from source.ahead(size := size + 1))) == size:
            if text in starts:
                source.skip(text)
                is_call = yield from source.match(_AFTER_A_NAME)
                source.seek(mark)
                if is_call:
                    return True
            starts = [start for start in starts if start.startswith(text) and start != text]
        return False

    def _read_named(self, source: Source, call: Call, name: str) -> Reading[None]:
        """Read the arguments and the closer of a call whose name is known."""
        raise NotImplementedError

    def _takes_object(self, char: str) -> bool:
        """Whether `char` begins a call written as a JSON object, in place of the usual form."""
        return False

    def _pass_answer(self, source: Source, text: str, say: Callable[[str], None]) -> Reading[None]:
        """Having read `text` of what proved no bare call, pass on the rest of what it begins."""
        yield from ()

    def _header_ends(self, *declared: str | tuple[str, ...]) -> Markers:
        """Markers that end a header. No header may swallow the framing of another call."""
        framing = self.section_start, self.section_end, self.call_start, self.call_end
        return self.markers(*declared, *framing)

    @cached_property
    def _section_starts(self) -> Markers:
        return self.markers(self.section_start)

    @cached_property
    def _section_ends(self) -> Markers:
        return self.markers(self.section_end)

    @cached_property
    def _call_starts(self) -> Markers:
        return self.markers(self.call_start)

    @cached_property
    def _call_ends(self) -> Markers:
        return self.markers(self.call_end)

    @cached_property
    def _framing(self) -> Markers:
        return self.markers(self.section_start, self.section_end, self.call_start)

    @cached_property
    def _openers(self) -> Markers:
        return self.markers(self.section_start, self.call_start)

    @cached_property
    def _own_closers(self) -> Markers:
        return self.markers(self.section_end, self.call_end)

    @cached_property
    def _outer_pair(self) -> tuple[Markers, Markers]:
        """What every call begins and ends with: its markers, or else its brackets."""
        if self.call_end and not self.closer_optional:
            return self._call_starts, self._call_ends
        return markers(self._brackets[0]), markers(self._brackets[1])

    @cached_property
    def _stray_ends(self) -> Markers:
        return markers(*sorted(self._framing), *_STRUCTURE)

    @cached_property
    def _has_built_in_reader(self) -> bool:
        steps = self.read_call, self.read_header, self.close_call
        return all(step.__module__.startswith("callsift.") for step in steps)

    @cached_property
    def _siblings(self) -> tuple["ToolParser", ...]:
        classes = [
            resolve_name(one) if isinstance(one, str) else one for one in self.sibling_formats
        ]
        return tuple(sibling() for sibling in classes if sibling is not type(self))
