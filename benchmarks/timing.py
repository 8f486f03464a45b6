"""CPU time per token, measured the same way for every contender."""

import gc
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from time import process_time

import callsift
from benchmarks.workloads import TOOLS, Workload
from callsift import Content, Message, WholeCalls

_OTHER_WORK = [{"id": n, "text": f"row {n}"} for n in range(30_000)]  # a megabyte of JSON


@dataclass
class Driver:
    """One request of one contender. Only the calls of `step` and `end` are timed."""

    step: Callable
    inputs: Iterable
    end: Callable
    assemble: Callable
    """From all their results to content, reasoning and calls."""


@dataclass
class Timing:
    microseconds: float
    correct: bool
    complete: bool = True


def measure(
    contender: Callable[[Workload], Driver],
    work: Workload,
    cap: float = 3.0,
    *,
    is_cold: bool = False,
) -> Timing:
    """Time enough requests to make 2,000 tokens. One that passes `cap` seconds is cut short.

    If cold, time one request, just after other work has filled the processor's caches.
    """
    drivers = [contender(work) for _ in range(1 if is_cold else -(-2000 // len(work.ids)))]
    if is_cold:
        json.loads(json.dumps(_OTHER_WORK))
    seconds, tokens = 0.0, 0
    gc.disable()  # a collection would bill one contender for the results that all of them keep
    try:
        for driver in drivers:
            results, inputs = [], list(driver.inputs)
            for at in range(0, len(inputs), 500):
                block = inputs[at : at + 500]
                began = process_time()
                results += map(driver.step, block)
                if at + 500 >= len(inputs):
                    results.append(driver.end())
                seconds, tokens = seconds + process_time() - began, tokens + len(block)
                if seconds > cap and at + 500 < len(inputs):
                    return Timing(seconds / tokens * 1e6, True, False)
    finally:
        gc.enable()
    return Timing(seconds / tokens * 1e6, work.is_answered_by(*driver.assemble(results)))


def join(pieces) -> tuple:
    """Join (content, reasoning, [(index, name, arguments)]) pieces."""
    content, reasoning, calls = [], [], {}
    for text, thought, fragments in pieces:
        content.append(text or "")
        reasoning.append(thought or "")
        for index, name, arguments in fragments:
            names, texts = calls.setdefault(index, ([], []))
            names.append(name or "")
            texts.append(arguments or "")
    return "".join(content), "".join(reasoning), [tuple(map("".join, c)) for c in calls.values()]


def pieces_of(chunk: dict):
    """Yield what an OpenAI chunk holds, for `join`."""
    for choice in chunk["choices"]:
        calls = [(c["index"], c["function"]) for c in choice["delta"].get("tool_calls") or ()]
        fragments = [(index, f.get("name"), f.get("arguments")) for index, f in calls]
        yield choice["delta"].get("content"), "", fragments


def assemble_events(results: list) -> tuple:
    message = Message.from_events(event for events in results for event in events)
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    return message.content or "", message.reasoning or "", calls


_parsers: dict = {}


def ours(work: Workload, name: str = "", whole_calls: WholeCalls = False, **more) -> Driver:
    names = name or work.format.name, work.format.reasoning if work.reasoning else None
    parser = _parsers.get(names) or _parsers.setdefault(names, callsift.load(*names))
    stream = parser.stream(tools=TOOLS, prompt=work.prompt, whole_calls=whole_calls, **more)
    return Driver(stream.feed, work.texts, stream.finish, assemble_events)


def held(work: Workload) -> Driver:
    return ours(work, whole_calls=True)


class _Floor:
    def feed(self, delta: str) -> list:
        return [Content(delta)]


def floor(work: Workload) -> Driver:
    """The least that a parser could do: a method that returns one event in a list."""
    return Driver(_Floor().feed, work.texts, list, assemble_events)
