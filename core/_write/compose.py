"""Filling the holes of a tool format's form and a reasoning style's with one reply.

<think>Hm</think>   On it.\n   <calls> <call>...</call> \n <call>...</call> </calls>
reasoning           preamble   section      call      between
                    \\_______________________ turn _____________________________/
"""

import re
from dataclasses import replace
from typing import Any

from callsift._declare.form import AROUND_CONTENT, LABEL, Form
from callsift._declare.shape import shape
from callsift._engine.layout import Layout
from callsift._engine.prompt import Start, prompted_opener, reasoning_start
from callsift._output.prose import SENTENCE_ENDS
from callsift._text.prefixes import common_prefix
from callsift._write.reply import CallToWrite, MessageToWrite
from callsift.grammars._base import ToolParser

_LAST_DIGITS = re.compile(r"[0-9]+\Z")


def compose(
    layout: Layout, tool: Form, style: Form, reply: MessageToWrite, prompt: str | None
) -> str:
    """Return the reply's text. What the parser or the reply lacks has the empty form."""
    # Either form may say what stands around the content. The tool format's counts first.
    stated = {f: getattr(tool, f) for f in AROUND_CONTENT if getattr(tool, f) != getattr(Form(), f)}
    around = replace(style, **stated)
    calls = ""
    if reply.calls:
        assert layout.tool is not None
        written = [_call(layout.tool, tool, call, n) for n, call in enumerate(reply.calls)]
        calls = shape(tool.section).fill(calls=tool.between.join(written))
    wrapper = shape((calls and around.preamble) or around.answer)
    if reply.content or not calls:
        content = wrapper.fill(content=reply.content)
    else:
        content = ""
    # A call without a marker may run on from the end of a sentence, and from nothing else.
    if layout.openers.runs_on and reply.content and content == reply.content and calls:
        if layout.formats[0].compiled.begins_bare(calls) and not content.endswith(SENTENCE_ENDS):
            content += "\n"
    text = shape(around.turn).fill(content=content, calls=calls)
    if layout.channels:
        if not reply.reasoning:
            return text
        return shape(tool.reasoning).fill(reasoning=reply.reasoning) + text
    block = _reasoning(layout, style, reply.reasoning, prompt)
    if block:
        return block + text
    opener = prompted_opener(layout, prompt)
    if opener:
        _, found, rest = text.partition(opener)
        if found and prompt and prompt[-1].isspace():
            return rest.lstrip()
        return rest or text
    return text


def _reasoning(layout: Layout, form: Form, reasoning: str, prompt: str | None) -> str:
    """Return the block, less the beginning that the prompt has written."""
    style = layout.reasoning
    if prompt is None:
        start = Start.CLOSED
    else:
        start = reasoning_start(layout, prompt, False)
    is_open = start is Start.OPEN
    if style is None or not (reasoning or is_open):
        if start is Start.CLOSED:
            return form.skipped
        return ""
    block = shape(form.reasoning)
    if prompt is None:
        usual = "" if style.starts_inside == "no" else block.head
        prompted = usual if form.prompted is None else form.prompted
    elif is_open:
        opener = block.head.rstrip()
        prompted = opener + common_prefix(block.head[len(opener) :], prompt[len(prompt.rstrip()) :])
    else:
        prompted = ""
    return block.fill(reasoning=reasoning).removeprefix(prompted)


def _call(tool: ToolParser, form: Form, call: CallToWrite, position: int) -> str:
    text = shape(form.call)
    arguments = tool.write_arguments(_sorted(call.arguments, form), form)
    if form.indent:  # each line goes on from where the line with the hole began
        line = text.before("arguments").fill(**dict.fromkeys(text.holes, "_")).rpartition("\n")[2]
        arguments = arguments.replace("\n", "\n" + line.removesuffix(line.lstrip()))
    return text.fill(
        name=tool.write_name(call.name),
        arguments=arguments,
        id=tool.make_id(call.name, position, call.id or None),
        index=_index(tool, call, position),
        number=str(position + 1),
        label=LABEL,
    )


def _index(tool: ToolParser, call: CallToWrite, position: int) -> str:
    """Keep the number in an id that the format made, as `functions.dim:7` counts across turns."""
    found = _LAST_DIGITS.search(call.id[-32:])
    is_own = found and tool.make_id(call.name, position, found[0]) == call.id
    if found and is_own:
        return found[0]
    return str(position)


def _sorted(value: Any, form: Form) -> Any:
    if form.sort_keys and isinstance(value, dict):
        keys = sorted(value, key=str.lower if form.sort_keys == "ignore_case" else str)
        return {key: _sorted(value[key], form) for key in keys}
    if form.sort_keys and isinstance(value, list):
        return [_sorted(item, form) for item in value]
    return value
