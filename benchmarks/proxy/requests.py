"""The time that each proxy adds to a whole reply with a leaked call, one request at a time."""

import json
import statistics
import time

from benchmarks.proxy.contenders import contenders
from benchmarks.proxy.traffic import TOOLS, body_of, upstream_and_session
from benchmarks.workloads import prose, source_code
from tests.support import written
from tests.upstream import completion_of
from tests.wires import CHAT

ROUNDS = 41


def many_tools() -> list[dict]:
    def function(number: int) -> dict:
        properties = {f"key{n}": {"type": "string", "description": prose(60)} for n in range(8)}
        parameters = {"type": "object", "properties": properties, "required": ["key0"]}
        return {"name": f"tool_{number}", "description": prose(300), "parameters": parameters}

    return [*({"type": "function", "function": function(n)} for n in range(199)), *TOOLS]


def history(turns: int, size: int) -> list[dict]:
    messages = [{"role": "user", "content": prose(200)}]
    for number in range(turns):
        function = {"name": "note", "arguments": '{"number": 1}'}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": prose(100), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": source_code(size)})
    return messages


def rows():
    """Yield a label, what the request has more, and the reply's text."""
    small = written("hermes", "note", {"number": 1, "text": "a"})
    yield "A small one", {}, small
    yield "200 tools", {"tools": many_tools()}, small
    yield "200 tools, and a name to mend", {"tools": many_tools()}, small.replace("note", "Note")
    yield "A history of 5 MB", {"messages": history(500, 9500)}, small
    yield "A call of 100 KB", {}, written("qwen3_coder", "note", {"text": source_code(100_000)})


async def milliseconds(session, origin: str, body: bytes) -> float:
    began = time.perf_counter()
    async with session.post(origin + CHAT.path, data=body) as response:
        response.raise_for_status()
        await response.read()
    return (time.perf_counter() - began) * 1000


async def measure(options) -> None:
    async with upstream_and_session() as (upstream, session):
        with contenders(upstream.origin, options) as everyone:
            print("\n| Request |", " | ".join(one.name for one in everyone), "|")
            print("|---|" + "--:|" * len(everyone))
            for label, more, text in rows():
                upstream.replies = {0: json.dumps(completion_of(text)).encode()}
                body = body_of(CHAT, 0, stream=False, **more)
                times = {origin: [] for origin in (upstream.origin, *(o.origin for o in everyone))}
                for origin in [*times] * ROUNDS:
                    times[origin].append(await milliseconds(session, origin, body))
                direct, *through = map(statistics.median, times.values())
                cells = [f"{one - direct:.2f} ms" for one in through]
                print(f"| {label} |", " | ".join(cells), "|", flush=True)
