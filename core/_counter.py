"""Counting an output's reasoning tokens, for a host's usage figures.

The ids go through a stream one by one. A token counts once it has settled as reasoning, which those
of a marker never do, nor those of a call that turns out to be meant.
"""

from collections.abc import Sequence
from itertools import accumulate

from callsift._engine.token_ids import IdTables
from callsift._events import Event, Reasoning
from callsift._stream import Stream

_LONGEST_CHARACTER = 4  # bytes


class ReasoningCounter:
    """One output's count so far."""

    def __init__(self, stream: Stream, tables: IdTables) -> None:
        self._stream, self._tables = stream, tables
        layout = stream._turn.layout
        self._may_resume = not layout.reasoning or layout.reasoning.opens == "anywhere"
        self._is_over = not layout.reasons
        self._read = self._counted = 0
        self._unsettled: list[str] = []  # the tokens whose text the stream is holding back
        self._drafted = 0  # tokens in complete calls that wait to learn whether they were meant
        self._split_character: tuple[int, ...] = ()  # tokens that hold its first bytes
        self._calls = 0

    def count(self, output_ids: Sequence[int], is_finished: bool) -> int:
        if not self._is_over:
            for token_id in output_ids[self._read :]:
                if token_id not in self._tables.ends and not self._is_over:
                    self._add(token_id)
            self._read = len(output_ids)
        if is_finished and not self._is_over:
            self._is_over = True
            if any(isinstance(event, Reasoning) for event in self._stream.finish()):
                self._counted += len(self._unsettled) + self._drafted
        return self._counted

    def _add(self, token_id: int) -> None:
        stream, output, source = self._stream, self._stream._output, self._stream._source
        ids = self._split_character = (*self._split_character, token_id)
        piece = (len(ids) == 1 and self._tables.plain.get(token_id)) or self._tables.spell(ids)
        if piece.endswith("\ufffd") and len(ids) < _LONGEST_CHARACTER:
            return
        was_inside, self._split_character = output.in_reasoning, ()
        events = stream.feed(piece, ids)
        is_held = source.pos < source.end or source.log is not None
        is_opener = not is_held and output.reasoning.fresh and not piece.isspace()
        if was_inside and output.in_reasoning and not is_opener:
            self._unsettled += [piece, *[""] * (len(ids) - 1)]
        elif self._unsettled:
            self._counted += _tokens_of_reasoning(self._unsettled, events)
            self._unsettled.clear()
        if is_held:
            return
        if output.started == self._calls:  # else they were a call that the family makes from there
            self._drafted += len(self._unsettled)
        self._unsettled.clear()
        self._calls = output.started
        if not output.waiting:
            self._counted, self._drafted = self._counted + self._drafted, 0
            self._is_over = output.content.visible and not self._may_resume


def _tokens_of_reasoning(held: list[str], events: list[Event]) -> int:
    """Count the held tokens that came out as reasoning. The rest began the marker that ended it."""
    reasoning = "".join(event.text for event in events if isinstance(event, Reasoning))
    start = "".join(held).find(reasoning) if reasoning else -1
    ends = accumulate(map(len, held))
    return 0 if start < 0 else sum(end <= start + len(reasoning) for end in ends)
