"""Turning ids into text from a frozen table, with all state on the stream."""

import codecs
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, Literal, NamedTuple

_LONGEST_RUN = 4096  # byte tokens that are held back


class TokenTable(NamedTuple):
    """What each id decodes to: text, or bytes that are no text by themselves."""

    pieces: Mapping[int, str | bytes]
    byte_fallback: bool = False
    """Whether a run of byte tokens is decoded as one, rather than joined with its neighbours."""
    leading_space: Literal["keep", "drop_one", "drop_in_first_token"] = "keep"


class Detokenizer:
    """Decodes one sequence of ids, holding back a character that is not whole yet."""

    __slots__ = ("_at_start", "_bytes", "_table")

    def __init__(self, table: TokenTable) -> None:
        self._table = table
        self._bytes = bytearray()
        self._at_start = table.leading_space != "keep"

    @property
    def idle(self) -> bool:
        """Whether a piece of text would now come out just as it is."""
        return not (self._bytes or self._at_start)

    def step(self, token_id: int) -> str:
        piece = self._table.pieces.get(token_id)
        if piece is None:
            return ""
        if isinstance(piece, str):
            return self.flush() + self._begin(piece)
        self._bytes += piece
        # One bad byte spoils its whole run, so wait for the end.
        if self._table.byte_fallback and len(self._bytes) < _LONGEST_RUN:
            return ""
        text, used = codecs.utf_8_decode(self._bytes, "replace", False)
        del self._bytes[:used]
        return text

    def flush(self) -> str:
        """Return the held bytes as the tokenizer would at the end of the text."""
        if not self._bytes:
            return ""
        held, self._bytes = self._bytes, bytearray()
        try:
            return self._begin(
                held.decode(errors="strict" if self._table.byte_fallback else "replace")
            )
        except UnicodeDecodeError:
            return self._begin("\ufffd" * len(held))

    def _begin(self, text: str) -> str:
        if not self._at_start:
            return text
        self._at_start = False
        if self._table.leading_space == "drop_one":
            return text.removeprefix(" ")
        return text.replace(" ", "")


def decode(table: TokenTable, token_ids: Sequence[int]) -> str:
    """Return what a `Detokenizer` gives for all these ids. Valid text needs no step for each."""
    with suppress(KeyError, UnicodeError):
        if len(token_ids) > 1 and type(table.pieces[token_ids[0]]) is str:
            pieces: Any = itemgetter(*token_ids)(table.pieces)
            try:
                text = "".join(pieces)
            except TypeError:
                text = b"".join([p.encode() if type(p) is str else p for p in pieces]).decode()
            if table.leading_space == "keep":
                return text
            return Detokenizer(table).step(token_ids[0]) + text[len(pieces[0]) :]
    detokenizer = Detokenizer(table)
    return "".join([detokenizer.step(one) for one in token_ids]) + detokenizer.flush()
