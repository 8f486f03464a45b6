"""Counting an output's reasoning tokens, for a host's usage figures.

The ids go through a stream one by one. A token counts once it has settled as reasoning, which those
of a marker never do, nor those of a call that turns out to be meant.
"""

from collections.abc import Sequence

from callsift._engine.token_ids import IdTables
from callsift._events import Reasoning
from callsift._stream import Stream


class ReasoningCounter:
    """One output's count so far."""

    def __init__(self, stream: Stream, tables: IdTables) -> None:
        self._stream, self._tables = stream, tables
        layout = stream._turn.layout
        self._may_resume = not layout.reasoning or layout.reasoning.opens == "anywhere"
        self._is_over = not layout.reasons
        self._read = self._counted = 0
        self._unsettled = 0  # tokens in half a marker, or in a call that is still being read
        self._drafted = 0  # tokens in complete calls that wait to learn whether they were meant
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
                self._counted += self._unsettled + self._drafted
        return self._counted

    def _add(self, token_id: int) -> None:
        stream, output, source = self._stream, self._stream._output, self._stream._source
        piece = self._tables.plain.get(token_id) or self._tables.spell([token_id])
        was_inside = output.in_reasoning
        stream.feed(piece, (token_id,))
        is_opener = output.reasoning.fresh and not piece.isspace()
        is_inside = was_inside and output.in_reasoning and not is_opener
        self._unsettled = self._unsettled + 1 if is_inside else 0
        if source.pos < source.end or source.log is not None:
            return
        if output.started == self._calls:  # else they were a call that the family makes from there
            self._drafted += self._unsettled
        self._unsettled, self._calls = 0, output.started
        if not output.waiting:
            self._counted, self._drafted = self._counted + self._drafted, 0
            self._is_over = output.content.visible and not self._may_resume
