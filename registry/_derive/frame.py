"""What a template puts around the calls: reasoning, the answer's wrapper, and the end of the turn.

<think>REASONING</think>  <answer>CONTENT</answer>  <|end|>
the block                 the wrapper               a stop token
"""

from collections.abc import Iterator
from typing import Any

from callsift.registry._blueprint import Blueprint, each_once
from callsift.registry._derive.block import find_block
from callsift.registry._derive.marked import ONE_ARGUMENT, Marked, Underivable
from callsift.registry._holes import (
    CALLS,
    CONTENT,
    NAME,
    TAG,
    first_hole,
    form_text,
    last_hole,
    shared_end,
    shared_start,
)

_NO_WRAPPER = "", ""


class Frame:
    """`prompted` is the opener of a call, if the prompt has written that."""

    def __init__(self, marked: Marked, prompted: str = "") -> None:
        self._marked, self._block, self._prompted = marked, find_block(marked), prompted
        head, found, after = self._turn(content=True).partition(CONTENT)
        if not found:
            raise Underivable("the template does not print an answer", marked.probes.plain)
        self._wrapper = self._find_wrapper(head.lstrip(), after)
        self._preamble = self._find_preamble()
        ending = after.removeprefix(self._wrapper[1]).strip()
        self.stop_tokens = each_once(*TAG.findall(ending)[:1] or [ending])
        self.stop_tokens = each_once(*self.stop_tokens, self._find_end_of_calls())

    def calls(self, *arguments: dict[str, Any]) -> str:
        """Render calls, and return only them."""
        text = self._turn(*arguments)
        for tag in each_once(*map(str.strip, self._preamble)):
            text = text.lstrip().removeprefix(tag)  # some print them even without content
        return before_any(self.stop_tokens, text).rstrip().strip("\n")

    def turn_fields(self) -> dict[str, Any]:
        """Return the fields of a tool format's form that say where content goes."""
        fields = {"answer": form_text(CONTENT.join(self._wrapper))}
        if self._prompted:
            fields["prompted"] = self._prompted
        before, found, after = self._turn(ONE_ARGUMENT, content=True).partition(CONTENT)
        gap = after.removesuffix(after.lstrip())
        if found and NAME in before:
            fields["turn"] = form_text(CALLS + CONTENT)
        elif any(self._preamble):
            fields["preamble"] = form_text(CONTENT.join(self._preamble))
        elif gap:
            fields["preamble"] = form_text(CONTENT + gap)
        return fields

    def style(self) -> Blueprint | None:
        return self._block.style(self._marked.probes, self.stop_tokens) if self._block else None

    def _turn(self, *arguments: dict[str, Any], content: bool = False) -> str:
        text = self._prompted + self._marked.turn(*arguments, content=content)
        return self._block.taken_off(text) if self._block else text

    def _find_wrapper(self, head: str, after: str) -> tuple[str, str]:
        """Each tag before an answer is closed by one after it, unless calls stand in it too."""
        if self._prompted:  # the answer is addressed as a call is
            return head, ""
        opened, closers = len(TAG.findall(head)), list(TAG.finditer(after))
        if not 0 < opened <= len(closers):
            return _NO_WRAPPER
        calls = self._turn(ONE_ARGUMENT).lstrip()
        if calls.startswith(head) and closers[0][0] not in calls[: first_hole(calls)]:
            return _NO_WRAPPER
        return head, after[: closers[opened - 1].end()]

    def _find_preamble(self) -> tuple[str, str]:
        """Return the tags around content that comes before calls."""
        head, _, rest = self._turn(ONE_ARGUMENT, content=True).partition(CONTENT)
        if (closer := TAG.match(rest.lstrip())) and TAG.fullmatch(head.strip()) and NAME in rest:
            return head.lstrip(), rest[: rest.index(closer[0]) + len(closer[0])]
        return _NO_WRAPPER

    def _find_end_of_calls(self) -> str:
        """Return a tag that ends a turn of calls, in place of the usual stop token or before it."""
        one, two = self.calls(ONE_ARGUMENT), self.calls(ONE_ARGUMENT, ONE_ARGUMENT)
        start, end = first_hole(one), last_hole(one)
        head, tail = one[:start], one[end:]
        if two.count(NAME) <= one.count(NAME):
            is_replaced = any(token not in self._turn(ONE_ARGUMENT) for token in self.stop_tokens)
            return "".join(TAG.findall(tail)[-1:]) if is_replaced else ""
        # It is not what closes each call, and a section closes no more tags than it opens.
        joint = two[end : len(two) - len(one) + start]
        opened = TAG.findall(head.removesuffix(shared_end(head, joint)))
        closed = TAG.findall(tail.removeprefix(shared_start(tail, joint)))
        return "".join(closed[len(opened) :][:1])


def frames(marked: Marked) -> Iterator[Frame]:
    """Yield the frame, and another if the prompt ends with what stands before a second call."""
    yield (plain := Frame(marked))
    prompt, two = marked.with_prompt(ONE_ARGUMENT, ONE_ARGUMENT)
    if two.startswith(NAME) and two.count(NAME) == 2:
        opener = shared_end(prompt, two.rpartition(NAME)[0]).lstrip()
        if opener and not any(token in opener for token in plain.stop_tokens):
            yield Frame(marked, opener)


def before_any(ends: tuple[str, ...], text: str) -> str:
    """Cut text at the first of `ends` that follows its last hole."""
    places = (text.find(end, last_hole(text)) for end in ends)
    return text[: min((at for at in places if at >= 0), default=len(text))]
