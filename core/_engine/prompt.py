"""Telling from the end of the prompt how the output begins.

Only the assistant's own turn counts. Here the first prompt leaves reasoning open. In the second the
opener is the user's, which shows because a *turn boundary* follows it:

    ...<|assistant|><think>
    ...What is <think> for?<|end|><|assistant|>

The boundaries are the declarations' `stop_tokens` and `turn_tokens`. One reasoning style serves
many families, whose tokens it cannot all list, so what has the shape of a boundary counts too.
"""

import re
from enum import Enum, auto

from callsift._declare.reasoning import ReasoningParser
from callsift._engine.layout import Layout
from callsift._text.strays import is_about_calls

PROMPT_TAIL = 8192  # characters of the prompt that are read

_BOUNDARY_SHAPE = re.compile(
    r"<(?:[|｜][\w|｜▁:]{2,40}|\w{2,40}\|)>|\[/[A-Z_]{3,40}\]"  # a control token
    r"|(?i:[>\]](?:assistant|model|ai)(?:\n|</|\Z)|</?(?:user|assistant)>)"  # a role, in markup
    r"|(?im:^\W{0,4}assistant\W{0,4}\Z)"  # or as a plain label that ends the prompt
)


class Start(Enum):
    """Where the output stands with regard to reasoning, before its first character."""

    OUTSIDE = auto()  # the model may open a block
    OPEN = auto()
    CLOSED = auto()  # the prompt ends with the closer
    ANSWERING = auto()  # the prompt goes on into the answer
    UNSURE = auto()  # the model always reasons, but the prompt has not opened the block


def opening_of(layout: Layout, prompt: str | None, thinking: bool | None) -> tuple[Start, str]:
    """Return how reasoning stands, and the opener of a call that the output begins in, if any."""
    if prompt is not None:
        return reasoning_start(layout, prompt, thinking), prompted_opener(layout, prompt)
    known = layout.usual_openings.get(thinking)
    if known is None:
        known = reasoning_start(layout, None, thinking), prompted_opener(layout, None)
        layout.usual_openings[thinking] = known
    return known


def reasoning_start(layout: Layout, prompt: str | None, thinking: bool | None) -> Start:
    style = layout.reasoning
    if not style:
        return Start.OUTSIDE
    return _start_in(style, layout, prompt, thinking)


def opens_unnamed_reasoning(layout: Layout, prompt: str | None, thinking: bool | None) -> bool:
    """Whether the output begins in reasoning, though no style is there to split that off."""
    style = layout.draft_style
    if layout.reasoning or not style or not (prompt or thinking):
        return False
    return _start_in(style, layout, prompt, thinking) is Start.OPEN


def _start_in(
    style: ReasoningParser, layout: Layout, prompt: str | None, thinking: bool | None
) -> Start:
    if prompt is None:
        if thinking is None:
            if style.starts_inside == "no":
                return Start.OUTSIDE
            return Start.OPEN
        if thinking:
            return Start.OPEN
        return Start.CLOSED
    tail = prompt[-PROMPT_TAIL:]
    opened, closed = (
        _after_last(style.compiled.starts, tail),
        _after_last(style.compiled.ends, tail),
    )
    last = max(opened, closed)
    if last and not _holds_boundary(layout, tail[last:]):
        if opened > closed:
            return Start.OPEN
        if tail[closed:].strip():
            return Start.ANSWERING
        return Start.CLOSED
    always_reasons = style.starts_inside == "always" and thinking is not False
    if always_reasons:
        return Start.UNSURE
    return Start.OUTSIDE


def prompted_opener(layout: Layout, prompt: str | None) -> str:
    """Return the opener of a call that the prompt ends in. Without a prompt, the form tells."""
    tool = layout.tool
    if tool is None:
        return ""
    if prompt is None and tool.form:
        prompt = tool.form.prompted
    tail = prompt and prompt[-PROMPT_TAIL:].rstrip()
    if not tail:
        return ""
    return max(
        (one for one in tool.compiled.openers if tail.endswith(one.rstrip())), key=len, default=""
    )


def _holds_boundary(layout: Layout, text: str) -> bool:
    if not text.strip():
        return False
    for declaration in layout.declarations:
        if any(token in text for token in declaration.compiled.turn_boundaries):
            return True
    for marker in layout.declared_markers:
        if len(marker) > 3:
            text = text.replace(marker, " ")
    return any(not is_about_calls(found) for found in _BOUNDARY_SHAPE.findall(text))


def _after_last(spellings: tuple[str, ...], text: str) -> int:
    places = [at + len(marker) for marker in spellings if (at := text.rfind(marker)) >= 0]
    return max(places, default=0)
