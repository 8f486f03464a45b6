"""Choosing among the declarations that a template suggests, by what they do.

One is proved if it reads awkward turns back from the template exactly, and its own writing too. Of
those, the one that writes most like the template wins.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from callsift._message import Message, ToolCall
from callsift._parser import Parser
from callsift.registry._blueprint import Halves
from callsift.registry._derive.arguments import notations
from callsift.registry._derive.calls import in_running_text
from callsift.registry._derive.channels import MessageHeaders
from callsift.registry._derive.frame import frames
from callsift.registry._derive.marked import Marked, Underivable
from callsift.registry._faults import template_warnings
from callsift.registry._holes import TAG
from callsift.registry._probes import (
    ANSWER,
    PLAIN,
    SECOND,
    THOUGHT,
    TOOLS,
    Probes,
    Trial,
    probe_tool,
)
from callsift.registry._readback import Probe
from callsift.registry._sandbox import TemplateError, TemplateRefused
from callsift.registry._templates import Dialect, SampleReply, call_id

_MOST_CANDIDATES = 24
_PIECE = 16  # characters
_AWKWARD = {
    "text": "a < b && \"c\" \\n 'd' {e: [1]}, $name 漢🙂",
    "Code": "if x:\n\treturn f(y)",
    "empty": "",
    "looks_like": "true",
    "negative": -2.5,
    "off": False,
    "deep": {"k": ["x", "y z"], "a": {"n": 1}},
}
_TYPES = {str: "string", float: "number", bool: "boolean"}
_DEEP = {
    "type": "object",
    "properties": {
        "k": {"type": "array", "items": {"type": "string"}},
        "a": {"type": "object", "properties": {"n": {"type": "integer"}}},
    },
}
_SCHEMAS = {k: {"type": _TYPES[type(v)]} if k != "deep" else _DEEP for k, v in _AWKWARD.items()}
_AWKWARD_NAME = "fs.write-file2"
_TOOLS = [*TOOLS, probe_tool(_AWKWARD_NAME, **_SCHEMAS)]
_SPELLINGS = {
    "values": ("python_scalars", "python"),
    "sort_keys": (True, "ignore_case"),
    "compact": (True,),
}
"""What only a form's writing shows."""


@dataclass(frozen=True, slots=True)
class Proven:
    halves: Halves
    probes: list[Probe]
    """The turns that it has read."""
    warnings: tuple[str, ...]

    @property
    def sample(self) -> str:
        return self.probes[0].turn


def prove(template: str) -> Proven:
    try:
        probes = Probes(template)
    except TemplateError as error:
        raise ValueError(f"the template does not render: {error}") from None
    failures = [] if probes.trials else [Underivable(probes.why_no_calls, probes.plain)]
    for trial in probes.trials:
        try:
            return _prove(probes, trial)
        except TemplateRefused:
            raise
        except Underivable as error:
            failures.append(error)
        except ValueError as error:  # from a `Form`, if a hole stands where none can
            failures.append(Underivable(str(error)))
    reason = f"no parser can be derived: {failures[0]}"
    if probe := failures[0].probe:
        reason += f"; {probe.reply} is rendered as {probe.turn[:1000]!r}"
    raise ValueError(reason)


def _prove(probes: Probes, trial: Trial) -> Proven:
    if trial.dialect.named_ids:
        raise Underivable("the template prints a call's id, but not its name", trial.probes[0])
    marked = Marked(probes, trial.dialect)
    messages = MessageHeaders.of(marked)
    if messages:
        candidates = messages.candidates()
    else:
        candidates = chain.from_iterable(map(in_running_text, frames(marked)))
    tests, sound = _turns(probes, trial, marked.thinking), []
    if not any(notations(marked.turn)):
        raise Underivable("the arguments are in no notation that a grammar reads", trial.probes[0])
    furthest = -1, Underivable("the calls have a shape that no grammar reads", trial.probes[0])
    for halves in islice(candidates, _MOST_CANDIDATES):
        if not (parser := _load(halves)):
            continue
        passed, failure = _test(parser, tests)
        if failure is None:
            sound.append(halves)
        elif passed > furthest[0]:
            furthest = passed, failure
    if not sound:
        raise furthest[1]
    best = max((_respelled(one, tests) for one in sound), key=lambda one: _likeness(one, tests))
    parser = Parser(*best.named("proven").classes())
    read = [_as_generated(probe, parser) for probe in tests]
    return Proven(best, read, template_warnings(probes, parser))


