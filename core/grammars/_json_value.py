"""Checking JSON as it arrives, and forwarding it as written."""

import json
import re
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

from callsift._call import Sink
from callsift._faults import Malformed, Truncated
from callsift._json_text import escape, escape_surrogates
from callsift._markers import markers
from callsift._source import CUT, ENDS, Reading, Source
from callsift.grammars._json_states import INSIDE, POP, STRING, State

_Stack: TypeAlias = "tuple[State, _Stack, int] | None"  # where to return, what is below, the depth

_STRING_TEXT = re.compile(r'(?:[^"\\\x00-\x1f\ud800-\udfff]++|\\["\\/bfnrt])*+').match
_NOTHING = markers()
_BULK_SIZE = 32  # with less text at hand, the value is unlikely to be all there


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


# Pairs, not dicts, so that a duplicate key cannot hide a deep value.
_decode = json.JSONDecoder(object_pairs_hook=tuple, parse_constant=_refuse_constant).raw_decode


class JsonScanner:
    """The position inside one JSON string or container, whose opening character has been read."""

    __slots__ = ("_deepest", "_depth", "_stack", "_state", "done")

    def __init__(self, opener: str, depth: int, deepest: int) -> None:
        self._state = INSIDE[opener]
        self._stack: _Stack = None
        self._depth, self._deepest = depth, deepest
        self.done = False

    def shortcut(self, text: str) -> str | None:
        """Step over `text` if it is valid as it stands and does not end the value."""
        state = self._state
        if state is STRING and '"' not in text and "\\" not in text and text.isprintable():
            return text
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
        return text

    def advance(self, text: str, pos: int, end: int) -> int:
        """Step over as much as is valid, and return where that ends: at the closer, if `done`."""
        while pos < end:
            if self._state is STRING:
                pos = _STRING_TEXT(text, pos, end).end()  # type: ignore[union-attr]
                if pos == end:
                    break
            step = self._state.get(text[pos])
            if type(step) is dict:
                self._state = step
            elif self.shortcut(text[pos]) is None:
                self.done = step is POP
                break
            pos += 1
        return pos

    def read(self, source: Source, sink: Sink) -> Reading[None]:
        """Write the rest of the value to `sink`, all but its closing character."""
        while True:
            start = source.pos
            source.pos = self.advance(source.text, start, source.end)
            if source.pos > start:
                sink.write(source.text[start : source.pos])
            if self.done:
                source.pos += 1
                return
            if source.pos == source.end:
                if source.over():
                    raise Truncated
                yield self.shortcut if sink.streams else None
                continue
            char = source.text[source.pos]
            if self._state is not STRING:
                if char in self._state:
                    source.nest(self._depth + 1)
                raise source.fault("valid JSON", (yield from source.follow(_NOTHING)))
            if char < " ":
                sink.repair("a JSON string holds a raw control character")
            sink.write(escape(char))
            source.pos += 1

    def pass_on(self, source: Source, say: Callable[[str], None]) -> Reading[None]:
        """Pass on the rest of the value untouched, for as long as it is valid."""
        while True:
            start = source.pos
            source.pos = self.advance(source.text, start, source.end) + self.done
            say(source.text[start : source.pos])
            if self.done or source.pos < source.end or source.over():
                return
            yield None


def read_json(source: Source, sink: Sink, depth: int) -> Reading[None]:
    """Forward the string or container that begins here, inside `depth` containers."""
    opener = source.text[source.pos]
    depth += opener != '"'
    source.nest(depth)
    if (whole := _read_bulk(source, depth)) is not None:
        sink.write(whole)
        return
    source.pos += 1
    sink.write(opener)
    yield from JsonScanner(opener, depth, source.limits.depth).read(source, sink)
    sink.write(source.text[source.pos - 1])


def read_json_arguments(source: Source, call: Sink) -> Reading[None]:
    """Forward a JSON object of arguments, or one that was encoded as a JSON string."""
    char = yield from source.skip_space()
    if char == '"':
        encoded = Sink()
        yield from read_json(source, encoded, 0)
        text = json.loads("".join(encoded.pieces)).strip() or "{}"
        call.repair("the arguments are encoded as a JSON string")
        if text[0] != "{" or not read_all(read_json_arguments, text, source, call):
            raise Malformed("expected a JSON object of arguments")
    elif char != "{":
        raise source.fault("a JSON object of arguments")
    elif (whole := _read_bulk(source, 1)) is not None:
        if not (inside := whole[1:-1]).isspace():
            call.write(inside)
    else:
        source.pos += 1
        mark = source.tell()
        if (yield from source.skip_space()) != "}":
            call.write(source.held(mark))
        yield from JsonScanner("{", 1, source.limits.depth).read(source, call)


def read_json_name(source: Source) -> Reading[str]:
    """Read the short string whose quote stands here, and return what it says."""
    quote = source.text[source.pos]
    source.pos += 1
    written = ""
    while True:
        text, marker = yield from source.header(markers(quote, "\\"), used=len(written))
        if marker in ENDS:
            raise Truncated
        written += text
        if marker == quote:
            break
        written += (sequence := (yield from source.ahead(2)))
        source.skip(sequence)
    source.pos += 1
    try:
        return str(json.loads(f'"{written}"')) if "\\" in written else written
    except ValueError:
        raise Malformed("expected valid JSON") from None


def read_all(
    reader: Callable[[Source, Sink], Reading[None]], text: str, outer: Source, sink: Sink
) -> bool:
    """Run a reader over text that is all there. Tell whether it read exactly that text."""
    source = Source(outer.limits, _NOTHING)
    source.push(text)
    source.ending = CUT
    source.hold()
    try:
        next(reader(source, sink), None)
    except (Malformed, Truncated):
        return False
    return source.pos == len(source.text)


def _read_bulk(source: Source, depth: int) -> str | None:
    """Take a value that is all there through the standard library's C decoder."""
    start = source.pos
    # A failure costs time in proportion to all the text at hand, so allow one for each delta.
    if source.end - start < _BULK_SIZE or source.bulk_failed_at == source.received:
        return None
    try:
        value, end = _decode(source.text, start)
    except (ValueError, RecursionError):
        source.bulk_failed_at = source.received
        return None
    if end > source.end or not _is_shallow(value, source.limits.depth - depth):
        source.bulk_failed_at = source.received
        return None
    source.pos = end
    return escape_surrogates(source.text[start:end])


def _is_shallow(value: Any, levels: int) -> bool:
    """Whether `value` surely has at most `levels` below it. Each pair counts as a level too."""
    level = [] if isinstance(value, str) else [value]
    for _ in range(levels + 1):
        level = [c for node in level for c in node if type(c) is tuple or type(c) is list]
        if not level:
            return True
    return False
