"""Reading arguments that are all at hand in one go, if they are *plain*.

Plain arguments are written exactly as the form says, and nothing in them could be markup. So they
have one reading, need no repair, and give just the JSON that the grammar's reader would. Anything
else gives None here, and is left to that reader. This file has JSON, and what all notations share.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from callsift._declare.shape import Shape
from callsift._text.json_text import escape_surrogates
from callsift._tools.tools import Tools
from callsift.grammars._values.json import end_of_json

PLAIN_DEPTH = 16  # levels of nesting
SCHEMA_START = r"""\{\s*["']type["']\s*:\s*["']object["']\s*,\s*["'](?:properties|required)["']"""

_looks_like_a_schema = re.compile(SCHEMA_START).match
_WORD_CHARACTER = "[A-Za-z0-9_-]"


def plain_word(markers: Iterable[str]) -> str:
    """Return the pattern of a name or a key, such as `get_time`, in which no marker begins."""
    words = sorted(re.escape(one) for one in markers if re.match(_WORD_CHARACTER, one))
    if words:
        character = f"(?:(?!{'|'.join(words)}){_WORD_CHARACTER})"
    else:
        character = _WORD_CHARACTER
    return f"(?=[A-Za-z_]){character}{{1,64}}"


def plain_character(markers: Iterable[str]) -> str:
    """Return the pattern of a character with which no marker begins."""
    return f"[^{re.escape(''.join(sorted({marker[0] for marker in markers})))}]"


def spells_no_marker(around: Shape, hole: str, markers: Iterable[str]) -> Callable[[str], bool]:
    """Return a test of a word for a hole. In `<$name>`, the name `think` would spell `<think>`."""
    markers, blanks = tuple(markers), dict.fromkeys(around.holes, "\0")

    def counts(word: str) -> list[int]:
        return list(map(around.fill(**blanks | {hole: word}).count, markers))

    return lru_cache(maxsize=256)(lambda word: counts(word) == counts("\0"))


class PlainArguments:
    """What a grammar's `$arguments` look like when they are plain."""

    closer = ""
    """What they always end with."""

    def read(self, text: str, start: int, tools: Tools, name: str) -> tuple[str, int] | None:
        """Return the JSON object for the arguments at `start`, and where they end."""
        raise NotImplementedError

    def size(self, text: str) -> int:
        """Return about how long the JSON for unfinished arguments is, erring towards more."""
        return len(text)


class PlainJson(PlainArguments):
    """Valid JSON is plain, as its strings have escapes."""

    closer = "}"

    def read(self, text: str, start: int, tools: Tools, name: str) -> tuple[str, int] | None:
        if not text.startswith("{", start) or _looks_like_a_schema(text, start):
            return None
        end = end_of_json(text, start, PLAIN_DEPTH)
        if not end:
            return None
        is_empty = text[start + 1 : end - 1].isspace()
        return "{}" if is_empty else escape_surrogates(text[start:end]), end
