"""Reading a key in a tag format, including one that has lost one of its three tags.

<arg_key>room</arg_key><arg_value>      as it should be
room</arg_key><arg_value>               no opener, or the call's opener in its place
<arg_key>room<arg_value>                no closer
<arg_key>room</arg_key>den</arg_value>  no opener for the value
"""

from dataclasses import dataclass

import regex

from callsift._text import repairs
from callsift._text.faults import LimitExceeded
from callsift._text.source import ENDS, Reading, Source
from callsift.grammars._tag_format import UNOPENED_KEY, TagFormat


@dataclass(slots=True)
class Key:
    start: int  # where its opener stands
    header: regex.Match[str]
    has_value: bool = True
    repair: str = ""


def read_key(parser: TagFormat, source: Source, opener: str) -> Reading[Key]:
    """Read from a key's opener to where its value begins."""
    marks = parser.compiled
    repair, pattern, opened_at = "", parser.key_pattern, source.tell()
    if opener == UNOPENED_KEY:
        repair, opener = (
            repairs.NO_KEY_OPENER,
            (yield from source.peek(marks.call_starts)),
        )
    source.skip(opener)
    start, limit = source.tell(), source.limits.header_size
    text, marker = yield from source.until(marks.key_stops, limit)
    is_whole = bool(marker) and marker not in ENDS
    if is_whole:
        header = source.patterns.match(pattern, text)
    else:
        header = None
    if marker in marks.key_ends:
        if not header and parser.key_closer and "<" not in text:
            header = source.patterns.match(pattern, text + min(marks.key_closers))
            repair = repairs.NO_KEY_CLOSER
        if header:
            source.skip(marker)
            return Key(opened_at, header, True, repair)
    elif repair:  # a second missing tag would leave too little of a key
        raise source.fault("a key", marker)
    elif header and marker not in marks.value_ends:
        return Key(opened_at, header, False, repairs.NO_VALUE)
    elif parser.key_closer and marker not in ENDS:
        found = source.patterns.find_all(pattern, text)
        if found and not found[0].start():
            source.seek(start + len(found[0][0].rstrip()))
            if (yield from source.ahead(1)) == "\n":
                source.skip("\n")
            return Key(opened_at, found[0], True, repairs.NO_VALUE_OPENER)
    if not marker:
        raise LimitExceeded("header_size", limit)
    return Key(opened_at, parser.match_header(source, pattern, text, marker))


def find_unopened_key(parser: TagFormat, source: Source, tag: str) -> Reading[str]:
    """Return UNOPENED_KEY if such a key stands here, and otherwise the `tag` that does."""
    pattern = parser.compiled.unopened_key
    if pattern and (not tag or tag in parser.compiled.call_starts):
        if (yield from source.match(pattern)):
            return UNOPENED_KEY
    return tag
