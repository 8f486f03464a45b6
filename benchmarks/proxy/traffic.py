"""The upstream, its replies, and a client."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager, suppress

import aiohttp

from benchmarks.proxy.contenders import KEY
from benchmarks.workloads import prose
from tests.support import tool, written
from tests.wires import CHAT, WIRES

ALL_WIRES = {"chat": CHAT, **WIRES}
TOOLS = [tool("note", number="integer", text="string")]
_FORMATS = ("hermes", "qwen3_coder", "glm47", "kimi_k2", "gemma4")
_BLOCK = 1 << 16
_SEED = re.compile(rb'"seed": ?(\d+)')


def meaning_of(number: int) -> tuple:
    """Return a reply's reasoning, content and calls."""
    arguments = {"number": number, "text": f"word{number} " * (number % 60)}
    return f"Reply {number}.", prose(200), [("note", arguments)]


def text_of(number: int) -> str:
    reasoning, content, (call,) = meaning_of(number)
    return f"<think>{reasoning}</think>{content}{written(_FORMATS[number % len(_FORMATS)], *call)}"


class Upstream:
    """Sends the reply that a request's `seed` picks: events, one at a time, or else bytes.

    If it `stamps` them, events carry the time at which they were sent, which a proxy must keep.
    """

    def __init__(self) -> None:
        self.wire, self.replies, self.pause, self.stamps = CHAT, {}, 0.0, False
        self.everyone = asyncio.Barrier(1)  # so that all the streams are open together
        self.origin = ""

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, EOFError, asyncio.CancelledError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                if not head.startswith(b"POST"):  # LiteLLM asks for the models
                    break
                body = await reader.readexactly(int(re.search(rb"(?i)-length: (\d+)", head)[1]))
                await self._answer(self.replies[int(_SEED.search(body)[1])], writer)
        writer.close()

    async def _answer(self, reply: bytes | list[dict], writer: asyncio.StreamWriter) -> None:
        label = "application/json" if reply[:1] == b"{" else self.wire.label
        head = f"HTTP/1.1 200 OK\r\ncontent-type: {label}\r\ntransfer-encoding: chunked\r\n\r\n"
        writer.write(head.encode())
        await self.everyone.wait()
        async for block in self._blocks(reply):
            if writer.is_closing():
                raise ConnectionError
            writer.write(b"%x\r\n%b\r\n" % (len(block), block))
            await writer.drain()
        writer.write(b"0\r\n\r\n")

    async def _blocks(self, reply: bytes | list[dict]):
        if isinstance(reply, bytes):
            for at in range(0, len(reply), _BLOCK):
                yield reply[at : at + _BLOCK]
                await asyncio.sleep(0)
            return
        for event in reply:
            await asyncio.sleep(self.pause)
            stamp = {"sent": time.perf_counter()} if self.stamps else {}
            frame, *last = self.wire.frames([event | stamp])
            yield frame
        for frame in last:
            yield frame


@asynccontextmanager
async def upstream_and_session():
    upstream = Upstream()
    server = await asyncio.start_server(upstream.serve, "127.0.0.1", 0, backlog=1024)
    upstream.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
    headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
    async with aiohttp.ClientSession(connector=connector, headers=headers) as session:
        yield upstream, session
    server.close()


def body_of(wire, seed: int, tools: list = TOOLS, **more) -> bytes:
    return json.dumps({"seed": seed, "stream": True} | wire.body(tools) | more).encode()


async def ask(session, origin: str, wire, seed: int) -> tuple[list[float], list[dict]]:
    """Return how long each event took that the upstream has stamped, and all the events."""
    delays, events = [], []
    async with session.post(origin + wire.path, data=body_of(wire, seed)) as response:
        response.raise_for_status()
        async for line in response.content:
            data = line.removeprefix(b"data: ")
            if data.startswith(b"{"):
                events.append(json.loads(data))
                if "sent" in events[-1]:
                    delays.append(time.perf_counter() - events[-1]["sent"])
    return delays, events
