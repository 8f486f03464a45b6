"""The one server that the proxy talks to.

Requests go straight to httpx's transport. Unlike its client, that follows no redirect, keeps no
cookie, logs no URL and takes no other proxy from the environment.
"""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import unquote

import anyio
import httpx

Headers = list[tuple[bytes, bytes]]

_CONNECT_SECONDS = 10
_MOST_IDLE = 32  # connections
# These are about one connection, and not about the request or the response.
_OF_ONE_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"te"),
    *(b"trailer", b"transfer-encoding", b"upgrade", b"host", b"expect"),
}


class ProxyError(Exception):
    """What the client is told. Its message holds nothing that the client or the model wrote."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.status, self.code = status, code
        self.body = {"error": {"message": message, "type": kind, "param": None, "code": code}}


def garbage(what: str) -> ProxyError:
    return ProxyError(502, "upstream_invalid", f"the upstream sent {what}")


class Upstream:
    def __init__(self, base_url: str, timeout: float) -> None:
        try:
            url = self._url = httpx.URL(base_url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.query or url.userinfo:
            raise ValueError(
                "UPSTREAM must be a base URL such as http://127.0.0.1:8080/v1, without a query or "
                "a password"
            )
        self._seconds = timeout
        self._timeouts = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)).as_dict()
        self._tls = httpx.create_ssl_context()
        self._idle: list[httpx.AsyncHTTPTransport] = []

    @asynccontextmanager
    async def send(
        self, method: str, path: bytes, headers: Headers, body: bytes
    ) -> AsyncIterator[httpx.Response]:
        """`path` is what follows the base URL, as the client wrote it, with its query."""
        request = httpx.Request(
            method,
            self._url_of(path),
            headers=end_to_end(headers, b"content-length"),
            content=body,
            extensions={"timeout": self._timeouts},
        )
        # One pool for each request at a time, as httpx's looks at all its connections at each step.
        pool = self._idle.pop() if self._idle else httpx.AsyncHTTPTransport(verify=self._tls)
        is_reusable = False
        try:
            with self.failures():
                response = await pool.handle_async_request(request)
            yield response
            is_reusable = response.is_closed and len(self._idle) < _MOST_IDLE
        finally:
            if is_reusable:
                self._idle.append(pool)
            else:
                with anyio.CancelScope(shield=True):
                    await pool.aclose()

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise ProxyError(502, "upstream_down", "the upstream cannot be reached") from None
        except httpx.TimeoutException:
            message = f"the upstream was silent for {self._seconds:g} s"
            raise ProxyError(504, "upstream_timeout", message) from None
        except (httpx.TransportError, httpx.DecodingError):
            message = "the upstream closed the connection, or broke the protocol"
            raise ProxyError(502, "upstream_failed", message) from None

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _url_of(self, path: bytes) -> httpx.URL:
        plain = unquote(unquote(path.partition(b"?")[0].decode("latin-1"))).replace("\\", "/")
        if any(part.partition(";")[0] in (".", "..") for part in plain.split("/")):
            raise ProxyError(400, "invalid_path", "the path leads out of the upstream's base URL")
        try:
            return self._url.copy_with(raw_path=self._url.raw_path.rstrip(b"/") + path or b"/")
        except (httpx.InvalidURL, UnicodeError):
            raise ProxyError(400, "invalid_path", "the path is not valid") from None


def end_to_end(headers: Iterable[tuple[bytes, bytes]], *left_out: bytes) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in lowered if name == b"connection").lower()
    dropped = {*_OF_ONE_HOP, *left_out, *map(bytes.strip, listed.split(b","))}
    return [(name, value) for name, value in lowered if name not in dropped]
