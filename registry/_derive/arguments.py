"""Finding the notation of a call's arguments, from a call that has two.

{"KEY": "VALUE", "KEY": "VALUE"}                    JSON
(KEY="VALUE", KEY="VALUE")                          Python
{KEY:<s>VALUE<s>,KEY:<s>VALUE<s>}                   Gemma's
<KEY>VALUE</KEY><KEY>VALUE</KEY>                    elements
<arg name="KEY">VALUE</arg><arg name="KEY">...      tags
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from callsift.grammars import (
    ElementParser,
    GemmaParser,
    HeaderParser,
    JsonParser,
    PythonCallParser,
    TagParser,
)
from callsift.grammars._base import ToolParser
from callsift.registry._derive.marked import INTEGER, KEYS, TEXT
from callsift.registry._derive.repeats import readings
from callsift.registry._holes import ARGUMENTS, IS_STRING, KEY, TYPE, VALUE, form_text

Render: TypeAlias = Callable[..., str]
"""Takes each call's arguments, and returns the calls with holes."""

TWO = dict.fromkeys(KEYS, TEXT)

_JSON = re.compile(rf'\{{(\s*)"{KEY}":( ?)"{VALUE}",\s*"{KEY}": ?"{VALUE}"\s*\}}')
_PYTHON = re.compile(rf"""(?<=\(){KEY} ?= ?(["']){VALUE}\1, ?{KEY} ?= ?\1{VALUE}\1(?=\))""")
_GEMMA = re.compile(rf"\{{{KEY}: ?([^{VALUE}]+){VALUE}\1, ?{KEY}: ?\1{VALUE}\1\}}")


@dataclass(frozen=True, slots=True)
class ArgumentStyle:
    grammar: type[ToolParser]
    text: str
    """What two arguments are in the rendered call."""
    fields: dict[str, Any] = field(default_factory=dict)
    """Of the form."""
    attributes: dict[str, Any] = field(default_factory=dict)

    def calls(self, render: Render, count: int) -> str:
        return render(*[TWO] * count).replace(self.text, ARGUMENTS)


def notations(render: Render) -> Iterator[ArgumentStyle]:
    text = render(TWO)
    if found := _JSON.search(text):
        indent = len(found[1].rpartition("\n")[2]) - _margin(found[0])
        fields = {"compact": not found[2], "indent": max(indent, 0) if "\n" in found[1] else 0}
        yield from (
            ArgumentStyle(grammar, found[0], fields) for grammar in (JsonParser, HeaderParser)
        )
    elif found := _PYTHON.search(text):
        string = {"string": form_text(f"'{VALUE}'")} if found[1] == "'" else {}
        yield ArgumentStyle(PythonCallParser, found[0], string)
    elif found := _GEMMA.search(text):
        yield ArgumentStyle(
            GemmaParser, found[0], {"string": form_text(found[1] + VALUE + found[1])}
        )
    elif text.count(VALUE) == 2 and text.count(KEY) in (2, 4):
        yield from _in_tags(text, render)


def _margin(spread: str) -> int:
    """How far the closing brace is indented."""
    return len(spread.rpartition("\n")[2]) - 1


def _in_tags(text: str, render: Render) -> Iterator[ArgumentStyle]:
    holes = [found.start() for found in re.finditer(f"[{KEY}{VALUE}]", text)]
    first, second = holes[: len(holes) // 2], holes[len(holes) // 2 :]
    start, end = first[0], second[-1] + 1
    core, joint = text[start : first[-1] + 1], text[first[-1] + 1 : second[0]]
    for one in readings(text[:start], joint, text[end:]):
        argument = one.head + core + one.tail
        both = argument + one.between + argument
        if re.fullmatch(f"{KEY}[^{KEY}]*{VALUE}[^{KEY}]*{KEY}", core):
            fields = {"argument": form_text(argument), "between_arguments": one.between}
            yield ArgumentStyle(ElementParser, both, fields, _item_name(argument, render))
            continue
        typed, fields = _with_types(argument, one.start, render)
        fields |= _verbatim(argument, one.start, render)
        if one.between and one.end.startswith(one.between):  # it ends each, as a newline may
            ended = {"argument": form_text(typed + one.between)}
            yield ArgumentStyle(TagParser, both + one.between, fields | ended)
        separated = {"argument": form_text(typed), "between_arguments": one.between}
        yield ArgumentStyle(TagParser, both, fields | separated)


def _with_types(argument: str, start: str, render: Render) -> tuple[str, dict[str, Any]]:
    """Compare a string's argument with a number's. What differs is its type, or its quotes."""
    number = render({KEYS[0]: INTEGER}).removeprefix(start)
    unquoted = argument.replace(f'"{VALUE}"', VALUE)
    if unquoted != argument and number.startswith(unquoted):
        return unquoted, {"values": "json_strings"}
    holes = {"string": TYPE, "true": IS_STRING}
    words = zip(re.split(r"(\W)", argument), re.split(r"(\W)", number), strict=False)
    typed = "".join(own if own == other else holes.get(own, own) for own, other in words)
    return typed if VALUE in typed else argument, {}


def _verbatim(argument: str, start: str, render: Render) -> dict[str, str]:
    """Find marks, such as CDATA's, that stand around a string only if it holds markup."""
    before, _, after = argument.partition(VALUE)
    text = render({KEYS[0]: f"{TEXT}<{TEXT}"}).removeprefix(start + before)
    head, found, rest = text.partition(f"{VALUE}<{VALUE}")
    tail = rest[: max(rest.find(after), 0)]
    return {"string": form_text(head + VALUE + tail)} if found and head and tail else {}


def _item_name(argument: str, render: Render) -> dict[str, str]:
    before, between = argument.partition(VALUE)[0].split(KEY)
    element = f"{re.escape(before)}(\\w+){re.escape(between)}{VALUE}"
    found = re.search(element, render({KEYS[0]: [TEXT]}))
    return {"item_name": found[1]} if found else {}
