"""The delay that the proxy adds to one stream. Then 500 at once, three times, each checked."""

import asyncio
import json
import statistics

from benchmarks.proxy.contenders import OURS, running
from benchmarks.proxy.traffic import ALL_WIRES, ask, meaning_of, text_of, upstream_and_session
from benchmarks.timing import join, pieces_of
from tests.wires import CHAT, summary

STREAMS, ROUNDS = 500, 3


async def measure(options) -> None:
    print("\n| Wire | Added delay, median | Wrong | MB after each round |\n|---|--:|--:|--:|")
    for name, wire in ALL_WIRES.items():
        async with upstream_and_session() as (upstream, session):
            upstream.wire, upstream.pause, upstream.stamps = wire, 0.002, True
            upstream.replies = {n: wire.stream([("text", text_of(n))], 4) for n in range(STREAMS)}
            with running(OURS, upstream.origin) as ours:
                delays = {upstream.origin: [], ours.origin: []}
                for number in range(0, 60, 6):
                    for origin, seen in delays.items():
                        seen += (await ask(session, origin, wire, number))[0]
                alone, through = map(statistics.median, delays.values())
                upstream.everyone, upstream.pause = asyncio.Barrier(STREAMS), 0.02
                wrong, memory = 0, []
                for _ in range(ROUNDS):
                    asked = (ask(session, ours.origin, wire, n) for n in range(STREAMS))
                    for number, (_, events) in enumerate(await asyncio.gather(*asked)):
                        wrong += said_in(wire, events) != meaning_of(number)
                    memory.append(f"{ours.resident_megabytes():.0f}")
        added = (through - alone) * 1000
        print(f"| {name} | {added:.2f} ms | {wrong} | {', '.join(memory)} |", flush=True)


def said_in(wire, events: list[dict]) -> tuple:
    if wire is not CHAT:
        return summary(wire.read(events))
    content, _, calls = join(piece for event in events for piece in pieces_of(event))
    deltas = (choice["delta"] for event in events for choice in event["choices"])
    reasoning = "".join(delta.get("reasoning_content", "") for delta in deltas)
    return reasoning, content, [(name, json.loads(arguments)) for name, arguments in calls]
