"""The tables that a loaded parser's streams share: which marker means what, and where.

A marker's role depends on the state of the turn. `</think>` closes reasoning inside it, and may be
a stray outside. `</tool_call>` is a stray in content, unless a call before it still lacks it. Each
state's table is built on first use, so that running text is searched once for all that counts.
"""

from collections.abc import Iterable
from enum import Enum, auto
from itertools import chain
from typing import Any

from callsift._declare.openers import Openers
from callsift._declare.reasoning import ReasoningParser
from callsift._text.markers import Markers, is_tag, markers
from callsift._text.trust import is_built_in
from callsift.grammars._any import AnyStyle, UsualStyles
from callsift.grammars._base import ToolParser
from callsift.grammars._channels import ChannelParser
from callsift.grammars._json import ChatEnvelope, PlainObjects


class Role(Enum):
    """What a marker does when it stands in running text."""

    CALL = auto()
    BARE_CALL = auto()
    RESULT = auto()
    PENDING_CLOSER = auto()
    STRAY_CLOSER = auto()
    REASONING_START = auto()
    REASONING_END = auto()
    UNNAMED_START = auto()  # of reasoning, where no style is loaded
    UNNAMED_END = auto()
    ANSWER_END = auto()
    WRAPPER = auto()
    INLINE_TAG = auto()
    STOP_TOKEN = auto()
    MESSAGE = auto()  # under `any`, the turn goes on as a channel format's


_NO_OPENERS = Openers()
_MEANINGLESS_AFTER_A_CALL = (Role.STRAY_CLOSER, Role.UNNAMED_START, Role.UNNAMED_END)


