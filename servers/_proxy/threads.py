"""The one rule for what leaves the event loop, which all replies share.

A step that may have to read more than a little text runs in a thread.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

LITTLE = 12_000  # characters, which the worst loop known takes some 65 ms to read
_THREADS = ThreadPoolExecutor(32, "callsift")  # so many that a few long loops do not take them all


async def run_by_size(size: int, step: Callable[..., T], *arguments: object) -> T:
    if size <= LITTLE:
        return step(*arguments)
    return await asyncio.get_running_loop().run_in_executor(_THREADS, step, *arguments)
