"""OpenAI's chat completions: chunks, whole responses and server-sent events."""

import json
import os
import time
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from callsift import (
    CallAbort,
    CallArguments,
    CallStart,
    Content,
    Event,
    Finish,
    Message,
    Reasoning,
    Stream,
)

__all__ = ["ChunkEncoder", "assistant_message", "async_sse", "completion", "sse"]

Delta: TypeAlias = str | Sequence[int] | Finish
"""Text, token ids, or the reason why generation ended. Without one, the reason is `stop`."""

_DONE = "data: [DONE]\n\n"
# The wire has no word for these, and `length` tells a client that the reply is incomplete.
_WIRE_REASONS = {"abort": "length", "error": "length"}


class ChunkEncoder:
    """Turns one stream's events into `chat.completion.chunk` dicts. Problems are left out."""

    def __init__(
        self, model: str = "", *, id: str | None = None, reasoning_key: str = "reasoning"
    ) -> None:
        self._head = _head("chat.completion.chunk", model, id)
        self._reasoning_key = reasoning_key
        self._started = False
        self._arguments: list[str] = []

    def encode(self, events: Iterable[Event]) -> list[dict[str, Any]]:
        chunks = []
        for event in events:
            delta, reason = self._delta(event), None
            if isinstance(event, Finish):
                reason = _WIRE_REASONS.get(event.reason, event.reason)
            elif not delta:
                continue
            if not self._started:
                delta, self._started = {"role": "assistant", **delta}, True
            choice = {"index": 0, "delta": delta, "finish_reason": reason}
            chunks.append({**self._head, "choices": [choice]})
        return chunks

    def _delta(self, event: Event) -> dict[str, Any]:
        match event:
            case Content():
                return {"content": event.text}
            case Reasoning():
                return {self._reasoning_key: event.text}
            case CallArguments():
                self._arguments.append(event.text)
                return _fragment(event.index, event.text)
            case CallStart():
                self._arguments = []
                function = {"name": event.name, "arguments": ""}
                call = {"index": event.index, "id": event.id, "type": "function"}
                return {"tool_calls": [{**call, "function": function}]}
            case CallAbort() if _looks_runnable("".join(self._arguments)):
                return _fragment(event.index, "{")  # the wire cannot take a call back
        return {}


def assistant_message(message: Message, *, reasoning_key: str = "reasoning") -> dict[str, Any]:
    """Return a parsed message in the shape of `choices[0].message`."""
    reply: dict[str, Any] = {"role": "assistant", "content": message.content}
    if message.reasoning is not None:
        reply[reasoning_key] = message.reasoning
    if message.tool_calls:
        reply["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in message.tool_calls
        ]
    return reply


def completion(
    message: Message, model: str = "", *, id: str | None = None, reasoning_key: str = "reasoning"
) -> dict[str, Any]:
    """Return a whole `chat.completion`. Add `usage` yourself."""
    choice = {
        "index": 0,
        "message": assistant_message(message, reasoning_key=reasoning_key),
        "finish_reason": _WIRE_REASONS.get(message.finish_reason, message.finish_reason),
    }
    return {**_head("chat.completion", model, id), "choices": [choice]}


def sse(stream: Stream, deltas: Iterable[Delta], encoder: ChunkEncoder) -> Iterator[str]:
    """Feed `deltas` to `stream`, and yield server-sent events through `[DONE]`."""
    last, source = Finish("stop"), iter(deltas)
    try:
        for delta in source:
            if isinstance(delta, Finish):
                last = delta
                break
            yield from _frames(stream, delta, encoder)
    finally:  # a client that leaves must stop the generation
        if hasattr(source, "close"):
            source.close()
    yield from _frames(stream, last, encoder)


async def async_sse(
    stream: Stream, deltas: AsyncIterable[Delta], encoder: ChunkEncoder
) -> AsyncIterator[str]:
    """Like `sse`, for deltas that arrive asynchronously."""
    last, source = Finish("stop"), aiter(deltas)
    try:
        async for delta in source:
            if isinstance(delta, Finish):
                last = delta
                break
            for frame in _frames(stream, delta, encoder):
                yield frame
    finally:
        if hasattr(source, "aclose"):
            await source.aclose()
    for frame in _frames(stream, last, encoder):
        yield frame


def _frames(stream: Stream, delta: Delta, encoder: ChunkEncoder) -> list[str]:
    if isinstance(delta, Finish):
        events = stream.finish(delta.reason)  # type: ignore[arg-type]  # `finish` checks it
    else:
        events = stream.feed(delta) if isinstance(delta, str) else stream.feed_ids(delta)
    # ASCII only, so that a lone surrogate in the text cannot fail the response.
    frames = [f"data: {json.dumps(chunk)}\n\n" for chunk in encoder.encode(events)]
    return [*frames, _DONE] if isinstance(delta, Finish) else frames


def _head(kind: str, model: str, response_id: str | None) -> dict[str, Any]:
    response_id = response_id or "chatcmpl-" + os.urandom(12).hex()
    return {"id": response_id, "object": kind, "created": int(time.time()), "model": model}


def _fragment(index: int, text: str) -> dict[str, Any]:
    return {"tool_calls": [{"index": index, "function": {"arguments": text}}]}


def _looks_runnable(arguments: str) -> bool:
    try:
        json.loads(arguments.strip() or "{}", parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True
