"""The tables that a loaded parser's streams share: which marker means what, and where."""

from enum import Enum, auto

from callsift._markers import Markers, markers
from callsift._reasoning_parser import ReasoningParser
from callsift._tool_parser import ToolParser


class Role(Enum):
    """What a marker does when it stands in running text."""

    CALL = auto()
    BARE_CALL = auto()
    FENCE = auto()
    OWED_CLOSER = auto()
    REASONING_START = auto()
    REASONING_END = auto()
    ANSWER_END = auto()
    WRAPPER = auto()
    STOP_TOKEN = auto()


class Layout:
    """One tool format and one reasoning style, combined."""

    __slots__ = ("_tables", "reasoning", "reasons", "stop_tokens", "tool")

    def __init__(self, tool: ToolParser | None, reasoning: ReasoningParser | None) -> None:
        self.tool, self.reasoning = tool, reasoning
        self.reasons = bool(reasoning or (tool and tool._routes_reasoning))
        self.stop_tokens = markers(*(t for half in self.halves for t in half._stop_tokens))
        self._tables: dict[object, tuple[Markers, dict[str, Role]]] = {}

    @property
    def halves(self) -> list[ToolParser | ReasoningParser]:
        return [half for half in (self.tool, self.reasoning) if half is not None]

    @property
    def openers(self) -> set[str]:
        """Every marker that can act on running text."""
        headers = getattr(self.tool, "_boundaries", ())
        return {*self.table(False, True, None)[0], *headers}

    def table(
        self, in_reasoning: bool, calls: bool, owed: Markers | None
    ) -> tuple[Markers, dict[str, Role]]:
        """Return the markers that count in one state, and their roles."""
        state = in_reasoning, calls, owed
        if state not in self._tables:
            roles = self._roles(*state)
            self._tables[state] = markers(*roles), roles
        return self._tables[state]

    def _roles(self, in_reasoning: bool, calls: bool, owed: Markers | None) -> dict[str, Role]:
        tool, reasoning = self.tool, self.reasoning
        roles = dict.fromkeys(self.stop_tokens, Role.STOP_TOKEN)
        if not in_reasoning:
            for half in self.halves:
                roles |= dict.fromkeys(half._spell(half.content_wrappers), Role.WRAPPER)
        if tool and calls:
            if not in_reasoning:
                roles |= dict.fromkeys(tool._spell(tool.bare_start), Role.BARE_CALL)
                roles |= dict.fromkeys(tool._spell(tool.example_fence), Role.FENCE)
                roles |= dict.fromkeys(owed or (), Role.OWED_CLOSER)
            if not (in_reasoning and reasoning and not reasoning.reads_calls):
                roles |= dict.fromkeys(tool._spell(tool.section_start, tool.call_start), Role.CALL)
        if reasoning:
            roles |= dict.fromkeys(reasoning._starts, Role.REASONING_START)
            ends = [end for end in reasoning._ends if in_reasoning or end not in roles]
            roles |= dict.fromkeys(ends, Role.REASONING_END)
            if in_reasoning:
                roles |= dict.fromkeys(reasoning._spell(reasoning.answer_end), Role.ANSWER_END)
        return roles
