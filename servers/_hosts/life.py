"""Signs of life on a host's stream, where the host gives a parser no way to send one.

A held call leaves the stream silent, and a client gives up on a silent stream. So the host's frames
pass through a queue, into which a clock also puts its ticks. A tick with no frame since the one
before it becomes an event that adds nothing to the reply.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from enum import Enum, auto
from itertools import count
from typing import TypeAlias

from callsift.servers._wires import gate
from callsift.servers._wires.shapes import Json, sse_frame

Frames: TypeAlias = AsyncGenerator[str, None]

_MOST_WAITING = 64  # frames, after which a slow client holds the host up


class _Signal(Enum):
    TICK = auto()
    END = auto()


async def showing_life(frames: Frames, sign: Json | None = None) -> Frames:
    """Pass on server-sent events of chat, Responses or Messages, and fill their silences.

    The first event shows the wire. Give the `sign` if the host may be silent before that.
    """
    queue: asyncio.Queue[str | _Signal] = asyncio.Queue(_MOST_WAITING)
    reading = asyncio.create_task(_read(frames, queue))
    clock = asyncio.create_task(_tick(queue))
    signs, is_silent = _Signs(sign), False
    try:
        while not (reading.done() and queue.empty()):
            item = await queue.get()
            if isinstance(item, str):
                is_silent = False
                yield signs.follow(item)
            elif item is _Signal.END:
                break
            elif is_silent and signs.event:
                yield signs.take()
            else:
                is_silent = True
        if error := await reading:
            raise error
    finally:
        clock.cancel()
        reading.cancel()  # a client that leaves must stop the generation


async def _read(frames: Frames, queue: asyncio.Queue[str | _Signal]) -> Exception | None:
    """Return what the host has raised, which comes after its frames."""
    error = None
    try:
        async with aclosing(frames):
            async for frame in frames:
                await queue.put(frame)
    except Exception as raised:
        error = raised
    await queue.put(_Signal.END)
    return error


async def _tick(queue: asyncio.Queue[str | _Signal]) -> None:
    while True:
        await asyncio.sleep(gate.PULSE_SECONDS)
        await queue.put(_Signal.TICK)


class _Signs:
    """The signs of one stream."""

    def __init__(self, event: Json | None) -> None:
        self.event = event
        self._latest = ""  # of the host's frames
        self._numbers: Iterator[int] | None = None  # in Responses, once a sign has taken one

    def follow(self, frame: str) -> str:
        """Return a frame of the host's, numbered to come after the signs so far."""
        if not (self._latest or self.event):
            self.event = next(map(_sign_after, _events_in(frame)), None)
        self._latest = frame or self._latest
        if self._numbers is None:
            return frame
        return "".join(map(self._numbered, _events_in(frame))) or frame

    def take(self) -> str:
        assert self.event is not None
        if "response" in self.event and self._numbers is None:
            latest = (event.get("sequence_number", 0) for event in _events_in(self._latest))
            self._numbers = count(max(latest, default=0) + 1)
        return self._numbered(self.event)

    def _numbered(self, event: Json) -> str:
        if self._numbers is None:
            return sse_frame(event)
        return sse_frame(event | {"sequence_number": next(self._numbers)})


def _events_in(frame: str) -> Iterator[Json]:
    """A host may join several events."""
    for line in frame.split("\n"):
        if line.startswith("data: {"):
            yield json.loads(line.removeprefix("data: "))


def _sign_after(first: Json) -> Json | None:
    match first:
        case {"type": "message_start"}:
            return {"type": "ping"}
        case {"type": "response.created", "response": response}:
            return {"type": "response.in_progress", "response": response}
        case {"object": "chat.completion.chunk"}:
            return {**first, "choices": [{"index": 0, "delta": {}, "finish_reason": None}]}
    return None
