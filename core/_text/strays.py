"""Markup that closes nothing: a doubled `</function>`, another format's `</invoke>`, a `}`."""

import re

import regex

from callsift._text.markers import Markers
from callsift._text.source import Reading, Source

TAG = regex.compile(r"<[^<>\s]{2,48}>|\[[/A-Z_]{4,32}\]")
_ABOUT_CALLS = re.compile(r"(?i)tool|function|call|invoke|action|param|arg|json|xml|^</?response>")
# Words of a tag around something that only looks like a call.
_ABOUT_OTHER_THINGS = re.compile(r"(?i)result|output|example|(?:tool|function).?response|=")
_CLOSING = re.compile(r"(?i)^[<\[]\W?/|(?<![a-z])end(?![a-z])|^<\w+\|>")
_MORE_OF_A_SENTENCE = regex.compile(r" \p{L}++[ ,.]|[.,:;)]|</")
_BRACKETS = ("}", "]")


def is_call_opener(tag: str) -> bool:
    """Whether a tag of no known format, such as `<tools>`, says that a call follows."""
    return is_about_calls(tag) and not _CLOSING.search(tag)


def is_call_closer(tag: str) -> bool:
    """Whether a tag of no known format, such as `</function_invocation>`, ends part of a call."""
    return is_about_calls(tag) and bool(_CLOSING.search(tag))


def is_about_calls(tag: str) -> bool:
    """Whether a tag's words make it part of a call, unlike `<tool_response>` or `<b>`."""
    return bool(_ABOUT_CALLS.search(tag)) and not _ABOUT_OTHER_THINGS.search(tag)


def sentence_goes_on(source: Source, marker: str) -> Reading[bool]:
    """Whether words or punctuation follow the marker that stands here, as they do a mention."""
    mark = source.tell()
    source.skip(marker)
    goes_on = yield from source.match(_MORE_OF_A_SENTENCE)
    source.seek(mark)
    return bool(goes_on)


def next_stray_closer(
    source: Source, closers: Markers, wanted: Markers, *, brackets: bool = True
) -> Reading[str]:
    """Step over whitespace and one stray closer, and return it. Where there is none, stay.

    `closers` are the format's own. None of the `wanted` markers is a stray. Without `brackets`,
    nor is one of those, which may close the text around a draft.
    """
    mark, found = source.tell(), ""
    if not (yield from source.follow(wanted)):
        found = yield from source.peek(closers)
        if found not in closers:
            found = yield from source.ahead(1)
            if not (brackets and found in _BRACKETS):
                if found in "<[":
                    tag = yield from source.match(TAG)
                else:
                    tag = ""
                found = tag if is_call_closer(tag) else ""
    if found:
        source.skip(found)
    else:
        source.seek(mark)
    return found
