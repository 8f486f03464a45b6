"""What a template puts around the calls: reasoning, the answer's wrapper, and the end of the turn.

<think>REASONING</think>  <answer>CONTENT</answer>  <|end|>
the style's block         the wrapper               a stop token
"""

import re
from typing import Any

from callsift._declare.form import Form
from callsift._declare.reasoning import ReasoningParser
from callsift._parser import Parser
from callsift.registry._blueprint import Blueprint, build, each_once
from callsift.registry._derive.marked import KEYS, TEXT, Marked, Underivable
from callsift.registry._holes import (
    CALLS,
    CONTENT,
    NAME,
    REASONING,
    TAG,
    atoms,
    first_hole,
    form_text,
    last_hole,
    shared_end,
    shared_start,
)
from callsift.registry._templates import QUESTION

ONE_ARGUMENT = {KEYS[0]: TEXT}

_CLOSING_TAG = re.compile(r"</[^<>\s]{1,60}>|\[/[A-Z_]{2,60}\]")
_MOST_CLOSERS_TRIED = 40


class Frame:
    def __init__(self, marked: Marked) -> None:
        self._marked = marked
        self.answer_head, found, after = marked.turn(content=True).partition(CONTENT)
        if not found:
            raise Underivable("the template does not print an answer")
        self._opener, self._closer = self._printed_block() or self._hinted_block() or ("", "")
        self._wrapper = self._find_wrapper(after)
        self._ending = after.removeprefix(self._wrapper[1]).strip()
        self.stop_tokens = TAG.findall(self._ending)[:1] or [self._ending] * bool(self._ending)
        self._preamble = self._find_preamble()
        self._call_ending = self._find_call_ending()
        self.stop_tokens += TAG.findall(self._call_ending)[:1]

    def calls(self, *arguments: dict[str, Any]) -> str:
        """Render calls, and return only them."""
        text = self._without_block(self._marked.turn(*arguments))
        for wrapper in self._preamble:  # some print it even when it is empty
            text = text.lstrip().removeprefix(wrapper.strip()) if wrapper.strip() else text
        return self._without_ending(text).rstrip().removesuffix(self._call_ending).strip("\n")

    def turn_fields(self, is_tagged: bool) -> dict[str, Any]:
        """Return the fields of a tool format's form that say where content goes."""
        fields = {"answer": form_text(CONTENT.join(self._wrapper))}
        text = self._without_block(self._marked.turn(ONE_ARGUMENT, content=True))
        gap = text[text.find(CONTENT) + 1 :] if CONTENT in text else ""
        gap = gap[: len(gap) - len(gap.lstrip())]
        if 0 <= text.find(NAME) < text.find(CONTENT):
            fields["turn"] = form_text(CALLS + CONTENT)
        elif any(self._preamble):
            fields["preamble"] = form_text(CONTENT.join(self._preamble))
        elif gap or not is_tagged:  # a call without a marker must begin a line
            fields["preamble"] = form_text(CONTENT + (gap or "\n"))
        return fields

    @property
    def wrappers(self) -> tuple[str, ...]:
        """Those that no `answer` shows."""
        return tuple(filter(None, map(str.strip, self._preamble))) * (
            self._preamble != self._wrapper
        )

    def style(self) -> Blueprint | None:
        return self._style(self._opener, self._closer, *self.stop_tokens) if self._closer else None

    def _style(self, opener: str, closer: str, *stop_tokens: str) -> Blueprint:
        probes = self._marked.probes
        is_open = probes.opens_by_default((opener.strip(),))
        is_prompted = not is_open and any(
            p.rstrip().endswith(opener.strip()) for p in probes.prompts
        )
        form = Form(
            reasoning=form_text(opener + REASONING + closer),
            prompted=opener if is_prompted else None,
        )
        return Blueprint.of(
            ReasoningParser,
            form,
            starts_inside="by_default" if is_open else "no",
            stop_tokens=each_once(*stop_tokens),
        )

    # Reasoning

    def _printed_block(self) -> tuple[str, str] | None:
        if not self._marked.probes.reasoning:
            return None
        prompt, text = self._marked.with_prompt(content=True, reasoning=True)
        opener, _, rest = text.partition(REASONING)
        closer, found, _ = rest.partition(CONTENT)
        if not found or not closer.strip():
            raise Underivable("the template does not mark the end of reasoning before the answer")
        # What a plain answer begins with too is its wrapper, unless that is an empty block.
        before_calls = self._marked.turn(ONE_ARGUMENT, reasoning=True).partition(REASONING)[2]
        own = (
            shared_start(closer, before_calls).strip()
            or closer.removesuffix(shared_end(closer, self.answer_head)).strip()
        )
        wrapper = closer.strip().removeprefix(own).lstrip() if own else ""
        if wrapper and TAG.search(wrapper) and wrapper in self.answer_head:
            closer = closer[: closer.rindex(wrapper)]
        return (opener if opener.strip() else _opener_in(prompt + opener, closer)), closer

    def _hinted_block(self) -> tuple[str, str] | None:
        """Some print no reasoning, but open a block in the prompt, or strip one from history."""
        probes = self._marked.probes
        closers = dict.fromkeys(_CLOSING_TAG.findall(probes.template))
        for closer in list(closers)[:_MOST_CLOSERS_TRIED]:
            opener = closer.replace("/", "", 1)
            # `</user>` may end the prompt too, but then its opener stands before the question.
            if not any(opener in prompt.partition(QUESTION)[0][-80:] for prompt in probes.prompts):
                if probes.shows_style(Parser(None, build(self._style(opener, closer)))):
                    return opener, closer
        return None

    def _without_block(self, text: str) -> str:
        """Take off the empty block, or the lone closer, of a turn without reasoning."""
        if (closer := self._closer.strip()) and 0 <= (at := text.find(closer)) < first_hole(text):
            return text[at + len(closer) :].removeprefix(self._closer.partition(closer)[2])
        return text

    # The answer, and the end of the turn

    def _find_wrapper(self, after: str) -> tuple[str, str]:
        head = self._without_block(self.answer_head).lstrip()
        opened, closed = TAG.findall(head), list(TAG.finditer(after))
        calls = self._without_block(self._marked.turn(ONE_ARGUMENT))
        if (
            not opened
            or len(closed) < len(opened)
            or (calls.lstrip().startswith(head) and closed[0][0] not in calls[: first_hole(calls)])
        ):
            return "", ""
        return head, after[: closed[len(opened) - 1].end()]

    def _find_preamble(self) -> tuple[str, str]:
        """Return the tags around content that comes before calls."""
        text = self._without_block(self._marked.turn(ONE_ARGUMENT, content=True))
        head, found, rest = text.partition(CONTENT)
        closer = TAG.match(rest.lstrip())
        if found and closer and TAG.fullmatch(head.strip()) and NAME in rest:
            return head.lstrip(), rest[: rest.index(closer[0]) + len(closer[0])]
        return "", ""

    def _without_ending(self, text: str) -> str:
        ends = (text.find(token, last_hole(text)) for token in self.stop_tokens)
        return text[: min((at for at in ends if at >= 0), default=len(text))]

    def _find_call_ending(self) -> str:
        """Return the tags that end a turn of calls in place of the usual ones, or beside them."""
        self._call_ending = ""
        one, two = self.calls(ONE_ARGUMENT), self.calls(ONE_ARGUMENT, ONE_ARGUMENT)
        head, tail = one[: first_hole(one)], one[last_hole(one) :]
        if two.count(NAME) > one.count(NAME):
            # What closes each call is no ending, and a section closes no more tags than it opens.
            joint = two[last_hole(one) : len(two) - len(one) + first_hole(one)]
            head, tail = (
                head.removesuffix(shared_end(head, joint)),
                tail.removeprefix(shared_start(tail, joint)),
            )
            surplus = list(TAG.finditer(tail))[len(TAG.findall(head)) :]
        else:
            is_replaced = self.stop_tokens and self.stop_tokens[0] not in self._marked.turn(
                ONE_ARGUMENT
            )
            surplus = list(TAG.finditer(tail))[-1:] if is_replaced else []
        return tail[surplus[0].start() :].rstrip() if surplus else ""


def _opener_in(prompt: str, closer: str) -> str:
    """Return the opener that ends a prompt: its last tag, or as many parts as the closer has."""
    parts, closing = atoms(prompt.rstrip()[-200:]), atoms(closer.strip())
    sizes = (
        n for n in range(2, min(len(parts), len(closing)) + 1) if parts[1 - n :] == closing[1:n]
    )
    opener = "".join(parts[-max(sizes, default=1) :])
    if not TAG.search(opener):
        raise Underivable("the template does not mark the beginning of reasoning")
    return opener + prompt[len(prompt.rstrip()) :]
