r"""Reading a JSON string in which the model did not double a backslash, as in `"\d+\.\d+"`.

An invalid escape has one reading: its backslash is meant. That makes any `\n` or `\t` in the same
string doubtful, as in `"C:\data\new"`, so such a string stays malformed.

In a declared key, as in `"fade\_ms"`, the backslash is rather Markdown's.
"""

import re

import regex

from callsift._text import repairs
from callsift._text.faults import Malformed, Truncated
from callsift._text.json_text import JSON_STRING, escape
from callsift._text.markers import markers
from callsift._text.sink import Sink
from callsift._text.source import ENDS, Reading, Source

_LETTERS = "bfnrtu"
_STOPS = markers('"', "\\")
# Whole strings and what stands between them, then an open one with no letter after a backslash.
_ENDS_IN_A_PLAIN_STRING = re.compile(
    rf'(?:[^"]*+{JSON_STRING})*+[^"]*+"(?:[^"\\]++|\\[^{_LETTERS}])*+\\', re.DOTALL
).fullmatch
_START_OF_A_KEY = re.compile(r'"([\w.-]++\\)\Z').search
_REST_OF_A_KEY = regex.compile(r'_(?:[\w.-]|\\_)*+"\s*+:')
_LONGEST_KEY = 128
_TWO_READINGS = "expected a string's escapes to be all valid, or all meant as backslashes"


def read_with_backslashes(source: Source, sink: Sink, outside: int) -> Reading[None]:
    """Read from just after an invalid escape's backslash up to the string's closing quote.

    `outside` is an earlier place that lies in no string.
    """

    def write(text: str) -> None:
        sink.write(escape(text))

    def fast_path(delta: str) -> str | None:
        if not _STOPS.firsts.isdisjoint(delta):
            return None
        return escape(delta)

    if (yield from _read_markdown_key(source, sink, outside)):
        return
    if not _ENDS_IN_A_PLAIN_STRING(source.held(outside)):
        raise Malformed(_TWO_READINGS)
    sink.repair(repairs.INVALID_ESCAPE)
    sink.write("\\")
    while True:
        found = yield from source.scan(_STOPS, write, fast_path if sink.streams else None)
        if found == '"':
            return
        if found in ENDS:
            raise Truncated
        pair = yield from source.ahead(2)
        if len(pair) < 2:
            raise Truncated
        if pair[1] in _LETTERS:
            raise Malformed(_TWO_READINGS)
        if pair[1] in '"\\/':  # a valid escape
            source.skip(pair)
            sink.write(pair)
        else:
            source.skip("\\")
            sink.write("\\\\")


def _read_markdown_key(source: Source, sink: Sink, outside: int) -> Reading[bool]:
    start = _START_OF_A_KEY(source.held(max(outside, source.tell() - _LONGEST_KEY)))
    if not (start and (found := (yield from source.match(_REST_OF_A_KEY)))):
        return False
    rest = found.partition('"')[0]
    if not sink.means_plain_key(start[1] + rest):
        return False
    sink.repair(repairs.MARKDOWN_KEY)
    sink.write("u005f" + rest[1:].replace("\\_", "_"))  # the first backslash may have gone out
    source.skip(rest)
    return True
