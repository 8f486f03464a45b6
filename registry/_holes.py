"""Text in which each hole of a form is one character, as in `<call>NAME ARGUMENTS</call>`.

Unlike a form's text, it can be cut and compared with the methods of `str`. The characters are those
that Unicode keeps out of all text.
"""

import re

from callsift._declare.shape import Shape
from callsift._text.prefixes import common_prefix

_HOLE_NAMES = (
    *("name", "key", "value", "id", "index", "number", "type", "is_string"),
    *("content", "reasoning", "arguments", "calls", "body"),
)
_HOLES = {chr(0xFDD0 + at): name for at, name in enumerate(_HOLE_NAMES)}
NAME, KEY, VALUE, ID, INDEX, NUMBER, TYPE, IS_STRING, *_others = _HOLES
CONTENT, REASONING, ARGUMENTS, CALLS, BODY = _others

_ANY_HOLE = re.compile(f"([{''.join(_HOLES)}])")
_SYMBOL = rf"[^\x00-\x7f\w\s{''.join(_HOLES)}]"
TAG = re.compile(
    rf"<<[^<>\n{''.join(_HOLES)}]{{1,80}}>>|<[^<>\n{''.join(_HOLES)}]{{1,80}}>"
    rf"|\[/?[A-Za-z_]{{3,80}}\]|{_SYMBOL}/?[A-Za-z_]{{2,80}}{_SYMBOL}"  # `[CALL]`, `◁call▷`
)
_ATOM = re.compile(rf"{TAG.pattern}|</|\w+|.", re.DOTALL)


def form_text(marked: str) -> str:
    """Return the text as a form has it, with `$name` for each hole."""
    parts = _ANY_HOLE.split(marked)
    return str(Shape(tuple(parts[::2]), tuple(_HOLES[hole] for hole in parts[1::2])))


def first_hole(text: str) -> int:
    found = _ANY_HOLE.search(text)
    return found.start() if found else len(text)


def last_hole(text: str) -> int:
    """Return the place just after it."""
    return len(text) - first_hole(text[::-1])


def atoms(text: str) -> list[str]:
    """Cut text into tags, words and single characters. No marker begins or ends inside one."""
    return _ATOM.findall(text)


def shared_start(one: str, other: str) -> str:
    return "".join(common_prefix(atoms(one), atoms(other)))


def shared_end(one: str, other: str) -> str:
    return "".join(common_prefix(atoms(one)[::-1], atoms(other)[::-1])[::-1])
