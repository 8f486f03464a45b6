"""Tokenizers for the encoding that a host itself must do."""

import copy
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_WRAPPER_SETTINGS = ("truncation_side", "padding_side", "model_max_length", "split_special_tokens")
_pools: "weakref.WeakSet[TokenizerPool[Any]]" = weakref.WeakSet()


class TokenizerPool(Generic[T]):
    """Lends each thread a tokenizer of its own.

    `loader` runs once, on first use. Up to `size` copies of its result are made as they are needed.
    Only a tokenizer that cannot be copied is loaded again.
    """

    def __init__(self, loader: Callable[[], T], size: int = 4) -> None:
        if not callable(loader):
            raise TypeError("loader must be a function that returns a tokenizer")
        if not isinstance(size, int) or size < 1:
            raise ValueError(f"size must be a positive integer, not {size!r}")
        self._loader, self._size = loader, size
        self._original: T | None = None  # never lent, so that it is always safe to copy
        self._idle: list[T] = []
        self._make_locks()
        _pools.add(self)

    @contextmanager
    def lease(self, timeout: float | None = None) -> Iterator[T]:
        """Borrow a tokenizer, waiting while all are out. Its settings are restored on return."""
        slots = self._slots
        if not slots.acquire(timeout=timeout):
            raise TimeoutError(f"all {self._size} tokenizers stayed in use for {timeout} s")
        try:
            tokenizer = self._take()
            settings = _read_settings(tokenizer)
            try:
                yield tokenizer
            finally:
                _restore_settings(tokenizer, *settings)
                self._idle.append(tokenizer)
        finally:
            slots.release()

    def _take(self) -> T:
        try:
            return self._idle.pop()
        except IndexError:
            with self._loading:
                if self._original is None:
                    self._original = self._loader()
                try:
                    return copy.deepcopy(self._original)
                except TypeError:  # it holds a lock or a handle
                    return self._loader()

    def _make_locks(self) -> None:
        self._slots = threading.Semaphore(self._size)
        self._loading = threading.Lock()


def _read_settings(tokenizer: Any) -> tuple[dict[str, Any], Any, Any]:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    wrapper = {n: getattr(tokenizer, n) for n in _WRAPPER_SETTINGS if hasattr(tokenizer, n)}
    return wrapper, getattr(backend, "truncation", None), getattr(backend, "padding", None)


def _restore_settings(tokenizer: Any, wrapper: dict[str, Any], *backend_settings: Any) -> None:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    for name, value in wrapper.items():
        setattr(tokenizer, name, value)
    for name, value in zip(("truncation", "padding"), backend_settings, strict=True):
        if getattr(backend, name, None) == value:
            continue
        if not hasattr(backend, f"enable_{name}"):  # tokenizers 1.0 has plain attributes
            setattr(backend, name, value)
        elif value is None:
            getattr(backend, f"no_{name}")()
        else:
            getattr(backend, f"enable_{name}")(**value)


def _reset_after_fork() -> None:
    # The threads that held locks and leases do not exist in the child.
    for pool in _pools:
        pool._make_locks()  # noqa: SLF001


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
