"""OpenAI's chat completions and Responses: encoders, server-sent events, and repairing replies."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Sequence
from typing import TypeAlias

from callsift import Event, Finish, Stream
from callsift.servers._repair.clients import repair
from callsift.servers._repair.repairer import Repairer
from callsift.servers._wires.aborts import BrokenCallError, broken_ending
from callsift.servers._wires.encoders.base import Encoder
from callsift.servers._wires.encoders.chat import ChunkEncoder, assistant_message, completion
from callsift.servers._wires.encoders.responses import ResponseEncoder
from callsift.servers._wires.shapes import sse_frame

__all__ = [
    "BrokenCallError",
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


def sse(stream: Stream, deltas: Iterable[Delta], encoder: Encoder) -> Iterator[str]:
    """Feed `deltas` to `stream`, and yield the server-sent events of the encoder's wire."""
    last, source = Finish("stop"), iter(deltas)
    try:
        for delta in source:
            if isinstance(delta, Finish):
                last = delta
                break
            yield from _frames(stream, delta, encoder)
            if encoder.has_failed:
                break
    except Exception:
        yield from _frames_after_failure(stream, encoder)
        raise
    finally:  # a client that leaves must stop the generation
        if hasattr(source, "close"):
            source.close()
    yield from _frames(stream, last, encoder)


async def async_sse(
    stream: Stream, deltas: AsyncIterable[Delta], encoder: Encoder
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
            if encoder.has_failed:
                break
    except Exception:
        for frame in _frames_after_failure(stream, encoder):
            yield frame
        raise
    finally:
        if hasattr(source, "aclose"):
            await source.aclose()
    for frame in _frames(stream, last, encoder):
        yield frame


def _frames(stream: Stream, delta: Delta, encoder: Encoder) -> list[str]:
    if isinstance(delta, Finish):
        events = stream.finish(delta.reason)  # type: ignore[arg-type]  # `finish` checks it
    else:
        events = stream.feed(delta) if isinstance(delta, str) else stream.feed_ids(delta)
    frames = _encoded(events, encoder)
    if isinstance(delta, Finish) and isinstance(encoder, ChunkEncoder) and not encoder.has_failed:
        frames.append(_DONE)
    return frames


def _frames_after_failure(stream: Stream, encoder: Encoder) -> list[str]:
    """Send the text that a failed generation leaves held. The reply itself stays unfinished."""
    events = stream.finish("error")
    return _encoded([event for event in events if not isinstance(event, Finish)], encoder)


def _encoded(events: list[Event], encoder: Encoder) -> list[str]:
    return [sse_frame(chunk) for chunk in encoder.encode(events)]
