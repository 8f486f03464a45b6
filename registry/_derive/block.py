"""Finding the markers around a template's reasoning."""

import re
from dataclasses import dataclass

from callsift._declare.form import Form
from callsift._declare.reasoning import ReasoningParser
from callsift._parser import Parser
from callsift.registry._blueprint import Blueprint, build
from callsift.registry._derive.marked import ONE_ARGUMENT, Marked, Underivable
from callsift.registry._holes import (
    REASONING,
    TAG,
    first_hole,
    form_text,
    shared_end,
    shared_start,
)
from callsift.registry._probes import Probes, ends_with
from callsift.registry._readback import Probe
from callsift.registry._templates import QUESTION

_CLOSING_TAG = re.compile(r"</[^<>\s]{1,60}>|\[/[A-Z_]{2,60}\]")
_MOST_CLOSERS_TRIED = 40
_NEAR = 80  # characters


@dataclass(frozen=True, slots=True)
class Block:
    """Each marker is with the whitespace beside it."""

    opener: str
    closer: str

    def style(self, probes: Probes, stop_tokens: tuple[str, ...] = ()) -> Blueprint:
        is_open = probes.opens_by_default((self.opener.strip(),))
        is_prompted = not is_open and ends_with(probes.prompts, (self.opener.strip(),))
        form = Form(
            reasoning=form_text(self.opener + REASONING + self.closer),
            prompted=self.opener if is_prompted else None,
        )
        starts_inside = "by_default" if is_open else "no"
        return Blueprint.of(
            ReasoningParser, form, starts_inside=starts_inside, stop_tokens=stop_tokens
        )

    def taken_off(self, text: str) -> str:
        """Remove the empty block, or the lone closer, of a turn without reasoning."""
        _, closer, padding = self.closer.partition(self.closer.strip())
        if 0 <= text.find(closer) < first_hole(text):
            return text.partition(closer)[2].removeprefix(padding)
        return text


def find_block(marked: Marked) -> Block | None:
    probe = marked.probes.reasoning
    return _printed(marked, probe) if probe else _hinted(marked.probes)


def _printed(marked: Marked, probe: Probe) -> Block:
    prompt, opener, closer, usual_head = marked.around_reasoning()
    if probe.reply.calls:
        closer = _before_calls(closer, usual_head)
    elif closer.strip():
        closer = _before_answer(marked, closer, usual_head)
    if not closer.strip():
        raise Underivable("the template does not mark the end of reasoning", probe)
    if not opener.strip() and not (opener := _opener_that_ends(prompt + opener)):
        raise Underivable("the template does not mark the beginning of reasoning", probe)
    return Block(opener, closer)


def _before_answer(marked: Marked, closer: str, before_answer: str) -> str:
    """In `</think><answer>`, the closer is what calls follow too, or what no plain answer has."""
    before_calls = marked.turn(ONE_ARGUMENT, reasoning=True).partition(REASONING)[2]
    own = shared_start(closer, before_calls).strip()
    own = own or closer.removesuffix(shared_end(closer, before_answer)).strip()
    wrapper = closer.strip().removeprefix(own).lstrip() if own else ""
    if TAG.search(wrapper) and wrapper in before_answer:
        return closer[: closer.rindex(wrapper)]
    return closer


def _before_calls(text: str, before_calls: str) -> str:
    """In `</plan><call>`, it is what calls alone lack. After an empty block, the first tag."""
    if (own := text.removesuffix(shared_end(text, before_calls.lstrip()))).strip():
        return own
    tag = TAG.match(text.lstrip())
    is_block = tag and TAG.search(before_calls.partition(tag[0])[0])
    return text.removesuffix(text.lstrip()[tag.end() :].lstrip()) if tag and is_block else ""


def _opener_that_ends(prompt: str) -> str:
    end = len(prompt.rstrip())
    tags = TAG.finditer(prompt, max(end - _NEAR, 0), end)
    return next((prompt[tag.start() :] for tag in tags if tag.end() == end), "")


def _hinted(probes: Probes) -> Block | None:
    """Some print no reasoning, but open a block in the prompt, or strip one from history."""
    # `</user>` may end a prompt too, but then its opener stands before the question.
    around_question = "".join(prompt.partition(QUESTION)[0][-_NEAR:] for prompt in probes.prompts)
    for closer in list(dict.fromkeys(_CLOSING_TAG.findall(probes.template)))[:_MOST_CLOSERS_TRIED]:
        block = Block(closer.replace("/", "", 1), closer)
        if block.opener not in around_question:
            if probes.shows_style(Parser(None, build(block.style(probes)))):
                return block
    return None
