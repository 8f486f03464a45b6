"""A whole reply, assembled from events."""

from collections.abc import Iterable
from dataclasses import dataclass

from callsift._events import (
    CallArguments,
    CallEnd,
    CallStart,
    Content,
    Event,
    Finish,
    Problem,
    Reasoning,
)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A completed call. `arguments` is the text of a JSON object."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Message:
    """Everything that one output meant."""

    content: str | None
    reasoning: str | None
    tool_calls: list[ToolCall]
    finish_reason: str
    problems: list[Problem]

    @classmethod
    def from_events(cls, events: Iterable[Event]) -> "Message":
        """Join a stream's events. Aborted calls are left out."""
        content, reasoning, calls, problems = [], [], [], []
        arguments: list[str] = []
        reason = "stop"
        for event in events:
            match event:
                case CallArguments():
                    arguments.append(event.text)
                case Content():
                    content.append(event.text)
                case Reasoning():
                    reasoning.append(event.text)
                case CallStart():
                    start, arguments = event, []
                case CallEnd():
                    calls.append(ToolCall(start.id, start.name, "".join(arguments)))
                case Problem():
                    problems.append(event)
                case Finish():
                    reason = event.reason
        return cls("".join(content) or None, "".join(reasoning) or None, calls, reason, problems)
