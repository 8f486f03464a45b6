"""Sending the upstream's reply on to the client: as it is, or repaired.

All replies share one event loop, and a looping model's text costs a hundred times as much to read
as prose. So a step that might have to read more than a little goes to a thread.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

import anyio
import httpx
from starlette.types import Send

from callsift.servers._proxy.errors import ProxyError, garbage, logged
from callsift.servers._proxy.events import Events
from callsift.servers._proxy.framing import JsonLines, ServerSentEvents, json_text
from callsift.servers._proxy.repairer import ProxySettings, ReportingRepairer
from callsift.servers._proxy.upstream import Headers, end_to_end
from callsift.servers._proxy.whole import repaired_apart, repaired_body
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.gate import PULSE_SECONDS
from callsift.servers._wires.ollama import OllamaWire

T = TypeVar("T")

LARGEST_BODY = 64 << 20  # bytes
LITTLE = 2000  # characters, which the worst loop known takes some 60 ms to read
_LARGEST_FOR_A_THREAD = 1 << 20  # bytes of a whole reply
_LARGEST_WRITE = 1 << 18  # bytes, which the server copies several times
_MOST_BLANK = 16  # blocks of whitespace, which some servers send to keep a connection alive
_FIELD_STARTS = (b":", b"d", b"e", b"i", b"r")  # of a comment, and of each field of an event
_TURN_SECONDS = 0.005  # for which one stream may keep the loop, if its events come all at once
_END_SECONDS = 0.5  # to wait for the end of a body after its last event
_OF_THE_BYTES = (b"content-length", b"content-encoding", b"etag")  # untrue once they are repaired


class ClientResponse:
    """The response to one request. `wire` gives its errors their shape."""

    def __init__(self, send: Send, wire: type[Wire]) -> None:
        self._send, self._wire = send, wire
        self._has_begun = self._is_busy = self._is_writing = False
        self._events: Events | None = None
        self._ready: list[bytes] = []  # events that go out before whatever is written next

    async def pass_on(self, response: httpx.Response, headers: Headers) -> None:
        await self._begin(response.status_code, headers)
        async for block in response.aiter_raw():
            await self._write(block)
        await self._end()

    async def repair(
        self,
        response: httpx.Response,
        headers: Headers,
        repairer: ReportingRepairer,
        settings: ProxySettings,
        request: bytes,
    ) -> None:
        blocks, headers = response.aiter_bytes(), end_to_end(headers, *_OF_THE_BYTES)
        label, start = response.headers.get("content-type", "").lower(), list[bytes]()
        if self._wire is OllamaWire:
            is_stream = repairer.asks_for_a_stream is not False
        else:
            is_stream = "event-stream" in label or await _begins_as_stream(blocks, start, repairer)
        if is_stream:
            framing = JsonLines() if self._wire is OllamaWire else ServerSentEvents()
            if framing.content_type.decode() not in label:
                headers = end_to_end(headers, b"content-type")
                headers.append((b"content-type", framing.content_type))
            await self._begin(200, headers)
            await self._repair_events(Events(repairer, framing), start, blocks)
            return
        if (body := await read_all(blocks, start)) is None:
            raise garbage(f"a body of more than {LARGEST_BODY >> 20} MB")
        if (size := sum(map(len, body))) > _LARGEST_FOR_A_THREAD:
            body = await repaired_apart(settings, self._wire, request, body)
        else:
            body = [await self._run(size, repaired_body, repairer, b"".join(body))]
        await self._begin(200, [*headers, (b"content-length", b"%d" % sum(map(len, body)))])
        for block in body:
            await self._write(block)
        await self._end()

    async def show_life(self) -> None:
        """Run beside the reply, so that a held call shows life while the upstream is slow."""
        while True:
            await anyio.sleep(PULSE_SECONDS / 2)
            events = self._events
            if events and not (events.is_over or self._is_busy or self._is_writing):
                await self._write(events.sign_of_life())

    async def fail(self, error: ProxyError, headers: Headers) -> None:
        """Tell the client. A body that is passing untouched stays unfinished, which it notices."""
        if (events := self._events) and not self._is_busy:
            await self._end(b"" if events.is_over else await self._step(0, events.fail, error))
            return
        logged(error)
        if not self._has_begun:
            body = json_text(self._wire.error_body(error.status, error.code, error.message), 0)
            own = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
            await self._begin(error.status, [*own, *headers])
            await self._end(body.encode())

    async def _repair_events(
        self, events: Events, start: list[bytes], blocks: AsyncIterator[bytes]
    ) -> None:
        self._events = events
        for block in start:
            await self._repair_block(events, block)
        while not events.is_over:
            if (more := await anext(blocks, None)) is None:
                last = events.framing.split(b"\n\n")
                size = sum(event.size for event in last)
                await self._write(await self._step(size, events.close, last))
            else:
                await self._repair_block(events, more)
        # A connection can be used again only once its body has been read to the end.
        with anyio.move_on_after(_END_SECONDS, shield=True), suppress(httpx.HTTPError):
            async for block in blocks:
                await self._write(events.after_end(block))
        await self._end()

    async def _repair_block(self, events: Events, block: bytes) -> None:
        began, waiting = monotonic(), events.framing.split(block)
        if len(waiting) > 1 and events.repairer.backlog(LITTLE // 2) > LITTLE:
            # Each would go to a thread, so they go together.
            self._ready.append(await self._step(len(block), events.all_repaired, waiting))
            waiting = []
        for event in waiting:
            if self._ready and monotonic() - began > _TURN_SECONDS:
                await anyio.lowlevel.checkpoint()
                began = monotonic()
            self._ready.append(await self._step(event.size, events.repaired, event))
        await self._write(b"")

    async def _step(self, size: int, step: Callable[[Any], bytes], argument: object) -> bytes:
        assert self._events is not None
        return await self._run(size + self._events.repairer.backlog(LITTLE // 2), step, argument)

    async def _run(self, size: int, step: Callable[..., T], *arguments: object) -> T:
        if size <= LITTLE:
            return step(*arguments)
        self._is_busy = True  # and stays so if this is cancelled, as the thread goes on
        try:
            result = await anyio.to_thread.run_sync(step, *arguments, abandon_on_cancel=True)
        except Exception:
            self._is_busy = False
            raise
        self._is_busy = False
        return result

    async def _begin(self, status: int, headers: Headers) -> None:
        self._has_begun = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def _write(self, block: bytes) -> None:
        block, self._is_writing = self._after_ready(block), True
        for at in range(0, len(block), _LARGEST_WRITE):
            body = block[at : at + _LARGEST_WRITE]
            await self._send({"type": "http.response.body", "body": body, "more_body": True})
        self._is_writing = False

    async def _end(self, block: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": self._after_ready(block)})

    def _after_ready(self, block: bytes) -> bytes:
        ready, self._ready = self._ready, []
        return b"".join([*ready, block]) if ready else block


async def _begins_as_stream(
    blocks: AsyncIterator[bytes], start: list[bytes], repairer: ReportingRepairer
) -> bool:
    """Servers mislabel their streams, so the first bytes tell. They are added to `start`."""
    first = b""
    while not first and len(start) < _MOST_BLANK and (block := await anext(blocks, None)):
        start.append(block)
        first = block.strip(b" \t\r\n\xef\xbb\xbf")[:1]
    return first in _FIELD_STARTS or (first != b"{" and bool(repairer.asks_for_a_stream))


async def read_all(blocks: AsyncIterator[bytes], start: list[bytes]) -> list[bytes] | None:
    """Return a whole body in its blocks, or None if it is too large."""
    body, size = start, sum(map(len, start))
    async for block in blocks:
        body.append(block)
        if (size := size + len(block)) > LARGEST_BODY:
            return None
    return body
