"""callsift against its own yardsticks: the floor, `json.loads`, start-up and memory.

python -m benchmarks.speed
"""

import compileall
import json
import subprocess
import sys
import timeit
import tracemalloc
from functools import partial
from operator import truediv
from statistics import median
from time import process_time

import callsift
from benchmarks.timing import floor, measure, ours
from benchmarks.workloads import FORMATS, TOOLS, source_code, workload
from tests.support import ROOT, written

_START_UP = """
import time
began = time.process_time()
{}
print(time.process_time() - began, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def best(*runs, rounds: int = 9) -> list[float]:
    """The least time of each (contender, workload), taken in turns."""
    timings = [[measure(*run) for run in runs] for _ in range(rounds)]
    for (contender, work), timing in zip(runs, timings[0], strict=True):
        if contender is not floor and not timing.correct:
            raise SystemExit(f"{contender} is wrong on {work.format.name}")
    return [min(t.microseconds for t in column) for column in zip(*timings, strict=True)]


def against_floor(kind: str) -> float:
    works = filter(None, (workload(format, kind) for format in FORMATS))
    return max(own / least for own, least in (best((ours, w), (floor, w)) for w in works))


def any_against_named(kind: str) -> float:
    work = workload(FORMATS[0], kind)
    return truediv(*best((partial(ours, name="any"), work), (ours, work)))


def small_call_under_any() -> dict[str, float]:
    """Against the named parser, in the format where the gap is widest."""

    def ratios(format):
        work = workload(format, "small call")
        for whole_calls in (True, False):
            runs = [partial(ours, name=name, whole_calls=whole_calls) for name in ("any", "")]
            yield median(
                truediv(*(measure(run, work).microseconds for run in runs)) for _ in range(15)
            )
        parses = [
            partial(callsift.load(name).parse, "".join(work.texts), tools=TOOLS)
            for name in ("any", format.name)
        ]
        yield median(
            truediv(*(timeit.timeit(parse, number=100) for parse in parses)) for _ in range(15)
        )

    worst = map(max, zip(*map(ratios, FORMATS), strict=True))
    return dict(zip(("held", "at once", "parse"), worst, strict=True))


def cost_of_fit(kind: str) -> list[float]:
    """For each format, what `schemas="fit"` adds to a held call, as a share of its cost."""

    def added(format) -> float:
        work = workload(format, kind)
        runs = [partial(ours, whole_calls=True, schemas=one) for one in ("fit", "ignore")]
        ratios = (truediv(*(measure(run, work).microseconds for run in runs)) for _ in range(31))
        return median(ratios) - 1

    return [*map(added, FORMATS)]


def growth() -> float:
    # One long run meets more noise than the best of many short ones, so these are as long.
    def ratio(format) -> float:
        small, large = workload(format, "10 KB"), workload(format, "1000 KB")
        rounds = [
            (
                sum(measure(ours, small).microseconds for _ in range(100)) / 100,
                *best((ours, large), rounds=1),
            )
            for _ in range(3)
        ]
        return min(cost for _, cost in rounds) / min(cost for cost, _ in rounds)

    return max(map(ratio, FORMATS))


def against_json_loads(arguments: dict) -> float:
    parser, text = callsift.load("hermes"), written("hermes", "save_file", arguments)
    body = text.split("\n")[1]
    assert json.loads(parser.parse(text).tool_calls[0].arguments) == arguments
    runs = (lambda: parser.parse(text, tools=TOOLS), lambda: json.loads(body))
    own, reference = (min(timeit.repeat(run, number=20, repeat=15)) for run in runs)
    return own / reference


def gemma_array_against_json() -> float:
    named = {format.name: workload(format, "array") for format in FORMATS}
    times = best(*((ours, named[name]) for name in ("hermes", "functiongemma", "gemma4")))
    return max(times[1:]) / times[0]


def parsing_a_small_call() -> list[tuple[float, float]]:
    """For each format, the microseconds of `parse`, and of a stream that reads the same text."""

    def costs(format) -> tuple[float, float]:
        parser, text = callsift.load(format.name), "".join(workload(format, "small call").texts)

        def by_the_engine():
            stream = parser.stream(tools=TOOLS)
            return callsift.Message.from_events(stream.feed(text) + stream.finish())

        runs = (lambda: parser.parse(text, tools=TOOLS), by_the_engine)
        rounds = [[timeit.timeit(run, number=100) * 1e4 for run in runs] for _ in range(25)]
        return tuple(map(min, zip(*rounds, strict=True)))

    return [costs(format) for format in FORMATS]


def following_partial_arguments() -> float:
    """Seconds for a guess after every token of a 40 KB call, in the slowest case."""

    def seconds(work) -> float:
        stream, began = callsift.load(work.format.name).stream(tools=TOOLS), process_time()
        for text in work.texts:
            stream.feed(text)
            stream.partial_arguments(0)
        return process_time() - began

    return max(seconds(workload(f, kind)) for f in FORMATS for kind in ("40 KB", "1400 rows"))


def start_up(code: str) -> tuple[float, float]:
    """CPU milliseconds and peak megabytes of a fresh interpreter. Linux only."""
    command = [sys.executable, "-c", _START_UP.format(code)]
    runs = [subprocess.check_output(command, stderr=subprocess.DEVNULL).split() for _ in range(5)]
    return min(float(run[0]) for run in runs) * 1000, min(int(run[1]) for run in runs) / 1024


def idle_stream_bytes(first_delta: str | None) -> float:
    parser = callsift.load("hermes", "qwen3")
    parser.parse("Hello")
    tracemalloc.start()
    streams = [parser.stream(tools=TOOLS, whole_calls=True) for _ in range(1000)]
    for stream in streams if first_delta else ():
        stream.feed(first_delta)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / len(streams)


def main() -> None:
    for kind in ("prose", "reasoning", "100 KB"):
        print(f"{kind}, in the slowest format: {against_floor(kind):.1f}x the floor")
    for kind in ("prose", "Markdown"):
        print(f"{kind} under any, against hermes: {any_against_named(kind):.1f}x")
    for mode, ratio in small_call_under_any().items():
        print(f"a small call under any, {mode}, in the worst format: {ratio:.1f}x")
    for kind in ("small call", "10 KB", "array"):
        added = cost_of_fit(kind)
        print(f"fit adds to {kind}: {median(added):.0%}, and {max(added):.0%} in the worst format")
    print(f"cost per token at 1 MB against 10 KB, in the worst format: {growth():.2f}x")
    print(f"an array in Gemma's notation, against JSON: {gemma_array_against_json():.1f}x")
    parses = parsing_a_small_call()
    print(
        f"parse of a small call: {min(parses)[0]:.0f} to {max(parses)[0]:.0f} us, "
        f"at least {min(engine / own for own, engine in parses):.1f}x as fast as the engine"
    )
    print(f"partial_arguments after each token of 40 KB: {following_partial_arguments():.2f} s")
    code = against_json_loads({"text": source_code(100_000)})
    rows = against_json_loads({"rows": [{"id": n, "label": "item"} for n in range(3400)]})
    print(f"parse of a 100 KB call against json.loads: {code:.1f}x for code, {rows:.1f}x for rows")
    for folder in ("core", "parsers", "registry"):  # as pip does when it installs a wheel
        compileall.compile_dir(ROOT / folder, quiet=1)
    own = start_up("import callsift; callsift.load('hermes')")
    peer = start_up("from transformers.utils.chat_parsing import ResponseParser")
    print(
        "import and load: {:.0f} ms, {:.0f} MB; transformers {:.0f} ms, {:.0f} MB".format(
            *own, *peer
        )
    )
    opened, used = idle_stream_bytes(None), idle_stream_bytes("Hello")
    print(f"an idle stream: {opened:.0f} bytes, {used:.0f} after text")


if __name__ == "__main__":
    main()
