"""Going on after a broken call in a list of them, where its end is certain.

    [{"name": "dim", "arguments": {"pct": 4O}}, {"name": "ping", "arguments": {}}]

It is certain if the brackets match and each string ends as a string does. An unescaped quote might
hide a call in a value, so then the whole list is text.
"""

from contextlib import suppress

import regex

from callsift._output.call import Call
from callsift._text.faults import LimitExceeded, Malformed
from callsift._text.markers import markers
from callsift._text.source import ENDS, Reading, Source

_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_QUOTES = ('"', "'")
_STRUCTURE = markers(*_CLOSERS, *_CLOSERS.values(), *_QUOTES, "<")
_AFTER_A_STRING = tuple(",:)]}")
_NEXT_ITEM = regex.compile(r"""\s*+,\s*+(?:\{\s*+["']|[\w.-]++\()""")


def read_item(source: Source, call: Call, reader: Reading[None]) -> Reading[bool]:
    """Run the reader of one listed call. Return False if that is broken, and the list goes on."""
    start = source.tell()
    try:
        yield from reader
    except Malformed as fault:
        failed_at = source.tell()
        if call.bare or call.drifted or call.waits or not source.may_reread:
            raise
        source.go_back(start)
        is_certain = False
        with suppress(LimitExceeded):
            if (yield from _skip_item(source)) and source.tell() >= failed_at:
                is_certain = bool((yield from source.match(_NEXT_ITEM)))
        if not is_certain:
            source.go_back(min(failed_at, source.tell()))
            source.seek(failed_at)
            raise
        call.give_up(fault)
        return False
    return True


def _skip_item(source: Source) -> Reading[bool]:
    """Step over text through the bracket that closes its first. Tell whether all was in order."""
    due: list[str] = []
    while (found := (yield from source.scan(_STRUCTURE, len))) not in (*ENDS, "<"):
        source.skip(found)
        if found in _CLOSERS:
            due.append(_CLOSERS[found])
            source.nest(len(due))
        elif found in _QUOTES:
            if not (yield from _skip_string(source, found)):
                return False
        elif not due or due.pop() != found:
            return False
        elif not due:
            return True
    return False


def _skip_string(source: Source, quote: str) -> Reading[bool]:
    stops = markers(quote, "\\", "\n")
    while (found := (yield from source.scan(stops, len))) == "\\":
        source.skip((yield from source.ahead(2)))
    if found != quote:
        return False
    source.skip(quote)
    return (yield from source.skip_space()) in _AFTER_A_STRING
