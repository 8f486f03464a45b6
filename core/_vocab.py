"""All that a parser knows of a model."""

import json
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from operator import itemgetter
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

from callsift._frozen import Frozen
from callsift._tokens.detokenizer import TokenTable

PlainPieces: TypeAlias = dict[frozenset[str], dict[int, str]]
"""The tokens that have none of some characters, by those. The engine fills it in, for reuse."""

_ATTRIBUTE = "_callsift_vocab"
_snapshots: dict[int, tuple[int, "Vocab"]] = {}  # by the id of a living tokenizer
_snapshot_lock = threading.Lock()


class VocabDetails(NamedTuple):
    """What a vocab knows of its tokenizer beside the ids. A plain mapping tells none of it."""

    table: TokenTable | None = None
    added: frozenset[str] | None = None
    end_of_text: str | None = None
    shows_spellings: bool = False  # of its control tokens to xgrammar, as far as is known


class Vocab(Frozen, Mapping[str, int]):
    """A frozen mapping from token to id. It pickles, and keeps no reference to its source.

    One made from a tokenizer also carries the table that `feed_ids` decodes from.
    """

    __slots__ = ("__weakref__", "_details", "_ids", "_plain")

    _ids: Mapping[str, int]
    _details: VocabDetails
    _plain: PlainPieces

    def __init__(self, mapping: Mapping[str, int]) -> None:
        if isinstance(mapping, Vocab):
            _fill(self, dict(mapping), details_of(mapping)[0])
            return
        if not isinstance(mapping, Mapping):
            raise TypeError(
                f"expected a mapping from token to id, not {type(mapping).__name__}; "
                "for a tokenizer, use Vocab.from_tokenizer(tokenizer)"
            )
        for token, token_id in mapping.items():
            if not (isinstance(token, str) and isinstance(token_id, int)):
                raise TypeError(f"a vocab maps str to int, not {token!r} to {token_id!r}")
        _fill(self, dict(mapping), VocabDetails())

    @classmethod
    def from_tokenizer(cls, tokenizer: object) -> "Vocab":
        """Snapshot a tokenizer of transformers, tokenizers or mistral-common, once for each."""
        from callsift._tokens import snapshot

        with _snapshot_lock:
            added = snapshot.added_count(tokenizer)
            known = _snapshots.get(id(tokenizer)) or getattr(tokenizer, _ATTRIBUTE, None)
            if isinstance(known, tuple) and known[0] == added:
                return known[1]  # type: ignore[no-any-return]
            vocab = _restore(*snapshot.of_tokenizer(tokenizer))
            _remember(tokenizer, (added, vocab))
            return vocab

    @classmethod
    def from_pretrained(cls, name_or_path: str | os.PathLike[str]) -> "Vocab":
        """Read a `tokenizer.json`: the file itself, its folder, or a model's name on the hub."""
        from callsift._tokens import snapshot

        return _restore(*snapshot.of_pretrained(os.fspath(name_or_path)))

    def __getitem__(self, token: str) -> int:
        return self._ids[token]

    def __contains__(self, token: object) -> bool:
        return token in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        return f"<callsift.Vocab of {len(self)} tokens>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as one text in a fixed order, so that every process gives the same bytes."""
        table, added, end_of_text, shows_spellings = self._details
        pieces = sorted(table.pieces.items()) if table else []
        state = {
            "ids": dict(sorted(sorted(self._ids.items()), key=itemgetter(1))),
            "pieces": [(i, piece if isinstance(piece, str) else [*piece]) for i, piece in pieces],
            "decoder": table and table[1:],
            "added": None if added is None else sorted(added),
            "end_of_text": end_of_text,
            "shows_spellings": shows_spellings,
        }
        return _unpickle_v2, (json.dumps(state, separators=(",", ":")),)


def details_of(vocab: Vocab) -> tuple[VocabDetails, PlainPieces]:
    """For the engine. A declaration sees only the mapping."""
    return vocab._details, vocab._plain  # noqa: SLF001


def _restore(ids: Mapping[str, int], *details: Any) -> Vocab:
    vocab = object.__new__(Vocab)
    _fill(vocab, ids, VocabDetails(*details))
    return vocab


def _fill(vocab: Vocab, ids: Mapping[str, int], details: VocabDetails) -> None:
    for name, value in ("_ids", MappingProxyType(ids)), ("_details", details), ("_plain", {}):
        object.__setattr__(vocab, name, value)


# Saved vocabs name these two functions, so their names and their arguments are stored formats.


def _unpickle_v2(text: str) -> Vocab:
    state = json.loads(text)
    pieces = {i: piece if isinstance(piece, str) else bytes(piece) for i, piece in state["pieces"]}
    table = state["decoder"] and TokenTable(pieces, *state["decoder"])
    if state["added"] is None:
        added = None
    else:
        added = frozenset(state["added"])
    rest = state["end_of_text"], state["shows_spellings"]
    return _restore(state["ids"], table, added, *rest)


def _unpickle_v1(ids: dict[str, int], table: tuple[Any, ...] | None, *rest: object) -> Vocab:
    return _restore(ids, table and TokenTable(*table), *rest, table is not None)


def _remember(tokenizer: Any, entry: tuple[int, Vocab]) -> None:
    try:
        weakref.finalize(tokenizer, _snapshots.pop, id(tokenizer), None)
    except TypeError:  # some bare tokenizers take no weak reference, but take an attribute
        if hasattr(tokenizer, "__dict__"):
            vars(tokenizer)[_ATTRIBUTE] = entry
    else:
        _snapshots[id(tokenizer)] = entry


def _unlock_after_fork() -> None:
    global _snapshot_lock
    _snapshot_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)
