"""Finding the declarations that a template's calls may follow, in a turn of running text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callsift._declare.form import Form
from callsift.registry._blueprint import Halves
from callsift.registry._derive.arguments import ArgumentStyle, Render, notations
from callsift.registry._derive.frame import Frame
from callsift.registry._derive.repeats import readings
from callsift.registry._forms import tool_blueprint
from callsift.registry._holes import (
    ARGUMENTS,
    CALLS,
    ID,
    NAME,
    TAG,
    first_hole,
    form_text,
    last_hole,
)

_TAGGED_ID = re.compile(f"(?<={NAME})(?:{TAG.pattern}){ID}")


def in_running_text(frame: Frame) -> Iterator[Halves]:
    style = frame.style()
    for notation, fields in forms(frame.calls):
        with suppress(TypeError, ValueError):  # this grammar has no such form
            form = Form(**fields, **frame.turn_fields())
            tool = tool_blueprint(
                notation.grammar,
                [form, *_without_id(notation, frame.calls)],
                **notation.attributes,
                stop_tokens=frame.stop_tokens,
            )
            yield Halves(tool, style)


def forms(render: Render) -> Iterator[tuple[ArgumentStyle, dict[str, Any]]]:
    """Yield each notation with the fields of a form that may go with it."""
    for notation in notations(render):
        yield from ((notation, fields) for fields in _fields(notation, render))


def _without_id(notation: ArgumentStyle, render: Render) -> list[Form]:
    """An id that has its own tag may be only the server's, which the model does not write."""
    if not _TAGGED_ID.search(notation.calls(render, 1)):
        return []
    each = _fields(notation, lambda *calls: _TAGGED_ID.sub("", render(*calls)))
    return [Form(**fields) for fields in each][:1]


def _fields(notation: ArgumentStyle, render: Render) -> Iterator[dict[str, Any]]:
    one, two = notation.calls(render, 1), notation.calls(render, 2)
    if NAME not in one or one.count(ARGUMENTS) != 1:
        return
    if two.count(ARGUMENTS) != 2:  # so the template shows neither a section nor a separator
        yield {"call": form_text(one.strip()), "between": "\n", **notation.fields}
        return
    start, end = first_hole(one), last_hole(one)
    for each in readings(one[:start], two[end : len(two) - len(one) + start], one[end:]):
        yield {
            "call": form_text(each.head + one[start:end] + each.tail),
            "section": form_text(each.start.lstrip() + CALLS + each.end.rstrip()),
            "between": each.between,
            **notation.fields,
        }
