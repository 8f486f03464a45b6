"""Following the model's tokens beside what the back end makes of them.

    tokens     Hm.</think>On it.<tool_call>{"name": "dim",}</tool_call>
    sent       Hm.        On it.
    unsent                      <tool_call>{"name": "dim",}</tool_call>

Ollama leaves out the tokens that might begin a marker of reasoning. And it gives U+FFFD for each
byte of a character that is split over two tokens.
"""

import re
from contextlib import suppress
from functools import cache

import callsift
from callsift import Parser
from callsift.servers._wires.shapes import Json, text_at

_NOT_ASCII = rb"[\x80-\xff]+"


class SpelledText:
    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._unsent = bytearray()  # what the tokens spell after the last text that was sent
        self._count = 0
        self._has_reasoned = False
        self._has_answered = False
        self._is_astray = False  # some content was not in the tokens
        self._has_paused = False  # the latest piece had no tokens
        self._has_gap = False  # and more have come after such a one

    @property
    def size(self) -> int:
        return len(self._unsent)

    @property
    def unsent(self) -> str:
        self._skip_end_of_reasoning()
        return self._unsent.decode(errors="replace")

    def add(self, logprobs: list[Json], reasoning: str, content: str) -> None:
        """Take one piece: its tokens, and the text that the back end sent with them."""
        if logprobs and self._has_paused and self._unsent:
            self._has_gap = True
        self._has_paused = not logprobs
        self._count += len(logprobs)
        for entry in logprobs:
            self._unsent += _bytes_of(entry)
        if reasoning:
            self._has_reasoned = True
            if not self._pass(reasoning):
                self._unsent.clear()
        if content:
            self._skip_end_of_reasoning()
            self._has_answered = True
            self._is_astray |= not self._pass(content)

    def doubt(self, used: int | None) -> str:
        """Say why the unsent text may not be the model's, who wrote `used` tokens in all."""
        if used is None or self._has_reasoned:
            is_short = self._has_gap
        else:
            is_short = self._count < used - 1  # the token that ends a turn has no logprob
        if is_short or not self._count:
            return "its logprobs lack tokens"
        if self._is_astray:
            return "its logprobs do not spell the text that it sent"
        if "\ufffd" in self.unsent:
            return "its logprobs have lost the bytes of a character"
        return ""

    def _pass(self, text: str) -> bool:
        """Drop the unsent text up to the end of this, and tell whether it was there."""
        end = _end_of(text.encode(errors="replace"), self._unsent)
        if end is None:
            return False
        del self._unsent[:end]
        self._has_gap = False
        return True

    def _skip_end_of_reasoning(self) -> None:
        if self._has_reasoned and not self._has_answered:
            closers = _closers(self._parser.reasoning_markers[1]).match(self._unsent)
            del self._unsent[: closers.end() if closers else 0]


def _bytes_of(entry: Json) -> bytes:
    given = entry.get("bytes")
    if given and isinstance(given, list):
        with suppress(TypeError, ValueError):
            return bytes(given)
    return text_at(entry, "token").encode(errors="replace")


def _end_of(text: bytes, spelled: bytearray) -> int | None:
    """A back end trims whitespace, and skips the markup before a text."""
    if spelled.startswith(text):
        return len(text)
    words = text.strip()
    if not words:
        return 0
    start = len(spelled) - len(spelled.lstrip())
    if not spelled.startswith(words, start):
        start = spelled.rfind(words)
    if start >= 0:
        end = start + len(words)
    else:
        pattern = _NOT_ASCII.join(map(re.escape, re.split(_NOT_ASCII, words)))
        found = re.search(pattern, spelled)
        if found is None:
            return None
        end = found.end()
    trailing = text[len(text.rstrip()) :]
    return end + len(trailing) if spelled.startswith(trailing, end) else end


@cache
def _closers(own: tuple[str, ...]) -> re.Pattern[bytes]:
    """The back end has split the reasoning off, whether or not the parser knows its style."""
    closers = [*own]
    for name in ("any", "gpt-oss"):
        closers += callsift.load(name).reasoning_markers[1]
    return re.compile(rb"(?:\s*(?:%b))+" % b"|".join(re.escape(one.encode()) for one in closers))
