"""Reading files as editors and shells save them: with a BOM, in UTF-16, with CRLF or with CR."""

import codecs
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

_BOM_SIZE = 2


def decode(blocks: Iterable[bytes], errors: str = "strict") -> Iterator[str]:
    """Decode bytes as they arrive."""
    blocks, head = iter(blocks), b""
    for block in blocks:
        head += block
        if len(head) >= _BOM_SIZE or head < b"\xfe":
            break
    encoding = "utf-16" if head[:_BOM_SIZE] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    yield from map(decoder.decode, itertools.chain([head], blocks))
    yield decoder.decode(b"", final=True)


def read_text(path: Path) -> str:
    try:
        return "".join(decode([path.read_bytes()]))
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
