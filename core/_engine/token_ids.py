"""Using token ids to tell a control token from ordinary tokens that spell it.

A model that explains its own format may write `<`, `tool`, `_call`, `>`. As text, that is the same
as the one token `<tool_call>`. It is a *look-alike*: the place where it ends is noted on the
source, which then finds no marker there.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from callsift._engine.layout import Layout
from callsift._engine.prompt import PROMPT_TAIL
from callsift._text.markers import Markers, markers
from callsift._tokens.detokenizer import Detokenizer, TokenTable, decode
from callsift._tokens.ends import usual_ends
from callsift._tokens.marked import MarkedTable
from callsift._vocab import Vocab, details_of

_CONTROL_SHAPE = re.compile(r"<[^<>]{2,}>|\[[^\[\]]{2,}\]")
_INNER_TOKEN = re.compile(r"｜\w+｜")
_NOT_LETTERS = re.compile("[^A-Za-z0-9]+")
_PLAIN_TOKEN = re.compile("[!-~]+")  # spelled alike in every vocabulary's own alphabet
_PROMPT_STEP = 512
_NO_PIECES: dict[int, str] = {}

_IS_A_CONTROL_TOKEN = re.compile(
    r"<[|｜].*>|<.*[|｜]>|\[/?[A-Z_]{3,}\]|<\w*_of_\w+>|</?s>"
).fullmatch


class IdTables:
    """What one loaded parser knows about one vocabulary's ids."""

    __slots__ = (
        "_spelling_table",
        "added",
        "control",
        "controls",
        "declared",
        "decodes",
        "ends",
        "finals",
        "firsts",
        "foreign",
        "marked",
        "notable",
        "plain",
        "shows_spellings",
        "stops",
        "table",
    )

    def __init__(self, vocab: Vocab, layout: Layout) -> None:
        details, plain_pieces = details_of(vocab)
        self.decodes, self.shows_spellings = details.table is not None, details.shows_spellings
        self.table = details.table or TokenTable({i: token for token, i in vocab.items()})
        self._spelling_table = self.table._replace(leading_space="keep")
        self.added = frozenset(vocab[token] for token in details.added or () if token in vocab)
        declared = set(layout.declared_markers)
        self.declared = frozenset(vocab[marker] for marker in declared if marker in vocab)
        self.control = {vocab[t]: t for m in declared for t in _control_tokens(m, vocab)}
        self.controls = markers(*sorted(self.control.values()))
        framing = "".join(declared - layout.stop_tokens)
        usual = usual_ends(details.added, details.end_of_text)
        # Another family's end may be an ordinary token here, as `</s>` is in Qwen's vocabulary.
        own = (token for token in layout.stop_tokens if token in (details.added or vocab))
        ends = [token for token in (*own, *usual) if token in vocab]
        self.ends = frozenset(vocab[token] for token in ends if token not in framing)
        """The tokens that end an output, and are no part of its text."""
        self.finals = self.ends | {vocab[token] for token in ends if token == details.end_of_text}
        """Those, and the end of text even if the format reads it as a closer."""
        shaped = filter(_IS_A_CONTROL_TOKEN, details.added or ())
        self.foreign = frozenset(vocab[t] for t in shaped if t in vocab).difference(self.control)
        """The control tokens that are none of the format's, such as those around a role."""
        self.notable = self.finals.union(self.control)
        self.marked = MarkedTable(self.table, self.notable)
        if layout.channels:
            last = [t for t in layout.channels.compiled.message_ends if t in vocab]
        else:
            last = []
        self.stops = frozenset(vocab[token] for token in (*ends, *last))
        self.firsts = self.controls.firsts | {token[0] for token in ends}
        if self.firsts not in plain_pieces:  # so that only the first load pays for it
            plain_pieces[self.firsts] = {
                token_id: piece
                for token_id, piece in self.table.pieces.items()
                if piece and type(piece) is str and self.firsts.isdisjoint(piece)
            }
        self.plain = plain_pieces[self.firsts]
        """The tokens that are whole characters, and in which no control token can begin."""

    @staticmethod
    def required(tables: "IdTables | None") -> "IdTables":
        if tables is None:
            raise ValueError(
                "token ids need a vocabulary: pass vocab=Vocab.from_tokenizer(tokenizer) to load()"
            )
        return tables

    def require_decoding(self) -> None:
        if not self.decodes:
            raise ValueError(
                "a Vocab made from a mapping cannot decode ids: make it with "
                "Vocab.from_tokenizer or Vocab.from_pretrained, or call feed(text, token_ids)"
            )

    def spell(self, token_ids: Sequence[int]) -> str:
        return decode(self._spelling_table, list(map(int, token_ids)))

    def end_of(self, token_ids: Sequence[int]) -> int:
        """Return the place of the token that ends the output, or the number of ids."""
        return next((at for at, one in enumerate(token_ids) if one in self.finals), len(token_ids))

    def size_through(self, token_ids: Sequence[int], end: int) -> int:
        """Return how many of the ids are to be read, given the place of their end."""
        return end + (end < len(token_ids) and token_ids[end] not in self.ends)

    def could_spell(self, token_ids: Sequence[int], text: str) -> bool:
        """Whether `text` can be what the ids decode to, less any tokens that the host skipped."""
        spelled = iter(_NOT_LETTERS.sub("", self.spell(token_ids)))
        return all(letter in spelled for letter in _NOT_LETTERS.sub("", text))

    def spell_tail(self, prompt_ids: Sequence[int]) -> str:
        """Spell as much of a prompt as is ever read."""
        size = _PROMPT_STEP
        while len(text := self.spell(prompt_ids[-size:])) < PROMPT_TAIL and size < len(prompt_ids):
            size *= 4
        return text


