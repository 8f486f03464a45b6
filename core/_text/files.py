"""Reading files as editors and shells save them: with a BOM, in UTF-16, with CRLF or with CR."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import webencodings


def decode(blocks: Iterable[bytes], errors: str = "strict") -> Iterator[str]:
    """Decode bytes as they arrive. They are UTF-8, unless a BOM says otherwise."""
    texts, _ = webencodings.iter_decode(blocks, webencodings.UTF8, errors)
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(newlines.decode, texts)
    yield newlines.decode("", final=True)


def read_text(path: Path) -> str:
    try:
        return "".join(decode([path.read_bytes()]))
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
