"""The layouts of `any`, in which each opener belongs to one or more candidate formats.

A turn begins with the layout of the calls that have no marker. At an opener it changes to that of
the candidate which fits, and that format's own reader goes on. Every such layout has all the
openers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import regex

from callsift._declare.openers import Opener, Openers
from callsift._declare.reasoning import ReasoningParser
from callsift._engine.layout import Layout, Role
from callsift._text.markers import Markers, is_ordinary_xml, markers
from callsift.grammars._any import AnyFormat, AnyStyle, is_control_token, loaded
from callsift.grammars._base import ToolParser
from callsift.grammars._channels import ChannelParser
from callsift.grammars._tag_format import TagFormat


@dataclass(frozen=True)
class Candidate:
    tool: ToolParser
    opener: str
    pattern: str = ""  # of the signature, if that is not a call's

    @cached_property
    def signature(self) -> regex.Pattern[str]:
        from callsift._engine.signatures import call_signature

        if self.pattern:
            return regex.compile(self.pattern)
        return call_signature(self.tool, self.opener)


class Candidates:
    """The formats that one loaded `any` stands for."""

    def __init__(self, own: AnyFormat, style: ReasoningParser | None) -> None:
        self.own, self.style = own, style
        self.formats = [own, *loaded(own.members(), own.vocab)]
        declarations = [
            *self.formats,
            *(style.compiled.members if isinstance(style, AnyStyle) else ()),
        ]
        self.stop_tokens = {
            token for declaration in declarations for token in declaration.compiled.stop_tokens
        }
        self.by_opener: dict[str, list[Candidate]] = {}
        self.roles: dict[str, Role] = {}
        for candidate, role in (pair for tool in self.formats for pair in _openers_of(tool)):
            if role is Role.MESSAGE and candidate.opener in self.stop_tokens:  # another family's
                continue
            self.by_opener.setdefault(candidate.opener, []).append(candidate)
            if self.roles.get(candidate.opener) is not Role.CALL:
                self.roles[candidate.opener] = role
        for tool in self.formats:  # last, a call's own tag is enough, whatever is wrong after it
            for opener in tool.compiled.section_starts:
                inner = "|".join(map(regex.escape, sorted(tool.compiled.call_starts)))
                if inner and opener in self.by_opener:
                    weak = rf"{regex.escape(opener)}\s*+(?:{inner})"
                    self.by_opener[opener].append(Candidate(tool, opener, weak))
        self.after_a_name = self.by_opener.pop("", [])
        """The channel formats whose first header may be just a tool's name."""
        self.roles.pop("", None)
        kinds = {m: self._kind_of(m) for m, r in self.roles.items() if r is not Role.MESSAGE}
        self.openers = Openers(
            kinds,
            markers(
                *sorted({start for tool in self.formats for start in tool.compiled.result_starts})
            ),
            frozenset(m for m in self.roles if m[0].isalnum() or kinds.get(m) is Opener.BARE),
        )
        self.wrappers = {
            one for declaration in declarations for one in declaration.compiled.wrappers
        }
        self.answer_openers = {
            one for declaration in declarations for one in declaration.compiled.answer_openers
        }
        self._layouts: dict[tuple[ToolParser, bool], Layout] = {}

    def _kind_of(self, opener: str) -> Opener:
        """A format's marker that a document may have too, as `<function name=`, is like a word."""
        if self.roles[opener] is Role.CALL:
            return Opener.MARKER
        kinds = (
            candidate.tool.compiled.openings.kinds[opener] for candidate in self.by_opener[opener]
        )
        if Opener.MARKER in kinds:
            return Opener.WORD
        return Opener.BARE

    def differ_in_padding(self, tool: ToolParser) -> bool:
        """Whether another has this format's tags, and no newlines around values, as MiMo has."""
        if not isinstance(tool, TagFormat):
            return False
        marks = tool.compiled
        openers = marks.section_starts or marks.call_starts
        others = (
            candidate.tool for opener in openers for candidate in self.by_opener.get(opener, ())
        )
        return any(
            isinstance(other, TagFormat)
            and other.compiled.key_starts == marks.key_starts
            and other.newline_padding != tool.newline_padding
            for other in others
        )

    def layout(self, tool: ToolParser, *, has_tools: bool) -> Layout:
        """Without `has_tools`, nothing could vouch for a call that has no marker."""
        key = (tool, has_tools)
        if key not in self._layouts:
            if isinstance(tool, ChannelParser):
                self._layouts.setdefault(key, ChannelsLayout(self, tool))
            else:
                self._layouts.setdefault(key, AnyLayout(self, tool, has_tools))
        return self._layouts[key]


