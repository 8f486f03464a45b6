"""The proxy's routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio
import httpx
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from callsift.servers._proxy.errors import ProxyError
from callsift.servers._proxy.framing import json_object
from callsift.servers._proxy.repairer import ProxySettings, ReportingRepairer
from callsift.servers._proxy.replies import LARGEST_BODY, ClientResponse, read_all
from callsift.servers._proxy.upstream import BASE, Upstream, end_to_end
from callsift.servers._reporting.metrics import count_call
from callsift.servers._reporting.reporter import label_of
from callsift.servers._reporting.settings import logger
from callsift.servers._wires.chat import ChatWire
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.messages import MessagesWire
from callsift.servers._wires.ollama import OllamaWire
from callsift.servers._wires.responses.wire import ResponsesWire

# With or without `/v1` before it, as some servers take both.
_WIRES: dict[str, type[Wire]] = {
    "/chat/completions": ChatWire,
    "/responses": ResponsesWire,
    "/messages": MessagesWire,
    "/api/chat": OllamaWire,
}
_ERROR_SHAPES: dict[str, type[Wire]] = {"/messages": MessagesWire, "/api/": OllamaWire}
_LARGEST_ON_THE_LOOP = 1 << 18  # bytes of a request


class Relay:
    """Passes each request to the upstream, and its reply back."""

    def __init__(self, upstream: Upstream, settings: ProxySettings) -> None:
        self._upstream, self._settings = upstream, settings
        self._under_way: set[anyio.CancelScope] = set()

    def app(self) -> Starlette:
        @asynccontextmanager
        async def lifespan(app: Starlette) -> AsyncIterator[None]:
            count_call(label_of(self._settings.parser), 0)
            await self._warm_up()
            yield
            await self._upstream.close()

        routes = [Route("/metrics", _metrics), Route("/{path:path}", self)]
        return Starlette(routes=routes, lifespan=lifespan)

    def stop(self, deadline: float) -> None:
        """End each reply that is still under way at this time of the loop with an error."""
        for work in self._under_way:
            work.deadline = min(work.deadline, deadline)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"].removeprefix(BASE).rstrip("/")
        wire = _WIRES.get(path) if request.method == "POST" else None
        shape = next((one for start, one in _ERROR_SHAPES.items() if path.startswith(start)), Wire)
        client, work = ClientResponse(send, wire or shape), anyio.CancelScope()
        self._under_way.add(work)
        try:
            with work, suppress(ClientDisconnect):
                await self._relay(request, wire, client)
            if work.cancelled_caught:
                raise ProxyError(503, "shutting_down", "the proxy is shutting down")
        except ProxyError as error:
            await client.fail(error, self._upstream.cors_for(request.headers.get("origin")))
        finally:
            self._under_way.discard(work)

    async def _relay(
        self, request: Request, wire: type[Wire] | None, client: ClientResponse
    ) -> None:
        url = self._upstream.url_of(request.scope["raw_path"], request.scope["query_string"])
        if (blocks := await read_all(request.stream(), [])) is None:
            raise ProxyError(413, "too_large", f"the body is over {LARGEST_BODY >> 20} MB")
        failure = None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_cancel_when_gone, request.receive, tasks.cancel_scope)
            if wire:
                tasks.start_soon(client.show_life)
            try:
                await self._answer(request, url, b"".join(blocks), wire, client)
            except ProxyError as error:  # which the group would wrap in one of its own
                failure = error
            tasks.cancel_scope.cancel()
        if failure:
            raise failure

    async def _answer(
        self,
        request: Request,
        url: httpx.URL,
        body: bytes,
        wire: type[Wire] | None,
        client: ClientResponse,
    ) -> None:
        headers, repairer = list(request.headers.raw), None
        if wire and len(body) > _LARGEST_ON_THE_LOOP:
            repairer = await anyio.to_thread.run_sync(self._repairer_for, wire, body)
        elif wire:
            repairer = self._repairer_for(wire, body)
        if repairer:
            headers = [*end_to_end(headers, b"accept-encoding"), (b"accept-encoding", b"identity")]
        async with self._upstream.send(request.method, url, headers, body) as response:
            headers = self._upstream.headers_of(response, request.headers.get("origin"))
            if repairer and response.status_code == httpx.codes.OK:
                await client.repair(response, headers, repairer, self._settings, body)
            else:
                await client.pass_on(response, headers)

    def _repairer_for(self, wire: type[Wire], body: bytes) -> ReportingRepairer | None:
        """A request that makes no sense is the upstream's to refuse."""
        try:
            return ReportingRepairer(self._settings, wire, json_object(body))
        except (ProxyError, TypeError, ValueError):
            logger.warning("callsift proxy: a request cannot be read, so its reply is not repaired")
            return None

    async def _warm_up(self) -> None:
        """Do now what would hold every stream up at the first call: imports, and compiling."""
        tools = [{"name": "ping", "parameters": {"type": "object"}}]
        for text in (
            '<tool_call>{"name": "ping"}</tool_call>',
            '{"name": "ping", "arguments": {}}',
        ):
            parse = partial(self._settings.parser.parse, text, tools=tools, schemas="fit")
            await anyio.to_thread.run_sync(parse)


async def _metrics(request: Request) -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


async def _cancel_when_gone(receive: Receive, work: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    work.cancel()
