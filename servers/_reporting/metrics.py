"""Prometheus counters, in the registry that the host serves on `/metrics`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Literal, TypeAlias

Outcome: TypeAlias = Literal["rescued", "mended", "own"]
"""A call was found in the text, or is the back end's own, mended or as it came."""

_COUNTERS = {
    "calls": ("Tool calls that were read to their end.", ["parser"]),
    "problems": ("Problems in the models' output.", ["parser", "code"]),
    "call_outcomes": ("What a repair did for each tool call.", ["parser", "outcome"]),
}
_is_counting = ContextVar("is_counting", default=True)


@contextmanager
def uncounted() -> Iterator[None]:
    before = _is_counting.set(False)
    try:
        yield
    finally:
        _is_counting.reset(before)


def count_call(parser: str, amount: int = 1) -> None:
    _count("calls", amount, parser)


def count_problem(parser: str, code: str) -> None:
    _count("problems", 1, parser, code)


def count_outcome(parser: str, outcome: Outcome, amount: int = 1) -> None:
    _count("call_outcomes", amount, parser, outcome)


def totals() -> Counter[str]:
    """Return this process's count of each outcome, and of `problems`."""
    counted: Counter[str] = Counter()
    for name in ("call_outcomes", "problems"):
        (family,) = _counters()[name].collect()
        for sample in family.samples:
            if sample.name.endswith("_total"):
                counted[sample.labels.get("outcome", name)] += int(sample.value)
    return counted


def _count(name: str, amount: int, *labels: str) -> None:
    if _is_counting.get() and _counters():
        _counters()[name].labels(*labels).inc(amount)


@cache
def _counters() -> dict[str, Any]:
    try:  # only now, as a host chooses how its processes share counters before this import
        import prometheus_client
    except ImportError:
        return {}
    return {
        name: prometheus_client.Counter(f"callsift_{name}", description, labels)
        for name, (description, labels) in _COUNTERS.items()
    }
