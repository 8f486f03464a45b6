"""Making a tool format of forms that were found and not written, with what an author would add."""

from collections.abc import Sequence
from typing import Any

import regex

from callsift._declare.fields import listed, marker_attributes
from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._text.markers import is_tag
from callsift.grammars import JsonParser, TagParser
from callsift.grammars._base import ToolParser
from callsift.registry._blueprint import Blueprint, build, each_once


def is_tagged(form: Form) -> bool:
    """Whether calls begin with markup, as opposed to a word or a bracket that prose has too."""
    opening = (shape(form.section).head + shape(form.call).head).strip()
    return is_tag(opening) and opening[1] not in "{ \n"


def tool_blueprint(grammar: type[ToolParser], forms: Sequence[Form], **stated: Any) -> Blueprint:
    """Return a format that writes the first form, and reads them all."""
    first, *others = (build(Blueprint.of(grammar, form, **stated)) for form in forms)
    attributes, patterns = dict(stated), {}
    for name in marker_attributes(grammar):
        spellings = (one for other in others for one in listed(getattr(other, name)))
        if more := [one for one in spellings if one not in listed(getattr(first, name))]:
            attributes[name] = each_once(*listed(stated.get(name, ())), *more)
    for name in ("name_pattern", "key_pattern"):
        each: list[regex.Pattern[str] | None] = [getattr(c, name, None) for c in (first, *others)]
        if (texts := list(dict.fromkeys(one.pattern for one in each if one)))[1:]:
            patterns[name] = "|".join(texts)
    has_opener = bool(first.section_start or first.call_start)
    usual: dict[str, Any] = {
        "opener_is_a_word": has_opener and not is_tagged(forms[0]),
        "section_optional": not first.section_start,
    }
    if grammar is JsonParser and not has_opener and forms[0].section == "$calls":
        usual["separators"] = (",", ";")
    if grammar is TagParser and shape(forms[0].call).before("arguments").tail.rstrip() == '">':
        usual["empty_call_end"] = "/>"
    return Blueprint.of(grammar, forms[0], patterns, **usual | attributes)
