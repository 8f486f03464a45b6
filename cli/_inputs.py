"""The files that the commands read."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from callsift._text.files import decode
from callsift._tools.history import read_history
from callsift._tools.shapes import functions_in

_BLOCK_SIZE = 1 << 16
_NOT_TEXT = {  # by how each begins
    b"\x1f\x8b": "compressed with gzip; pipe it in with `gzip -dc FILE |`",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it in with `zstd -dc FILE |`",
    b"PAR1\x15": "a Parquet file; save it as JSON Lines first, as `datasets` does with `to_json`",
}
_FENCED = re.compile(r"^ *(?:```|~~~).*\n((?s:.*?))^ *(?:```|~~~)", re.MULTILINE).search
_STRING = r'("(?:[^"\\\n]++|\\.)*+"?)'  # matched first, so that nothing inside one is touched
_COMMENT = re.compile(rf"{_STRING}|(?://|#).*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")


def arriving_text(
    name: str, errors: str = "strict", on_read: Callable[[int], object] = int
) -> Iterator[str]:
    """Yield a file's text, or standard input's for `-`, as soon as it is there."""
    file: Any
    shown = "standard input" if name == "-" else name
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:

        def blocks() -> Iterator[bytes]:
            block = file.read1(_BLOCK_SIZE)
            for start, what in _NOT_TEXT.items():
                if block.startswith(start):
                    raise ValueError(f"{shown} is {what}")
            while block:
                on_read(len(block))
                yield block
                block = file.read1(_BLOCK_SIZE)

        try:
            yield from decode(blocks(), errors)
        except UnicodeError:
            raise ValueError(f"{shown} is not UTF-8 text") from None


def whole_text(name: str) -> str:
    return "".join(arriving_text(name))


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not valid JSON: {error}") from None


def read_tools(name: str) -> list[Any]:
    """Such a file is often pasted from a page, with its fence, comments and trailing commas."""
    text = whole_text(name)
    if fenced := _FENCED(text):
        if _FENCED(text, fenced.end()):
            raise ValueError(f"{name} has several code fences; keep only the one with the tools")
        text = "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1]  # so that lines keep numbers
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    return tools_in(parse_json(text, name), name)


def tools_in(value: Any, name: str) -> list[Any]:
    """Take a list of tools, one tool, or a whole request body."""
    if isinstance(value, dict):
        key = next((key for key in ("tools", "functions") if key in value), None)
        is_request = key or "messages" in value or "input" in value
        if is_request:
            listed = value.get(key) or []
            value = listed + read_history(value).tools if isinstance(listed, list) else listed
        else:
            value = [value]
    if not isinstance(value, list):
        raise ValueError(f"{name} must hold a list of tools, one tool, or a request with tools")
    for position, tool in enumerate(value, 1):
        if not all(identity.name for identity, _ in functions_in(tool)):
            raise ValueError(f"{name}: tool {position} has no name")
    return value
