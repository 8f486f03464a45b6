"""The proxy as an ASGI application."""

import asyncio
import os
from math import inf
from typing import get_args

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

import callsift
from callsift import Parser
from callsift.servers._proxy.asgi import Client, Receive, Scope, Send
from callsift.servers._proxy.errors import ProxyError
from callsift.servers._proxy.relay import Relay
from callsift.servers._proxy.settings import ProxySettings
from callsift.servers._proxy.upstream import Upstream
from callsift.servers._reporting.metrics import Outcome, count_call, count_outcome
from callsift.servers._reporting.reporter import label_of


def create_app(
    upstream: str,
    *,
    parser: Parser | str = "any",
    reasoning: str | None = None,
    thinking: bool | None = None,
    reasoning_key: str | None = None,
    all_paths: bool = False,
    timeout: float = 600,
    read_logprobs: bool = False,
) -> "ProxyApp":
    """Return the proxy for the server with this base URL. The options are `callsift proxy`'s."""
    if not 0 < timeout < inf:
        raise ValueError("the timeout must be a number of seconds, and more than 0")
    if reasoning_key in ("", "role", "content", "tool_calls"):
        raise ValueError("the reasoning key must be a field of its own, such as reasoning")
    if isinstance(parser, str):
        parser = callsift.load(parser, reasoning)
    elif reasoning is not None:
        raise TypeError("a Parser has its own reasoning style, so give none beside it")
    settings = ProxySettings(parser, thinking, reasoning_key, read_logprobs)
    return ProxyApp(Upstream(upstream, timeout, all_paths=all_paths), settings)


class ProxyApp:
    """It needs no lifespan events, as an application that is mounted in another gets none."""

    def __init__(self, upstream: Upstream, settings: ProxySettings) -> None:
        self._upstream, self._settings = upstream, settings
        self._under_way: set[Relay] = set()
        _warm_up(settings.parser)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve(Client(scope, receive, send))
        elif scope["type"] == "lifespan":
            await self._live(receive, send)
        else:  # a client of Responses then falls back on HTTP
            await send({"type": "websocket.close"})

    def stop(self, seconds: float) -> None:
        """End each reply that is still under way after so long with an error."""
        error = ProxyError(503, "shutting_down", "the proxy is shutting down")
        for relay in self._under_way:
            asyncio.get_running_loop().call_later(seconds, relay.interrupt, error)

    async def _serve(self, client: Client) -> None:
        if client.path == b"/metrics" and client.method in ("GET", "HEAD"):
            headers = [(b"content-type", CONTENT_TYPE_LATEST.encode())]
            await client.respond(200, headers, _metrics())
            return
        relay = Relay(client, self._upstream, self._settings)
        self._under_way.add(relay)
        try:
            await relay.run()
        finally:
            self._under_way.discard(relay)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._upstream.close()
        await send({"type": "lifespan.shutdown.complete"})


def _warm_up(parser: Parser) -> None:
    """Do now what would hold every stream up at the first call: imports, and compiling."""
    tools = [{"name": "ping", "parameters": {"type": "object"}}]
    for text in ('<tool_call>{"name": "ping"}</tool_call>', '{"name": "ping", "arguments": {}}'):
        parser.parse(text, tools=tools, schemas="fit")
    count_call(label_of(parser), 0)
    for outcome in get_args(Outcome):
        count_outcome(label_of(parser), outcome, 0)


def _metrics() -> bytes:
    registry = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # where several workers keep their counters
        registry = CollectorRegistry()
        MultiProcessCollector(registry)
    text: bytes = generate_latest(registry)
    return text
