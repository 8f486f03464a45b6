"""The one rule for what leaves the event loop, which all replies share.

A step that may have to read more than a little text runs in a thread.
"""

import asyncio
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

LITTLE = 8000  # characters, which the worst loop known takes some 40 ms to read
_TURN_SECONDS = 0.001
_PAUSE_SECONDS = 0.0001
_THREADS = ThreadPoolExecutor(32, "callsift")  # so many that a few long loops do not take them all


async def run_by_size(size: int, step: Callable[..., T], *arguments: object) -> T:
    if size <= LITTLE:
        return step(*arguments)
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_THREADS, _in_turns, step, *arguments)


def _in_turns(step: Callable[..., T], *arguments: object) -> T:
    """Pause now and then, so that the loop gets the GIL.

    Python takes the GIL only from a thread that has kept it for a while. `regex` lets go of it for
    an instant at each match, too briefly for the loop, which would then wait for over a second.
    """
    turn_ends = time.monotonic() + _TURN_SECONDS

    def at_each_call(*_: object) -> None:
        nonlocal turn_ends
        if time.monotonic() > turn_ends:
            time.sleep(_PAUSE_SECONDS)
            turn_ends = time.monotonic() + _TURN_SECONDS

    sys.settrace(at_each_call)
    try:
        return step(*arguments)
    finally:
        sys.settrace(None)
