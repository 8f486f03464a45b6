"""The time and the memory that `parser-lint` takes on vLLM: all of it, and each parser alone."""

import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median, quantiles


def measure(path: Path) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of one command."""
    command = [Path(sys.executable).with_name("parser-lint"), path]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    spec = find_spec("vllm")
    assert spec is not None and spec.origin
    vllm = Path(spec.origin).parent
    seconds, megabytes = measure(vllm)
    print(f"The package: {seconds:.1f} s, {megabytes:.0f} MB")
    folders = (vllm / name for name in ("tool_parsers", "reasoning", "parser"))
    times = {file: measure(file)[0] for folder in folders for file in sorted(folder.glob("*.py"))}
    middle, ninth = median(times.values()), quantiles(times.values(), n=10)[-1]
    print(f"Each of {len(times)} files: median {middle:.2f} s, nine in ten under {ninth:.2f} s")
    for file, seconds in times.items():
        if seconds >= 1:
            print(f"  {file.relative_to(vllm)}: {seconds:.1f} s")


if __name__ == "__main__":
    main()
