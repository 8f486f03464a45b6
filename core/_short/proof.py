"""Proving a stencil against the engine, once, before it may read anything.

A declaration's attributes can overrule its form, so the form alone does not show how a call is
read. Sample calls do: the engine must find in them just what the stencil finds, with no problem.
They also show *when* it is sure of a call. In Hermes that is at the closer. In a tag format the
closer may yet prove to be part of a value, so it is sure only at the next opener, or at the end.
"""

from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from callsift._declare.shape import shape
from callsift._engine.channel_messages import begin_messages
from callsift._engine.running_text import begin_text
from callsift._engine.turn import Turn
from callsift._limits import Limits
from callsift._message import Message
from callsift._output.collector import Output
from callsift._short.stencil import SAMPLE_HOLES, PlainCall, Proof, Stencil
from callsift._text.source import STOP, Source
from callsift._tools.tools import Tools

_Sample: TypeAlias = tuple[str, list[PlainCall]]  # text up to a call's tail, and its calls

_ARGUMENTS: tuple[dict[str, Any], ...] = (
    {"pct": 40, "Room_2-x": "the den"},
    {"room": "den", "pct": 40},
    {"steps": [1]},
    {},
)
_TOOLS = [{"name": SAMPLE_HOLES["name"]}]
_ACCIDENTS = ("plugin_error", "limit_exceeded")  # as when the caller has left too little stack

# Kept by class, as some programs load a parser anew for each reply.
_proofs: WeakKeyDictionary[type, dict[object, Proof]] = WeakKeyDictionary()


def proof_of(stencil: Stencil) -> Proof:
    """Return the stencil's proof, which has no endings if the engine reads the form otherwise."""
    if stencil.proof is None:
        stencil.proof = _look_up(stencil)
    return stencil.proof


def _look_up(stencil: Stencil) -> Proof:
    layout = stencil.layout
    known = _proofs.setdefault(type(layout.tool), {})
    first = layout.for_request(has_tools=True)  # under `any`, a turn begins with another layout
    key = type(first.tool), type(layout.reasoning), stencil.form, *first.declared_markers
    if key not in known:
        known[key] = _prove(stencil)
    return known[key]


def _prove(stencil: Stencil) -> Proof:
    layout, samples = stencil.layout, _samples(stencil)
    stops = {
        "",
        *layout.stop_tokens,
        *(layout.channels.compiled.message_ends if layout.channels else ()),
    }

    def is_settled_by(sequel: str) -> bool:
        return all(_run(stencil, text + sequel)[0] == len(calls) for text, calls in samples)

    settled_by = tuple(filter(is_settled_by, {"", stencil.joint, stencil.closing}))
    endings = {stencil.closing + stop for stop in stops}
    endings = {end for end in endings if samples and all(_agrees(stencil, s, end) for s in samples)}
    unfinished = {end[:size] for end in endings for size in range(len(end) + 1)}
    return Proof(settled_by, frozenset(endings), frozenset(unfinished))


def _samples(stencil: Stencil) -> list[_Sample]:
    """Return turns of one call and of two, for those of the arguments that are plain."""
    tool, form, samples = stencil.layout.tool, stencil.form, []
    assert tool is not None
    call = shape(form.call).without(shape(form.call).head)
    for arguments in _ARGUMENTS:
        text = call.fill(**SAMPLE_HOLES, arguments=tool.write_arguments(arguments, form))
        found = stencil.read(text, 0, Tools(_TOOLS))
        if found and found.end == len(text):
            samples.append((stencil.opening + text, [found]))
            samples.append((stencil.opening + text + stencil.joint + text, [found, found]))
    return samples


def _agrees(stencil: Stencil, sample: _Sample, ending: str) -> bool:
    """Whether the engine finds the sample's calls and nothing else, with the tools or without."""
    (text, calls), make_id = sample, stencil.layout.make_id
    needs_tools = calls[1:] or not stencil.read(text, len(stencil.opening), Tools(None))
    message = _run(stencil, text + ending, _TOOLS if needs_tools else None)[1]
    if message.content or message.reasoning or message.problems:
        return False
    if len(message.tool_calls) != len(calls):
        return False
    for index, (theirs, call) in enumerate(zip(message.tool_calls, calls, strict=True)):
        if (theirs.name, theirs.arguments) != (call.name, call.arguments):
            return False
        ids = {make_id(call.name, index, call.written_id) for _ in range(2)}
        if len(ids) == 1 and theirs.id not in ids:  # two that differ are random
            return False
    return True


def _run(stencil: Stencil, text: str, tools: Any = _TOOLS) -> tuple[int, Message]:
    """Return how many calls the engine gives before the turn ends, and all that it then gives."""
    layout = stencil.layout.for_request(has_tools=bool(tools))
    source, output = Source(Limits(), layout.stop_tokens), Output(Limits())
    turn = Turn(layout, source, output, Tools(tools), True, True)
    if layout.channels:
        reader = begin_messages(layout.channels, turn, "", False)
    else:
        reader = begin_text(turn, "", False)
    source.push(text)
    next(reader)
    early = output.started
    source.ending, source.may_be_cut = STOP, True
    next(reader, None)
    output.finish("stop")
    message = Message.from_events(output.events)
    if any(problem.code in _ACCIDENTS for problem in message.problems):
        raise RuntimeError("the proof was interrupted, and must not be kept")
    return early, message
