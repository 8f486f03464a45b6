"""Deciding at start-up whether the adapters can run in this release of a host."""

import inspect
from collections.abc import Callable
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from callsift.servers._reporting.metrics import uncounted
from callsift.servers._reporting.settings import logger

TESTED = {"vllm": ("0.35", "0.36"), "sglang": ("1.0",)}

# What each self-test has the host read, with the Hermes parser and Qwen3's reasoning.
SAMPLE_TOOLS = [{"type": "function", "function": {"name": "ping", "parameters": {}}}]
SAMPLE_OUTPUT = '<think>Hm</think><tool_call>{"name": "ping", "arguments": {}}</tool_call>'


@cache
def check_host(package: str, self_test: Callable[[], None]) -> None:
    """In a release that is not tested, run `self_test`. Then warn, or stop with its reason."""
    try:
        installed = version(package)
    except PackageNotFoundError:  # run from a checkout
        installed = "of an unknown version"
    if ".".join(installed.split(".")[:2]) in TESTED[package]:
        return
    tested = f"It is tested with {package} {' and '.join(TESTED[package])}"
    try:
        with uncounted():
            self_test()
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise RuntimeError(
            f"callsift cannot run in {package} {installed}: {reason}\n"
            f"{tested}. Install such a release, or choose one of the host's own parsers."
        ) from error
    logger.warning("callsift passed its self-test in %s %s. %s.", package, installed, tested)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise ValueError(f"{what} is {found!r}, where {wanted!r} is due")


def check_overrides(adapter: type, base: type) -> None:
    """Fail if the host may call a method with an argument that the adapter does not take."""
    for name, theirs in inspect.getmembers(base, inspect.isfunction):
        ours = inspect.getattr_static(adapter, name)
        if ours is theirs and getattr(theirs, "__isabstractmethod__", False):
            raise TypeError(f"{base.__name__} has a new abstract method, {name}")
        if name.startswith("__") or not inspect.isfunction(ours):
            continue
        taken = inspect.signature(ours).parameters
        if new := [one for one in inspect.signature(theirs).parameters if one not in taken]:
            raise TypeError(f"{base.__name__}.{name} has a new argument, {new[0]}")
