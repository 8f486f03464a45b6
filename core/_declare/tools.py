"""What every tool format declares, whatever its grammar: the markers around its calls."""

from collections.abc import Iterable
from typing import Annotated

import regex

from callsift._declare.base import CompiledDeclaration, Declaration
from callsift._declare.fields import Flag, Marker, Strings, pattern_with
from callsift._declare.form import Form
from callsift._declare.openers import Opener, Openers
from callsift._declare.reasoning import ReasoningParser
from callsift._declare.shape import shape
from callsift._text.markers import Markers, is_ordinary_xml, is_tag, markers, union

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
    if isinstance(value, str):
        return value
    return _reasoning_class(value)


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

    compiled: "CompiledFraming"

    @classmethod
    def _check_complete(cls) -> None:
        if not cls.bare_start:
            cls._require("call_start")

    def _compile(self) -> "CompiledFraming":
        return CompiledFraming(self)


class CompiledFraming(CompiledDeclaration):
    """The markers around a format's calls."""

    brackets = "{}"  # the outermost of a call's body

    def __init__(self, tool: ToolFormat) -> None:
        super().__init__(tool)
        self.section_starts = tool.markers(tool.section_start)
        self.section_ends = tool.markers(tool.section_end)
        self.call_starts = tool.markers(tool.call_start)
        self.call_ends = tool.markers(tool.call_end)
        self.bare_starts = tool.spell_all(tool.bare_start)
        self.header_tokens = tool.spell_all(tool.header_tokens)
        self.result_starts = tool.markers(tool.result_starts, _USUAL_RESULTS)

        self.openers = union(self.section_starts, self.call_starts)
        self.closers = union(self.section_ends, self.call_ends)
        self.framing = union(self.openers, self.section_ends)
        """What may follow a call's closer."""
        self.stray_ends = union(self.framing, _STRUCTURE)
        """What ends stray text in a section."""
        self.own_closers = union(self._closers_that_may_stray(tool))
        """Those that may stand once too often."""
        self.outer_pair = self.call_starts, self.call_ends
        """What every call begins and ends with: its markers, or else its brackets."""
        if not tool.call_end or tool.closer_optional:
            self.outer_pair = markers(self.brackets[0]), markers(self.brackets[1])

        self.openings = self._openings(tool)
        self.line_ends: tuple[str, ...] = ("\n",)
        """After one of these, a call that lacks its opener is no part of a sentence."""
        if self.openers and all(map(self.is_control_marker, self.openers)):
            self.line_ends += tuple(filter(is_tag, self.own_closers))

    def with_framing(self, *others: Iterable[str]) -> Markers:
        """Return markers that end a header. No header may swallow the framing of another call."""
        return union(self.openers, self.closers, *others)

    def is_control_marker(self, opener: str) -> bool:
        """Whether it would announce a call even to a reader that expected another format."""
        return self.openings.kinds[opener] is Opener.MARKER and not is_ordinary_xml(opener)

    def begins_bare(self, text: str) -> bool:
        return bool(self.bare_starts) and not text.lstrip().startswith(tuple(self.openers))

    def _closers_that_may_stray(self, tool: ToolFormat) -> list[str]:
        """A code fence is none: it opens and closes quotes."""
        return [closer for closer in self.closers if closer.strip("`~")]

    def _kind_of(self, tool: ToolFormat, opener: str) -> Opener:
        if opener not in self.openers:
            if tool.bare_after_text:
                return Opener.BARE
            return Opener.BARE_AT_START
        if tool.opener_is_a_word and not is_tag(opener):
            return Opener.WORD
        if tool.section_optional or opener in self.section_starts:
            return Opener.MARKER
        return Opener.BARE

    def _openings(self, tool: ToolFormat) -> Openers:
        every = tool.spell_all(tool.section_start, tool.call_start, tool.bare_start)
        kinds = {opener: self._kind_of(tool, opener) for opener in every}
        runs_on = bool(self.bare_starts) and any(map(self._runs_on, tool.candidate_forms()))
        bare = (one for one in every if one not in self.openers and kinds[one] is not Opener.WORD)
        return Openers(
            kinds,
            self.result_starts,
            line_starts=frozenset(() if runs_on else bare),
            is_bare_by_design=bool(self.bare_starts or tool.opener_is_a_word),
            runs_on=runs_on,
        )

    def _runs_on(self, form: Form) -> bool:
        """Whether a form writes a call without a marker directly after the content."""
        return (
            not shape(form.preamble or form.answer).tail
            and form.turn.startswith("$content$calls")
            and self.begins_bare(shape(form.section).head + shape(form.call).head)
        )
