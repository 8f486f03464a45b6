"""What `callsift proxy` costs on each wire, and whether one reply can hold up another. Linux only.

The upstream and the clients share this process and its clock, and the proxy has its own. Each
event carries the time at which it was sent, in a field that the proxy must keep. The relay that
parses nothing is the same proxy, on a path that it passes untouched.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL
from urllib.parse import urlsplit

from benchmarks.workloads import prose
from tests.serving import proxy
from tests.support import tool, written
from tests.upstream import chunk, chunks_of, completion_of, frames_of
from tests.wires import WIRES, summary

STREAMS, ROUNDS = 500, 6
TOOLS = [tool("note", number="integer", text="string")]
UNPARSED = "/v1/unparsed"
_FORMATS = ("hermes", "qwen3_coder", "glm47", "kimi_k2", "gemma4")
_BLOCK = 1 << 16


class Chat:
    """Chat completions, as `tests.wires` has the others."""

    path, label = "/v1/chat/completions", "text/event-stream"
    frames = staticmethod(frames_of)

    def body(self, tools, **more):
        return {"tools": tools, **more}

    def stream(self, blocks, size):
        return chunks_of(blocks[0][1], size=size)

    def read(self, events):
        deltas = [choice["delta"] for event in events for choice in event["choices"]]
        functions = [call["function"] for one in deltas for call in one.get("tool_calls", ())]
        name, arguments = (
            "".join(f.get(key, "") for f in functions) for key in ("name", "arguments")
        )
        keys = {"reasoning": "reasoning_content", "text": "content"}
        texts = [(kind, "".join(one.get(key, "") for one in deltas)) for kind, key in keys.items()]
        return [*texts, ("call", name, json.loads(arguments or "null"))]


ALL_WIRES = {"chat": Chat(), **WIRES}


def meaning_of(number: int, length: int = 60) -> tuple:
    """Some calls are held to their end, and the longer ones stream."""
    arguments = {"number": number, "text": f"word{number} " * (number % length)}
    return f"Reply {number}.", prose(200), [("note", arguments)]


def text_of(number: int, length: int = 60) -> str:
    reasoning, content, (call,) = meaning_of(number, length)
    return f"<think>{reasoning}</think>{content}{written(_FORMATS[number % len(_FORMATS)], *call)}"


class Upstream:
    """Sends the reply that a request's `seed` picks: events, one at a time, or else bytes."""

    def __init__(self, wire, replies: dict) -> None:
        self.wire, self.replies = wire, replies
        self.everyone, self.pause = asyncio.Barrier(1), 0.002

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        size = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
        reply = self.replies[json.loads(await reader.readexactly(int(size[1])))["seed"]]
        label = "application/json" if reply[:1] == b"{" else self.wire.label
        writer.write(
            f"HTTP/1.1 200 OK\r\ncontent-type: {label}\r\nconnection: close\r\n\r\n".encode()
        )
        await self.everyone.wait()  # so that all the streams are open together
        with suppress(ConnectionError, asyncio.CancelledError):
            if isinstance(reply, bytes):
                for at in range(0, len(reply), _BLOCK):
                    writer.write(reply[at : at + _BLOCK])
                    await writer.drain()
                    await asyncio.sleep(0)
            for event in () if isinstance(reply, bytes) else reply:
                await asyncio.sleep(self.pause)
                writer.write(*self.wire.frames([event | {"sent": time.perf_counter()}]))
                await writer.drain()
        writer.close()


@asynccontextmanager
async def running(upstream: Upstream):
    """Yield the upstream's port, the proxy's, and the proxy's process id."""
    async with await asyncio.start_server(
        upstream.serve, "127.0.0.1", 0, backlog=2 * STREAMS
    ) as server:
        direct = server.sockets[0].getsockname()[1]
        with proxy(f"http://127.0.0.1:{direct}/v1", "--all-paths", log=DEVNULL) as (url, process):
            yield direct, urlsplit(url).port, process.pid


async def request(port: int, wire, seed, path: str = ""):
    body = json.dumps(wire.body(TOOLS, seed=seed, stream=True))
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(
        f"POST {path or wire.path} HTTP/1.0\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
    )
    return reader, writer


async def ask(port: int, wire, seed, path: str = "") -> tuple[list[float], list[dict]]:
    """Return how long each event took that the upstream has stamped, and all the events."""
    (reader, writer), delays, events = await request(port, wire, seed, path), [], []
    async for line in reader:
        if (data := line.removeprefix(b"data: ")).startswith(b"{"):
            now = time.perf_counter()
            events.append(event := json.loads(data))
            delays += [now - event["sent"]] if "sent" in event else []
    writer.close()
    return delays, events


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(pid: int) -> float:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def cpu_ratio(upstream: Upstream, port: int, pid: int, seeds) -> str:
    """The two take turns. Chunks come one by one, as from a model."""
    seconds, chunks = {"": 0.0, UNPARSED: 0.0}, sum(len(upstream.replies[one]) for one in seeds)
    for path in [*seconds] * 3:
        began = cpu_seconds(pid)
        await asyncio.gather(*(ask(port, upstream.wire, seed, path) for seed in seeds))
        seconds[path] += (cpu_seconds(pid) - began) / 3
    return f"{seconds[''] / chunks * 1e6:.0f} µs, {seconds[''] / seconds[UNPARSED]:.1f}×"


