"""Telling vLLM's scheduler, from token ids alone, where reasoning ends and a grammar begins.

The scheduler asks at every step, so an ordinary token costs one look-up. It can start a grammar
only at a token that is known beforehand to end reasoning: the closer, or the opener of a call. A
first word of the answer is no such token, as the grammar would begin one token late.
"""

from collections.abc import Sequence
from functools import cache

from vllm.parser.engine.parser_engine import ReasoningEnd

from callsift import Parser
from callsift.grammars import ChannelParser
from callsift.servers._hosts.models import Model, written

_WINDOW = 96  # tokens, enough for a closer or a message's header that is spelled out


class Gate:
    """What ends one parser's reasoning. All requests share it, and none changes it."""

    def __init__(self, model: Model, parser: Parser) -> None:
        self._parser, style, tool = parser, parser.reasoning_style, parser.tool_format
        self._markers = parser.reasoning_markers[1]
        if isinstance(tool, ChannelParser):  # there, it is the header of another kind of message
            starts = tool.message_start
            self._markers = tuple(
                written(tool, m) for m in ([starts] if isinstance(starts, str) else starts)
            )
        vocab = parser.vocab
        self.is_exact = bool(style) and all(marker in vocab for marker in self._markers)
        """Whether the closer is one token, so that nothing of the answer can come with it."""
        self.closers = frozenset(vocab[m] for m in self._markers if style and m in vocab)
        reads_calls = style and style.reads_calls
        self.openers = frozenset(model.call_openers.values() if reads_calls else ()) - self.closers
        self._ends = self.closers | self.openers
        self._may_finish_marker = cache(self._holds_last_character)

    def find_end(self, token_ids: Sequence[int]) -> ReasoningEnd | None:
        """Return None if it takes the ids before these to tell."""
        for offset, token_id in enumerate(token_ids):
            if token_id in self._ends:
                return ReasoningEnd(offset, token_id in self.openers)
            if not self.is_exact and self._may_finish_marker(token_id):
                return None
        return ReasoningEnd(len(token_ids), False)

    def ends_at(self, token_ids: Sequence[int], size: int) -> bool:
        """Whether the last of the first `size` ids completes a closer."""
        last = token_ids[size - 1]
        if last in self.closers or self.is_exact or not self._may_finish_marker(last):
            return last in self.closers
        spell = self._parser.spell
        tail, new = spell(token_ids[max(size - _WINDOW, 0) : size]), len(spell([last]))
        if not any(marker in tail[1 - new - len(marker) :] for marker in self._markers):
            return False
        return (
            bool(self._parser.reasoning_style) or self._parser.stream(prompt=tail).reasoning_ended
        )

    def _holds_last_character(self, token_id: int) -> bool:
        piece = self._parser.spell([token_id])
        return "\ufffd" in piece or any(marker[-1] in piece for marker in self._markers)


gate_of = cache(Gate)
