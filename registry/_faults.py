"""What a chat template would do wrong in a tool loop.

Each check renders a short conversation whose parts are sentinels, and looks for them in the result.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from callsift._parser import Parser
from callsift._text.json_values import loads
from callsift._text.prefixes import common_prefix
from callsift._text.repairs import PYTHON_DICT
from callsift.registry._probes import PLAIN, Probes, Trial, ends_with, probe_tool
from callsift.registry._sandbox import TemplateError
from callsift.registry._templates import EOS, QUESTION, RESULT, Dialect, SampleReply, steps_of

_ARGUMENTS = {"qztext": "qzvalue", "qzzero": 0, "qzoff": False, "qzblank": "", "qzlist": ["qzitem"]}
_SCHEMAS: dict[str, Any] = {
    **{key: {"type": "string"} for key in ("qztext", "qzblank")},
    "qzzero": {"type": "integer"},
    "qzoff": {"type": "boolean"},
    "qzlist": {"type": "array", "items": {"type": "string"}},
}
CALLS = [(f"qzname_{letter}", {"qztext": f"qzvalue_{letter}"}) for letter in "abc"]
TOOLS = [probe_tool(name, **_SCHEMAS) for name, _ in CALLS]
_THOUGHTS = ("qzthought_a", "qzthought_b")
_ENCODED_KEY = re.compile(r"""\\+"qztext\\+"|'\{"qztext""").search
_SAMPLE, _HEADER = 160, 40  # characters


def template_warnings(probes: Probes, parser: Parser | None) -> tuple[str, ...]:
    """`parser` is the one that will read the model, if any fits."""
    if probes.trials:
        return tuple(filter(None, _Checks(probes, parser).warnings()))
    if PLAIN[0] not in "".join(probes.prompts):
        return ()  # the model is told of no tools
    turn = next(probes.render_all([SampleReply(calls=CALLS[:1])], Dialect(), TOOLS), probes.plain)
    fault = "Calls are dropped, so the model will not see those that it has made"
    return (f"{fault} ({probes.why_no_calls}): {_shown(turn.turn)}",)


def _shown(sample: str) -> str:
    sample = sample.replace(EOS, "{eos_token}")
    return repr(sample[:_SAMPLE] + "..." * (len(sample) > _SAMPLE))


