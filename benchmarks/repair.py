"""What the repair of a chunk costs, against `json.loads` of that chunk."""

import gc
import json
from time import process_time

from benchmarks.workloads import prose
from callsift.servers.openai import Repairer
from tests.support import tool, written
from tests.upstream import chunk, chunks_of

TOOLS = [tool("note", number="integer", text="string")]
ROUNDS = 15
_TOKEN = 4  # characters


def workloads() -> dict[str, list[dict]]:
    text = prose(10_000)
    arguments = {"number": 1, "text": text}

    def pieces(whole: str) -> list[str]:
        return [whole[at : at + _TOKEN] for at in range(0, len(whole), _TOKEN)]

    start = {"index": 0, "id": "a", "type": "function", "function": {"name": "note"}}
    own = [{"index": 0, "function": {"arguments": one}} for one in pieces(json.dumps(arguments))]
    return {
        "prose": chunks_of(text, size=_TOKEN),
        "a leaked call": chunks_of(written("hermes", "note", arguments), size=_TOKEN),
        "its own reasoning": [chunk({"reasoning_content": one}) for one in pieces(text)],
        "its own call": [chunk({"tool_calls": [one]}) for one in (start, *own)],
    }


def seconds(step, items) -> float:
    began = process_time()
    for item in items:
        step(item)
    return process_time() - began


def main() -> None:
    gc.disable()
    for label, chunks in workloads().items():
        lines = [*map(json.dumps, chunks)]
        rounds = [
            (seconds(Repairer(tools=TOOLS).feed_all, chunks), seconds(json.loads, lines))
            for _ in range(ROUNDS)
        ]
        repaired, loaded = map(min, zip(*rounds, strict=True))
        print(f"{label}: {repaired / len(chunks) * 1e6:.1f} µs, {repaired / loaded:.2f} times")


if __name__ == "__main__":
    main()
