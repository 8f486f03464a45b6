"""How late a chunk is at most, beside one costly reply. The neighbour has one every 2 ms."""

import asyncio
import json
import time

from benchmarks.proxy.contenders import OURS, running
from benchmarks.proxy.traffic import ask, body_of, upstream_and_session
from benchmarks.workloads import prose
from tests.support import written
from tests.upstream import chunk, chunks_of, completion_of, frames_of
from tests.wires import CHAT

HOG, NEIGHBOUR = 0, 1
PATIENCE = 8  # seconds
LOGPROB = {"token": "a", "logprob": -0.5, "bytes": [97]}


def events(text: str, size: int = 1 << 30) -> bytes:
    return b"".join(frames_of(chunks_of(text, size=size)))


def whole(text: str, **more) -> bytes:
    return json.dumps(completion_of(text, **more)).encode()


def repeated(unit: str, size: int) -> str:
    """`size` is that of its JSON."""
    return unit * (size // len(json.dumps(unit)[1:-1]))


def hogs(size: int):
    words = repeated(prose(10_000), size)
    call = written("hermes", "note", {"text": words})
    # The slowest loops known: to read, and to read again at the end.
    lines = "Hi" + repeated("\nto=", size)
    fenced = "So:\n```\n" + repeated(written("gemma4", "note", {"text": "a"}) + " so", size)
    broken = {"name": "note", "arguments": '{"text": [' + repeated("[1,],", size)}
    own = {"index": 0, "function": broken}
    logprobs = [LOGPROB] * (size // len(json.dumps(LOGPROB)))
    yield "A loop of lines, in one event", events(lines)
    yield "The same in events of 7.5 KB", events(lines, 6000)  # which just stay on the loop
    yield "A loop of `<`, in one event", events("Hi " + repeated("<", size))
    yield "A loop of calls in a fence, in events of 1 KB", events(fenced, 1000)
    yield "The same, whole", whole(fenced)
    yield "A leaked call, in one event", events(call)
    yield "The same in events of 1 KB", events(call, 1000)
    yield "The back end's own call, broken", b"".join(frames_of([chunk({"tool_calls": [own]})]))
    yield "Whole prose, and a call", whole(words + written("hermes", "note", {}))
    yield "Whole logprobs, and a call", whole(written("hermes", "note", {}), logprobs=logprobs)


async def worst_delay(hog: bytes) -> float:
    async with upstream_and_session() as (upstream, session):
        upstream.replies = {HOG: hog, NEIGHBOUR: chunks_of("word " * 200, size=5)}
        upstream.pause, upstream.stamps = 0.002, True
        with running(OURS, upstream.origin) as ours:

            async def swallow() -> None:
                await asyncio.sleep(0.1)
                async with session.post(ours.origin + CHAT.path, data=body_of(CHAT, HOG)) as reply:
                    async for _ in reply.content.iter_any():
                        pass

            await ask(session, ours.origin, CHAT, NEIGHBOUR)
            swallowing, delays, began = asyncio.create_task(swallow()), [], time.perf_counter()
            while not swallowing.done() and time.perf_counter() - began < PATIENCE:
                delays += (await ask(session, ours.origin, CHAT, NEIGHBOUR))[0]
            swallowing.cancel()
    return max(delays)


async def measure(options) -> None:
    print("\n| The other reply | 1 MB | 15 MB |\n|---|--:|--:|")
    for (label, small), (_, large) in zip(hogs(1_000_000), hogs(15_000_000), strict=True):
        cells = [f"{await worst_delay(hog) * 1000:.0f} ms" for hog in (small, large)]
        print(f"| {label} |", " | ".join(cells), "|", flush=True)
