"""What the call in which an output ends had so far. It is for the eye, and must never be run."""

from typing import Any

from callsift import CallAbort, CallArguments, CallStart, Message, Parser
from callsift._text.cut_json import read_cut_json


def cut_call(
    parser: Parser, text: str, finish: Any, request: dict[str, Any], message: Message
) -> dict[str, Any] | None:
    """Return its name and arguments, or None if `message` has no cut call that got to its name."""
    if not any(problem.code == "truncated_call" for problem in message.problems):
        return None
    stream = parser.stream(**request)  # a call that is not held shows its pieces
    events = stream.feed(text)
    last_events = stream.finish(finish)
    if not (aborted := [e.index for e in last_events if isinstance(e, CallAbort)]):
        return None
    of_it = [e for e in events + last_events if getattr(e, "index", None) == aborted[-1]]
    name = next(event.name for event in of_it if isinstance(event, CallStart))
    pieces = (event.text for event in of_it if isinstance(event, CallArguments))
    return {"name": name, "arguments": read_cut_json("".join(pieces))}
