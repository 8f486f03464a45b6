"""Making up messages, from a seed."""

import json
from collections.abc import Sequence
from random import Random
from typing import Any

from callsift import Message, ToolCall

_NAMES = ("dim", "get_weather", "fs.read-file", "_mcp__Search2")
_KEYS = ("room", "name", "arguments", "type", "from", "dry-run", "a.b", "my key", "都市", "Z9")
_PIECES = (
    *("den", "two words", "007", "-1.5", "null", "true", "None", '{"a": 1}', "[1, 2]", "é漢🙂"),
    *('"', "'", "\\", "\\n", "\n", "\n\n", "\r\n", " ", "\t", "\x00", "\u2028", "$name", "&amp;"),
    *("a < b", ">", "{", "}", "[", "]", "(", ")", ",", ":", "=", "`", "```"),
)
_SCALARS = (0, -7, 40, 10**30, 1.5, 2.0, -2e-9, 1e300, True, False, None)
_WORDS = ("too", "bright", "a < b", "{x}", "[1]", "é漢🙂", "it's", "line\nbreak", "\\", "$5")
_DEEPEST = 3


class MessageMaker:
    """Makes messages that any format must hold, or with `markers`, that it may have to refuse."""

    def __init__(self, random: Random, markers: Sequence[str] = ()) -> None:
        self._random = random
        self._pieces = _PIECES + tuple(random.choices(markers, k=len(_PIECES)) if markers else ())
        self._is_awkward = bool(markers)

    def message(self, *, calls: bool, reasoning: bool) -> Message:
        random = self._random
        count = random.choice((0, 1, 1, 1, 2, 3))
        names = random.sample(_NAMES, count if calls else 0)
        made = [ToolCall("", name, json.dumps(self._object(0))) for name in names]
        content = self._prose() if not made or random.random() < 0.4 else None
        thought = self._prose() if reasoning and random.random() < 0.5 else None
        return Message(content, thought, made, "tool_calls" if made else "stop", [])

    def _prose(self) -> str:
        if self._is_awkward and self._random.random() < 0.2:
            return self._string() or "Hm."
        return " ".join(["Well", *self._random.choices(_WORDS, k=self._random.randrange(5)), "so."])

    def _string(self) -> str:
        return "".join(self._random.choices(self._pieces, k=self._random.randrange(5)))

    def _object(self, depth: int) -> dict[str, Any]:
        keys = self._random.sample(_KEYS, self._random.randrange(4))
        if self._is_awkward and self._random.random() < 0.1:
            keys.append(self._string())
        return {key: self._value(depth + 1) for key in keys}

    def _value(self, depth: int) -> Any:
        match self._random.randrange(5 if depth < _DEEPEST else 3):
            case 0 | 1:
                return self._string()
            case 2:
                return self._random.choice(_SCALARS)
            case 3:
                return [self._value(depth + 1) for _ in range(self._random.randrange(4))]
            case _:
                return self._object(depth)
