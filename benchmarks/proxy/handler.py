"""The CPU that LiteLLM's proxy takes for one streamed call, without our handler and with it."""

import json
import statistics

from benchmarks.proxy.contenders import LITELLM, WITH_HANDLER, running
from benchmarks.proxy.traffic import ask, upstream_and_session
from benchmarks.workloads import prose, source_code
from tests.support import written
from tests.wires import CHAT

ROUNDS = 9


def rows():
    yield "Prose of 1 KB", [("text", prose(1000))]
    for label, text in (("small", "a"), ("10 KB", source_code(10_000))):
        yield f"The back end's own call, {label}", [("call", "note", json.dumps({"text": text}))]
        yield f"A leaked call, {label}", [("text", written("hermes", "note", {"text": text}))]


async def measure(options) -> None:
    if not options.litellm:
        return
    print("\n| Reply | LiteLLM | With the handler |\n|---|--:|--:|")
    async with upstream_and_session() as (upstream, session):
        with (
            running(LITELLM, upstream.origin, options.litellm) as alone,
            running(WITH_HANDLER, upstream.origin, options.litellm) as with_handler,
        ):
            for label, blocks in rows():
                upstream.replies, times = {0: CHAT.stream(blocks, 4)}, ([], [])
                for _ in range(ROUNDS):
                    for one, found in zip((alone, with_handler), times, strict=True):
                        began = one.cpu_seconds()
                        await ask(session, one.origin, CHAT, 0)
                        found.append((one.cpu_seconds() - began) * 1000)
                cells = [f"{statistics.median(found):.0f} ms" for found in times]
                print(f"| {label} |", " | ".join(cells), "|", flush=True)
