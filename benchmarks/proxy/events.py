"""CPU for each event of 40 streams at 50 events a second, and its ratio to the bare relay's."""

import asyncio
import json
import statistics

from benchmarks.proxy.contenders import LITELLM, OURS, RELAY, contenders
from benchmarks.proxy.traffic import ALL_WIRES, ask, text_of, upstream_and_session
from benchmarks.workloads import prose, source_code
from tests.wires import CHAT

STREAMS, ROUNDS, PAUSE = 40, 3, 0.02


def rows():
    """Yield a label, a wire, and a reply for each stream."""
    for name, wire in ALL_WIRES.items():
        yield name, wire, [wire.stream([("text", text_of(n))], 4) for n in range(STREAMS)]
    for name in ("chat", "responses"):
        wire = ALL_WIRES[name]
        yield f"{name}, only prose", wire, [wire.stream([("text", prose(700))], 4)] * STREAMS
    for kilobytes, token in ((1, 4), (40, 160)):
        call = ("call", "note", json.dumps({"text": source_code(kilobytes * 1000)}))
        label = f"chat, the back end's own call of {kilobytes} KB"
        yield label, CHAT, [CHAT.stream([call], token)] * STREAMS


async def microseconds(upstream, session, contender) -> float:
    async def stream(seed: int) -> None:
        await asyncio.sleep(PAUSE * seed / STREAMS)  # so that they are not in step
        await ask(session, contender.origin, upstream.wire, seed)

    began = contender.cpu_seconds()
    await asyncio.gather(*map(stream, upstream.replies))
    return (contender.cpu_seconds() - began) / sum(map(len, upstream.replies.values())) * 1e6


async def measure(options) -> None:
    async with upstream_and_session() as (upstream, session):
        with contenders(upstream.origin, options) as everyone:
            print("\n| Wire |", " | ".join(one.name for one in everyone), "| Ratio |")
            print("|---|" + "--:|" * (len(everyone) + 1))
            for label, wire, replies in rows():
                upstream.wire, upstream.replies = wire, dict(enumerate(replies))
                # LiteLLM would translate the other wires.
                playing = [one for one in everyone if one.name != LITELLM or label == "chat"]
                costs = {one.name: [] for one in playing}
                upstream.pause = 0
                for one in playing:
                    await ask(session, one.origin, wire, 0)
                upstream.pause = PAUSE
                for one in playing * ROUNDS:
                    costs[one.name].append(await microseconds(upstream, session, one))
                medians = {name: statistics.median(found) for name, found in costs.items()}
                cells = [f"{medians[o.name]:.0f} µs" if o in playing else "" for o in everyone]
                ratio = medians[OURS] / medians[RELAY]
                print(f"| {label} |", " | ".join(cells), f"| {ratio:.2f}× |", flush=True)
