"""The strings of JSON: their patterns, and writing text as one that encodes as UTF-8."""

import re
from json.encoder import encode_basestring

SURROGATE = re.compile("[\ud800-\udfff]")
INSIDE_A_STRING = r'(?:[^"\\]++|\\.)*+'
JSON_STRING = f'"{INSIDE_A_STRING}"'
# The first half of a surrogate pair waits to see whether the second follows.
WHOLE_ESCAPES = re.compile(
    r'(?:[^"\\]++|\\[^u]|\\u(?![dD][89abAB]\w\w(?:\\(?:u\w{0,3})?)?\Z)\w{4})*+'
).match
"""Matches as much of the inside of a JSON string as can be decoded."""


def escape_surrogates(json: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot carry."""
    if json.isascii():
        return json
    return SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", json)


def quote(text: str) -> str:
    """Return `text` as a JSON string."""
    if text.isascii():
        return encode_basestring(text)
    return escape_surrogates(encode_basestring(text))


def escape(text: str) -> str:
    """Return `text` as a piece of a JSON string."""
    json = encode_basestring(text)[1:-1]
    if text.isascii():
        return json
    return escape_surrogates(json)
