"""Finding the declaration of a turn that is several messages, each with a header that routes it.

    to=self<|message|>REASONING  <|eom|><|start|>assistant  to=user<|message|>CONTENT
    a header                     the joint                  another header

Such a turn is known by its joint, which ends as the prompt does.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import regex

from callsift._declare.fields import listed
from callsift._declare.form import Form
from callsift._declare.reasoning import ReasoningParser
from callsift._declare.shape import shape
from callsift.grammars import ChannelParser
from callsift.registry._blueprint import Blueprint, Halves, build, each_once
from callsift.registry._derive.calls import forms
from callsift.registry._derive.frame import before_any
from callsift.registry._derive.marked import ONE_ARGUMENT, Marked
from callsift.registry._holes import (
    BODY,
    CONTENT,
    NAME,
    REASONING,
    TAG,
    atoms,
    form_text,
    last_hole,
    shared_end,
)

_BEFORE_A_NAME = re.compile(rf"(?:([\w-]+[=:])([\w.]*))?{NAME}")


@dataclass(frozen=True, slots=True)
class MessageHeaders:
    marked: Marked
    thought_header: str
    answer_header: str
    joint: str
    ends: tuple[str, ...]

    @classmethod
    def of(cls, marked: Marked) -> "MessageHeaders | None":
        if not marked.probes.reasoning:
            return None
        prompt, thought_header, after_thought, next_header = marked.around_reasoning()
        answer_header, _, after = marked.turn(content=True).partition(CONTENT)
        joint = after_thought.removesuffix(next_header)
        opening = shared_end(joint, prompt[-200:])
        if not (
            TAG.match(joint) and all(map(TAG.search, (opening, thought_header, answer_header)))
        ):
            return None
        call = marked.turn(ONE_ARGUMENT)
        call_end = TAG.findall(call[last_hole(call) :])[-1:]
        ends = each_once(TAG.findall(joint)[0], *TAG.findall(after), *call_end)
        return cls(marked, thought_header, answer_header, joint, ends)

    def candidates(self) -> Iterator[Halves]:
        yield from self._each_in_a_message()
        yield from self._all_in_one_message()

    def _each_in_a_message(self) -> Iterator[Halves]:
        header = self._call_header()
        for notation, fields in forms(lambda *calls: self._body(header, *calls)):
            fields["between"], attributes = "", dict(notation.attributes)
            if fields["call"] == "$name$arguments":  # only the header has the name
                fields["call"] = "$arguments"
                attributes |= {"call_end": self.ends, "closer_optional": True}
            with suppress(TypeError, ValueError):  # this grammar has no such form
                body = Blueprint.of(notation.grammar, Form(**fields), **attributes)
                yield self._halves(header, body, between=self.joint)

    def _all_in_one_message(self) -> Iterator[Halves]:
        """The header names no tool, as in `<|calls|><call>...</call><call>...</call>`."""
        for notation, fields in forms(self._message):
            around = {name: fields.pop(name) for name in ("section", "between") if name in fields}
            with suppress(TypeError, ValueError):
                body = Blueprint.of(notation.grammar, Form(**fields), **notation.attributes)
                yield self._halves("", body, **around)

    def _halves(self, header: str, body: Blueprint, **around_calls: str) -> Halves:
        tool = self._tool(header, body, **around_calls)
        return Halves(tool, Blueprint.of(ReasoningParser, framing=tool))

    def _message(self, *calls: dict[str, Any]) -> str:
        """Return the first message that has a call in it, without its end."""
        texts = self.marked.turn(*calls).split(self.joint)
        return before_any(self.ends, next((one for one in texts if NAME in one), ""))

    def _call_header(self) -> str:
        """It ends as the other headers do, or else at the name."""
        text, last = self._message(ONE_ARGUMENT), self._message_starts[-1]
        return text[: text.index(last) + len(last) if last in text else text.find(NAME) + 1]

    def _body(self, header: str, *calls: dict[str, Any]) -> str:
        body = self._message(*calls).removeprefix(header)
        return body if NAME in body else NAME + body

    @property
    def _message_starts(self) -> tuple[str, ...]:
        headers = self.thought_header, self.answer_header
        return each_once(*(atoms(one.rstrip())[-1] for one in headers))

    def _tool(
        self, header: str, body: Blueprint, section: str = "$calls", between: str = ""
    ) -> Blueprint:
        lead, prefix = found.groups("") if (found := _BEFORE_A_NAME.search(header)) else ("", "")
        preamble_header = self._preamble_header()
        heard = self.answer_header + preamble_header
        route = next((atom for atom in atoms(self.thought_header) if atom not in atoms(heard)), "")
        body_start = () if header.endswith(self._message_starts) else listed(build(body).call_start)
        firsts = [
            lead if lead and one.lstrip().startswith(lead) else atoms(one.lstrip())[0]
            for one in (self.thought_header, self.answer_header)
        ]
        role = re.findall(r"(\w+)\s*\Z", self.joint)
        form = Form(
            form_text(header + BODY),
            section=section,
            between=between,
            reasoning=form_text(self.thought_header + REASONING + self.joint),
            preamble=form_text(preamble_header + CONTENT + self.joint),
            answer=form_text(self.answer_header + CONTENT),
        )
        before_calls = shape(section).head.strip()
        headers = self.thought_header, heard, header, self.joint, before_calls
        # The words that show a message to be reasoning, and those that show it to be the answer.
        others = {*atoms(self.thought_header + header + self.joint)}
        channels = route, *(atom for atom in atoms(self.answer_header) if atom not in others)
        return Blueprint.of(
            ChannelParser,
            form,
            {"header_field": _fields(headers, channels, lead, self.ends)},
            call_start=body_start,
            header_start=each_once(
                TAG.findall(self.joint)[-1], *firsts, *atoms(before_calls)[:1], *body_start
            ),
            header_lead=lead if lead and lead not in firsts else (),
            message_start=self._message_starts,
            message_end=self.ends,
            body=body,
            reasoning_routes=(route,),
            plain_recipients=each_once(*re.findall(rf"{lead}(\w+)", heard), *role) if lead else (),
            tool_prefix=prefix or (),
        )

    def _preamble_header(self) -> str:
        header = self.marked.turn(ONE_ARGUMENT, content=True).partition(CONTENT)[0]
        is_heard = header.endswith(self._message_starts) and header != self.thought_header
        return header if is_heard and NAME not in header else self.answer_header


def _fields(
    headers: tuple[str, ...], channels: tuple[str, ...], lead: str, ends: tuple[str, ...]
) -> str:
    """Return the pattern of one field: a channel, a recipient, or any other word."""
    recipient = rf"{regex.escape(lead)}(?P<recipient>[^\s<{{]+)"
    texts = (re.sub(rf"{re.escape(lead)}[^\s<]+", " ", one) if lead else one for one in headers)
    words = {atom for text in texts for atom in atoms(text) if atom.strip() and atom != NAME}
    others = sorted(words - {*channels, *ends}, key=lambda word: (-len(word), word))
    channel = [f"(?P<channel>{regex.escape(one)})" for one in channels if one in words]
    if not lead:  # the header is the name alone, which may begin like any word
        return "|".join([r"(?P<recipient>[\w.:/@$-]+)\Z", *channel, *map(regex.escape, others)])
    return "|".join([recipient, *channel, *map(regex.escape, others)])
