"""The round trip: parsing what was written gives the message back, with no problem."""

from collections.abc import Iterable
from typing import Any

from callsift._events import Problem
from callsift._message import Message
from callsift._text.markers import is_tag
from callsift._write.reply import CallToWrite, MessageToWrite, message_to_write
from callsift.grammars._values.writing import type_of


def tools_for(calls: Iterable[CallToWrite]) -> list[dict[str, Any]]:
    """Return tools whose schemas have just the keys and types of these calls.

    There is always one, as with an empty list no call would be read, even by mistake.
    """
    schemas: dict[str, list[dict[str, Any]]] = {}
    for call in calls:
        schemas.setdefault(call.name, []).append(_schema_of(call.arguments))
    return [
        {"name": name, "parameters": each[0] if len(each) == 1 else {"anyOf": each}}
        for name, each in (schemas or {"unused": [{}]}).items()
    ]


def difference(sent: MessageToWrite, message: Message) -> str:
    """Say what of a reply did not come back, or return the empty string."""
    got = message_to_write(message)
    for position, call in enumerate(sent.calls):
        if position < len(got.calls):
            back = got.calls[position]
        else:
            back = None
        if back and back.name == call.name:
            for key in call.arguments | back.arguments:
                if _exact(call.arguments.get(key, ...)) != _exact(back.arguments.get(key, ...)):
                    return f"the argument {key!r} of {call.name!r}"
    for field in ("reasoning", "content"):
        if getattr(sent, field) and getattr(sent, field) not in (getattr(got, field) or ""):
            return f"the {field}"
    for position, call in enumerate(sent.calls):
        if [back.name for back in got.calls[position : position + 1]] != [call.name]:
            return f"the call to {call.name!r}"
    is_same = (sent.content, sent.reasoning, len(sent.calls)) == (
        got.content,
        got.reasoning,
        len(got.calls),
    )
    if is_same and not _faults_of(message):
        return ""
    return "the message"


def _faults_of(message: Message) -> list[Problem]:
    """That the content quotes a call is no fault of the writing."""
    return [problem for problem in message.problems if problem.code != "quoted_call"]


def cause(sent: MessageToWrite, message: Message, markers: Iterable[str]) -> str:
    """Say why a reply came back as something else."""
    faults = _faults_of(message)
    for field in ("reasoning", "content"):
        own, back = getattr(sent, field), getattr(message, field) or ""
        if own != back and own.strip() == back.strip():
            return f"whitespace at an end of the {field} is framing there, so strip it"
        if own != back or faults or len(message.tool_calls) != len(sent.calls):
            marker = next((one for one in markers if is_tag(one) and one in own), "")
            if marker:
                return f"the {field} holds the marker {marker!r}"
    if faults:
        return f"it would be read back with a problem ({faults[0].message})"
    if sent.content and len(message.tool_calls) < len(sent.calls):
        return "after this content, a call would be read as a quotation or as part of a sentence"
    return "it would be read back as something else"


def _schema_of(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: _schema_of(v) for k, v in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "prefixItems": [_schema_of(item) for item in value]}
    return {"type": type_of(value)}


def _exact(value: Any) -> Any:
    """Return a value in which 1, 1.0 and True differ, as they do not in Python."""
    if isinstance(value, dict):
        return {key: _exact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_exact(item) for item in value]
    return repr(value)
