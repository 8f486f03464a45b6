"""Keeping a class's form and its attributes in step, whichever of them it states.

A class that states a form gets each attribute that the form changes. What its parent accepted for
the rest still holds, and what it states itself is accepted too.

A class that states only a marker gets its parent's form, with that marker put in:

    class Acme(HermesParser):
        call_start = "<acme>"    # so it writes <acme>{"name": ...}</tool_call>
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import regex

from callsift._declare.derive import Derived, PatternText
from callsift._declare.fields import listed, marker_attributes
from callsift._declare.form import AROUND_CONTENT, Form
from callsift._declare.shape import Shape, literal, shape
from callsift._text.trust import trust_if_built_in

# Where each marker stands: in the first of these fields that holds it, and in which of its texts.
_HEAD, _TAIL = 0, -1
_PLACES: dict[str, tuple[tuple[str, ...], int | str]] = {
    "section_start": (("section", "call"), _HEAD),
    "section_end": (("section", "call"), _TAIL),
    "call_start": (("call", "section"), _HEAD),
    "call_end": (("call", "section"), _TAIL),
    "name_end": (("call",), "arguments"),  # the text before this hole
    "header_tokens": (("call",), "arguments"),
    "key_start": (("argument",), _HEAD),
    "key_closer": (("argument",), "value"),
    "key_end": (("argument",), "value"),
    "value_end": (("argument",), _TAIL),
    "verbatim_start": (("string",), _HEAD),
    "verbatim_end": (("string",), _TAIL),
    "start": (("reasoning",), _HEAD),
    "end": (("reasoning",), _TAIL),
}


def apply_derived(cls: type, stated: Mapping[str, Any], new: Derived, old: Derived) -> None:
    """Set the attributes that a class's form gives, where its parent's form gave `old`."""
    markers = marker_attributes(cls)
    for attribute, value in new.items():
        is_changed = value != old.get(attribute, () if attribute in markers else None)
        if isinstance(value, tuple):
            accepted = listed(getattr(cls, attribute))
            is_inherited = not is_changed or (value and set(value) <= set(accepted))
            if attribute in stated or is_inherited:
                value = tuple(dict.fromkeys(value + accepted))
            is_one_marker = attribute in markers and len(value) == 1
            setattr(cls, attribute, value[0] if is_one_marker else value)
        elif is_changed and attribute not in stated:
            setattr(cls, attribute, value if isinstance(value, bool) else _compile(value, cls))


def respell(cls: type, form: Form, derived: Derived) -> Form:
    """Return a parent's form with the markers that `cls` has in place of the `derived` ones."""
    for attribute, old in derived.items():
        if not (isinstance(old, tuple) and old):
            continue
        new = listed(getattr(cls, attribute))
        if attribute == "content_wrappers" and len(new) == len(old):
            for before, after in zip(old, new, strict=True):
                texts = {field: getattr(form, field) for field in AROUND_CONTENT}
                changes = {f: t.replace(literal(before), literal(after)) for f, t in texts.items()}
                form = replace(form, **changes)
        elif attribute == "string_delimiter" and new:
            form = replace(form, string=f"{literal(new[0])}${{value}}{literal(new[0])}")
        elif attribute in _PLACES and new[:1] != old[:1]:
            form = _put(form, attribute, old[0], new[0] if new else "")
    return form


def _put(form: Form, attribute: str, old: str, new: str) -> Form:
    if form.prompted and attribute in ("start", "section_start", "call_start"):
        form = replace(form, prompted=form.prompted.replace(old, new))
    fields, place = _PLACES[attribute]
    for field in fields:
        texts, holes = shape(getattr(form, field))
        if isinstance(place, int):
            at = place
        else:
            at = holes.index(place)
        if old in texts[at]:
            if attribute.endswith("_end"):
                split = str.rpartition
            else:
                split = str.partition
            before, _, after = split(texts[at], old)
            changed = list(texts)
            changed[at] = before + new + after
            changes: dict[str, Any] = {field: str(Shape(tuple(changed), holes))}
            return replace(form, **changes)
    return form


def _compile(source: PatternText, owner: type) -> regex.Pattern[str]:
    compiled = regex.compile(source.text)
    trust_if_built_in(compiled, owner)
    return compiled
