"""How the beginning of a call shows its format, where several have the same opener.

    <tool_call>{"name"    <tool_call>dim<arg_key>    <tool_call><function=dim><parameter=

A *signature* is the pattern of such a beginning, up to the first argument. It is made of a form's
escaped text, and of no pattern that a plugin wrote.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import regex

from callsift._declare.derive import pattern
from callsift._declare.form import Form
from callsift._declare.shape import Shape, shape
from callsift.grammars._base import ToolParser
from callsift.grammars._channels import ChannelParser
from callsift.grammars._objects import ObjectReader

_TAG = re.compile(r"<[^<>]+>")
_NEVER = "(?!)"


def call_signature(tool: ToolParser, opener: str) -> regex.Pattern[str]:
    """Return the signature of a call that begins with `opener`, which may be a bare start."""
    before = regex.escape(opener) if opener in tool.compiled.openers else ""
    if opener in tool.compiled.section_starts:
        before += rf"\s*+(?:{_any_of(tool.compiled.call_starts)})?"
    bodies = dict.fromkeys(_bodies(tool))
    return regex.compile(rf"{before}\s*+(?:{'|'.join(bodies) or _NEVER})")


def message_signatures(tool: ChannelParser) -> Iterator[tuple[str, str]]:
    """Yield how a turn's messages may begin: an opener if there is one, and its signature."""
    for form in _forms(tool):
        joint = form.between[max(map(form.between.rfind, tool.compiled.header_starts)) :]
        calls = shape(form.section).before("calls").then(shape(form.call))
        for message in (*map(shape, (form.reasoning, form.answer, form.preamble)), calls):
            header = _first_field(message)
            for whole in (header, Shape((joint,), ()).then(header)):
                opener = tool.compiled.header_starts.at(start := whole.head.lstrip(), 0, len(start))
                if opener or (whole.holes and not start):
                    yield opener, pattern(whole).text.removesuffix(r"\s*+")
    for opener in sorted(
        tool.compiled.call_starts
    ):  # the name before it may have gone out as content
        yield opener, call_signature(tool.body_format, opener).pattern
    for end in sorted(
        tool.compiled.message_ends
    ):  # the prompt may have written the whole first header
        yield end, regex.escape(end)


def body_signature(tool: ChannelParser) -> str:
    """Return how the arguments begin that follow a message's header."""
    starts = {shape(form.argument).head.strip() or "{" for form in _forms(tool)}
    return rf"\s*+(?:{_any_of(starts)})"


def _bodies(tool: ToolParser) -> Iterator[str]:
    for form in _forms(tool):
        with suppress(ValueError):  # a plugin's form may have any shape
            call = shape(form.section).before("calls").then(shape(form.call))
            header = call.before("arguments")
            for starts in (tool.compiled.section_starts, tool.compiled.call_starts):
                header = header.without(
                    max((s for s in starts if s in header.head), key=len, default="")
                )
            if "{" in header.head and isinstance(tool, ObjectReader):
                yield _object_signature(tool)
            else:
                argument = shape(form.argument).head.strip()
                follows = _any_of((argument, *tool.compiled.call_ends)) if argument else r"\{"
                is_python = header.tail.endswith("(")
                yield pattern(header).text + ("" if is_python else f"(?:{follows})")


def _object_signature(tool: ObjectReader) -> str:
    keys = *tool.name_keys, *tool.argument_keys, *tool.label_keys, *tool.wrapper_keys
    first_key = f"(?:{_any_of(keys)})[\"']" if tool.name_keys else ""
    framing = rf'(?:"(?:{_any_of(("type", *tool.id_keys))})"\s*+:\s*+[^,{{}}]*+,\s*+)*+'
    return rf"\[?\s*+\{{\s*+{framing}[\"']{first_key}"


def _first_field(message: Shape) -> Shape:
    """Return a header through its first tag, and if it begins with that, the word after it."""
    for count, text in enumerate(message.texts):
        if tag := _TAG.search(text):
            word = re.match(r"\w*", text[tag.end() :] if not (count or tag.start()) else "")
            end = tag.end() + (word.end() if word else 0)
            return Shape((*message.texts[:count], text[:end]), message.holes[:count])
    return Shape(("",), ())


def _forms(tool: ToolParser) -> Iterable[Form]:
    """Each as it is declared, and as the vocabulary spells it."""
    forms = tool.compiled.forms_as_declared if tool.states_form else tool.candidate_forms()
    return dict.fromkeys(one for form in forms for one in (form, tool.compiled.as_spelled(form)))


def _any_of(markers: Iterable[str]) -> str:
    return "|".join(map(regex.escape, sorted(markers, key=len, reverse=True))) or _NEVER
