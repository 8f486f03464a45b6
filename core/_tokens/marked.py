"""Decoding many ids, and finding certain tokens among them, with one look-up for each id.

A piece here is a token's UTF-8 read as Latin-1, so that the parts of a character join like any
text. A token to be found is its id between two 0xFF, a byte that UTF-8 never has.
"""

from collections.abc import Container, Sequence
from operator import itemgetter

from callsift._tokens.detokenizer import TokenTable

_MARK = "\xff"


class MarkedTable:
    """It learns each token when that first occurs. Threads may share it."""

    __slots__ = ("_marked", "_pieces", "_table")

    def __init__(self, table: TokenTable, marked: Container[int]) -> None:
        self._table, self._marked = table, marked
        self._pieces: dict[int, str] = {}

    def split(self, token_ids: Sequence[int]) -> tuple[list[str], list[int]] | None:
        """Return the texts around the marked tokens, and their ids. None unless all is valid."""
        try:
            parts = self._join(token_ids).split(_MARK)
            texts = [part.encode("latin-1").decode() for part in parts[::2]]
        except (KeyError, UnicodeError):
            return None
        return texts, list(map(int, parts[1::2]))

    def _join(self, token_ids: Sequence[int]) -> str:
        look_up = itemgetter(*token_ids)
        try:
            return "".join(look_up(self._pieces))
        except KeyError:
            for token_id in set(token_ids).difference(self._pieces):
                self._learn(token_id)
            return "".join(look_up(self._pieces))

    def _learn(self, token_id: int) -> None:
        """A token that no valid text has stays unknown."""
        piece = self._table.pieces[token_id]
        data = piece.encode() if isinstance(piece, str) else piece
        if token_id not in self._marked:
            if _MARK not in (text := data.decode("latin-1")):
                self._pieces[token_id] = text
        elif isinstance(piece, str):
            self._pieces[token_id] = f"{_MARK}{token_id}{_MARK}"
