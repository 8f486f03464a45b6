"""Reading a whole output that is nothing but plain calls, for which no stream is needed."""

from callsift._engine.headers import open_body_in
from callsift._engine.layout import Layout
from callsift._engine.prompt import PROMPT_TAIL, Start, opening_of
from callsift._limits import Limits
from callsift._message import Message, ToolCall
from callsift._request import Request
from callsift._short.proof import proof_of
from callsift._short.stencil import Stencil, Stencils
from callsift._tools.tools import Tools

_MAY_BE_REASONING = Start.OPEN, Start.UNSURE


def read_whole(
    stencils: Stencils | None, text: str, request: Request, limits: Limits
) -> Message | None:
    """Return the message of an output that has stopped, or None to leave it to the engine."""
    if not stencils or type(text) is not str or len(text) >= limits.call_size:
        return None
    if request.may_refuse or request.response_format:
        return None
    prompt, thinking = request.prompt, request.thinking
    for stencil in stencils(text) or ():
        lead = stencil.first_lead(text)
        if text.startswith(lead) and _opens_plainly(stencil.layout, prompt, thinking):
            try:
                calls = _read_calls(stencil, text, len(lead), request.toolset)
            except Exception:  # in a plugin's `make_id`, say; the engine knows how to report it
                return None
            if calls:
                return Message(None, None, calls, "tool_calls", [])
    return None


def _opens_plainly(layout: Layout, prompt: str | None, thinking: bool | None) -> bool:
    if layout.channels:
        if prompt:
            return open_body_in(layout.channels, prompt[-PROMPT_TAIL:]) < 0
        return not thinking
    start, opener = opening_of(layout, prompt, thinking)
    return start not in _MAY_BE_REASONING and not opener


def _read_calls(stencil: Stencil, text: str, start: int, tools: Tools) -> list[ToolCall] | None:
    calls: list[ToolCall] = []
    while found := stencil.read(text, start, tools):
        call_id = stencil.layout.make_id(found.name, len(calls), found.written_id)
        calls.append(ToolCall(call_id, found.name, found.arguments))
        if not (stencil.joint and text.startswith(stencil.joint, found.end)):
            if text[found.end :] in proof_of(stencil).endings:
                return calls
            return None
        start = found.end + len(stencil.joint)
    return None
