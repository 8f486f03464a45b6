"""One request on its way to the upstream and back.

Two small tasks run beside it. One waits for the client to leave. The other shows life while the
upstream is silent, until that has lasted too long.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic

import aiohttp

from callsift.servers._proxy.asgi import Client, ClientGone, end_to_end, with_header
from callsift.servers._proxy.body import LARGEST_BODY, Body
from callsift.servers._proxy.errors import ProxyError, stalled, upstream_failures
from callsift.servers._proxy.repairer import ReportingRepairer
from callsift.servers._proxy.replies import Reply
from callsift.servers._proxy.requests import (
    passed_on,
    read_body,
    repairers_for,
    warn_of_tools,
    wire_of,
)
from callsift.servers._proxy.settings import ProxySettings
from callsift.servers._proxy.threads import run_by_size
from callsift.servers._proxy.upstream import Outgoing, Upstream
from callsift.servers._reporting.settings import warn_once
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.gate import PULSE_SECONDS

_REFUSALS = (400, 403, 422)
_REQUESTS_ARE_CHEAPER = 500  # times, to read, than the worst reply


class Relay:
    def __init__(self, client: Client, upstream: Upstream, settings: ProxySettings) -> None:
        self._client, self._upstream, self._settings = client, upstream, settings
        self._reply = Reply(client)
        self._work = asyncio.timeout(None)  # which expires when it is interrupted
        self._cause: Exception = ClientGone()
        self._beside: list[asyncio.Task[None]] = []

    async def run(self) -> None:
        try:
            await self._until_interrupted()
        except ClientGone:
            pass
        except ProxyError as error:
            await self._reply.fail(error, self._upstream.cors_for(self._client))

    def interrupt(self, cause: Exception) -> None:
        with suppress(RuntimeError):  # it is over already
            self._work.reschedule(0)
            self._cause = cause

    async def _until_interrupted(self) -> None:
        try:
            async with self._work:
                with upstream_failures(self._upstream.timeout):
                    await self._answer()
        except TimeoutError:
            raise self._cause from None
        finally:
            for task in self._beside:
                task.cancel()

    async def _answer(self) -> None:
        self._upstream.check_path(self._client)
        wire = wire_of(self._client)
        if wire:
            response, repairer = await self._ask(wire)
        else:
            response, repairer = await self._pass_on(), None
        async with response:
            headers, body = self._upstream.headers_of(response, self._client), Body(response)
            self._beside.append(asyncio.create_task(self._watch_upstream(body)))
            if repairer:
                await self._reply.repair(response.status, headers, body, repairer)
            else:
                await self._reply.pass_on(response.status, headers, body)

    async def _pass_on(self) -> aiohttp.ClientResponse:
        client = self._client
        headers, first = end_to_end(client.headers), await client.read()
        warn_of_tools(client, first)
        if not client.has_sent_all:
            return await self._upstream.send(client, Outgoing(headers, self._uploaded(first)))
        self._watch_client()
        return await self._upstream.send(client, Outgoing(headers, first))

    async def _uploaded(self, first: bytes) -> AsyncIterator[bytes]:
        try:
            async for block in passed_on(self._client, first):
                if self._client.has_sent_all:
                    self._watch_client()
                yield block
        except ClientGone as gone:  # which the session would take for a failure of its own
            self.interrupt(gone)
            await asyncio.Future()

    async def _ask(
        self, wire: type[Wire]
    ) -> tuple[aiohttp.ClientResponse, ReportingRepairer | None]:
        """The body is known only here, so that a stream does not keep it."""
        client = self._client
        body, encoding = await read_body(client), client.header(b"content-encoding")
        self._watch_client()
        size = LARGEST_BODY if encoding else len(body) // _REQUESTS_ARE_CHEAPER
        found = await run_by_size(size, repairers_for, self._settings, wire, body, encoding)
        headers = end_to_end(client.headers, b"content-length")
        if found.plain is None:
            return await self._upstream.send(client, Outgoing(headers, body)), None
        headers = with_header(headers, b"accept-encoding", b"identity")
        if found.of_logprobs:
            asking = Outgoing(end_to_end(headers, b"content-encoding"), found.asking, decodes=True)
            response = await self._upstream.send(client, asking)
            if response.status not in _REFUSALS:
                return response, found.of_logprobs
            response.release()
        response = await self._upstream.send(client, Outgoing(headers, body, decodes=True))
        if found.of_logprobs and response.ok:
            warn_once("callsift proxy: the upstream refuses logprobs, so drop --read-logprobs")
        return response, found.plain

    def _watch_client(self) -> None:
        self._beside.append(asyncio.create_task(self._wait_for_client_to_leave()))

    async def _wait_for_client_to_leave(self) -> None:
        try:
            while True:
                await self._client.read()
        except ClientGone as gone:
            if not self._reply.is_over:  # some hang up at the last event, and the end is near
                self.interrupt(gone)

    async def _watch_upstream(self, body: Body) -> None:
        timeout = self._upstream.timeout
        while body.silence(monotonic()) < timeout:
            await asyncio.sleep(min(PULSE_SECONDS / 2, timeout / 10))
            await self._reply.show_life()
        self.interrupt(stalled(timeout))
