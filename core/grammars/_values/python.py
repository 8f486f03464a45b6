"""Reading a Python literal as JSON, as it arrives. Nothing is evaluated.

{'on': True, 'rgb': (255, 0, 0x10)}   becomes   {"on": true, "rgb": [255, 0, 16]}
"""

import re

import regex

from callsift._text.json_text import quote
from callsift._text.markers import markers
from callsift._text.sink import Sink
from callsift._text.source import Reading, Source
from callsift.grammars._values.nesting import descend, unnest
from callsift.grammars._values.python_string import QUOTES, read_string

KEYWORDS = {"true": "true", "false": "false", "null": "null"}
KEYWORDS |= {"True": "true", "False": "false", "None": "null"}
JSON_NUMBER_PATTERN = r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?"
JSON_NUMBER = re.compile(JSON_NUMBER_PATTERN).fullmatch

# What no string goes on with: an operator, a method or another string. These are refused later.
EXPRESSION = r"""\s*[+%*]|\.\w+\(|\s+(?:["']|if\s)"""
NESTED_FOLLOWER = regex.compile(rf"\s*[,:\])}}]|{EXPRESSION}")

_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
_DECIMAL = re.compile(rf"([+-]?)({_DIGITS})?(\.(?:{_DIGITS})?)?([eE][+-]?{_DIGITS})?").fullmatch
_RADIX = re.compile(r"[+-]?0[xXoObB]\w{1,1000}", re.ASCII).fullmatch
_WORD_ENDS = markers(*" \t\r\n,:()[]{}<'\"")
_STRING_PREFIXES = ("r", "u", "f", "rf", "fr")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_NOTHING = markers()


def read_literal(
    source: Source, sink: Sink, depth: int = 1, follower: regex.Pattern[str] = NESTED_FOLLOWER
) -> Reading[None]:
    """Read one literal that stands inside `depth` containers. JSON's keywords count too."""
    return unnest(_read_literal(source, sink, depth, follower))


def read_dict_members(source: Source, sink: Sink, depth: int) -> Reading[None]:
    """Read from just after a dict's opening brace through its closing brace."""
    return unnest(_read_dict_members(source, sink, depth))


def _read_literal(
    source: Source, sink: Sink, depth: int, follower: regex.Pattern[str] = NESTED_FOLLOWER
) -> Reading[None]:
    char = yield from source.skip_space()
    if char in QUOTES:
        yield from read_string(source, sink, follower)
    elif char in _CLOSERS:
        source.nest(depth + 1)
        source.pos += 1
        yield from descend(_read_container(source, sink, depth + 1, _CLOSERS[char]))
    else:
        word, marker = yield from source.word(_WORD_ENDS)
        if marker in QUOTES and word.lower() in _STRING_PREFIXES:
            yield from read_string(source, sink, follower, word.lower())
        elif (value := scalar(word)) is not None:
            sink.write(value)
        else:
            raise source.fault("a literal", marker)


def _read_dict_members(
    source: Source, sink: Sink, depth: int, first: Sink | None = None
) -> Reading[None]:
    """Read through a dict's closing brace, from its start or from just after its `first` key."""
    separator = ""
    while first or (yield from source.skip_space()) != "}":
        key, first = first, None
        if key is None:
            yield from _read_literal(source, key := Sink(), depth)
        text = "".join(key.pieces)
        if (yield from source.skip_space()) != ":" or text[0] in "[{":
            raise source.fault("a key and a colon")
        source.pos += 1
        sink.write(f"{separator}{text if text[0] == chr(34) else quote(text)}: ")
        yield from _read_literal(source, sink, depth)
        yield from read_comma(source, "}")
        separator = ", "
    source.pos += 1


def read_comma(source: Source, closer: str) -> Reading[bool]:
    """Step over the comma after a value. Return False if `closer` stands there instead."""
    char = yield from source.skip_space()
    if char == ",":
        source.pos += 1
    elif char != closer:
        raise source.fault(f"',' or {closer!r}", (yield from source.follow(_NOTHING)))
    return char == ","


def scalar(word: str) -> str | None:
    """Return the JSON for a keyword or a number, keeping every digit."""
    if word in KEYWORDS:
        return KEYWORDS[word]
    if JSON_NUMBER(word):
        return word
    if _RADIX(word):
        try:
            return str(int(word, 0))
        except ValueError:
            return None
    found = _DECIMAL(word)
    if not found or not (found[2] or len(found[3] or "") > 1):
        return None
    sign, integer, fraction, exponent = (part.replace("_", "") for part in found.groups(""))
    if fraction == ".":
        fraction = ".0"
    return sign.strip("+") + (integer.lstrip("0") or "0") + fraction + exponent


def _read_container(source: Source, sink: Sink, depth: int, closer: str) -> Reading[None]:
    if (yield from source.skip_space()) == closer:
        source.pos += 1
        sink.write("{}" if closer == "}" else "[]")
        return
    if closer == "]":
        sink.write("[")
        yield from _read_literal(source, sink, depth)
    else:  # only what follows the first value tells a dict from a set, or a tuple from brackets
        yield from _read_literal(source, first := Sink(), depth)
        for message in first.repairs:
            sink.repair(message)
        char = yield from source.skip_space()
        if closer == "}" and char == ":":
            sink.write("{")
            yield from _read_dict_members(source, sink, depth, first)
            sink.write("}")
            return
        if char == closer == ")":
            source.pos += 1
            sink.write("".join(first.pieces))
            return
        sink.write("[" + "".join(first.pieces))
    while (yield from read_comma(source, closer)) and (yield from source.skip_space()) != closer:
        sink.write(", ")
        yield from _read_literal(source, sink, depth)
    source.pos += 1
    sink.write("]")
