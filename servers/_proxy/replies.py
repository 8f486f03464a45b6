"""Sending the upstream's reply on to the client: as it is, or repaired."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiohttp

from callsift.servers._proxy.asgi import Client, Headers, end_to_end, with_header
from callsift.servers._proxy.body import Body
from callsift.servers._proxy.errors import ProxyError, logged
from callsift.servers._proxy.events import Events
from callsift.servers._proxy.framing import JsonLines, ServerSentEvents, json_bytes, json_object
from callsift.servers._proxy.logprobs import LogprobsRepairer
from callsift.servers._proxy.repairer import ReportingRepairer
from callsift.servers._proxy.requests import error_shape_of
from callsift.servers._proxy.threads import LITTLE, run_by_size
from callsift.servers._wires.ollama import OllamaWire

_MOST_BLANK = 16  # blocks of whitespace, which some servers send to keep a connection alive
_FIELD_STARTS = (b":", b"d", b"e", b"i", b"r")  # of a comment, and of each field of an event
_END_SECONDS = 0.5  # to wait for the end of a body after its last event
_SLICE = 4000  # bytes
_LARGE = 1 << 15  # bytes, which are worth reading by themselves
_GATHER_SECONDS = 0.2
_SURELY_HELD = 8  # blocks for which nothing goes out, which is more than a marker takes
_WITH_A_REPLY = (200, 201, 203)
_OF_THE_BYTES = (b"content-length", b"content-encoding", b"etag")  # untrue once they are read
_JSON = b"application/json"


class Reply:
    """The response to one request."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._events: Events | None = None
        self._is_in_thread = False  # those events are, and stay so if their task is cancelled

    @property
    def is_over(self) -> bool:
        """Whether the client has been given the last event of a stream."""
        return self._events is not None and self._events.is_over and not self._is_in_thread

    async def pass_on(self, status: int, headers: Headers, body: Body, start: bytes = b"") -> None:
        await self._client.begin(status, headers)
        block = start or await body.read()
        while block:
            await self._client.write(block)
            block = await body.read()
        await self._client.end()

    async def repair(
        self, status: int, headers: Headers, body: Body, repairer: ReportingRepairer
    ) -> None:
        """The body is one that is being decompressed."""
        headers = end_to_end(headers, *_OF_THE_BYTES)
        if status not in _WITH_A_REPLY:
            await self.pass_on(status, headers, body, await _start_of_error(status, body, repairer))
            return
        label = dict(headers).get(b"content-type", b"").lower()
        framing, start = await _framing_of(label, body, repairer)
        is_joined = isinstance(repairer, LogprobsRepairer) and not repairer.asks_for_a_stream
        if framing and not is_joined:
            if framing.content_type not in label:
                headers = with_header(headers, b"content-type", framing.content_type)
            await self._client.begin(status, headers)
            # In a task of its own, so that each token need not resume all that awaits this.
            await asyncio.create_task(self._repair_stream(Events(repairer, framing), body, start))
            return
        whole = await body.read_all(start)
        is_error, whole = await run_by_size(len(whole), _repaired_whole, repairer, whole, framing)
        if framing:
            headers = with_header(headers, b"content-type", _JSON)
        await self._client.respond(500 if is_error else status, headers, whole)

    async def show_life(self) -> None:
        """So that a held call shows life while the upstream is slow."""
        if self._events and not (self._events.is_over or self._is_in_thread):
            sign = self._events.sign_of_life()
            if sign:
                await self._client.write(sign)

    async def fail(self, error: ProxyError, headers: Headers) -> None:
        """Tell the client. A body that is passing untouched stays unfinished, which it notices."""
        events = self._events
        if events and not self._is_in_thread:
            await self._client.end(await self._step(0, events.fail, error))
            return
        logged(error)
        if not self._client.has_response:
            body = error_shape_of(self._client).error_body(error.status, error.code, error.message)
            headers = with_header(headers, b"content-type", _JSON)
            await self._client.respond(error.status, headers, json_bytes(body))

    async def _repair_stream(self, events: Events, body: Body, start: bytes) -> None:
        self._events = events
        block = start or await body.read()
        room = 0  # bytes that are sure to need no thread
        unanswered = 0  # blocks
        while block:
            if len(block) > room:
                room = min(LITTLE - events.held_size(), _SLICE)
            room -= len(block)
            if room < 0:
                has_answered = await self._feed_in_slices(events, block)
            else:
                repaired = events.feed(block)
                has_answered = bool(repaired)
                if repaired:
                    await self._client.write(repaired)
            if events.is_over:
                await self._read_to_end(events, body)
                break
            unanswered = 0 if has_answered or len(block) > _LARGE else unanswered + 1
            if unanswered > _SURELY_HELD:  # tokens are much cheaper to read together
                await body.gather(_GATHER_SECONDS)
            block = await body.read()
        await self._client.end(await self._step(0, events.close))

    async def _feed_in_slices(self, events: Events, block: bytes) -> bool:
        """Other replies get their turn after each. What needs a thread goes there all at once."""
        has_answered, start = False, 0
        while start < len(block):
            end = start + _SLICE if events.held_size() + _SLICE <= LITTLE else len(block)
            piece, start = block[start:end], end
            repaired = await self._step(len(piece), events.feed, piece)
            if repaired:
                has_answered = True
                await self._client.write(repaired)
            await asyncio.sleep(0)
        return has_answered

    async def _read_to_end(self, events: Events, body: Body) -> None:
        """A connection can be used again only once its body has been read to the end."""
        with suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(_END_SECONDS):
                while block := await body.read():
                    await self._client.write(events.feed(block))

    async def _step(self, size: int, step: Callable[..., bytes], *arguments: object) -> bytes:
        assert self._events is not None
        size += self._events.held_size()
        self._is_in_thread = True
        sent = await run_by_size(size, step, *arguments)
        self._is_in_thread = False
        return sent


async def _start_of_error(status: int, body: Body, repairer: ReportingRepairer) -> bytes:
    start = await body.read() if status == 500 else b""
    with suppress(ProxyError):
        repairer.note_error(json_object(start))
    return start


async def _framing_of(
    label: bytes, body: Body, repairer: ReportingRepairer
) -> tuple[ServerSentEvents | None, bytes]:
    """Servers mislabel their streams, so the first bytes tell. They are returned too."""
    expects_stream = repairer.asks_for_a_stream or isinstance(repairer, LogprobsRepairer)
    if repairer.kind is OllamaWire:
        return (JsonLines() if expects_stream else None), b""
    if b"event-stream" in label:
        return ServerSentEvents(), b""
    start = first = b""
    for _ in range(_MOST_BLANK):
        start += await body.read()
        first = start.lstrip(b" \t\r\n\xef\xbb\xbf")[:1]
        if first:
            break
    is_stream = first in _FIELD_STARTS or (first != b"{" and expects_stream)
    return (ServerSentEvents() if is_stream else None), start


def _repaired_whole(
    repairer: ReportingRepairer, body: bytes, framing: ServerSentEvents | None
) -> tuple[bool, bytes]:
    """Also tell whether it is an error, with which a stream that was to be joined has ended."""
    if isinstance(repairer, LogprobsRepairer):
        given = repairer.as_whole(body, framing)
        if given.get("error"):
            return True, json_bytes(repairer.with_problems([given])[0])
        return False, json_bytes(repairer.completion(given))
    given = json_object(body)
    repaired = repairer.completion(given)
    return False, body if repaired is given else json_bytes(repaired)