class Layout:
    """One tool format and one reasoning style, combined."""

    __slots__ = (
        "_formats",
        "_inline",
        "_tables",
        "_wanted",
        "_words",
        "body",
        "channels",
        "declared_markers",
        "draft_style",
        "is_guess",
        "padding_is_doubtful",
        "reads_calls",
        "reasoning",
        "reasons",
        "stop_tokens",
        "tool",
        "usual_openings",
    )

    def __init__(
        self, tool: ToolParser | None, reasoning: ReasoningParser | None, *, reads_calls: bool
    ) -> None:
        self.tool, self.reasoning = tool, reasoning
        self.reads_calls = reads_calls
        """False also for a channel format that was loaded only to split its reasoning off."""
        self.channels = tool if isinstance(tool, ChannelParser) else None
        """The tool format again, if its turns are made of messages and not of running text."""
        self.reasons = bool(reasoning or self.channels)
        self.is_guess = isinstance(reasoning, AnyStyle)
        """Nobody has named the format or the style, as under `any`."""
        self.padding_is_doubtful = False
        """The format has newlines around its values, but may be reading one that has none."""
        self.draft_style = reasoning
        """The style in which calls are drafts, even if it is not there to be split off."""
        if tool and not self.reasons:
            self.draft_style = UsualStyles(tool)
        self.stop_tokens = markers(
            *(t for declaration in self.declarations for t in declaration.compiled.stop_tokens)
        )
        self.body = tool and tool.body_format
        """The format of a call itself, which in a channel format is that of a message's body."""
        # A plugin's siblings are looked up now, so that a wrong name fails at once.
        if is_built_in(type(self.body)):
            self._formats = None
        else:
            self._formats = self._list_formats()
        every = {
            marker
            for declaration in self.declarations
            for marker in declaration.compiled.every_marker
        }
        self.declared_markers = sorted(every, key=lambda marker: (-len(marker), marker))
        self.usual_openings: dict[bool | None, tuple[Any, str]] = {}
        """How an output begins without a prompt, by `thinking`. `prompt.py` fills it in."""
        self._tables: dict[object, tuple[Markers, dict[str, Role]]] = {}
        self._wanted: dict[object, Markers] = {}
        self._inline: dict[Markers, Markers] = {}
        self._words: set[str] | None = None

    @property
    def formats(self) -> tuple[ToolParser, ...]:
        """The format of a call, then each in which its model may write one by mistake."""
        if self._formats is None:
            self._formats = self._list_formats()
        return self._formats

    @property
    def words_before_names(self) -> set[str]:
        """Those of the formats' openers and leads that begin with a letter, as `call:` does."""
        if self._words is None:
            starts = [(*tool.compiled.openers, *tool.name_lead) for tool in self.formats]
            self._words = {start for start in chain(*starts) if start[:1].isalpha()}
        return self._words

    def _list_formats(self) -> tuple[ToolParser, ...]:
        body = self.body
        if not body:
            return ()
        return (body, *body.siblings, PlainObjects(), ChatEnvelope())

    @property
    def declarations(self) -> list[ToolParser | ReasoningParser]:
        return [
            declaration for declaration in (self.tool, self.reasoning) if declaration is not None
        ]

    @property
    def openers(self) -> Openers:
        if self.body:
            return self.body.compiled.openings
        return _NO_OPENERS

    @property
    def active_markers(self) -> set[str]:
        """Every marker that can act on running text."""
        active = set(self.table(False, True, None)[0])
        if self.channels:
            active |= self.channels.compiled.boundaries | self.channels.compiled.headless_openers
        return active

    def for_request(self, has_tools: bool) -> "Layout":
        return self

    def is_bare(self, opener: str) -> bool:
        """Whether `opener` also occurs in ordinary text, so that a call must vouch for itself."""
        assert self.body is not None
        return self.body.opener_is_a_word or opener not in self.body.compiled.openers

    def within_a_line(self, marks: Markers) -> Markers:
        """Return `marks` without those that count only where a line begins."""
        if marks not in self._inline:
            inline = marks - self.openers.line_starts
            if inline == marks:
                self._inline[marks] = marks
            else:
                self._inline[marks] = markers(*sorted(inline))
        return self._inline[marks]

    def opens_answer(self, wrapper: str) -> bool:
        """Whether a wrapper says that what follows is for the user, and so holds no call."""
        return any(
            wrapper in declaration.compiled.answer_openers for declaration in self.declarations
        )

    def table(
        self, in_reasoning: bool, calls: bool, pending_closers: Markers | None
    ) -> tuple[Markers, dict[str, Role]]:
        """Return the markers that count in one state, and their roles."""
        state = in_reasoning, calls, pending_closers
        if state not in self._tables:
            roles = self._roles(*state)
            self._tables[state] = markers(*roles), roles
        return self._tables[state]

    def make_id(self, name: str, index: int, written: str | None) -> str:
        assert self.tool is not None
        return self.tool.make_id(name, index, written)

    def wanted_after_call(self, in_reasoning: bool, pending_closers: Markers | None) -> Markers:
        """Return the markers that have a meaning directly after a call, and so are no strays."""
        state = in_reasoning, pending_closers
        if state not in self._wanted:
            roles = self.table(in_reasoning, True, pending_closers)[1]
            own = [one for one, role in roles.items() if role not in _MEANINGLESS_AFTER_A_CALL]
            if self.channels:
                own += self.channels.compiled.between_messages
            self._wanted[state] = markers(*own)
        return self._wanted[state]

    def abandons_draft(self, text: str, names: Iterable[str], *, was_repaired: bool) -> bool:
        """Whether what read as one call in reasoning is an unfinished draft, then a real call.

        That is so if the reasoning's closer and then an opener stand in it, unless they are plainly
        part of a value: inside a well-formed string, or closed again before the draft is. Directly
        after the closer, one of the tools' `names` counts as an opener.
        """
        tool, reasoning = self.tool, self.reasoning
        if not (tool and reasoning):
            return False
        at, closer = markers(*reasoning.compiled.ends).find(text, 0, len(text))
        if not closer:
            return False
        after = text[at + len(closer) :].lstrip()
        is_named = after.startswith(tuple(a + b for a in ("", *tool.name_lead) for b in names))
        if not (is_named or tool.compiled.openings.every.count(after)):
            return False
        opened = tool.compiled.call_starts.count(after)
        if is_named:
            opened += 1
        steals_closer = opened >= tool.compiled.call_ends.count(after)
        return was_repaired or (steals_closer and not tool.compiled.escapes_strings)

    def _roles(
        self, in_reasoning: bool, calls: bool, pending_closers: Markers | None
    ) -> dict[str, Role]:
        tool, reasoning = self.tool, self.reasoning
        roles: dict[str, Role] = {}
        if calls and self.draft_style and not reasoning:
            roles |= dict.fromkeys(self.draft_style.compiled.starts, Role.UNNAMED_START)
            roles |= dict.fromkeys(self.draft_style.compiled.ends, Role.UNNAMED_END)
        if tool and calls and (tool.calls_in_reasoning or not in_reasoning):
            roles |= dict.fromkeys(self.openers.result_starts, Role.RESULT)
        if tool and calls and not in_reasoning:
            tags = [closer for closer in sorted(tool.compiled.own_closers) if is_tag(closer)]
            roles |= dict.fromkeys(tags, Role.STRAY_CLOSER)
        roles |= dict.fromkeys(self.stop_tokens, Role.STOP_TOKEN)
        if not in_reasoning:
            for declaration in self.declarations:
                roles |= dict.fromkeys(declaration.compiled.inline_tags, Role.INLINE_TAG)
                roles |= dict.fromkeys(declaration.compiled.wrappers, Role.WRAPPER)
        if tool and calls:
            if not in_reasoning:
                roles |= dict.fromkeys(tool.compiled.bare_starts, Role.BARE_CALL)
                roles |= dict.fromkeys(pending_closers or (), Role.PENDING_CLOSER)
            if not (in_reasoning and reasoning and not reasoning.reads_calls):
                roles |= dict.fromkeys(
                    tool.spell_all(tool.section_start, tool.call_start), Role.CALL
                )
        if reasoning:
            roles |= dict.fromkeys(reasoning.compiled.starts, Role.REASONING_START)
            ends = [end for end in reasoning.compiled.ends if in_reasoning or end not in roles]
            roles |= dict.fromkeys(ends, Role.REASONING_END)
            if in_reasoning:
                roles |= dict.fromkeys(reasoning.compiled.answer_ends, Role.ANSWER_END)
        return roles
