"""Telling which format an output is in."""

from typing import Any

import callsift
from callsift import Message, Parser, Stream

_HARMLESS = ("unknown_tool", "invalid_arguments")


def is_any(parser: Parser) -> bool:
    return parser.tool_format is not None and parser.tool_format.name == "any"


def found_note(stream: Stream) -> str | None:
    if stream.format_found == "any":
        return "the calls have no marker"
    return f"the format is {stream.format_found}" if stream.format_found else None


def format_note(parser: Parser, text: str, finish: Any, request: dict[str, Any]) -> str | None:
    """Name the format that `any` found, or one that reads cleanly what a named parser does not."""
    own, stream = read(parser, text, finish, request)
    if is_any(parser):
        return found_note(stream)
    if not parser.reads_calls or (own.tool_calls and _is_clean(own)):
        return None
    other, stream = read(callsift.load("any"), text, finish, request)
    assert parser.tool_format is not None
    if (
        not (other.tool_calls and _is_clean(other))
        or stream.format_found == parser.tool_format.name
    ):
        return None
    name = stream.format_found if stream.format_found in callsift.available() else "any"
    return f"--parser {name} reads this text's calls with no problem"


def read(parser: Parser, text: str, finish: Any, request: dict[str, Any]) -> tuple[Message, Stream]:
    stream = parser.stream(**request, whole_calls=True)
    return Message.from_events(stream.feed(text) + stream.finish(finish)), stream


def _is_clean(message: Message) -> bool:
    return all(problem.code in _HARMLESS for problem in message.problems)
