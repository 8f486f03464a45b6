"""A client's connection to `callsift proxy`, where uvicorn's fast libraries would fail it."""

import asyncio
import os
import re
import sys
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from callsift.servers._proxy.asgi import Client, ClientGone, Receive, Scope, Send
from callsift.servers._proxy.errors import out_of_files
from callsift.servers._proxy.replies import Reply

_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*", re.IGNORECASE)
_SPARE_FILES = 8


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """With no file left, uvloop hangs up without a word. So the last few serve to say why."""
        super().connection_made(transport)
        if sys.platform != "win32":
            number = transport.get_extra_info("socket").fileno()  # the lowest that was free
            if 0 < os.sysconf("SC_OPEN_MAX") - number <= _SPARE_FILES:
                self.app = _refuse

    def data_received(self, data: bytes) -> None:
        """httptools drops the body of a request that offers HTTP/2, as Java's client does."""
        is_start = self.cycle is None or (self.cycle.response_complete and not self.cycle.more_body)
        if is_start:
            head, gap, body = data.partition(b"\r\n\r\n")
            data = _UPGRADE.sub(b"", head) + gap + body
        super().data_received(data)


async def _refuse(scope: Scope, receive: Receive, send: Send) -> None:
    client = Client(scope, receive, send)
    with suppress(ClientGone):
        while not client.has_sent_all:
            await client.read()
        await Reply(client).fail(out_of_files(), [(b"connection", b"close")])


def allow_more_files() -> None:
    """A stream takes two, and a shell's usual limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (hard, 10_240):  # macOS refuses more than the second, whatever it says
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                return
