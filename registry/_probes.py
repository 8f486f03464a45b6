"""The conversations that are rendered, adapted to what a template is able to render."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from callsift._parser import Parser
from callsift._text.prefixes import common_prefix
from callsift.registry._holes import TAG
from callsift.registry._readback import Probe
from callsift.registry._sandbox import Template, TemplateError
from callsift.registry._templates import (
    DIALECTS,
    QUESTION,
    Dialect,
    SampleReply,
    generation_prompts,
    render,
)

ANSWER, THOUGHT = "Dimming it now.", "It is too bright."
PLAIN = ("dim_lamp", {"room": "007", "level": 40})
SECOND: tuple[str, dict[str, Any]] = ("ping_hub", {})
_QUOTING = 'the "big"\nden, é'
_RICH = ("dim_lamp", {"room": _QUOTING, "soft": True, "steps": [{"at": 1.5}, {"at": -2}]})
_EDGES = ("dim_lamp", {"room": "\nden\n"})
_UNESCAPED = re.compile(rf"""(["']){re.escape(_QUOTING)}\1""").search
_PRINTED_PART = re.compile("""["']type["']: ?["'](?:thinking|text)""").search
_MOST_UNKNOWN_MARKERS = 2
_NEAR = 400  # characters at the end of a prompt or a turn, in which markers are looked for


def probe_tool(name: str, /, **properties: dict[str, Any]) -> dict[str, Any]:
    described = {key: {**schema, "description": key} for key, schema in properties.items()}
    parameters = {"type": "object", "properties": described, "required": []}
    function = {"name": name, "description": name, "parameters": parameters}
    return {"type": "function", "function": function}


_STEP = {"type": "object", "properties": {"at": {"type": "number"}}}
TOOLS = [
    probe_tool(
        "dim_lamp",
        room={"type": "string"},
        level={"type": "integer"},
        soft={"type": "boolean"},
        steps={"type": "array", "items": _STEP},
    ),
    probe_tool("ping_hub"),
]


@dataclass(frozen=True, slots=True)
class Trial:
    """Turns with calls, all of which a parser must read. The last has awkward values."""

    dialect: Dialect
    probes: list[Probe]
    allowance: str = ""
    """What the template does that no model would, and that is therefore not asked of a parser."""


class Probes:
    """All that one template renders."""

    def __init__(self, template: str) -> None:
        self.template, self.sandboxed = template, Template(template)
        self._errors: list[str] = []
        self.prompts = list(generation_prompts(self.sandboxed, TOOLS))
        self.ending = ""
        self.plain = self.render(SampleReply(ANSWER), Dialect(), TOOLS)
        self.ending = self.plain.output.partition(ANSWER)[2]
        forms = [Dialect(), Dialect(string_arguments=True)]
        self.trials = self._trials(forms) or self._trials(replace(f, named_ids=True) for f in forms)
        """One for each way of giving calls that renders."""
        self._call_errors = list(self._errors)
        self.trials = self.trials or self._trials(replace(f, null_content=True) for f in forms)
        self.reasoning, self.thinking_dialect = self._find_reasoning()
        """A turn that shows reasoning: beside an answer, or else beside a call."""
        forms = [trial.dialect for trial in self.trials]
        optional = SampleReply(calls=[_EDGES]), SampleReply(ANSWER, calls=[SECOND])
        self.optional = [probe for form in forms for probe in self.render_all(optional, form)]
        """Turns that some templates render with a loss, and that so only break ties."""

    @property
    def why_no_calls(self) -> str:
        if refusal := next((e for e in self._call_errors if e.startswith("SecurityError")), None):
            return (
                "transformers' sandbox, in which a template may not change a list or a dict, "
                f"refuses the template's code for tool calls: {refusal}"
            )
        if self._call_errors:
            return f"the template fails on a turn with tool calls: {self._call_errors[0]}"
        return "the template renders no tool calls"

    def opens_by_default(self, openers: tuple[str, ...]) -> bool:
        return ends_with(self.prompts[:1], openers)

    def shows_style(self, parser: Parser) -> bool:
        """Whether the template writes a style's blocks, opens or closes one, or strips one."""
        if (probe := self.reasoning) and probe.reply.calls:  # which this parser cannot read
            thought = parser.parse(probe.output, prompt=probe.prompt).reasoning
            return (thought or "").strip() == THOUGHT
        if probe:
            return probe.is_read_by(parser)
        starts, ends = parser.reasoning_markers
        if ends_with(self.prompts, starts + ends):
            return True
        if ends[0] not in self.template:
            return False
        with suppress(TemplateError):
            reply = SampleReply(f"{starts[0]}{THOUGHT}{ends[0]}{ANSWER}")
            output = render(self.sandboxed, reply, TOOLS, Dialect()).output
            return ANSWER in output and THOUGHT not in output
        return False

    def render(self, reply: SampleReply, dialect: Dialect, tools: list[dict[str, Any]]) -> Probe:
        rendering = render(self.sandboxed, reply, tools, dialect)
        prompt, turn = rendering.prompt, rendering.output
        if start := reply.calls and self._end_of_other_turns(turn, reply):
            prompt, turn = prompt + turn[:start], turn[start:]
        output = _without_ending(turn, self.ending)
        printed = SampleReply(
            reply.content if reply.content in output else "",
            reply.reasoning if reply.reasoning in output else "",
            [call for call in reply.calls if call[0] in output],
        )
        drops_calls = len(printed.calls) < len(reply.calls)
        return Probe(printed, prompt, output, turn[len(output) :], tools, drops_calls)

    def _end_of_other_turns(self, output: str, reply: SampleReply) -> int:
        """Return where the model goes on, if another role has a turn before its first call.

        CONTENT<end>  <system>Now call.<end>  <assistant>  CALLS
        """
        after_question = self.plain.prompt.rpartition(QUESTION)[2]
        if not (end := "".join(TAG.findall(self.ending)[-1:])) or end not in after_question:
            return 0
        if end in reply.reasoning + reply.content:  # then it is no sign of a turn
            return 0
        header, name = after_question.rpartition(end)[2].lstrip(), reply.calls[0][0]
        _, *others, last = f"{end}{output.partition(name)[0]}".split(end)
        if not (name in output and any(not one.lstrip().startswith(header) for one in others[1:])):
            return 0
        rest = last.lstrip().removeprefix(header) if last.lstrip().startswith(header) else last
        return output.index(name) - len(rest)

    def render_all(
        self, replies: Iterable[SampleReply], dialect: Dialect, tools: list[dict[str, Any]] = TOOLS
    ) -> Iterator[Probe]:
        """Leave out those on which the template fails, as some do on a second call."""
        for reply in replies:
            try:
                yield self.render(reply, dialect, tools)
            except TemplateError as error:
                self._errors.append(str(error))

    def lenient_trials(self) -> Iterator[Trial]:
        """Yield the trials again, without what is the template's fault and not the format's."""
        for trial in self.trials:
            if (tamed := self._tamed(trial)) is not trial:
                yield tamed
            allowances = tamed.allowance, "writes more turn markers after the calls"
            for unknown in range(_MOST_UNKNOWN_MARKERS + 1):
                cut = [self._without_later_turns(probe, unknown) for probe in tamed.probes]
                if cut != tamed.probes:
                    yield Trial(trial.dialect, cut, " and ".join(filter(None, allowances)))
            if self._is_closed_only_in_pairs(trial):
                pairs = (SampleReply(calls=[call, SECOND]) for call in (PLAIN, _RICH))
                closed = list(self.render_all(pairs, trial.dialect))
                yield Trial(trial.dialect, closed, "closes its calls only after a second one")

    def _is_closed_only_in_pairs(self, trial: Trial) -> bool:
        one, two = (TAG.findall(probe.turn) for probe in (trial.probes * 2)[:2])
        return bool(two) and two[-1] not in one and len(trial.probes[1].reply.calls) == 2

    def _tamed(self, trial: Trial) -> Trial:
        """Where the template only puts quotes around a value, keep to values that need no more."""
        if not _UNESCAPED(trial.probes[-1].output):
            return trial
        calls: list[dict[str, Any]] = [PLAIN[1], {"room": "the big den, é", "level": -2}]
        if re.search(r"""(["'])40\1""", trial.probes[0].output):  # it even quotes numbers
            calls = [{"room": arguments["room"]} for arguments in calls]
        plain, rich = ((PLAIN[0], arguments) for arguments in calls)
        probes = self._with_calls(trial.dialect, plain, rich)
        return Trial(trial.dialect, probes, "does not escape values") if probes else trial

    def _without_later_turns(self, probe: Probe, unknown: int) -> Probe:
        """Cut off the turn markers and role names that follow the last call.

        `<|call_end|><|eom|><|start|>assistant` is cut before `<|start|>`, which other turns have
        too. Of the control tokens before that, the last `unknown` are taken for turn markers too.
        """
        between_turns = self.ending + "".join(prompt[-_NEAR:] for prompt in self.prompts)
        known = re.findall(r"<[^<>\s]{1,60}>|\[/?[A-Z_]{3,60}\]", between_turns)
        marker = re.compile("|".join([*map(re.escape, known), r"<[|｜][^<>\s]{1,60}>"]))
        run = re.compile(rf"(?:{marker.pattern}|\s|assistant|model|user|tool|ipython)*+\Z")
        text = probe.turn
        found = marker.finditer(text, max(len(text) - _NEAR, 0))
        trailing = [one for one in found if run.match(text, one.start())]
        at = next((n for n, one in enumerate(trailing) if one[0] in known), len(trailing)) - unknown
        if not 0 <= at < len(trailing):
            return probe
        return replace(probe, output=text[: trailing[at].start()], ending=trailing[at][0])

    def _find_reasoning(self) -> tuple[Probe | None, Dialect]:
        tries = [(SampleReply(ANSWER, THOUGHT), dialect) for dialect in DIALECTS]
        for trial in self.trials[:1]:
            dialects = (
                replace(trial.dialect, thinking=True, reasoning_as_part=p) for p in (False, True)
            )
            tries += [(SampleReply("", THOUGHT, [PLAIN]), dialect) for dialect in dialects]
        for reply, dialect in tries:
            for probe in self.render_all([reply], dialect):
                # A template that takes no content parts prints the list of them.
                if probe.reply.reasoning and not _PRINTED_PART(probe.output):
                    return probe, dialect
        return None, Dialect()

    def _trials(self, dialects: Iterable[Dialect]) -> list[Trial]:
        trials = (Trial(dialect, self._with_calls(dialect, PLAIN, _RICH)) for dialect in dialects)
        return [trial for trial in trials if trial.probes]

    def _with_calls(
        self, dialect: Dialect, plain: tuple[str, Any], rich: tuple[str, Any]
    ) -> list[Probe]:
        replies = (
            SampleReply(calls=[plain]),
            SampleReply(calls=[plain, SECOND]),
            SampleReply(calls=[rich]),
        )
        return [probe for probe in self.render_all(replies, dialect) if probe.reply.calls]


def ends_with(prompts: Iterable[str], markers: tuple[str, ...]) -> bool:
    return any(prompt.rstrip().endswith(one.rstrip()) for prompt in prompts for one in markers)


def _without_ending(output: str, ending: str) -> str:
    """Remove the end of turn that an output shares with a plain answer, in whole markers."""
    shared = common_prefix(output[::-1], ending[::-1])[::-1]
    if shared != ending:
        starts = [at for opener in "<[" if (at := shared.find(opener)) >= 0]
        shared = shared[min(starts, default=len(shared)) :]
    return output.removesuffix(shared)
