"""Reading the body of the upstream's response."""

import asyncio
from contextlib import suppress

import aiohttp

from callsift.servers._proxy.errors import garbage

LARGEST_BODY = 64 << 20  # bytes, of a request or a whole reply that is read
_FAST = 300_000  # bytes a second, which come in large blocks anyway


class Body:
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._content = response.content
        self._is_awaited = False
        self._is_fast = False
        self._silent_since: float | None = None

    async def read(self) -> bytes:
        """Return all that has come, or nothing at the end."""
        self._is_awaited, self._silent_since = True, None
        try:
            return await self._content.readany()
        except aiohttp.ClientError:
            # It has no public way to what came before the failure, which may be the whole reply.
            rest = self._content._read_nowait(-1)  # noqa: SLF001
            if not rest:
                raise
            return rest
        finally:
            self._is_awaited = False

    async def read_all(self, start: bytes) -> bytes:
        blocks, size = [start], len(start)
        while block := await self.read():
            blocks.append(block)
            size += len(block)
            if size > LARGEST_BODY:
                raise garbage(f"a body of more than {LARGEST_BODY >> 20} MB")
        return b"".join(blocks)

    async def gather(self, seconds: float) -> None:
        """Let blocks add up for so long, unless the body ends sooner."""
        if self._is_fast:
            return
        before = self._content.total_bytes
        with suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(seconds):
                await self._content.wait_eof()
        self._is_fast = self._content.total_bytes - before > _FAST * seconds

    def silence(self, now: float) -> float:
        """Return how long the present read has waited, from when this was first asked of it.

        To ask now and then costs much less than a timer for each block.
        """
        if not self._is_awaited:
            return 0
        if self._silent_since is None:
            self._silent_since = now
        return now - self._silent_since
