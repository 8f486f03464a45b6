"""Checking JSON character by character, as it arrives.

Valid text is passed on just as it was written, so nothing is decoded or built. All that is kept is
a state from `json_states`, and a stack with an entry for each container that is open. After
`{"a": [1,` the state wants a value, and the stack returns to an array and then to an object.

A comma is held back until the next value begins, as it is dropped if a closing bracket comes first.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from callsift._text import repairs
from callsift._text.faults import Truncated
from callsift._text.json_slips import read_with_backslashes
from callsift._text.json_states import ESCAPE, INSIDE, NEXT_ITEM, NEXT_KEY, POP, STRING, State
from callsift._text.json_text import escape
from callsift._text.markers import markers
from callsift._text.sink import Sink
from callsift._text.source import Reading, Source

_Stack: TypeAlias = "tuple[State, _Stack, int] | None"  # where to return, what is below, the depth
ReadLiteral: TypeAlias = Callable[[Source, Sink, int], Reading[None]]
"""Reads the literal that stands here, inside so many containers, and writes it as JSON."""

_PYTHON_VALUES = "'(TFN"  # the first characters of those that are no JSON
_STRING_TEXT = re.compile(r'(?:[^"\\\x00-\x1f\ud800-\udfff]++|\\["\\/bfnrt])*+')
_LONGEST_TOKEN = 16  # characters; on more, a pattern is faster than the table
_CLOSERS = {'"': '"', "{": "}", "[": "]"}
_NOTHING = markers()
_MOST_SPACE = 256  # after a comma, that gathers delta by delta


class JsonScanner:
    """The position inside one JSON string or container, whose opening character has been read."""

    __slots__ = ("_closer", "_comma", "_deepest", "_depth", "_stack", "_state", "done")

    def __init__(self, opener: str, depth: int, deepest: int) -> None:
        self._state, self._closer = INSIDE[opener], _CLOSERS[opener]
        self._stack: _Stack = None
        self._depth, self._deepest = depth, deepest
        self._comma = ""  # with the whitespace after it, while it is held back
        self.done = False

    def fast_path(self, text: str) -> str | None:
        """Step over `text` if it is valid as it stands and does not end the value.

        Return what can be written.
        """
        state = self._state
        if state is STRING:
            if '"' not in text and "\\" not in text and text.isprintable():
                return text
            if len(text) > _LONGEST_TOKEN and _STRING_TEXT.fullmatch(text):
                return text
        comma = self._comma
        if comma and len(comma) > _MOST_SPACE:
            return None
        # For the few characters of a token, this loop is faster than any pattern.
        stack, depth = self._stack, self._depth
        for char in text:
            step = state.get(char)
            if type(step) is dict:
                state = step
            elif step is POP:
                if stack is None:
                    return None
                state, stack, depth = stack
            elif step is not None:
                state, stack, depth = step[0], (step[1], stack, depth), depth + step[2]
                if depth > self._deepest:
                    return None
            elif state is not STRING or char < " " or "\ud800" <= char <= "\udfff":
                return None
        self._state, self._stack, self._depth = state, stack, depth
        if state is NEXT_KEY or state is NEXT_ITEM:
            text, mark, space = (comma + text).rpartition(",")
            self._comma = mark + space
        elif comma:
            text, self._comma = comma + text, ""
        return text

    def advance(self, text: str, pos: int, end: int) -> int:
        """Step over as much as is valid, and return where that ends: at the closer, if `done`."""
        while pos < end:
            if self._state is STRING:
                pos = _STRING_TEXT.match(text, pos, end).end()  # type: ignore[union-attr]
                if pos == end:
                    break
            step = self._state.get(text[pos])
            if type(step) is dict:
                self._state = step
            elif self.fast_path(text[pos]) is None:
                self.done = step is POP
                break
            pos += 1
        return pos

    def read(
        self, source: Source, sink: Sink, *, mends: bool = False, python: ReadLiteral | None = None
    ) -> Reading[None]:
        """Write the rest of the value to `sink`, all but its closing character.

        If it `mends`, a trailing comma and an invalid escape are repaired. Keys and values that are
        written as in Python go to that reader.
        """
        outside = source.tell() - 1
        while True:
            start, comma, self._comma = source.tell(), self._comma, ""
            if len(comma) > _MOST_SPACE:
                yield from source.skip_space()
            source.pos = self.advance(source.text, source.pos, source.end)
            text, state = comma + source.held(start), self._state
            if state is NEXT_KEY or state is NEXT_ITEM:
                text, mark, space = text.rpartition(",")
                self._comma = mark + space
            if text:
                sink.write(text)
            if self.done:
                source.pos += 1
                return
            if source.pos == source.end:
                if source.over():
                    raise Truncated
                source.value_ends_with = self._closer
                yield self.fast_path if sink.streams else None
                continue
            char = source.text[source.pos]
            if state is STRING:
                if char < " ":
                    sink.repair(repairs.RAW_CONTROL)
                sink.write(escape(char))
                source.pos += 1
            elif mends and state is ESCAPE:
                yield from read_with_backslashes(source, sink, outside)
                self._state, outside = STRING, source.tell() + 1
            elif python and char in (_PYTHON_VALUES if "{" in state else "'") and '"' in state:
                sink.write(self._comma)
                yield from python(source, sink, self._depth)
                self._state, self._comma, outside = state['"'][1], "", source.tell()
            elif mends and self._comma and char == ("}" if state is NEXT_KEY else "]"):
                sink.repair(repairs.TRAILING_COMMA)
                sink.write(self._comma[1:])
                self._state, self._comma = INSIDE["{" if state is NEXT_KEY else "["], ""
            else:
                if char in state:
                    source.nest(self._depth + 1)
                raise source.fault("valid JSON", (yield from source.follow(_NOTHING)))

    def pass_on(
        self, source: Source, say: Callable[[str], None], settle: Callable[[str], str]
    ) -> Reading[None]:
        """Pass on the value from its opening character, untouched, for as long as it is valid."""

        def fast_path(delta: str) -> str | None:
            if self.fast_path(delta) is None:
                return None
            return settle(delta)

        start, source.pos = source.pos, source.pos + 1
        while True:
            source.pos = self.advance(source.text, source.pos, source.end)
            if self.done:  # at the closer
                source.pos += 1
            say(source.text[start : source.pos])
            if self.done or source.pos < source.end or source.over():
                return
            yield fast_path
            start, self._comma = source.pos, ""
