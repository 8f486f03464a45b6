"""Writing text as JSON that encodes as UTF-8."""

import re
from json.encoder import encode_basestring

_SURROGATE = re.compile("[\ud800-\udfff]")

_HIGH, _LOW = r"\\u[dD][89abAB][0-9a-fA-F]{2}", r"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPES = re.compile(
    rf"(?P<waiting>{_HIGH}(?:\\(?:u\w{{0,3}})?)?\Z)|{_HIGH}{_LOW}|(?P<lone>{_HIGH}|{_LOW})|\\."
)


def without_lone_surrogates(json: str) -> str:
    """Drop half a pair at the end of unfinished JSON, and replace any other half with U+FFFD."""

    def replacement(found: re.Match[str]) -> str:
        return "" if found["waiting"] else "\ufffd" if found["lone"] else found[0]

    return _ESCAPES.sub(replacement, json) if "\\u" in json else json


def escape_surrogates(json: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot carry."""
    if json.isascii():
        return json
    return _SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", json)


def quote(text: str) -> str:
    """Return `text` as a JSON string."""
    return encode_basestring(text) if text.isascii() else escape_surrogates(encode_basestring(text))


def escape(text: str) -> str:
    """Return `text` as a piece of a JSON string."""
    json = encode_basestring(text)[1:-1]
    return json if text.isascii() else escape_surrogates(json)
