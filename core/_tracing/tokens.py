"""Which tokens stand for which characters.

A token may hold the end of one span and the start of the next, as a full stop and a newline do. It
goes to the span that matters more, so that the spans tile the tokens as they do the text. The
tokens that hold the bytes of one character stay together.
"""

from bisect import bisect_right
from codecs import getincrementaldecoder
from itertools import accumulate, groupby, pairwise
from typing import Any

from callsift._engine.token_ids import IdTables
from callsift._tokens.detokenizer import TokenTable, decode
from callsift._trace import Range, SpanKind

_WEIGHTS = {"markup": 0, "reasoning": 1, "content": 1, "call": 2}


class TokenPlaces:
    """The ids of one output, laid along its text. Without `text`, that is their own."""

    def __init__(self, tables: IdTables, ids: list[int], text: str) -> None:
        self._tables, self._ids = tables, ids
        self._count, self._end, known = len(ids), tables.end_of(ids), tables.table.pieces
        if not all(map(known.__contains__, ids[: self._end])):  # padding may be any id
            at = next(at for at, one in enumerate(ids) if one not in known)
            raise ValueError(
                f"token_ids[{at}] is {ids[at]}, which is not in the parser's vocabulary; check "
                "that the ids come from the same tokenizer"
            )
        pieces, self._unfinished = _texts_of(tables.table, ids)
        own = "".join(pieces)
        self.text = text or own
        if self.text == own:
            self._ends = list(accumulate(map(len, pieces)))
        else:
            self._ends = _aligned(pieces, [one in tables.added for one in ids], text)

    def covering(self, chars: Range) -> Range:
        """Return the tokens that hold any of these characters."""
        start, end = chars
        first = self._first_of(start)
        if end <= start:
            return first, first
        last = bisect_right(self._ends, end - 1)
        return first, last + 1

    def tiling(self, spans: list[tuple[int, int, SpanKind]]) -> list[Range]:
        """Give each token to one span. The last span is the markup at the end, if only empty."""
        borders = [0]
        for (_, _, before), (start, _, after) in pairwise(spans):
            token = self._first_of(start)
            is_shared = token < self._count and self._start_of(token) < start
            if is_shared and _WEIGHTS[before] >= _WEIGHTS[after]:
                token += 1  # it goes to the earlier span
            border = min(token, self._end)
            borders.append(max(border, borders[-1]))
        return list(pairwise([*borders, self._count]))

    def beyond_the_turn(self, spans: list[tuple[int, int, SpanKind]]) -> Range | None:
        """Return where the model first writes what is not its to write, as the user's next turn.

        That is a control token which its format does not have, even after its end token.
        """
        tables, ids = self._tables, self._ids
        if not tables.foreign.isdisjoint(ids[: self._end]):
            for token, token_id in enumerate(ids[: self._end]):
                if (
                    token_id in tables.foreign
                    and _kind_at(self._start_of(token), spans) != "markup"
                ):
                    return self._start_of(token), self._ends[token]
        after = set(ids[self._end + 1 :]) - tables.stops
        if not tables.foreign.isdisjoint(after):
            if len([one for one in after if tables.spell([one]).strip()]) > 1:  # padding is one id
                return self._ends[self._end], len(self.text)
        return None

    def _start_of(self, token: int) -> int:
        if token == 0:
            return 0
        return self._ends[token - 1]

    def _first_of(self, place: int) -> int:
        """Return the token in which a character begins. Past the text, the first that has none."""
        if place >= len(self.text):
            if not place:
                return 0
            return bisect_right(self._ends, place - 1) + 1
        token = bisect_right(self._ends, place)
        while token - 1 in self._unfinished and self._ends[token - 1] == place:
            token -= 1
        return token


def _kind_at(place: int, spans: list[tuple[int, int, SpanKind]]) -> SpanKind:
    return next((kind for start, end, kind in spans if start <= place < end), "markup")


def _texts_of(table: TokenTable, ids: list[int]) -> tuple[list[str], set[int]]:
    """Return the characters that each token completes, and the tokens that end inside one."""
    pieces: list[Any] = [table.pieces.get(one, "") for one in ids]
    unfinished: set[int] = set()
    if bytes in map(type, pieces):
        for is_bytes, run in groupby(range(len(ids)), lambda at: type(pieces[at]) is bytes):
            if is_bytes:
                _decode_run(pieces, list(run), unfinished, table.byte_fallback)
    first = next(filter(None, pieces), "")
    if first and table.leading_space != "keep":  # decoding may take a space off it
        pieces[pieces.index(first)] = decode(table._replace(pieces={0: first}), [0])
    return pieces, unfinished


def _decode_run(pieces: list[Any], run: list[int], unfinished: set[int], is_fallback: bool) -> None:
    """Replace a run of byte tokens with text. Under byte fallback, a bad byte spoils them all."""
    decoder = getincrementaldecoder("utf-8")("strict" if is_fallback else "replace")
    try:
        for at in run:
            pieces[at] = decoder.decode(pieces[at], final=at == run[-1])
            if decoder.getstate()[0]:
                unfinished.add(at)
    except UnicodeDecodeError:
        pieces[run[0] : run[-1] + 1] = "\ufffd" * len(run)
        unfinished.difference_update(run)


def _aligned(pieces: list[str], is_special: list[bool], text: str) -> list[int]:
    """Return where each token ends in a text that a host decoded.

    It may have skipped special tokens, changed the spaces between tokens, or cut off the end.
    """
    ends, place = [], 0
    for piece, may_be_skipped in zip(pieces, is_special, strict=True):
        bare, start = piece.lstrip(" "), place
        if text.startswith(" ", place):
            start += 1
        if text.startswith(piece, place):
            place += len(piece)
        elif text.startswith(bare, start):
            place = start + len(bare)
        elif len(text) - place < len(piece) and piece.startswith(text[place:]):
            place = len(text)
        elif not may_be_skipped:
            break
        ends.append(place)
    if len(ends) < len(pieces) or place < len(text):
        raise ValueError(
            f"token_ids do not spell the text from character {place} on; leave the text out, and "
            "make the vocab with Vocab.from_tokenizer or Vocab.from_pretrained"
        )
    return ends
