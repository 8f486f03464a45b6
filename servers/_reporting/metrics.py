"""Prometheus counters, in the registry that the host serves on `/metrics`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

_is_counting = ContextVar("is_counting", default=True)


@contextmanager
def uncounted() -> Iterator[None]:
    before = _is_counting.set(False)
    try:
        yield
    finally:
        _is_counting.reset(before)


def count_call(parser: str, amount: int = 1) -> None:
    if _is_counting.get() and (counters := _counters()):
        counters[0].labels(parser).inc(amount)


def count_problem(parser: str, code: str, amount: int = 1) -> None:
    if _is_counting.get() and (counters := _counters()):
        counters[1].labels(parser, code).inc(amount)


@cache
def _counters() -> tuple[Any, ...]:
    try:  # only now, as a host chooses how its processes share counters before this import
        from prometheus_client import Counter
    except ImportError:
        return ()
    return (
        Counter("callsift_calls", "Tool calls that were read to their end.", ["parser"]),
        Counter("callsift_problems", "Problems in the models' output.", ["parser", "code"]),
    )