def _turns(probes: Probes, trial: Trial, thinking: Dialect) -> list[Probe]:
    """Render the turns that a parser must read. Content that the template drops is not expected."""
    awkward, backwards = (
        (_AWKWARD_NAME, _AWKWARD),
        (_AWKWARD_NAME, dict(reversed(_AWKWARD.items()))),
    )
    replies = (SampleReply(calls=calls) for calls in ([SECOND], [backwards], [awkward, PLAIN]))
    turns = [*trial.probes, *probes.render_all(replies, trial.dialect, _TOOLS)]
    if not _is_labelled(probes.plain):
        turns.append(replace(probes.plain, prompt=""))  # history may leave a block open
    if probes.reasoning:
        turns += [
            probes.reasoning,
            *probes.render_all([SampleReply("", THOUGHT, [SECOND])], thinking),
        ]
    return turns


def _is_labelled(answer: Probe) -> bool:
    """Whether history has a word such as `Assistant:` before it, which no model writes."""
    before = answer.output.partition(ANSWER)[0]
    return bool(before.strip()) and not TAG.search(before)


def _load(halves: Halves) -> Parser | None:
    try:
        return Parser(*halves.named("candidate").classes())
    except (TypeError, ValueError):
        return None


def _test(parser: Parser, turns: list[Probe]) -> tuple[int, Underivable | None]:
    """Return how many tests a parser passes, and the failure that follows."""
    for count, probe in enumerate(turns):
        if difference := _as_generated(probe, parser).difference(parser):
            return count, Underivable(f"a turn does not come back exactly, as {difference}", probe)
    for reply in (
        *(probe.reply for probe in turns),
        SampleReply(ANSWER),
        SampleReply(ANSWER, calls=[PLAIN, SECOND]),
    ):
        try:
            parser.write(_message(reply))
        except ValueError as error:
            return len(turns), Underivable(f"{reply} cannot be written: {error}")
    return len(turns), None


def _as_generated(probe: Probe, parser: Parser) -> Probe:
    """A model stops at the stop token after its last call, whatever the template prints next."""
    tool, text = parser.tool_format, probe.turn
    assert tool is not None
    after = max((text.rfind(name) for name, _ in probe.reply.calls), default=0)
    at, stop = tool.markers(tool.stop_tokens).find(text + "\0" * 100, after, len(text) + 100)
    return replace(probe, output=text[:at], ending=stop) if stop else probe


def _message(reply: SampleReply) -> Message:
    calls = enumerate(reply.calls)
    made = [ToolCall(call_id(at), name, json.dumps(given)) for at, (name, given) in calls]
    return Message(reply.content, reply.reasoning, made, "stop", [])


def _likeness(halves: Halves, turns: list[Probe]) -> int:
    """Measure how much a parser's writing is like the template's, by the pieces that differ."""
    parser = _load(halves)
    if not parser or _test(parser, turns)[1]:
        return -sys.maxsize
    pairs = [(parser.write(_message(probe.reply)), probe.turn) for probe in turns]
    pieces = (
        (own[at : at + _PIECE], turn) for own, turn in pairs for at in range(len(own) - _PIECE)
    )
    return -sum(piece not in turn for piece, turn in pieces)


def _respelled(halves: Halves, turns: list[Probe]) -> Halves:
    for field, values in _SPELLINGS.items():
        halves = max([halves, *_with(halves, field, values)], key=lambda one: _likeness(one, turns))
    return halves


def _with(halves: Halves, field: str, values: tuple[object, ...]) -> Iterator[Halves]:
    assert halves.tool is not None
    tool, body = halves.tool, halves.tool.attributes.get("body")
    for value in values if field not in (body or tool).form else ():
        changed = (body or tool)._replace(form=(body or tool).form | {field: value})
        yield halves._replace(tool=tool.plus(body=changed) if body else changed)
