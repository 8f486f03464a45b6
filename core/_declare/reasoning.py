"""The base of reasoning declarations."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal

from callsift._declare.base import Declaration, Flag, Marker

if TYPE_CHECKING:
    from callsift._declare.tools import ToolParser

PROMPT_TAIL = 8192  # characters of the prompt that are read

# What templates put between turns: a control token, or a plain role label that ends the prompt.
_TURN_BOUNDARY = re.compile(
    r"<(?![^<>]{0,40}(?:tool.call|tool.sep|[DG][SC]ML|python_))(?:[|｜][\w|｜▁:]{2,40}|\w{2,40}\|)>"
    r"|\[/?INST\]|\]~b\]|</s>"
    r"|</?(?:start_of_turn|seed:[be]os|role|user|assistant|SPECIAL_\d+)>"
    r"|(?im:^\W{0,4}assistant\W{0,4}\Z)"
)


def _tool_parser_class(value: object) -> object:
    if not (value is None or (isinstance(value, type) and hasattr(value, "read_call"))):
        raise ValueError("must be a ToolParser class")
    return value


class ReasoningParser(Declaration):
    """A reasoning style: an opener, a closer and a starting state."""

    start: Marker = ()
    end: Marker = ()
    paired: Flag = False
    """True if each spelling of `start` is closed only by the spelling of `end` in its place."""
    starts_inside: Literal["no", "by_default", "always"] = "no"
    """`by_default` holds when there is no prompt; `always` expects reasoning after any prompt."""
    opens: Literal["once", "before_content", "anywhere"] = "before_content"
    """Where the opener counts. Elsewhere it is text."""
    reads_calls: Flag = True
    """False if a call inside the block is only ever text."""
    answer_end: Marker = ()
    """A closer which shows that the model wrote its answer without closing the block."""
    framing: Annotated["type[ToolParser] | None", _tool_parser_class] = None
    """The tool format that routes reasoning itself, in place of an opener and a closer."""

    @classmethod
    def _check_complete(cls) -> None:
        if cls.framing is None:
            cls._require("start", "end")
        if cls.paired and (isinstance(cls.start, str) or len(cls.start) != len(cls.end)):
            cls._refuse("paired", "needs `start` and `end` to be tuples of one length")

    @cached_property
    def _starts(self) -> tuple[str, ...]:
        return self._spell(self.start)

    @cached_property
    def _ends(self) -> tuple[str, ...]:
        return self._spell(self.end)

    def _closers_of(self, opener: str) -> tuple[str, ...]:
        return (self._ends[self._starts.index(opener)],) if self.paired and opener else self._ends

    def _state(
        self, prompt: str | None, thinking: bool | None
    ) -> Literal["open", "closed", "answering", "unsure", ""]:
        """Tell how the output begins. Empty means outside a block that the model may open."""
        if prompt is None:
            if thinking is None:
                return "" if self.starts_inside == "no" else "open"
            return "open" if thinking else "closed"
        tail = prompt[-PROMPT_TAIL:]
        opened, closed = _after_last(self._starts, tail), _after_last(self._ends, tail)
        if (last := max(opened, closed)) and not _TURN_BOUNDARY.search(tail, last):
            if opened > closed:
                return "open"
            return "answering" if tail[closed:].strip() else "closed"
        return "unsure" if self.starts_inside == "always" and thinking is not False else ""


def _after_last(spellings: tuple[str, ...], text: str) -> int:
    places = [at + len(marker) for marker in spellings if (at := text.rfind(marker)) >= 0]
    return max(places, default=0)
