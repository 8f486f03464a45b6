"""Counting an output's reasoning tokens, for a host's usage figures.

The ids go through a stream. A token counts once it has settled as reasoning, which those of a
marker never do, nor those of a call that turns out to be meant. In the middle of reasoning, a token
in which no marker can begin counts at once, and such tokens reach the stream later, in one piece.
"""

from collections.abc import Sequence
from itertools import accumulate

from callsift._events import Event, Reasoning
from callsift._reading.reader import Reader
from callsift._request import Request

_LONGEST_CHARACTER = 4  # bytes


class ReasoningCounter:
    """One output's count so far."""

    def __init__(self, reader: Reader, request: Request) -> None:
        turn = reader.new_turn(request, False, "ignore")
        self._stream, self._tables = reader.open(turn, request, None), reader.required_tables
        self._source, self._output, layout = turn.source, turn.output, turn.layout
        self._first_characters = frozenset(marker[0] for marker in layout.declared_markers)
        self._may_resume = not layout.reasoning or layout.reasoning.opens == "anywhere"
        self._is_over = not layout.reasons
        self._is_amid_reasoning = False
        self._read = self._counted = 0
        self._unfed: list[int] = []  # counted already
        self._split_character: tuple[int, ...] = ()  # tokens that hold its first bytes
        self._unsettled: list[str] = []  # the tokens whose text the stream is holding back
        self._drafted = 0  # tokens in complete calls that wait to learn whether they were meant
        self._calls = 0

    def count(self, output_ids: Sequence[int], is_finished: bool) -> int:
        if self._is_over:
            return self._counted
        for token_id in output_ids[self._read :]:
            piece = self._is_amid_reasoning and self._tables.plain.get(token_id)
            if piece and self._first_characters.isdisjoint(piece):
                self._unfed.append(token_id)
                self._counted += 1
            elif token_id not in self._tables.ends and not self._is_over:
                self._add(token_id)
        self._read = len(output_ids)
        if is_finished and not self._is_over:
            self._finish()
        return self._counted

    def _add(self, token_id: int) -> None:
        stream, output, source = self._stream, self._output, self._source
        if self._unfed:
            stream.feed("".join(map(self._tables.plain.__getitem__, self._unfed)), self._unfed)
        self._unfed, self._is_amid_reasoning = [], False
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
        else:
            self._count_released(events)
            self._unsettled.clear()
        if is_held or output.waiting:
            self._count_released(events)
        if not is_held:
            self._settle()

    def _settle(self) -> None:
        output = self._output
        if output.started == self._calls:  # else they were a call that the family makes from there
            self._drafted += len(self._unsettled)
        self._unsettled.clear()
        self._calls = output.started
        if not output.waiting:
            self._counted, self._drafted = self._counted + self._drafted, 0
            self._is_over = output.content.visible and not self._may_resume
            self._is_amid_reasoning = output.in_reasoning and output.reasoning.visible

    def _finish(self) -> None:
        self._is_over, events = True, self._stream.finish()
        if self._output.started > self._calls:
            self._count_released(events)
        elif any(isinstance(event, Reasoning) for event in events):
            self._counted += len(self._unsettled) + self._drafted

    def _count_released(self, events: list[Event]) -> None:
        """Count the held tokens that have come out as reasoning. A marker or a call may follow."""
        reasoning = "".join(event.text for event in events if isinstance(event, Reasoning))
        if reasoning and (start := "".join(self._unsettled).find(reasoning)) >= 0:
            ends = accumulate(map(len, self._unsettled))
            released = sum(end <= start + len(reasoning) for end in ends)
            self._counted += released
            del self._unsettled[:released]
