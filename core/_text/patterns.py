"""Running declared patterns, so that one which backtracks cannot hang a stream."""

import time
from collections.abc import Callable
from typing import TypeVar

import regex

from callsift._text.faults import LimitExceeded
from callsift._text.trust import trusted_patterns

T = TypeVar("T")

_SHORT_HEADER = 64
_SECONDS = 0.25
_SECONDS_EARNED_PER_MATCH = 0.0001


class PatternRunner:
    """Keeps one stream's account of the CPU time that patterns may still use."""

    __slots__ = ("_seconds",)

    def __init__(self) -> None:
        self._seconds = _SECONDS

    def match(
        self, pattern: regex.Pattern[str], header: str, *, partial: bool = False
    ) -> regex.Match[str] | None:
        """Match a whole header, or with `partial`, the start of one."""
        if len(header) <= _SHORT_HEADER and pattern in trusted_patterns and not partial:
            return pattern.fullmatch(header)  # a time limit costs ten times the match
        return self._timed(lambda **limits: pattern.fullmatch(header, partial=partial, **limits))

    def find_all(self, pattern: regex.Pattern[str], header: str) -> list[regex.Match[str]]:
        return self._timed(lambda **limits: list(pattern.finditer(header, **limits)))

    def _timed(self, run: Callable[..., T]) -> T:
        if self._seconds > 0:
            began = time.thread_time()
            try:
                # Holding the GIL keeps other threads' time out of the limit.
                return run(concurrent=False, timeout=_SECONDS)
            except TimeoutError:
                self._seconds = -_SECONDS
            finally:
                self._seconds += _SECONDS_EARNED_PER_MATCH - (time.thread_time() - began)
        raise LimitExceeded("pattern time", _SECONDS)
