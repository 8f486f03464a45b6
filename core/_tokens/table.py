"""Building the id table that a tokenizer's decoder describes."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from callsift._tokens.detokenizer import TokenTable

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>").fullmatch
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_SHIFTED = sorted(set(range(0x100)) - set(_PRINTABLE))
# Byte-level alphabets spell the other bytes as characters from U+0100 on. Those bytes' own
# characters are mapped out of Latin-1, so that a token which holds one fails to encode.
_TO_LATIN1 = {0x100 + n: byte for n, byte in enumerate(_SHIFTED)} | dict.fromkeys(_SHIFTED, 0xFFFD)

BYTE_LEVEL = {"type": "ByteLevel"}
SENTENCEPIECE = {
    "type": "Sequence",
    "decoders": [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ],
}


class UnsupportedDecoderError(ValueError):
    """No table can decode as this tokenizer does."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"the decoder {name} is not supported: token ids need ByteLevel, Metaspace or "
            "ByteFallback. To parse text alone, pass Vocab(tokenizer.get_vocab())"
        )


def build_table(tokens: Mapping[int, str], decoder: Mapping[str, Any] | None) -> TokenTable:
    """Apply a decoder, given as in tokenizer.json, to every token by itself."""
    if decoder is None:  # tokens are joined with spaces
        return TokenTable({i: " " + token for i, token in tokens.items()}, False, "drop_one")
    replacements = []
    convert: Callable[[str], str | bytes] = str
    leading_space: Literal["keep", "drop_one", "drop_in_first_token"] = "keep"
    fused = False
    for step in _steps(decoder):
        match step:
            case {"type": "ByteLevel"}:
                convert = _from_byte_level
            case {"type": "ByteFallback"}:
                convert = _from_byte_fallback
            case {"type": "Fuse"}:
                fused = True
            case {"type": "Replace", "pattern": {"String": old}, "content": new}:
                replacements.append((old, new))
            case {"type": "Strip", "content": " ", "start": 1, "stop": 0} if fused:
                leading_space = "drop_one"
            case {"type": "Metaspace", "replacement": old}:
                replacements.append((old, " "))
                if step.get("prepend_scheme") != "never" and step.get("add_prefix_space", True):
                    leading_space = "drop_in_first_token"
            case _:
                raise UnsupportedDecoderError(str(step.get("type")))
    for old, new in replacements:
        tokens = {i: token.replace(old, new) for i, token in tokens.items()}
    pieces = {i: convert(token) for i, token in tokens.items()}
    return TokenTable(pieces, convert is _from_byte_fallback, leading_space)


def as_piece(data: bytes) -> str | bytes:
    """Return text where the bytes are whole characters."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _steps(decoder: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if decoder.get("type") == "Sequence":
        for inner in decoder["decoders"]:
            yield from _steps(inner)
    else:
        yield decoder


def _from_byte_level(token: str) -> str | bytes:
    try:
        return as_piece(token.translate(_TO_LATIN1).encode("latin-1"))
    except UnicodeEncodeError:  # an added token, which is its own text
        return token


def _from_byte_fallback(token: str) -> str | bytes:
    found = _BYTE_TOKEN(token)
    if not found:
        return token
    return bytes.fromhex(found[1])
