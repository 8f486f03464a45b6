"""What `callsift proxy` adds to a chunk, and how it bears many streams at once. Linux only.

The upstream and the clients share this process and its clock, and the proxy has its own. Each
chunk carries the time at which it was sent, in a field that the proxy must keep.
"""

import asyncio
import json
import re
import statistics
import time
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.workloads import prose
from tests.serving import proxy
from tests.support import tool, written
from tests.upstream import chunks_of

STREAMS, ROUNDS = 500, 6
TOOLS = [tool("note", number="integer", text="string")]
_FORMATS = ("hermes", "qwen3_coder", "glm47", "kimi_k2", "gemma4")


def arguments_of(number: int) -> dict:
    """Some calls are held to their end, and the longer ones stream."""
    return {"number": number, "text": f"word{number} " * (number % 60)}


def reply_of(number: int) -> str:
    call = written(_FORMATS[number % len(_FORMATS)], "note", arguments_of(number))
    return f"<think>Reply {number}.</think>{prose(200)}{call}"


class Upstream:
    def __init__(self) -> None:
        self.replies = [chunks_of(reply_of(number), size=4) for number in range(STREAMS)]
        self.everyone, self.pause = asyncio.Barrier(1), 0.0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        size = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
        number = json.loads(await reader.readexactly(int(size[1])))["seed"]
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")
        writer.write(b"connection: close\r\n\r\n")
        await self.everyone.wait()  # so that all the streams are open together
        for chunk in self.replies[number]:
            await asyncio.sleep(self.pause)
            writer.write(f"data: {json.dumps(chunk | {'sent': time.perf_counter()})}\n\n".encode())
        writer.write(b"data: [DONE]\n\n")
        writer.close()


async def ask(port: int, number: int) -> tuple[list[float], bool]:
    """Return how long each chunk took, and whether the reply was repaired as it should be."""
    body = json.dumps({"seed": number, "stream": True, "tools": TOOLS})
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST /v1/chat/completions HTTP/1.0\r\ncontent-length: {len(body)}\r\n\r\n"
    writer.write((head + body).encode())
    delays, deltas = [], []
    async for line in reader:
        if line.startswith(b"data: {"):
            now, chunk = time.perf_counter(), json.loads(line[6:])
            delays.append(now - chunk["sent"])
            deltas += [choice["delta"] for choice in chunk["choices"]]
    writer.close()
    pieces = [call["function"]["arguments"] for one in deltas for call in one.get("tool_calls", ())]
    texts = [
        "".join(one.get(key, "") for one in deltas) for key in ("reasoning_content", "content")
    ]
    found = [*texts, json.loads("".join(pieces) or "null")]
    return delays, found == [f"Reply {number}.", prose(200), arguments_of(number)]


def resident_megabytes(pid: int) -> float:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def main() -> None:
    upstream = Upstream()
    server = await asyncio.start_server(upstream.serve, "127.0.0.1", 0, backlog=2 * STREAMS)
    direct = server.sockets[0].getsockname()[1]
    with proxy(f"http://127.0.0.1:{direct}/v1") as (url, process):
        proxied, upstream.pause = urlsplit(url).port, 0.002
        delays: dict[int, list[float]] = {direct: [], proxied: []}
        for number in range(0, 60, 3):
            for port, seen in delays.items():
                seen += (await ask(port, number))[0]
        for label, at in (("median", 49), ("99th percentile", 98)):
            alone, through = (statistics.quantiles(seen, n=100)[at] for seen in delays.values())
            print(f"Added to a chunk, {label}: {(through - alone) * 1000:.2f} ms")
        upstream.everyone, upstream.pause = asyncio.Barrier(STREAMS), 0.02
        print(f"Before: {resident_megabytes(process.pid):.0f} MB")
        for _ in range(ROUNDS):
            began = time.perf_counter()
            results = await asyncio.gather(*(ask(proxied, number) for number in range(STREAMS)))
            rate = sum(len(times) for times, _ in results) / (time.perf_counter() - began)
            wrong = sum(not is_right for _, is_right in results)
            memory = resident_megabytes(process.pid)
            print(f"{STREAMS} streams: {wrong} wrong, {rate:,.0f} chunks/s, then {memory:.0f} MB")


if __name__ == "__main__":
    asyncio.run(main())
