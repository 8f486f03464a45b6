"""Judging the headers and ends of a channel format's messages.

The turn is reduced to an outline, in which one character stands for each span that is no markup:

    <|channel|>analysis<|message|>R<|end|><|start|>assistantK<|call|>

Each message of the outline must be as one of the forms says.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from callsift._declare.form import Form
from callsift._declare.shape import Shape, shape
from callsift._trace import Range, SpanKind
from callsift._tracing.forms import message_end_in
from callsift.grammars._channels import ChannelParser

_STAND_INS = {"reasoning": "\ue000", "content": "\ue001", "call": "\ue002"}


class MessagesCheck:
    """For all the forms of one format."""

    def __init__(self, tool: ChannelParser, forms: Iterable[Form]) -> None:
        end = rf"(?:{'|'.join(map(re.escape, tool.compiled.message_ends))}){{0,2}}\s*\Z"
        messages, opened = [], []
        for form in forms:
            for kind, text, after in (
                ("reasoning", form.reasoning, None),
                ("content", form.preamble, None),
                ("content", form.answer, end),
            ):
                message = shape(text)
                if message.holes:
                    body = rf"[\r\n{_STAND_INS[kind]}]*{_tail(message, after)}"
                    messages.append(_head(message.head) + body)
                    opened.append(body)
            between = re.escape(message_end_in(tool, form) + form.between)
            start, finish = (re.escape(text.strip()) for text in shape(form.section).texts)
            call = rf"\s*{_STAND_INS['call']}\s*"
            messages.append(rf"\s*{start}{call}(?:{between}{call})*{finish}{end}")
            if form.between and not start:  # a call's own message, and more after it
                messages.append(rf"{call}{between}(?!\Z)")
        self._message = re.compile("|".join(messages)).match
        self._opened = re.compile("|".join(opened)).match

    def first_fault(
        self, text: str, spans: list[tuple[int, int, SpanKind]], *, is_opened: bool
    ) -> Range | None:
        """Return the span where the first wrong message begins. The prompt may have opened one."""
        parts = [_STAND_INS.get(kind) or text[start:end] for start, end, kind in spans]
        outline, place = "".join(parts), 0
        if is_opened and not self._message(outline):
            found = self._opened(outline)
            if found:
                place = found.end()
        while place < len(outline):
            found = self._message(outline, place)
            if not found:
                part_ends = list(accumulate(map(len, parts)))
                start, end, _ = spans[bisect_right(part_ends, place)]
                return start, end
            place = found.end()
        return None


def _head(text: str) -> str:
    """A tokenizer may drop the space with which an output begins."""
    space = text.removesuffix(text.lstrip())
    return rf"(?:{re.escape(space)}|\A)" + re.escape(text.lstrip())


def _tail(message: Shape, end: str | None) -> str:
    """The last message's own end may be the stop token, which a host leaves out."""
    tail = re.escape(message.tail)
    if end:
        return f"(?:{tail})?{end}"
    return rf"{tail}(?!\Z)"