async def measure_wire(name: str, wire) -> None:
    replies = {number: wire.stream([("text", text_of(number))], 4) for number in range(STREAMS)}
    long_calls = {
        -number: wire.stream([("text", text_of(number, 9999))], 4) for number in range(995, 1000)
    }
    upstream = Upstream(wire, replies | long_calls)
    async with running(upstream) as (direct, proxied, pid):
        delays: dict[int, list[float]] = {direct: [], proxied: []}
        for number in range(0, 60, 6):
            for port, seen in delays.items():
                seen += (await ask(port, wire, number))[0]
        alone, through = map(statistics.median, delays.values())
        cells = [
            f"{(through - alone) * 1000:.2f} ms",
            await cpu_ratio(upstream, proxied, pid, long_calls),
        ]
        upstream.pause = 0.01
        cells.insert(1, await cpu_ratio(upstream, proxied, pid, range(20, 50)))
        upstream.everyone, upstream.pause, wrong, memory = asyncio.Barrier(STREAMS), 0.02, 0, []
        for _ in range(ROUNDS):
            results = await asyncio.gather(*(ask(proxied, wire, n) for n in range(STREAMS)))
            memory.append(f"{resident_megabytes(pid):.0f}")
            wrong += sum(
                summary(wire.read(events)) != meaning_of(n) for n, (_, events) in enumerate(results)
            )
    print(f"| {name} |", " | ".join(cells), f"| {wrong} | {', '.join(memory)} |", flush=True)


def hogs() -> dict[str, bytes]:
    def events(text: str, size: int, **more) -> bytes:
        return b"".join(frames_of(one | more for one in chunks_of(text, size=size)))

    def whole(text: str, **more) -> bytes:
        return json.dumps(completion_of(text, **more)).encode()

    def words(size: int) -> str:
        return prose(10_000) * (size // 10_000)

    def call(size: int) -> str:
        return written("hermes", "note", {"number": "1", "text": words(size)})

    loop, logprob = "```\n" + "[note(" * 5400, {"token": "a", "logprob": -0.5, "bytes": [97]}
    own = {
        "index": 0,
        "function": {"name": "note", "arguments": json.dumps({"text": words(15_000_000)})},
    }
    return {
        "A loop of 32 KB, in tokens": events(loop, 4),
        "The same in one event": events(loop, 1 << 30),
        "A loop of 15 MB in one event": events(loop * 460, 1 << 30),
        "Prose of 15 MB in one event": events(words(15_000_000), 1 << 30),
        "A leaked call of 15 MB in one event": events(call(15_000_000), 1 << 30),
        "The same in events of 1 KB": events(call(15_000_000), 1000),
        "The back end's own call of 15 MB": b"".join(
            frames_of([chunk({"tool_calls": [own]}, "stop")])
        ),
        "Logprobs of 15 MB in one event": b"".join(
            frames_of([chunk({"content": "Hi\n"}, "stop") | {"logprobs": [logprob] * 300_000}])
        ),
        "A whole loop of 1 MB": whole(loop * 30),
        "Whole prose of 60 MB, and a call": whole(words(60_000_000) + call(0)),
        "Whole logprobs of 60 MB, and a call": whole(call(0), logprobs=[logprob] * 1_200_000),
    }


async def measure_neighbour(label: str, hog: bytes, patience: float = 10) -> None:
    """The neighbour streams prose, a chunk every 2 ms, until the hog is through or time is up."""
    wire = ALL_WIRES["chat"]
    upstream = Upstream(wire, {"hog": hog, "neighbour": chunks_of("word " * 200, size=5)})
    async with running(upstream) as (_, port, _):

        async def swallow() -> None:
            await asyncio.sleep(0.1)
            reader, writer = await request(port, wire, "hog")
            while await reader.read(_BLOCK):
                pass
            writer.close()

        await ask(port, wire, "neighbour")
        swallowing, delays, began = asyncio.create_task(swallow()), [], time.perf_counter()
        while not swallowing.done() and time.perf_counter() - began < patience:
            delays += (await ask(port, wire, "neighbour"))[0]
        swallowing.cancel()
    print(f"| {label} | {max(delays) * 1000:.0f} ms |", flush=True)


async def main(part: str | None) -> None:
    if part != "neighbours":
        print(
            "| Wire | Added | CPU | In an 8 KB call | Wrong | MB after each round |\n|---|"
            + "--:|" * 5
        )
        for name, wire in ALL_WIRES.items():
            await measure_wire(name, wire)
    if part != "wires":
        print("\n| Beside it | A neighbour's worst delay |\n|---|--:|")
        for label, hog in hogs().items():
            await measure_neighbour(label, hog)


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("part", nargs="?", choices=("wires", "neighbours"))
    asyncio.run(main(arguments.parse_args().part))
