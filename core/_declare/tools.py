"""What every tool format declares, whatever its grammar: the markers around its calls."""

from functools import cached_property
from typing import Annotated

import regex

from callsift._declare.base import Declaration
from callsift._declare.fields import Flag, Marker, Strings, pattern_with
from callsift._declare.openers import Opener, Openers
from callsift._declare.reasoning import ReasoningParser
from callsift._declare.shape import shape
from callsift._text.markers import Markers, is_ordinary_xml, is_tag, markers

_STRUCTURE = tuple('<{["`')  # text with one of these may be a call in another format, or a quote
# Models of every family have seen these.
_USUAL_RESULTS = tuple(
    f"<{what}_{word}>"
    for what in ("tool", "function")
    for word in ("response", "result", "results", "output")
)


def _reasoning_class(value: object) -> object:
    if not (value is None or (isinstance(value, type) and issubclass(value, ReasoningParser))):
        raise ValueError("must be a ReasoningParser class")
    return value


def _reasoning_class_or_name(value: object) -> object:
    return value if isinstance(value, str) else _reasoning_class(value)


def _tool_parser_classes(value: object) -> object:
    if not isinstance(value, tuple) or not all(
        isinstance(one, str) or hasattr(one, "read_call") for one in value
    ):
        raise ValueError("must be a tuple of ToolParser classes, or of their 'module:Class' names")
    return value


class ToolFormat(Declaration):
    """Calls between markers, perhaps grouped in a section. This holds no code that reads."""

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
    """Has no effect any more: a call without a marker is text before whatever closes a quote."""
    result_starts: Strings = ()
    """What the template begins a tool's result with. If the model writes one, its calls end."""
    writes_fences: Flag = False
    """True if calls in a code fence that is the whole reply are no deviation."""
    name_pattern: Annotated[regex.Pattern[str], pattern_with("name")] = regex.compile(
        r"\s*(?P<name>[\w.:/@$-]+)\s*"
    )
    """Applied to the complete header of a call. A group called `id` gives the call's id."""
    header_tokens: Marker = ()
    """The control tokens in `name_pattern`. Without its opener, a call needs them to be real."""
    name_lead: Strings = ()
    """What `name_pattern` takes before the name, by which a call without its opener is known."""
    sibling_formats: Annotated[tuple[type[Declaration] | str, ...], _tool_parser_classes] = ()
    """Formats that the model sometimes writes in place of its own. JSON objects need no mention.

    Each is a class, or its name as `"module:Class"`, as where two formats list each other.
    """
    calls_in_reasoning: Flag = False
    """True if the model calls from inside reasoning by design."""
    reasoning: Annotated[type[ReasoningParser] | None, _reasoning_class] = None
    """The reasoning style that is part of this format, and so applies without being asked for."""
    usual_reasoning: Annotated[type[ReasoningParser] | str | None, _reasoning_class_or_name] = None
    """The family's style, if it is not `<think>`: a class, or its name as `"module:Class"`.

    Where no style is loaded, such a block stays in the content, but the calls in it are drafts.
    """

    _brackets = "{}"  # the outermost of a call's body

    @classmethod
    def _check_complete(cls) -> None:
        if not cls.bare_start:
            cls._require("call_start")

    def _header_ends(self, *declared: str | tuple[str, ...]) -> Markers:
        """Markers that end a header. No header may swallow the framing of another call."""
        framing = self.section_start, self.section_end, self.call_start, self.call_end
        return self.markers(*declared, *framing)

    def _kind_of(self, opener: str) -> Opener:
        if opener not in self._openers:
            return Opener.BARE if self.bare_after_text else Opener.BARE_AT_START
        if self.opener_is_a_word and not is_tag(opener):
            return Opener.WORD
        is_ordinary = not (self.section_optional or opener in self._section_starts)
        return Opener.BARE if is_ordinary else Opener.MARKER

    def _is_control_marker(self, opener: str) -> bool:
        """Whether it would announce a call even to a reader that expected another format."""
        return self._kind_of(opener) is Opener.MARKER and not is_ordinary_xml(opener)

    def _begins_bare(self, text: str) -> bool:
        return bool(self.bare_start) and not text.lstrip().startswith(tuple(self._openers))

    @cached_property
    def _call_openings(self) -> Openers:
        every = self._spell(self.section_start, self.call_start, self.bare_start)
        kinds = {opener: self._kind_of(opener) for opener in every}
        runs_on = bool(self.bare_start) and any(
            not shape(form.preamble or form.answer).tail
            and form.turn.startswith("$content$calls")
            and self._begins_bare(shape(form.section).head + shape(form.call).head)
            for form in self._forms()
        )
        bare = (m for m in every if m not in self._openers and kinds[m] is not Opener.WORD)
        return Openers(
            kinds,
            self._result_starts,
            line_starts=frozenset(() if runs_on else bare),
            is_bare_by_design=bool(self.bare_start or self.opener_is_a_word),
            runs_on=runs_on,
        )

    @cached_property
    def _line_ends(self) -> tuple[str, ...]:
        """After one of these, a call that lacks its opener is no part of a sentence."""
        is_marked = self._openers and all(map(self._is_control_marker, self._openers))
        return "\n", *filter(is_tag, self._own_closers if is_marked else ())

    @cached_property
    def _result_starts(self) -> Markers:
        return self.markers(self.result_starts, _USUAL_RESULTS)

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
        """Those that may stand once too often. A code fence is none: it opens and closes quotes."""
        closers = self.markers(self.section_end, self.call_end)
        return markers(*sorted(closer for closer in closers if closer.strip("`~")))

    @cached_property
    def _outer_pair(self) -> tuple[Markers, Markers]:
        """What every call begins and ends with: its markers, or else its brackets."""
        if self.call_end and not self.closer_optional:
            return self._call_starts, self._call_ends
        return markers(self._brackets[0]), markers(self._brackets[1])

    @cached_property
    def _stray_ends(self) -> Markers:
        return markers(*sorted(self._framing), *_STRUCTURE)
