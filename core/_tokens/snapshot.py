"""Copying what a stream needs out of each kind of tokenizer. This runs at start-up only."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from callsift._tokens.detokenizer import TokenTable
from callsift._tokens.hub import model_files
from callsift._tokens.table import (
    BYTE_LEVEL,
    SENTENCEPIECE,
    UnsupportedDecoderError,
    as_piece,
    build_table,
)

_FILES = ("tokenizer.json", "tokenizer_config.json")
_FOR_XGRAMMAR = ("xgrammar_tokenizer_info", "init_xgrammar")  # as vLLM and SGLang call it


class Snapshot(NamedTuple):
    ids: dict[str, int]
    table: TokenTable | None = None
    added: frozenset[str] | None = None
    """The tokens that were added whole, if that is known."""
    end_of_text: str | None = None
    shows_spellings: bool = True
    """Whether xgrammar will see each control token as its text."""


def of_tokenizer(tokenizer: Any) -> Snapshot:
    """One that describes itself to xgrammar may hide its control tokens. Mistral's does not."""
    describes_itself = any(hasattr(tokenizer, method) for method in _FOR_XGRAMMAR)
    may_hide = describes_itself and _innermost(tokenizer) is tokenizer
    return _of_any_kind(tokenizer)._replace(shows_spellings=not may_hide)


def _of_any_kind(tokenizer: Any) -> Snapshot:
    eos = getattr(tokenizer, "eos_token", None)
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if hasattr(backend, "to_str"):
        return _of_description(json.loads(backend.to_str()), eos)
    if hasattr(backend, "decode_stream"):  # compiled by tokenizers 1.0, which hides the decoder
        return _of_description(json.loads(backend.__reduce__()[1][0]), eos)
    if hasattr(tokenizer, "get_vocab"):
        return _of_python_tokenizer(tokenizer, eos)
    inner = _innermost(tokenizer)
    if hasattr(inner, "n_words"):
        return _of_mistral_common(inner)
    raise TypeError(
        "expected a transformers, tokenizers or mistral-common tokenizer, not "
        f"{type(tokenizer).__name__}; for a name or a path, use Vocab.from_pretrained"
    )


def of_pretrained(name_or_path: str) -> Snapshot:
    path = Path(name_or_path)
    if path.is_file():
        files = {"tokenizer.json": path} | {
            f.name: f for f in model_files(str(path.parent), _FILES[1:])
        }
    else:
        files = {file.name: file for file in model_files(name_or_path, _FILES)}
    file, config = map(files.get, _FILES)
    if file is None:
        raise FileNotFoundError(
            f"{name_or_path} has no tokenizer.json; load its tokenizer yourself and pass it to "
            "Vocab.from_tokenizer"
        )
    if config:
        eos = json.loads(config.read_bytes()).get("eos_token")
    else:
        eos = None
    try:
        description = json.loads(file.read_bytes())
        return _of_description(description, eos["content"] if isinstance(eos, dict) else eos)
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        raise ValueError(f"{file} is not a tokenizer.json") from None


def added_count(tokenizer: Any) -> int:
    """A cheap sign that tokens were added since a snapshot."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if hasattr(backend, "added_tokens"):
        return len(backend.added_tokens)
    if hasattr(backend, "get_added_tokens_decoder"):
        return len(backend.get_added_tokens_decoder())
    return len(getattr(tokenizer, "_added_tokens_decoder", ()))


def _of_description(description: Mapping[str, Any], eos: str | None) -> Snapshot:
    listed = description["model"]["vocab"]
    if isinstance(listed, list):  # Unigram: pairs of a token and its score
        tokens = {i: entry[0] for i, entry in enumerate(listed)}
    else:
        tokens = {i: token for token, i in listed.items()}
    added = {entry["id"]: entry["content"] for entry in description.get("added_tokens") or ()}
    ids = {token: i for i, token in (*tokens.items(), *added.items())}
    table = build_table(tokens | added, description.get("decoder"))
    return Snapshot(ids, table, frozenset(added.values()), eos)


def _of_python_tokenizer(tokenizer: Any, eos: str | None) -> Snapshot:
    ids = dict(tokenizer.get_vocab())
    tokens = {i: token for token, i in ids.items()}
    added = frozenset(getattr(tokenizer, "all_special_tokens", ()))
    if _innermost(tokenizer) is tokenizer:  # transformers calls only some added tokens special
        added |= frozenset(map(str, getattr(tokenizer, "added_tokens_decoder", {}).values()))
    return Snapshot(ids, _table_of(tokenizer, tokens), added or None, eos)


def _of_mistral_common(tokenizer: Any) -> Snapshot:
    tokens = dict(enumerate(tokenizer.vocab()))
    ids = {token: i for i, token in reversed(tokens.items())}  # of equal spellings, the first
    added = frozenset(tokens[i] for i in tokenizer.special_ids)
    return Snapshot(ids, _table_of(tokenizer, tokens), added, tokens[tokenizer.eos_id])


def _table_of(tokenizer: Any, tokens: Mapping[int, str]) -> TokenTable:
    inner, spellings = _innermost(tokenizer), set(tokens.values())
    if hasattr(inner, "id_to_byte_piece"):  # Mistral's Tekken, whose token strings are lossy
        specials = inner.num_special_tokens
        pieces: dict[int, str | bytes] = {i: inner.id_to_piece(i) for i in range(specials)}
        pieces |= {i: as_piece(inner.id_to_byte_piece(i)) for i in range(specials, inner.n_words)}
        return TokenTable(pieces)
    if {"Ġ", "Ċ"} <= spellings:
        return build_table(tokens, BYTE_LEVEL)
    if "▁" in spellings:
        return build_table(tokens, SENTENCEPIECE)
    raise UnsupportedDecoderError(f"of {type(tokenizer).__name__}")


def _innermost(tokenizer: Any) -> Any:
    """Unwrap the layers that transformers and vLLM put around mistral-common's tokenizers."""
    for attribute in ("tokenizer", "instruct_tokenizer", "tokenizer"):
        tokenizer = getattr(tokenizer, attribute, tokenizer)
    return tokenizer
