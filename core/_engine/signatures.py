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
    marks = tool.compiled
    if opener in marks.openers:
        before = regex.escape(opener)
    else:
        before = ""
    if opener in marks.section_starts:
        before += rf"\s*+(?:{_any_of(marks.call_starts)})?"
    bodies = dict.fromkeys(_bodies(tool))
    return regex.compile(rf"{before}\s*+(?:{'|'.join(bodies) or _NEVER})")


def message_signatures(tool: ChannelParser) -> Iterator[tuple[str, str]]:
    """Yield how a turn's messages may begin: an opener if there is one, and its signature."""
    marks = tool.compiled
    for form in _forms(tool):
        joint = form.between[max(map(form.between.rfind, marks.header_starts)) :]
        calls = shape(form.section).before("calls").then(shape(form.call))
        for message in (*map(shape, (form.reasoning, form.answer, form.preamble)), calls):
            header = _first_field(message)
            for whole in (header, Shape((joint,), ()).then(header)):
                start = whole.head.lstrip()
                opener = marks.header_starts.at(start, 0, len(start))
                if opener or (whole.holes and not start):
                    yield opener, pattern(whole).text.removesuffix(r"\s*+")
    # The name before an opener may have gone out as content.
    for opener in sorted(marks.call_starts):
        yield opener, call_signature(tool.body_format, opener).pattern
    # The prompt may have written the whole first header.
    for end in sorted(marks.message_ends):
        yield end, regex.escape(end)


def body_signature(tool: ChannelParser) -> str:
    """Return how the arguments begin that follow a message's header."""
    starts = {shape(form.argument).head.strip() or "{" for form in _forms(tool)}
    return rf"\s*+(?:{_any_of(starts)})"


def _bodies(tool: ToolParser) -> Iterator[str]:
    marks = tool.compiled
    for form in _forms(tool):
        with suppress(ValueError):  # a plugin's form may have any shape
            call = shape(form.section).before("calls").then(shape(form.call))
            header = call.before("arguments")
            for starts in (marks.section_starts, marks.call_starts):
                header = header.without(
                    max((s for s in starts if s in header.head), key=len, default="")
                )
            if "{" in header.head and isinstance(tool, ObjectReader):
                yield _object_signature(tool)
            else:
                argument = shape(form.argument).head.strip()
                if argument:
                    follows = _any_of((argument, *marks.call_ends))
                else:
                    follows = r"\{"
                is_python = header.tail.endswith("(")
                yield pattern(header).text + ("" if is_python else f"(?:{follows})")


def _object_signature(tool: ObjectReader) -> str:
    keys = *tool.name_keys, *tool.argument_keys, *tool.label_keys, *tool.wrapper_keys
    if tool.name_keys:
        first_key = f"(?:{_any_of(keys)})[\"']"
    else:
        first_key = ""
    framing = rf'(?:"(?:{_any_of(("type", *tool.id_keys))})"\s*+:\s*+[^,{{}}]*+,\s*+)*+'
    return rf"\[?\s*+\{{\s*+{framing}[\"']{first_key}"


def _first_field(message: Shape) -> Shape:
    """Return a header through its first tag, and if it begins with that, the word after it."""
    for count, text in enumerate(message.texts):
        tag = _TAG.search(text)
        if tag:
            end = tag.end()
            if count == 0 and tag.start() == 0:
                end += len(re.split(r"\W", text[end:], maxsplit=1)[0])
            return Shape((*message.texts[:count], text[:end]), message.holes[:count])
    return Shape(("",), ())


def _forms(tool: ToolParser) -> Iterable[Form]:
    """Each as it is declared, and as the vocabulary spells it."""
    if tool.states_form:
        forms = tool.compiled.forms_as_declared
    else:
        forms = tuple(tool.candidate_forms())
    return dict.fromkeys(one for form in forms for one in (form, tool.compiled.as_spelled(form)))


def _any_of(markers: Iterable[str]) -> str:
    return "|".join(map(regex.escape, sorted(markers, key=len, reverse=True))) or _NEVER