class ChannelsLayout(Layout):
    """That of a turn which has proved to be made of messages."""

    __slots__ = ("alike", "candidates")

    def __init__(self, candidates: Candidates, tool: ChannelParser) -> None:
        from callsift._engine.signatures import body_signature

        super().__init__(tool, None, reads_calls=True)
        self.candidates = candidates
        family = [
            other
            for other in candidates.formats
            if isinstance(other, ChannelParser) and other.header_field is tool.header_field
        ]
        has_candidate = any(other.body is not tool.body for other in family)
        self.alike = [Candidate(one, "", body_signature(one)) for one in family if has_candidate]
        """The formats that have these headers, if only a call's body tells them apart."""


class AnyLayout(Layout):
    __slots__ = ("_id_maker", "candidates", "has_tools")

    def __init__(self, candidates: Candidates, tool: ToolParser, has_tools: bool) -> None:
        super().__init__(tool, candidates.style, reads_calls=True)
        self.candidates, self.has_tools, self.is_guess = candidates, has_tools, True
        self.padding_is_doubtful = candidates.differ_in_padding(tool)
        is_marked = not (tool.bare_start or all(map(self.is_bare, tool.compiled.openers)))
        has_own_ids = type(tool).make_id is not ToolParser.make_id
        if is_marked or has_own_ids:
            self._id_maker = tool
        else:
            self._id_maker = candidates.own
        if tool is candidates.own:
            self.stop_tokens = markers(*sorted(candidates.stop_tokens))
            every = {marker for one in candidates.formats for marker in one.compiled.every_marker}
            self.declared_markers = sorted({*every, *self.declared_markers}, key=len, reverse=True)
        else:
            _, *siblings = self.formats
            self._formats = tool, candidates.own, *candidates.own.siblings, *siblings

    @property
    def openers(self) -> Openers:
        return self.candidates.openers

    def for_request(self, has_tools: bool) -> Layout:
        return self.candidates.layout(self.candidates.own, has_tools=has_tools)

    def make_id(self, name: str, index: int, written: str | None) -> str:
        """A call that may have no marker does not show whose it is."""
        return self._id_maker.make_id(name, index, written)

    def is_bare(self, opener: str) -> bool:
        return self.candidates.roles.get(opener) is not Role.CALL

    def opens_answer(self, wrapper: str) -> bool:
        return wrapper in self.candidates.answer_openers

    def _roles(
        self, in_reasoning: bool, calls: bool, pending_closers: Markers | None
    ) -> dict[str, Role]:
        candidates = self.candidates
        roles = dict.fromkeys(filter(is_control_token, candidates.stop_tokens), Role.STOP_TOKEN)
        if not in_reasoning:
            roles |= dict.fromkeys(filter(is_control_token, candidates.wrappers), Role.WRAPPER)
        for marker, role in super()._roles(in_reasoning, calls, pending_closers).items():
            if role is Role.RESULT or (role is Role.REASONING_END and not in_reasoning):
                roles.setdefault(marker, role)  # it may be a stop token or a wrapper too
            elif role not in (Role.CALL, Role.BARE_CALL):
                if role is not Role.STOP_TOKEN or self.tool is not candidates.own:
                    roles[marker] = role
        may_draft = not self.reasoning or self.reasoning.reads_calls
        counts = {
            Role.CALL: calls and (may_draft or not in_reasoning),
            Role.BARE_CALL: calls and self.has_tools and not in_reasoning,
            Role.MESSAGE: not in_reasoning,
        }
        return roles | {
            opener: role
            for opener, role in candidates.roles.items()
            if counts[role] and not (in_reasoning and opener in candidates.openers.line_starts)
        }


def _openers_of(tool: ToolParser) -> Iterator[tuple[Candidate, Role]]:
    if isinstance(tool, ChannelParser):
        from callsift._engine.signatures import message_signatures

        for opener, pattern in dict.fromkeys(message_signatures(tool)):
            yield Candidate(tool, opener, pattern), Role.MESSAGE
        return
    for opener in sorted(tool.compiled.openers):
        is_plain = tool.opener_is_a_word or is_ordinary_xml(opener)
        yield Candidate(tool, opener), Role.BARE_CALL if is_plain else Role.CALL
    for start in tool.compiled.bare_starts:
        yield Candidate(tool, start), Role.BARE_CALL
