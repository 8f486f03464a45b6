"""Rendering replies that are made of sentinels, and turning each sentinel into a hole.

<call>qzname{"qzkey": "qzvalue"}</call>     is rendered, and becomes
<call>NAME{"KEY": "VALUE"}</call>
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from callsift.registry._holes import (
    CONTENT,
    ID,
    INDEX,
    KEY,
    NAME,
    NUMBER,
    REASONING,
    VALUE,
    first_hole,
)
from callsift.registry._probes import Probes, probe_tool
from callsift.registry._readback import Probe
from callsift.registry._sandbox import TemplateError
from callsift.registry._templates import Dialect, SampleReply, call_id

_NAMES = ("qzname_a", "qzname_b", "qzname_c")
KEYS = ("qzkey_a", "qzkey_b")
TEXT, INTEGER = "qzvalue", 70707
ONE_ARGUMENT = {KEYS[0]: TEXT}
_SENTINELS = {
    **dict.fromkeys(_NAMES, NAME),
    **dict.fromkeys(KEYS, KEY),
    **dict.fromkeys(map(call_id, range(len(_NAMES))), ID),
    TEXT: VALUE,
    str(INTEGER): VALUE,
    "qzcontent": CONTENT,
    "qzthought": REASONING,
}
_TYPES = {str: "string", int: "integer", list: "array"}
_LONGEST_TURN = 4000

_DIGITS = re.compile(r"(?<=(.))([0-9]+)(?=(.))", re.DOTALL)


class Underivable(ValueError):
    """Says why no declaration follows from what the template renders, and in which turn."""

    def __init__(self, reason: str, probe: Probe | None = None) -> None:
        super().__init__(reason)
        self.probe = probe


class Marked:
    """Renders turns in one dialect, with holes."""

    def __init__(self, probes: Probes, dialect: Dialect) -> None:
        self.probes, self.dialect = probes, dialect
        found = probes.thinking_dialect
        self.thinking = replace(
            dialect, thinking=found.thinking, reasoning_as_part=found.reasoning_as_part
        )
        self._counters: list[tuple[re.Pattern[str], str]] = []
        self._counters = list(self._find_counters())

    def turn(
        self, *calls: Mapping[str, Any], content: bool = False, reasoning: bool = False
    ) -> str:
        """Render calls with these arguments. Return nothing if the template refuses to."""
        return self.with_prompt(*calls, content=content, reasoning=reasoning)[1]

    def with_prompt(
        self, *calls: Mapping[str, Any], content: bool = False, reasoning: bool = False
    ) -> tuple[str, str]:
        named = list(zip(_NAMES, calls, strict=False))
        reply = SampleReply("qzcontent" if content else "", "qzthought" if reasoning else "", named)
        kinds = {key: _TYPES[type(value)] for call in calls for key, value in call.items()}
        tools = [
            probe_tool(name, **{k: {"type": kinds.get(k, "string")} for k in KEYS})
            for name in _NAMES
        ]
        try:
            probe = self.probes.render(reply, self.thinking if reasoning else self.dialect, tools)
        except TemplateError:
            return "", ""
        if len(text := probe.turn) > _LONGEST_TURN:
            raise Underivable(f"a short reply is rendered as more than {_LONGEST_TURN} characters")
        for sentinel, hole in _SENTINELS.items():
            text = text.replace(sentinel, hole)
        for counter, hole in self._counters:
            text = counter.sub(hole, text)
        return probe.prompt, text

    def around_reasoning(self) -> tuple[str, str, str, str]:
        """Return the prompt, and the text before and after reasoning, up to the answer or a call.

        The last is what stands before that answer or call in a turn without reasoning.
        """
        assert self.probes.reasoning
        calls = [ONE_ARGUMENT] if self.probes.reasoning.reply.calls else []
        prompt, text = self.with_prompt(*calls, content=not calls, reasoning=True)
        before, _, rest = text.partition(REASONING)
        if first_hole(rest) == len(rest):
            raise Underivable("the reasoning does not come first", self.probes.reasoning)
        without = self.turn(*calls, content=not calls)
        return prompt, before, rest[: first_hole(rest)], without[: first_hole(without)]

    def _find_counters(self) -> Iterator[tuple[re.Pattern[str], str]]:
        """A number counts the calls if it goes up with each, between the same two characters."""
        seen: dict[tuple[str, str], list[str]] = {}
        for before, digits, after in _DIGITS.findall(self.turn(*[ONE_ARGUMENT] * 3)):
            seen.setdefault((before, after), []).append(digits)
        for (before, after), numbers in seen.items():
            if hole := {"0 1 2": INDEX, "1 2 3": NUMBER}.get(" ".join(dict.fromkeys(numbers))):
                yield re.compile(rf"(?<={re.escape(before)})[0-3](?={re.escape(after)})"), hole