def _control_tokens(marker: str, vocab: Vocab) -> Iterator[str]:
    """The parts of a marker that are single tokens. Plain punctuation, like `">`, never is one."""
    parts = _CONTROL_SHAPE.findall(marker) + _INNER_TOKEN.findall(marker)
    yield from (part for part in parts if part in vocab)
    heads = (marker[:size] for size in range(4, len(marker) + 1) if not marker[0].isalnum())
    added = details_of(vocab)[0].added
    if added is None:
        yield from (head for head in heads if head == marker and head in vocab)
    else:  # a marker may be an added token and then a word
        yield from (head for head in heads if head in added and head in vocab)


class _Spotter:
    """Finds the spellings of control tokens in text that comes in pieces."""

    __slots__ = ("_controls", "tail")

    def __init__(self, controls: Markers) -> None:
        self._controls, self.tail = controls, ""

    def spot(self, piece: str) -> list[tuple[str, int]]:
        """Return each spelling, and where in `piece` it ends."""
        spellings: list[tuple[str, int]] = []
        text, offset, start = self.tail + piece, len(self.tail), 0
        if self._controls.first not in text:
            return spellings
        while True:
            at, token = self._controls.find(text, start, len(text))
            if not token:
                self.tail = text[at:]
                return spellings
            start = at + len(token)
            spellings.append((token, start - offset))


class IdReader:
    """One stream's ids.

    The nth spelling of a control token in the text is the nth in the ids. Counting, rather than
    aligning, holds when the text lags its ids or an id has no text.
    """

    __slots__ = (
        "_calm",
        "_decoding",
        "_detokenizer",
        "_in_ids",
        "_in_text",
        "_is_over",
        "_produced",
        "_tables",
        "plain",
    )

    def __init__(self, tables: IdTables) -> None:
        self._tables = tables
        self._detokenizer = Detokenizer(tables.table)
        self._in_ids, self._in_text = _Spotter(tables.controls), _Spotter(tables.controls)
        self._produced: defaultdict[str, deque[bool]] = defaultdict(deque)
        self.plain = _NO_PIECES
        """The ids that can now skip `decode`, and their text."""
        self._decoding = False  # the text comes from the ids, not from the host
        self._is_over = False  # those ids have reached an end token
        self._calm = False  # nothing is pending, so a plain token needs no bookkeeping

    def decode(self, token_ids: Sequence[int]) -> tuple[str, Sequence[int]]:
        """Return the ids' text, and where in it look-alikes end."""
        tables = self._tables
        ids = [] if self._is_over else list(map(int, token_ids))
        tables.require_decoding()
        if not tables.finals.isdisjoint(ids):
            ids, self._is_over = ids[: tables.size_through(ids, tables.end_of(ids))], True
        self._decoding = True
        text = self._follow(ids)
        return text, self._sort(text)

    def check(self, delta: str, token_ids: Sequence[int]) -> Sequence[int]:
        """Return where look-alikes end in text that the host decoded."""
        if self._calm and self._tables.firsts.isdisjoint(delta):
            for token_id in token_ids:
                if token_id not in self._tables.plain:
                    break
            else:
                return ()
        self._follow([int(i) for i in token_ids])
        return self._sort(delta)

    def flush(self) -> str:
        """Return the last character's bytes, if the ids stopped inside it."""
        if not self._decoding:
            return ""
        return self._detokenizer.flush()

    def _follow(self, token_ids: list[int]) -> str:
        pieces, control = [], self._tables.control
        for token_id in token_ids:
            piece = self._detokenizer.step(token_id)
            pieces.append(piece)
            for token, _ in self._in_ids.spot(piece):
                self._produced[token].append(token in control.get(token_id, ""))
        return "".join(pieces)

    def _sort(self, text: str) -> list[int]:
        look_alikes = [end for token, end in self._in_text.spot(text) if self._was_spelled(token)]
        self._calm = self._detokenizer.idle and not (self._in_ids.tail or self._in_text.tail)
        is_flowing = self._calm and self._decoding and not self._is_over
        self.plain = self._tables.plain if is_flowing else _NO_PIECES
        return look_alikes

    def _was_spelled(self, token: str) -> bool:
        """Whether the ids show that ordinary tokens made this occurrence of a control token."""
        produced = self._produced[token]
        if produced:
            return not produced.popleft()
        # The ids hold no trace of it. Either some are missing, and prove nothing, or the vocab is
        # a plain mapping, whose pieces do not spell other alphabets.
        return not (self._tables.decodes or _PLAIN_TOKEN.fullmatch(token))
