"""callsift beside the hosts' parsers and the makers' own, in one run: `make bench`."""

import argparse
import logging
import timeit
from pathlib import Path
from statistics import geometric_mean

from tqdm import tqdm

import callsift
from benchmarks import native, peers, speed
from benchmarks.timing import Timing, floor, held, measure, ours
from benchmarks.workloads import FORMATS, KINDS, workload
from tests.support import tool

CONTENDERS = {
    "floor": floor,
    "held": held,
    "at once": ours,
    "transformers": peers.transformers,
    "vLLM": peers.vllm,
    "SGLang": peers.sglang,
    "adapter": peers.adapter,
}
PEERS = ("transformers", "vLLM", "SGLang")
HEADLINE_KINDS = ("prose", "small call", "10 KB", "array")
_SLOW_SECONDS = 1.0  # a run this long has little noise left to remove by repeating it


def run_cell(work, rounds: int, *, is_cold: bool = False) -> dict[str, Timing]:
    best: dict[str, Timing] = {}
    for _ in range(rounds):
        for name, contender in CONTENDERS.items():
            known = best.get(name)
            if known and (
                not known.complete or known.microseconds * len(work.ids) > _SLOW_SECONDS * 1e6
            ):
                continue
            try:
                timing = measure(contender, work, is_cold=is_cold)
            except peers.Unsupported:
                continue
            if name in ("held", "at once", "adapter") and not timing.correct:
                raise SystemExit(f"{name} is wrong on {work.format.name}")
            best[name] = min(known or timing, timing, key=lambda t: t.microseconds)
    return best


def _shown(name: str, timing: Timing | None) -> str:
    if timing is None:
        return "none"
    if not timing.correct and name != "floor":
        return "wrong"
    digits = 2 if timing.microseconds < 10 else 0
    return f"{'' if timing.complete else '>'}{timing.microseconds:.{digits}f}"


def speedups(cells: dict, rivals: tuple[str, ...], own: str) -> dict:
    """Against the fastest rival of each cell whose result was not wrong."""
    ratios = {}
    for key, cell in cells.items():
        if times := [
            cell[name].microseconds for name in rivals if name in cell and cell[name].correct
        ]:
            ratios[key] = min(times) / cell[own].microseconds
    return ratios


def opening_costs() -> tuple[float, float]:
    tools = [tool(f"tool_{n}", path="string", depth="integer") for n in range(100)]
    parser, request = callsift.load("hermes"), peers.vllm_request(tools)
    parser_class, shared = peers.vllm_setup(FORMATS[0], False)
    builders = (lambda: parser.stream(tools=tools), lambda: parser_class(shared, request.tools))
    return tuple(min(timeit.repeat(build, number=200, repeat=7)) / 200 * 1e6 for build in builders)


def plot(cells: dict, path: Path) -> None:
    import matplotlib.pyplot as plt

    sizes = (1, 10, 100)
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
    for panel, format in zip(panels, ("hermes", "qwen3_coder"), strict=True):
        for name in ("held", *PEERS):
            timings = [cells[format, f"{size} KB"][name] for size in sizes]
            (line,) = panel.loglog(
                sizes,
                [t.microseconds for t in timings],
                label=name.replace("held", "callsift"),
                linewidth=2,
            )
            for size, timing in zip(sizes, timings, strict=True):
                marker = "x" if not timing.correct else "o" if timing.complete else "^"
                panel.plot(size, timing.microseconds, marker, color=line.get_color())
        panel.set(title=format, xlabel="argument size (KB)")
        panel.set_xticks(sizes, map(str, sizes))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("CPU microseconds per token")
    panels[1].legend(title="▲ cut short: a lower bound", title_fontsize="small", ncols=2)
    figure.savefig(path, dpi=110)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--rounds", type=int, default=7, help="the best of these counts")
    arguments.add_argument("--plot", type=Path, help="write cost against argument size here")
    options = arguments.parse_args()
    logging.disable(logging.CRITICAL)
    works = {(f.name, kind): work for f in FORMATS for kind in KINDS if (work := workload(f, kind))}
    cells = {key: run_cell(work, options.rounds) for key, work in tqdm(works.items(), unit="cell")}

    print("| format | workload |", " | ".join(CONTENDERS), "|")
    print("|---|---|" + "--:|" * len(CONTENDERS))
    for key, cell in cells.items():
        print("|", " | ".join([*key, *(_shown(name, cell.get(name)) for name in CONTENDERS)]), "|")
    print()
    headline = {key: cell for key, cell in cells.items() if key[1] in HEADLINE_KINDS}
    markdown = {key: cell for key, cell in cells.items() if key[1] == "Markdown"}
    cold = {key: run_cell(works[key], options.rounds, is_cold=True) for key in tqdm(headline)}
    for title, ratios in {
        "held, against the fastest peer": speedups(headline, PEERS, "held"),
        "the same, one request between other work": speedups(cold, PEERS, "held"),
        "held, on Markdown": speedups(markdown, PEERS, "held"),
        "at once, against the fastest peer": speedups(headline, PEERS, "at once"),
        "held, against the faster host": speedups(headline, ("vLLM", "SGLang"), "held"),
        "the adapter, against vLLM": speedups(headline, ("vLLM",), "adapter"),
    }.items():
        worst, mean = min(ratios, key=ratios.get), geometric_mean(ratios.values())
        print(f"{title}: {mean:.1f}x; least {ratios[worst]:.1f}x ({', '.join(worst)})")
    for kind in HEADLINE_KINDS:
        for peer, work in native.contests(kind):
            theirs, own = speed.best((peer, work), (held, work), rounds=options.rounds * 3)
            print(f"{kind}, {peer.__name__}: {theirs:.2f} us, ours {own:.2f}: {theirs / own:.1f}x")
    print("opening a stream with 100 tools: {:.1f} us; vLLM {:.1f} us".format(*opening_costs()))
    speed.main()
    if options.plot:
        plot(cells, options.plot)


if __name__ == "__main__":
    main()
