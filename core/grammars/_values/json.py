"""Reading JSON values, and forwarding them as written.

A value that is all there is checked in one go by the standard library's C decoder. One that is
still arriving, or that the decoder refuses, goes through the scanner, which finds the fault.
"""

from collections.abc import Callable
from typing import Any

from callsift._limits import Limits
from callsift._text import repairs
from callsift._text.faults import Malformed, Truncated
from callsift._text.json_scanner import JsonScanner
from callsift._text.json_text import escape_surrogates
from callsift._text.json_values import decoder, loads
from callsift._text.markers import markers
from callsift._text.sink import Sink
from callsift._text.source import CUT, ENDS, Reading, Source
from callsift.grammars._interface import PluginCall, PluginSource
from callsift.grammars._values.encoded import read_encoded
from callsift.grammars._values.python import read_dict_members, read_literal

_NOTHING = markers()
_BULK_SIZE = 32  # with less text at hand, the value is unlikely to be all there
_COUNTED_SIZE = 512  # in less text, counting brackets is the quickest way to bound the depth


# Pairs, not dicts, so that a duplicate key cannot hide a deep value. Numbers stay the C decoder's.
_decode = decoder(object_pairs_hook=tuple, parse_int=int, parse_float=float).raw_decode


def read_json(source: Source, sink: Sink, depth: int) -> Reading[None]:
    """Forward the string or container that begins here, inside `depth` containers."""
    opener = source.text[source.pos]
    depth += opener != '"'
    source.nest(depth)
    whole = _read_bulk(source, depth)
    if whole is not None:
        sink.write(whole)
        return
    source.pos += 1
    sink.write(opener)
    yield from JsonScanner(opener, depth, source.limits.depth).read(source, sink)
    sink.write(source.text[source.pos - 1])


def read_json_arguments(source: PluginSource, call: PluginCall | Sink) -> Reading[None]:
    """Forward a JSON object of arguments, or one that was encoded as a JSON string."""
    assert isinstance(source, Source) and isinstance(call, Sink)
    if (yield from source.skip_space()) == '"':
        call.repair(repairs.ENCODED_ARGUMENTS)
    yield from read_object_or_string(source, call)


def read_object_or_string(source: Source, call: Sink) -> Reading[None]:
    """Like `read_json_arguments`, for a format in which the string is no deviation."""
    char = yield from source.skip_space()
    if char == '"':
        yield from read_encoded(source, call, lambda inner: _read_decoded(inner, call))
    elif char != "{":
        raise source.fault("a JSON object of arguments")
    elif (whole := _read_bulk(source, 1)) is not None:
        inside = whole[1:-1]
        if not inside.isspace():
            call.write(inside)
    else:
        source.pos += 1
        mark = source.tell()
        char = yield from source.skip_space()
        if char == "'":  # then its other strings have Python's escapes too
            call.repair(repairs.PYTHON_DICT)
            yield from read_dict_members(source, call, 1)
            return
        if char != "}":
            call.write(source.held(mark))
        scanner = JsonScanner("{", 1, source.limits.depth)
        yield from scanner.read(source, call, mends=True, python=_read_python)


def _read_python(source: Source, sink: Sink, depth: int) -> Reading[None]:
    yield from read_literal(source, sink, depth)
    sink.repair(repairs.PYTHON_LITERAL)


def _read_decoded(source: Source, call: Sink) -> Reading[None]:
    """Read all of a decoded string: one object, or nothing for no arguments."""
    if (yield from source.skip_space()) == "{":
        yield from read_object_or_string(source, call)
    if (yield from source.skip_space()):
        raise Malformed("expected a JSON object of arguments")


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
        sequence = yield from source.ahead(2)
        written += sequence
        source.skip(sequence)
    source.pos += 1
    try:
        if "\\" not in written:
            return written
        return str(loads(f'"{written}"'))
    except ValueError:
        raise Malformed("expected valid JSON") from None


def read_all(
    reader: Callable[[Source, Sink], Reading[None]], text: str, limits: Limits, sink: Sink
) -> bool:
    """Run a reader over text that is all there. Tell whether it read exactly that text."""
    source = Source(limits, _NOTHING)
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
    end = end_of_json(source.text, start, source.limits.depth - depth)
    if not 0 < end <= source.end:
        source.bulk_failed_at = source.received
        return None
    source.pos = end
    return escape_surrogates(source.text[start:end])


def end_of_json(text: str, start: int, levels: int) -> int:
    """Return where the value at `start` ends, or 0 if it is invalid or may have too many levels."""
    try:
        value, end = _decode(text, start)
    except (ValueError, RecursionError):
        return 0
    if end - start < _COUNTED_SIZE:
        if text.count("{", start, end) + text.count("[", start, end) <= levels:
            return end
    if _is_shallow(value, levels):
        return end
    return 0


def _is_shallow(value: Any, levels: int) -> bool:
    """Whether `value` surely has at most `levels` below it. Each pair counts as a level too."""
    level = [] if isinstance(value, str) else [value]
    for _ in range(levels + 1):
        level = [c for node in level for c in node if type(c) is tuple or type(c) is list]
        if not level:
            return True
    return False
