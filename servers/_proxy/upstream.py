"""The one server that the proxy talks to.

Requests go straight to httpx's transport. Unlike its client, that follows no redirect, keeps no
cookie, logs no URL and takes no other proxy from the environment.
"""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from urllib.parse import unquote

import anyio
import httpx

from callsift.servers._proxy.errors import ProxyError, upstream_failures

Headers = list[tuple[bytes, bytes]]

BASE = "/v1"

_CONNECT_SECONDS = 10
_MOST_ORIGINS = 64
_MOST_IDLE = 32  # connections
# These are about one connection, and not about the request or the response.
_OF_ONE_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"te"),
    *(b"trailer", b"transfer-encoding", b"upgrade", b"host", b"expect", b"proxy-connection"),
}


class Upstream:
    """With `all_paths`, a path outside `/v1` leads to the same path at the base URL's origin."""

    def __init__(self, base_url: str, timeout: float, *, all_paths: bool = False) -> None:
        try:
            url = self._url = httpx.URL(base_url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.query or url.userinfo:
            raise ValueError(
                "UPSTREAM must be a base URL such as http://127.0.0.1:8080/v1, without a query or "
                "a password"
            )
        self._seconds, self._all_paths = timeout, all_paths
        self._base_path = url.raw_path.rstrip(b"/")
        self._cors: dict[str | None, Headers] = {}  # what it last allowed each origin
        self._timeouts = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)).as_dict()
        self._tls = httpx.create_ssl_context()
        self._idle: list[httpx.AsyncHTTPTransport] = []

    @asynccontextmanager
    async def send(
        self, method: str, url: httpx.URL, headers: Headers, body: bytes
    ) -> AsyncIterator[httpx.Response]:
        """A failure of the upstream's, while the response is read too, raises `ProxyError`."""
        request = httpx.Request(
            method,
            url,
            headers=end_to_end(headers, b"content-length"),
            content=body,
            extensions={"timeout": self._timeouts},
        )
        # One pool for each request at a time, as httpx's looks at all its connections at each step.
        pool = self._idle.pop() if self._idle else httpx.AsyncHTTPTransport(verify=self._tls)
        is_reusable = False
        try:
            with upstream_failures(self._seconds):
                yield (response := await pool.handle_async_request(request))
            is_reusable = response.is_closed and len(self._idle) < _MOST_IDLE
        finally:
            if is_reusable:
                self._idle.append(pool)
            else:
                with anyio.CancelScope(shield=True):
                    await pool.aclose()

    def headers_of(self, response: httpx.Response, origin: str | None) -> Headers:
        """Return the headers for the client, whose `Origin` is given."""
        headers = end_to_end(response.headers.raw)
        if cors := [pair for pair in headers if pair[0].startswith(b"access-control-")]:
            if len(self._cors) >= _MOST_ORIGINS:
                del self._cors[next(iter(self._cors))]
            is_for_all = (b"access-control-allow-origin", b"*") in cors
            self._cors["*" if is_for_all else origin] = cors
        return [
            (name, self._relative(one) if name == b"location" else one) for name, one in headers
        ]

    def cors_for(self, origin: str | None) -> Headers:
        """Return the upstream's headers that let a page read a reply, for the proxy's errors."""
        return self._cors.get(origin) or self._cors.get("*", [])

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def url_of(self, path: bytes, query: bytes) -> httpx.URL:
        """Both are as the client wrote them."""
        if (path + b"/").startswith(f"{BASE}/".encode()):
            target = self._base_path + path.removeprefix(BASE.encode())
        elif self._all_paths and path.startswith(b"/"):
            target = path
        else:
            raise ProxyError(
                404, "not_found", f"only paths under {BASE} are served, without --all-paths"
            )
        plain = unquote(unquote(path.decode("latin-1"))).replace("\\", "/")
        if any(part.partition(";")[0] in (".", "..") for part in plain.split("/")):
            raise ProxyError(400, "invalid_path", "the path leads out of the upstream's base URL")
        try:
            return self._url.copy_with(raw_path=(target or b"/") + (b"?" + query if query else b""))
        except (httpx.InvalidURL, UnicodeError):
            raise ProxyError(400, "invalid_path", "the path is not valid") from None

    def _relative(self, location: bytes) -> bytes:
        """Keep a redirect to the upstream itself from leading the client around the proxy."""
        try:
            url = httpx.URL(location.decode("latin-1"))
        except httpx.InvalidURL:
            return location
        if (url.host, url.port) != (self._url.host, self._url.port):
            return location
        is_under_base = (url.raw_path.partition(b"?")[0] + b"/").startswith(self._base_path + b"/")
        path = (
            BASE.encode() + url.raw_path[len(self._base_path) :] if is_under_base else url.raw_path
        )
        return b"/" + path.lstrip(b"/\\")  # two slashes would begin a host's name


def end_to_end(headers: Iterable[tuple[bytes, bytes]], *left_out: bytes) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in lowered if name == b"connection").lower()
    dropped = {*_OF_ONE_HOP, *left_out, *map(bytes.strip, listed.split(b","))}
    return [(name, value) for name, value in lowered if name not in dropped]
