"""The one server that the proxy talks to.

The session follows no redirect, keeps no cookie, adds no header and takes no other proxy from the
environment.
"""

import asyncio
import os
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

import aiohttp
import truststore
from yarl import URL

from callsift.servers._proxy.asgi import Client, Headers, end_to_end
from callsift.servers._proxy.errors import ProxyError
from callsift.servers._reporting.settings import warn_once

BASE = b"/v1"

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 4  # uvicorn and llama.cpp close a connection after 5, perhaps as it is taken
_LONGEST_HEADER = 1 << 16  # bytes
_MOST_ORIGINS = 64
_HAS_VERSION = re.compile(rb"/v[0-9]").search
_IS_PRINTABLE = re.compile(rb"[!-~]*").fullmatch
_OF_THE_SERVER = (b"date", b"server")  # which the one that runs the proxy adds again


@dataclass(frozen=True, slots=True)
class Outgoing:
    """The headers and the body of a request. With `decodes`, the response is decompressed."""

    headers: Headers
    body: bytes | AsyncIterator[bytes]
    decodes: bool = False


class Upstream:
    """With `all_paths`, a path outside `/v1` leads to the same path at the base URL's origin."""

    def __init__(self, base_url: str, timeout: float, *, all_paths: bool = False) -> None:
        url = _url_or_empty(base_url)
        has_more = url.query_string or url.user or url.password
        if url.scheme not in ("http", "https") or not url.host or has_more:
            raise ValueError(
                "the upstream must be a base URL such as http://127.0.0.1:8080/v1, without a "
                "query or a password"
            )
        self.timeout, self._all_paths = timeout, all_paths
        self._origin = url.origin()
        self._base_path = url.raw_path.rstrip("/").encode()
        self._cors: dict[str, Headers] = {}  # what it last allowed each origin
        self._sessions: dict[object, tuple[aiohttp.ClientSession, asyncio.Task[None]]] = {}

    def check_path(self, client: Client) -> None:
        path = client.path
        if not (_is_under(path, BASE) or (self._all_paths and path.startswith(b"/"))):
            message = "only paths under /v1 are served, without --all-paths"
            raise ProxyError(404, "not_found", message)
        plain = unquote(unquote(path.decode("latin-1"))).replace("\\", "/")
        if any(part.partition(";")[0] in (".", "..") for part in plain.split("/")):
            raise ProxyError(400, "invalid_path", "the path leads out of the upstream's base URL")
        if not _IS_PRINTABLE(path + client.query):
            raise ProxyError(400, "invalid_path", "the path is not valid")

    async def send(self, client: Client, outgoing: Outgoing) -> aiohttp.ClientResponse:
        """Some base URLs have no `/v1`, and some only lack it. A 404 is the first sign of that."""
        base_path = self._base_path
        response = await self._send(base_path, client, outgoing)
        if response.status != 404 or _HAS_VERSION(base_path) or not _is_under(client.path, BASE):
            return response
        response.release()
        meant = f"{self._origin}{(base_path + BASE).decode()}"
        if not isinstance(outgoing.body, bytes):  # so it cannot be sent again
            message = f"the upstream has no such path; perhaps give {meant} as its URL"
            raise ProxyError(404, "not_found", message)
        response = await self._send(base_path + BASE, client, outgoing)
        if response.ok:
            self._base_path = base_path + BASE
            warn_once(f"callsift proxy: the upstream's base URL is {meant}, so that is used")
        return response

    def headers_of(self, response: aiohttp.ClientResponse, client: Client) -> Headers:
        """Return the headers for the client."""
        headers = end_to_end(response.raw_headers, *_OF_THE_SERVER)
        cors = [pair for pair in headers if pair[0].startswith(b"access-control-")]
        if cors:
            if len(self._cors) >= _MOST_ORIGINS:
                del self._cors[next(iter(self._cors))]
            is_for_all = (b"access-control-allow-origin", b"*") in cors
            self._cors["*" if is_for_all else client.header(b"origin")] = cors
        return [
            (name, self._relative(value, client.prefix) if name == b"location" else value)
            for name, value in headers
        ]

    def cors_for(self, client: Client) -> Headers:
        """Return the upstream's headers that let a page read a reply, for the proxy's errors."""
        return self._cors.get(client.header(b"origin")) or self._cors.get("*", [])

    async def close(self) -> None:
        loop = asyncio.get_running_loop()
        if loop in self._sessions:
            _, keeper = self._sessions[loop]
            keeper.cancel()
            await asyncio.wait([keeper])

    async def _send(
        self, base_path: bytes, client: Client, outgoing: Outgoing
    ) -> aiohttp.ClientResponse:
        path = client.path
        if _is_under(path, BASE):
            path = base_path + path.removeprefix(BASE)
        url = URL.build(
            scheme=self._origin.scheme,
            authority=self._origin.raw_authority,
            path=path.decode() or "/",
            query_string=client.query.decode(),
            encoded=True,
        )
        headers = [
            (key.decode(), value.decode(errors="replace")) for key, value in outgoing.headers
        ]
        async with asyncio.timeout(self.timeout) as deadline:
            body = outgoing.body
            if not isinstance(body, bytes):
                body = self._timed(body, deadline)
            return await self._session().request(
                client.method,
                url,
                headers=headers,
                data=body or None,
                allow_redirects=False,
                auto_decompress=outgoing.decodes,
            )

    async def _timed(
        self, blocks: AsyncIterator[bytes], deadline: asyncio.Timeout
    ) -> AsyncIterator[bytes]:
        """An upload may take any time, as long as it moves."""
        async for block in blocks:
            with suppress(RuntimeError):  # the response has begun
                deadline.reschedule(asyncio.get_running_loop().time() + self.timeout)
            yield block

    def _session(self) -> aiohttp.ClientSession:
        """Each event loop has its own, from its first request until it ends."""
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            session = _new_session(self.timeout)
            self._sessions[loop] = session, loop.create_task(self._keep_open(session))
        return self._sessions[loop][0]

    async def _keep_open(self, session: aiohttp.ClientSession) -> None:
        """A loop cancels its tasks when it ends, whether or not the application is told."""
        loop = asyncio.get_running_loop()
        try:
            await loop.create_future()
        finally:
            del self._sessions[loop]
            await session.close()

    def _relative(self, location: bytes, prefix: bytes) -> bytes:
        """Keep a redirect to the upstream itself from leading the client around the proxy."""
        url = _url_or_empty(location.decode("latin-1"))
        if (url.host, url.port) != (self._origin.host, self._origin.port):
            return location
        path = url.raw_path_qs.encode()
        if _is_under(url.raw_path.encode(), self._base_path):
            path = BASE + path.removeprefix(self._base_path)
        return prefix + b"/" + path.lstrip(b"/\\")  # two slashes would begin a host's name


def _new_session(timeout: float) -> aiohttp.ClientSession:
    tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if os.environ.get("SSL_CERT_FILE"):  # which truststore heeds only on Linux
        tls.load_verify_locations(os.environ["SSL_CERT_FILE"])
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=tls),
        timeout=aiohttp.ClientTimeout(connect=min(timeout / 2, _CONNECT_SECONDS)),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        max_line_size=_LONGEST_HEADER,
        max_field_size=_LONGEST_HEADER,
    )


def _is_under(path: bytes, base: bytes) -> bool:
    return (path + b"/").startswith(base + b"/")


def _url_or_empty(text: str) -> URL:
    try:
        return URL(text)
    except ValueError:
        return URL()
