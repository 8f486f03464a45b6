"""A whole reply, assembled from events."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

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
from callsift._text.json_values import loads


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

    def for_chat_template(
        self, *, reasoning_key: str = "reasoning_content", arguments_as_text: bool = False
    ) -> dict[str, Any]:
        """Return the message as `apply_chat_template` takes it. Few templates want JSON text."""
        load = str if arguments_as_text else loads
        message: dict[str, Any] = {"role": "assistant", "content": self.content or ""}
        if self.reasoning:
            message[reasoning_key] = self.reasoning
        if self.tool_calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": load(call.arguments)},
                }
                for call in self.tool_calls
            ]
        return message
