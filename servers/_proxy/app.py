"""The proxy's routes."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
import httpx
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from callsift import Parser
from callsift.servers._proxy.events import Events, json_object
from callsift.servers._proxy.repairer import ReportingRepairer
from callsift.servers._proxy.upstream import Headers, ProxyError, Upstream, end_to_end, garbage
from callsift.servers._reporting.metrics import count_call
from callsift.servers._reporting.reporter import label_of
from callsift.servers._reporting.settings import logger, whole_calls
from callsift.servers.openai import Repairer

LARGEST_BODY = 64 << 20  # bytes

_BASE, _CHAT = "/v1", "/v1/chat/completions"
_OF_THE_BYTES = (b"content-length", b"content-encoding", b"etag")  # untrue once they are repaired


def make_app(upstream: Upstream, parser: Parser, thinking: bool | None = None) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        count_call(label_of(parser), 0)
        yield
        await upstream.close()

    routes = [
        Route("/metrics", _metrics),
        Route("/{path:path}", _Relay(upstream, parser, thinking)),
    ]
    return Starlette(routes=routes, lifespan=lifespan)


async def _metrics(request: Request) -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


class _Relay:
    def __init__(self, upstream: Upstream, parser: Parser, thinking: bool | None) -> None:
        self._upstream, self._parser, self._thinking = upstream, parser, thinking

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            if not (scope["raw_path"] + b"/").startswith(f"{_BASE}/".encode()):
                raise ProxyError(404, "not_found", f"the upstream's paths are under {_BASE}")
            if (body := await _read(request.stream())) is None:
                raise ProxyError(413, "too_large", f"the body is over {LARGEST_BODY >> 20} MB")
        except ProxyError as error:
            return await _refusal(error)(scope, receive, send)
        except ClientDisconnect:
            return None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_cancel_when_gone, receive, tasks.cancel_scope)
            await self._answer(request, body, _Client(send))
            tasks.cancel_scope.cancel()
        return None

    async def _answer(self, request: Request, body: bytes, client: "_Client") -> None:
        scope, headers = request.scope, list(request.headers.raw)
        path = scope["raw_path"][len(_BASE) :] + (b"?" + scope["query_string"]).rstrip(b"?")
        is_chat = request.method == "POST" and scope["path"].rstrip("/") == _CHAT
        repairer = self._repairer_for(body) if is_chat else None
        if repairer:
            headers = [*end_to_end(headers, b"accept-encoding"), (b"accept-encoding", b"identity")]
        try:
            async with self._upstream.send(request.method, path, headers, body) as response:
                if not (repairer and response.status_code == httpx.codes.OK):
                    await self._pass_on(response, client)
                elif "event-stream" in response.headers.get("content-type", ""):
                    await self._repair_events(response, repairer, client)
                else:
                    await self._repair_whole(response, repairer, client)
        except ProxyError as error:
            logger.warning("callsift proxy: %s", error)
            if not client.has_begun:  # else the response stays unfinished, which its reader notices
                await _refusal(error)(scope, request.receive, client.send)

    def _repairer_for(self, body: bytes) -> Repairer | None:
        """A request that makes no sense is the upstream's to refuse."""
        with suppress(ProxyError, TypeError, ValueError):
            return ReportingRepairer(
                self._parser,
                request=json_object(body),
                thinking=self._thinking,
                whole_calls=whole_calls(),
            )
        return None

    async def _pass_on(self, response: httpx.Response, client: "_Client") -> None:
        await client.begin(response.status_code, end_to_end(response.headers.raw))
        with self._upstream.failures():
            async for block in response.aiter_raw():
                await client.write(block)
        await client.end()

    async def _repair_whole(
        self, response: httpx.Response, repairer: Repairer, client: "_Client"
    ) -> None:
        with self._upstream.failures():
            if (body := await _read(response.aiter_bytes())) is None:
                raise garbage(f"a body of more than {LARGEST_BODY >> 20} MB")
        given = json_object(body)
        if (repaired := repairer.completion(given)) is not given:
            body = json.dumps(repaired).encode()
        headers = end_to_end(response.headers.raw, *_OF_THE_BYTES)
        await client.begin(response.status_code, [*headers, (b"content-length", b"%d" % len(body))])
        await client.end(body)

    async def _repair_events(
        self, response: httpx.Response, repairer: Repairer, client: "_Client"
    ) -> None:
        events, ready = Events(repairer), bytearray()
        await client.begin(response.status_code, end_to_end(response.headers.raw, *_OF_THE_BYTES))
        try:
            with self._upstream.failures():
                async for block in response.aiter_bytes():
                    for event in events.feed(block):
                        ready += event
                    await client.write(bytes(ready))
                    ready.clear()
                    if events.is_over:
                        break
                else:
                    for event in events.close():
                        ready += event
        except ProxyError as error:
            logger.warning("callsift proxy: %s", error)
            ready += events.fail(error)
        await client.end(bytes(ready))


class _Client:
    """The response that is being sent."""

    def __init__(self, send: Send) -> None:
        self.send, self.has_begun = send, False

    async def begin(self, status: int, headers: Headers) -> None:
        self.has_begun = True
        await self.send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, block: bytes) -> None:
        if block:
            await self.send({"type": "http.response.body", "body": block, "more_body": True})

    async def end(self, block: bytes = b"") -> None:
        await self.send({"type": "http.response.body", "body": block})


async def _read(blocks: AsyncIterator[bytes]) -> bytes | None:
    """Return a whole body, or None if it is too large."""
    body = bytearray()
    async for block in blocks:
        body += block
        if len(body) > LARGEST_BODY:
            return None
    return bytes(body)


async def _cancel_when_gone(receive: Receive, work: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    work.cancel()


def _refusal(error: ProxyError) -> Response:
    return JSONResponse(error.body, error.status)
