"""OpenAI's chat completions and Responses: encoders, server-sent events, and repairing replies."""

import time
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from callsift import (
    Content,
    Event,
    Finish,
    Message,
    Reasoning,
    Stream,
)
from callsift.servers._repair.clients import repair
from callsift.servers._repair.repairer import Repairer
from callsift.servers._wires.aborts import AbortBreaker, broken_ending
from callsift.servers._wires.chat_shapes import call_delta, whole_call
from callsift.servers._wires.encoders import MessageEncoder, ResponseEncoder
from callsift.servers._wires.shapes import new_id, sse_frame

__all__ = [
    "ChunkEncoder",
    "Repairer",
    "ResponseEncoder",
    "assistant_message",
    "async_sse",
    "broken_ending",
    "completion",
    "repair",
    "sse",
]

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
        self._aborts = AbortBreaker()

    def encode(self, events: Iterable[Event]) -> list[dict[str, Any]]:
        chunks = []
        for event in self._aborts.convert(list(events)):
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
        return {"tool_calls": [call]} if (call := call_delta(event)) else {}


_Encoder: TypeAlias = ChunkEncoder | ResponseEncoder | MessageEncoder


def assistant_message(message: Message, *, reasoning_key: str = "reasoning") -> dict[str, Any]:
    """Return a parsed message in the shape of `choices[0].message`."""
    reply: dict[str, Any] = {"role": "assistant", "content": message.content}
    if message.reasoning is not None:
        reply[reasoning_key] = message.reasoning
    if message.tool_calls:
        reply["tool_calls"] = list(map(whole_call, message.tool_calls))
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


def sse(stream: Stream, deltas: Iterable[Delta], encoder: _Encoder) -> Iterator[str]:
    """Feed `deltas` to `stream`, and yield the server-sent events of the encoder's wire."""
    last, source = Finish("stop"), iter(deltas)
    try:
        for delta in source:
            if isinstance(delta, Finish):
                last = delta
                break
            yield from _frames(stream, delta, encoder)
    except Exception:
        yield from _frames_after_failure(stream, encoder)
        raise
    finally:  # a client that leaves must stop the generation
        if hasattr(source, "close"):
            source.close()
    yield from _frames(stream, last, encoder)


async def async_sse(
    stream: Stream, deltas: AsyncIterable[Delta], encoder: _Encoder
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
    except Exception:
        for frame in _frames_after_failure(stream, encoder):
            yield frame
        raise
    finally:
        if hasattr(source, "aclose"):
            await source.aclose()
    for frame in _frames(stream, last, encoder):
        yield frame


def _frames(stream: Stream, delta: Delta, encoder: _Encoder) -> list[str]:
    if isinstance(delta, Finish):
        events = stream.finish(delta.reason)  # type: ignore[arg-type]  # `finish` checks it
    else:
        events = stream.feed(delta) if isinstance(delta, str) else stream.feed_ids(delta)
    frames = _encoded(events, encoder)
    return (
        [*frames, _DONE]
        if isinstance(delta, Finish) and isinstance(encoder, ChunkEncoder)
        else frames
    )


def _frames_after_failure(stream: Stream, encoder: _Encoder) -> list[str]:
    """Break the call that a failed generation leaves open. The reply itself stays unfinished."""
    events = stream.finish("error")
    return _encoded([event for event in events if not isinstance(event, Finish)], encoder)


def _encoded(events: list[Event], encoder: _Encoder) -> list[str]:
    return [sse_frame(chunk) for chunk in encoder.encode(events)]


def _head(kind: str, model: str, response_id: str | None) -> dict[str, Any]:
    response_id = response_id or new_id("chatcmpl-")
    return {"id": response_id, "object": kind, "created": int(time.time()), "model": model}
