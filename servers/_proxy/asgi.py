"""The client's side of one request, as ASGI presents it."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any, TypeAlias
from urllib.parse import quote

Scope: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send: TypeAlias = Callable[[MutableMapping[str, Any]], Awaitable[None]]
Headers: TypeAlias = list[tuple[bytes, bytes]]

# These are about one connection, and not about the request or the response.
_OF_ONE_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"te"),
    *(b"trailer", b"transfer-encoding", b"upgrade", b"host", b"expect", b"proxy-connection"),
    b"http2-settings",
}


class ClientGone(Exception):
    """The client has closed its connection."""


class Client:
    """`path` is as the client wrote it, but for the `prefix` under which the proxy is mounted."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self.method: str = scope["method"]
        self.prefix, self.path = _split_path(scope)
        self.query: bytes = scope["query_string"]
        self.headers: Headers = list(scope["headers"])
        self.has_sent_all = False  # of its body
        self.has_response = False  # at least the headers of one

    def header(self, name: bytes) -> str:
        return ", ".join(value.decode("latin-1") for key, value in self.headers if key == name)

    async def read(self) -> bytes:
        """Return more of the body. Once there is none, wait for the client to leave."""
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientGone
        self.has_sent_all = not message.get("more_body")
        block: bytes = message.get("body", b"")
        return block

    async def begin(self, status: int, headers: Headers) -> None:
        self.has_response = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    def write(self, block: bytes) -> Awaitable[None]:
        return self._send({"type": "http.response.body", "body": block, "more_body": True})

    async def end(self, block: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": block})

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        await self.begin(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.end(body)


def _split_path(scope: Scope) -> tuple[bytes, bytes]:
    path: bytes = scope.get("raw_path") or quote(scope["path"]).encode()
    root = scope.get("root_path", "").rstrip("/")
    if root and f"{scope['path']}/".startswith(f"{root}/"):
        path = b"/" + b"/".join(path.split(b"/")[root.count("/") + 1 :])
    return quote(root).encode(), path


def end_to_end(headers: Iterable[tuple[bytes, bytes]], *left_out: bytes) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in lowered if name == b"connection").lower()
    dropped = {*_OF_ONE_HOP, *left_out, *map(bytes.strip, listed.split(b","))}
    return [(name, value) for name, value in lowered if name not in dropped]


def with_header(headers: Headers, name: bytes, value: bytes) -> Headers:
    return [*(pair for pair in headers if pair[0] != name), (name, value)]
