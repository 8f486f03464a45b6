"""Running the proxy in uvicorn, until a signal ends it. That takes uvloop where there is one."""

import asyncio
import gc
import socket
import sys
from contextlib import suppress
from types import FrameType

import uvicorn

from callsift.servers._proxy.app import ProxyApp
from callsift.servers._proxy.connection import Connection, allow_more_files
from callsift.servers._reporting.metrics import totals

GRACE_SECONDS = 5  # for the replies that are under way, after the first signal
_IDLE_SECONDS = 620  # longer than a client keeps a connection, which could else close as it is used


class ProxyServer(uvicorn.Server):
    def __init__(self, app: ProxyApp) -> None:
        config = uvicorn.Config(
            app,
            http=Connection,
            ws="none",
            access_log=False,  # which would show a key that stands in a query
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS + 1,  # for a client that does not read
        )
        super().__init__(config)
        self._app = app

    def listen(self, host: str, port: int) -> socket.socket:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=self.config.backlog)
        # asyncio leaves Nagle's algorithm on for such a socket, and that holds chunks back.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        allow_more_files()
        await super().startup(sockets)
        gc.freeze()  # what is loaded now stays, and a collection need not walk it

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        print(
            "callsift proxy: calls rescued: {0[rescued]}, mended: {0[mended]}, "
            "passed as they came: {0[own]}; problems: {0[problems]}".format(totals()),
            file=sys.stderr,
        )

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        seconds = 0 if self.should_exit else GRACE_SECONDS
        super().handle_exit(sig, frame)
        with suppress(RuntimeError):  # no loop is running yet
            asyncio.get_running_loop().call_soon_threadsafe(self._app.stop, seconds)