class _Checks:
    def __init__(self, probes: Probes, parser: Parser | None) -> None:
        self._probes, self._parser, self._dialect = probes, parser, probes.trials[0].dialect
        self._starts, self._ends = parser.reasoning_markers if parser else ((), ())

    def warnings(self) -> Iterator[str | None]:
        yield self._of_content()
        yield self._of_several_calls()
        yield from (self._of_arguments(is_text=is_text) for is_text in (False, True))
        yield self._of_results()
        yield (loss := self._of_reasoning())
        yield self._of_prefix(loses_reasoning=bool(loss))

    def _dropped(self, reply: SampleReply, dialect: Dialect) -> tuple[int, str]:
        """Count the calls that are not printed. A template that refuses the turn drops none."""
        try:
            turn = self._probes.render(reply, dialect, TOOLS).turn
        except TemplateError:
            return 0, ""
        return sum(name not in turn for name, _ in reply.calls), _shown(turn)

    def _of_content(self) -> str | None:
        if self._dialect.null_content:
            dialect = replace(self._dialect, null_content=False)
            sample = self._dropped(SampleReply(calls=CALLS[:1]), dialect)[1]
            return f"Calls are dropped unless `content` is None, as it seldom is: {sample}"
        count, sample = self._dropped(SampleReply("qzcontent", "", CALLS[:1]), self._dialect)
        return (
            f"Calls are dropped from a message that also has content: {sample}" if count else None
        )

    def _of_several_calls(self) -> str | None:
        count, sample = self._dropped(SampleReply(calls=CALLS), self._dialect)
        effect = "so the model will get results for calls that it cannot see"
        return f"Calls are dropped, {count} of 3 in one turn, {effect}: {sample}" if count else None

    def _of_arguments(self, *, is_text: bool) -> str | None:
        dialect = replace(self._dialect, string_arguments=is_text)
        shape = "JSON text, as in OpenAI's messages" if is_text else "a dict, as vLLM gives them"
        try:
            reply = SampleReply(calls=[(CALLS[0][0], _ARGUMENTS)])
            turn = self._probes.render(reply, dialect, TOOLS).turn
        except TemplateError as error:  # it may insist on the shape that transformers documents
            return (
                None
                if is_text
                else f"A request fails if arguments are {shape}: {_shown(str(error))}"
            )
        lost = [word for word in ("qzvalue", *_ARGUMENTS, "qzitem") if word not in turn]
        if "qzvalue" in lost:
            fault = "Arguments are dropped"
        elif lost:
            fault = f"Arguments such as {json.dumps(_ARGUMENTS.get(lost[0], ['a']))} are dropped"
        elif _ENCODED_KEY(turn):
            fault = "Arguments are encoded twice"
        elif self._is_misread(dialect):
            fault = "Arguments are printed outside their notation"
        else:
            return None
        sample = _shown(turn[max(turn.find(CALLS[0][0]), 0) :])
        return f"{fault} if they are {shape}, and the model will imitate that: {sample}"

    def _is_misread(self, dialect: Dialect) -> bool:
        """Whether the parser reads a plain call back in the other dialect, but not in this one."""
        right = {trial.dialect: self._reads_plain_call(trial) for trial in self._probes.trials}
        return any(right.values()) and not right.get(dialect, True)

    def _reads_plain_call(self, trial: Trial) -> bool:
        probe = trial.probes[0]
        message = self._parser and self._parser.parse(
            probe.output, tools=probe.tools, thinking=False
        )
        if not message or any(problem.message == PYTHON_DICT for problem in message.problems):
            return False
        return PLAIN[1] in (loads(call.arguments) for call in message.tool_calls)

    def _of_results(self) -> str | None:
        for count in (1, 2):
            try:
                prompt = self._prompts([SampleReply(calls=CALLS[:count])], self._dialect)[-1]
            except TemplateError as error:  # some take one call at a time, and say so
                fault = "A request fails if it has a tool's result"
                return f"{fault}: {_shown(str(error))}" if count == 1 else None
            if (lost := count - prompt.count(RESULT)) > 0:
                fault = f"Tool results are dropped, {lost} of {count}"
                return (
                    f"{fault}, so the model will answer without them: {_shown(prompt[-_SAMPLE:])}"
                )
        return None

    def _of_reasoning(self) -> str | None:
        if not (self._probes.reasoning or self._starts):
            return None
        prompts = self._loop(thinking=True, reasons=True)
        if not prompts or all(thought in prompts[-1] for thought in _THOUGHTS):
            return None
        fault = "Reasoning is lost inside a tool loop, so the model must plan anew at each step"
        return f"{fault}: {_shown(prompts[-1].partition(QUESTION)[2])}"

    def _of_prefix(self, *, loses_reasoning: bool) -> str | None:
        """Go by the template's default for thinking, as most requests do."""
        is_closed = ends_with(self._probes.prompts[:1], self._ends)
        reasons = bool(self._probes.reasoning) and not is_closed
        for earlier, later in pairwise(self._loop(thinking=False, reasons=reasons)):
            size = len(common_prefix(earlier, later))
            is_only_the_opener = len(earlier) - size < _HEADER and ends_with(
                [earlier], self._starts
            )
            if size < len(earlier) and not (loses_reasoning and is_only_the_opener):
                old, new = (_shown(one[max(size - 20, 0) : size + 60]) for one in (earlier, later))
                fault = "A step of a tool loop changes the earlier prompt"
                return f"{fault}, which defeats the prefix cache from there on: {old} becomes {new}"
        return None

    def _loop(self, *, thinking: bool, reasons: bool) -> list[str]:
        """Return the three prompts of a loop of two steps, or none if the template refuses it."""
        as_part = self._probes.thinking_dialect.reasoning_as_part
        dialect = replace(self._dialect, thinking=thinking, reasoning_as_part=as_part)
        steps = zip(_THOUGHTS, CALLS, strict=False)
        with suppress(TemplateError):
            return self._prompts(
                [SampleReply("", t * reasons, [call]) for t, call in steps], dialect
            )
        return []

    def _prompts(self, replies: list[SampleReply], dialect: Dialect) -> list[str]:
        return steps_of(self._probes.sandboxed, replies, TOOLS, dialect)
