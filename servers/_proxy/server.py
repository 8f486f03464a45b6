"""Running the proxy in uvicorn, until a signal ends it."""

import asyncio
import gc
import socket
import sys
from contextlib import suppress
from types import FrameType

import uvicorn

from callsift.servers._proxy.app import Relay

GRACE_SECONDS = 5  # for the replies that are under way, after the first signal


class ProxyServer(uvicorn.Server):
    def __init__(self, relay: Relay) -> None:
        config = uvicorn.Config(
            relay.app(),
            access_log=False,  # which would show a key that stands in a query
            log_level="warning",
            server_header=False,
            date_header=False,
            ws="none",
            timeout_graceful_shutdown=GRACE_SECONDS + 1,  # for a client that does not read
        )
        super().__init__(config)
        self._relay = relay

    def listen(self, host: str, port: int) -> socket.socket:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=self.config.backlog)
        # asyncio leaves Nagle's algorithm on for such a socket, and that holds chunks back.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        _allow_more_files()
        # The loop waits so long for a busy thread, at each of its steps.
        sys.setswitchinterval(0.001)
        await super().startup(sockets)
        gc.freeze()  # what is loaded now stays, and a collection need not walk it

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        seconds = 0 if self.should_exit else GRACE_SECONDS
        super().handle_exit(sig, frame)
        with suppress(RuntimeError):  # no loop is running yet
            loop = asyncio.get_running_loop()
            loop.call_soon_threadsafe(self._relay.stop, loop.time() + seconds)


def _allow_more_files() -> None:
    """A stream takes two, and a shell's usual limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (hard, 10_240):  # macOS refuses more than the second, whatever it says
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                return
