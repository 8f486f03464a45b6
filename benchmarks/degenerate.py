"""Looping output under caps on memory and time: `python -m benchmarks.degenerate`. Unix only.

Each loop is timed at two sizes, whole and streamed, with calls held as the hosts hold them.
It is read by its own format and by `any`. Exits 1 if one grows faster than linearly.
"""

import argparse
import gc
import resource
import signal
from statistics import median
from time import process_time

from tqdm import tqdm

from tests.degenerate import TOOLS, loops
from tests.support import ONE_OF_EACH, load

MEMORY_CAP = 1 << 30
SECONDS_CAP = 120
GROWTH = 8
READERS = ("own", "any")
_NOISE = 2.5  # a quadratic cost would show as GROWTH
_PROSE = "So the lamp in the den is much too bright, and it should be dimmed.\n"


def seconds(parser, text: str, delta_size: int) -> float:
    deltas = [text[at : at + delta_size] for at in range(0, len(text), delta_size)]
    signal.alarm(SECONDS_CAP)
    stream, began = parser.stream(tools=TOOLS, whole_calls=True), process_time()
    for delta in deltas:
        stream.feed(delta)
    stream.finish()
    signal.alarm(0)
    return process_time() - began


def distinct_loops(readers) -> list:
    """Under `any`, the loops that hold no marker are the same for every format."""
    names = [None if reader == "own" else reader for reader in readers]
    every = (one for name in ONE_OF_EACH for reader in names for one in loops(name, reader))
    return list({one[1:]: one for one in every}.values())


def times_prose(start: str, unit: str, size: int) -> float:
    """A streamed loop's cost under `any` against that of prose. They take turns, as times drift."""
    texts = start + unit * (size // len(unit)), _PROSE * (size // len(_PROSE))
    rounds = [[seconds(load("any"), text, 4) for text in texts] for _ in range(5)]
    return median(loop / prose for loop, prose in rounds)


def main() -> int:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--size", type=int, default=64_000, help="characters in the larger run")
    arguments.add_argument("--slowest", type=int, default=20, help="loops to run again at 2 MB")
    arguments.add_argument("--readers", nargs="+", choices=READERS, default=READERS)
    options = arguments.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    gc.freeze()
    costs, failures = [], 0
    for label, parser, start, unit in tqdm(distinct_loops(options.readers), disable=None):
        for delta_size in (4, 1 << 30):
            # Noise does not repeat, and a step at the size of a buffer is gone further on.
            for scale in (1, 4, 8):
                sizes = (scale * options.size // GROWTH, scale * options.size)
                texts = (start + unit * (size // len(unit)) for size in sizes)
                small, large = (seconds(parser, text, delta_size) for text in texts)
                if is_linear := large < 0.01 or large < small * GROWTH * _NOISE:
                    break
            if not is_linear:
                failures += 1
                print(
                    f"not linear: {label}, {delta_size} a delta: {small:.3f} s, then {large:.3f} s"
                )
            costs.append((large / scale, label, delta_size, parser, start, unit))
    print(f"{len(costs)} runs, {failures} not linear. The slowest, in seconds per MB:")
    for large, label, delta_size, parser, start, unit in sorted(costs, key=lambda c: -c[0])[
        : options.slowest
    ]:
        long = seconds(parser, start + unit * (2_000_000 // len(unit)), delta_size) / 2
        mode = "streamed" if delta_size == 4 else "whole"
        short = large / options.size * 1e6
        print(f"{short:6.1f} at {options.size:,}, {long:6.1f} at 2 MB  {label}, {mode}")
    under_any = [cost for cost in costs if cost[2] == 4 and cost[3] is load("any")]
    slowest = sorted(under_any, key=lambda cost: -cost[0])[: 3 * options.slowest]
    ratios = [
        (times_prose(start, unit, options.size), label) for _, label, _, _, start, unit in slowest
    ]
    for ratio, label in sorted(ratios, reverse=True)[: options.slowest]:
        print(f"{ratio:6.0f} times the cost of prose  {label}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    return bool(failures)


if __name__ == "__main__":
    raise SystemExit(main())
