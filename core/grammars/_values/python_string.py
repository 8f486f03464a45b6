"""Reading a Python string literal as a JSON string. Nothing is evaluated.

Models forget to escape the string's own quote. That is repaired where it has one reading: in a
word, or in a pair that opens and closes. Any other may be the string's real end:

    'it's'    "print("hi")"             repaired
    'hall, mode='eco'    'a' or 'b'     malformed
"""

import re
import sys
import unicodedata

import regex

from callsift._text import repairs
from callsift._text.faults import Malformed, Truncated
from callsift._text.json_text import escape
from callsift._text.markers import markers
from callsift._text.sink import Sink
from callsift._text.source import ENDS, Reading, Source

QUOTES = ("'", '"')
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v", "\n": ""}
_ESCAPES |= {char: char for char in "\\'\""}
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_HEX = re.compile("[0-9a-fA-F]*").match
_OCTAL = re.compile("[0-7]*").match
_BEFORE_AN_OPENER = "([{=:,"
_BRACE = markers("}")


def read_string(
    source: Source, sink: Sink, follower: regex.Pattern[str], prefix: str = ""
) -> Reading[None]:
    """Read the literal whose quote stands here. A quote closes it only if `follower` comes next."""
    quote = source.text[source.pos]
    if (yield from source.peek(markers(quote * 3))) == quote * 3:
        quote *= 3
    source.skip(quote)
    stops = markers(quote, "\\", *("{}" if "f" in prefix else ""))
    firsts = stops.firsts

    def fast_path(delta: str) -> str | None:
        if not firsts.isdisjoint(delta):
            return None
        return escape(delta)

    def write(text: str) -> None:
        sink.write(escape(text))

    sink.write('"')
    in_inner_quotes = False
    while True:
        marker = yield from source.scan(stops, write, fast_path if sink.streams else None)
        if marker in ENDS:
            raise Truncated
        source.skip(marker)
        if marker == quote:
            if len(quote) == 3:
                break
            before, after = source.held(source.tell() - 2)[0], (yield from source.ahead(1))
            is_end = yield from source.sees(follower)
            if not in_inner_quotes and (is_end or after == ")"):  # unlike `"f("x") + 1"`
                break
            if not (quote == "'" and before.isalpha() and after.isalpha() and not in_inner_quotes):
                is_placed = _closes if in_inner_quotes else _opens
                if after and (is_end or not is_placed(before, after)):
                    raise Malformed("expected a string's inner quotes to be escaped")
                in_inner_quotes = not in_inner_quotes
            sink.repair(repairs.UNESCAPED_QUOTE)
            write(quote)
        elif marker != "\\":
            if (yield from source.ahead(1)) != marker:
                raise source.fault("a literal, not an f-string with fields")
            source.skip(marker)
            write(marker)
        elif "r" in prefix:
            char = yield from source.ahead(1)
            source.skip(char)
            write(marker + char)
        else:
            sink.write((yield from _read_escape(source)))
    sink.write('"')


def _opens(before: str, after: str) -> bool:
    """Whether a quote between these two characters is placed as an opening one is."""
    if before.isspace():
        return not after.isspace()
    return before in _BEFORE_AN_OPENER or after.isalnum()


def _closes(before: str, after: str) -> bool:
    return not (after.isalnum() and (before in _BEFORE_AN_OPENER or before.isspace()))


def _read_escape(source: Source) -> Reading[str]:
    """Read what follows a backslash, and return it as a piece of a JSON string."""
    char = yield from source.ahead(1)
    if char in _ESCAPES:
        source.skip(char)
        return escape(_ESCAPES[char])
    size = _HEX_DIGITS.get(char)
    if size:
        source.skip(char)
        code = _HEX((yield from source.ahead(size)))[0]  # type: ignore[index]
        source.skip(code)
        if len(code) < size or int(code, 16) > sys.maxunicode:
            raise source.fault("a valid escape")
        if char == "u":
            return f"\\u{code}"
        return escape(chr(int(code, 16)))
    if char.isdigit() and (code := _OCTAL((yield from source.ahead(3)))[0]):  # type: ignore[index]
        source.skip(code)
        return escape(chr(int(code, 8)))
    if char == "N" and (yield from source.ahead(2)) == "N{":
        source.skip("N{")
        name, marker = yield from source.header(_BRACE)
        if marker in ENDS:
            raise Truncated
        source.skip(marker)
        try:
            return escape(unicodedata.lookup(name))
        except (KeyError, ValueError):
            raise Malformed("expected a valid escape") from None
    return "\\\\"  # Python keeps the backslash of an unknown escape
