"""Finding the markers and patterns that follow from a form. Each grammar picks what it needs.

A form does not say where a marker ends and a header begins, so the shape of its tags decides:

    <call>function<sep>$name<args>$arguments</call>
    opener: the first tag     `<call>`
    header: all between       `function<sep>$name<args>`, which becomes a pattern
    closer: all the rest      `</call>`

Whitespace around a marker is left out of it, as models are careless with that. Where the guess is
wrong, the class states the marker too, and that longer spelling wins.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import regex

from callsift._declare.fields import listed
from callsift._declare.form import Form
from callsift._declare.holes import column
from callsift._declare.shape import Shape, shape


@dataclass(frozen=True, slots=True)
class PatternText:
    """A pattern that is compiled only if a class comes to use it."""

    text: str


Derived: TypeAlias = dict[str, tuple[str, ...] | bool | PatternText]
"""Attributes by name. A tuple holds the spellings of a marker, or the words of a `Strings`."""

_TAG = re.compile(r"<[^<>]+>|\[[^\[\]\s]+\]")
_LAST_TAG = re.compile(rf"(?:{_TAG.pattern}|>)\Z")
_BEFORE_AN_ATTRIBUTE = re.compile(r""".*?\s(?=[\w:-]+=["']?\Z)""", re.DOTALL)
_TOKEN = re.compile(rf"{_TAG.pattern}|[^\s<\[]+|\S")
_WRAPPED_OPENER = re.compile(r"\s*<[^<>]+>(?=\s*<[^<>]+\Z)")
_WRAPPED_CLOSER = re.compile(r"(\s*<[^<>]+>\s*)(<[^<>]+>)\s*")
_QUOTES = ('"', "'")
_HOLE_PATTERNS = {
    "name": r"(?P<name>[\w.:/@$-]+)",
    "key": r"(?P<key>[^\n]*\S)",
    **column("lenient"),
    "type": r"(?:(?P<text>string)|(?P<json>[a-z]+))",
    "is_string": r"(?:(?P<text>true)|(?P<json>false))",
}


def marker(text: str) -> tuple[str, ...]:
    """Return text as a marker, or as none. `TOOL ` keeps its space, or `TOOLS` would be one."""
    bare = text.strip()
    if not bare:
        return ()
    return (text.lstrip() if bare[-1].isalnum() else bare,)


def opener(head: str, stated: str | tuple[str, ...]) -> str:
    """Return the marker that `head` begins with: `<call>` in `<call>to `, `<a ` in `<a b="`."""
    head = head.lstrip()
    found = _TAG.match(head) or _BEFORE_AN_ATTRIBUTE.match(head)
    guess = found[0] if found else "".join(marker(head))
    return max([guess, *(one for one in listed(stated) if head.startswith(one))], key=len)


def ender(text: str, stated: str | tuple[str, ...]) -> str:
    """Return the marker that `text` ends with: `<value>` in `</key> <value>`, `>` in `">`."""
    bare = text.strip()
    if not bare:
        return text[-1:]
    found = _LAST_TAG.search(bare)
    if found:
        guess = found[0]
    else:
        guess = bare.lstrip("\"' \n") or bare
    return max([guess, *(one for one in listed(stated) if bare.endswith(one))], key=len)


def pattern(header: Shape) -> PatternText:
    """Return the pattern of a header. Whitespace may stand between its parts, outside quotes."""
    space = r"\s*+"
    parts = [_text_pattern(header.head)]
    for at, hole in enumerate(header.holes):
        before, after = header.texts[at : at + 2]
        if hole not in _HOLE_PATTERNS:
            raise ValueError(f"cannot have the hole ${hole} in a header")
        if before.endswith(_QUOTES) and hole == "key":
            parts.append(r"(?P<key>.*)")
        elif before.endswith(_QUOTES):
            parts.append(_HOLE_PATTERNS[hole])
        else:
            # In `$id $name` the space is needed, or a lone name would be cut in two.
            if at > 0 and before.isspace():
                parts.append(r"(?<=\s)")
            if before or hole == "key":
                parts.append(space)
            parts.append(_HOLE_PATTERNS[hole])
            if after:
                parts.append(space)
        parts.append(_text_pattern(after))
    return PatternText("".join(parts) + space)


def tags_in(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tag for text in texts for tag in _TAG.findall(text)))


def framing(form: Form, start: str, end: str) -> Derived:
    """Return the markers of a call that `start` opens and `end` closes, and of its section."""
    section = shape(form.section)
    return {
        "section_start": marker(section.head),
        "section_end": marker(section.tail),
        "call_start": (start,) if start else (),
        "call_end": marker(end),
    }


def header_framing(form: Form, header: Shape, end: str, stated: str | tuple[str, ...]) -> Derived:
    """Like `framing`, for a call that begins with `header`. This also finds `name_lead`."""
    start = opener(header.head, stated)
    if _TAG.fullmatch(start):
        lead = header.without(start).head.strip()
    else:
        lead = ""
    return {**framing(form, start, end), "name_lead": (lead,) if lead else ()}


def tag_framing(form: Form, stated: str | tuple[str, ...]) -> tuple[Derived, Shape]:
    """Like `header_framing`, for calls in tags. Also return the header without its opener.

    A tag around each call's own, as in `<tool_call><function=$name>`, is a section of one call.
    """
    call = shape(form.call)
    header, tail = call.before("arguments"), call.tail
    outer, inner = _WRAPPED_OPENER.match(header.head), _WRAPPED_CLOSER.fullmatch(tail)
    if form.section == "$calls" and outer and inner:
        form = Form(section=str(Shape((outer[0], inner[2]), ("calls",))))
        header, tail = header.without(outer[0]), inner[1]
    derived = header_framing(form, header, tail, stated)
    return derived, header.without(opener(header.head, stated))


def list_framing(form: Form, head: str, tail: str) -> tuple[Derived, bool]:
    """Like `framing`, for a grammar that reads a row of calls itself. Tell if it is in brackets.

    In `<calls>[$calls]</calls>`, the tags are then the call's markers, and there is no section.
    """
    if not head.strip():
        head, tail, form = shape(form.section).head, shape(form.section).tail, Form()
    bracketed = head.rstrip().endswith("[") and tail.lstrip().startswith("]")
    if bracketed:
        head, tail = head.rstrip()[:-1], tail.lstrip()[1:]
    return framing(form, "".join(marker(head)), tail), bracketed


def _text_pattern(text: str) -> str:
    return r"\s*+".join(regex.escape(token) for token in _TOKEN.findall(text))
