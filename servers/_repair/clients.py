"""Putting a repairer around whatever a client returns."""

from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Generator,
    Iterable,
    Iterator,
    Mapping,
)
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import cached_property
from inspect import isawaitable
from typing import Any, Self, TypeVar, overload

from callsift import Parser
from callsift.servers._repair.repairer import Repairer
from callsift.servers._wires.shapes import Json

T = TypeVar("T")


@overload
def repair(response: dict[str, Any], parser: Parser | str = ..., **options: Any) -> Json: ...
@overload
def repair(response: Iterator[T], parser: Parser | str = ..., **options: Any) -> "_Pieces[T]": ...
@overload
def repair(
    response: AsyncIterable[T], parser: Parser | str = ..., **options: Any
) -> "_AsyncPieces[T]": ...
@overload
def repair(response: T, parser: Parser | str = ..., **options: Any) -> T: ...
def repair(response: Any, parser: Parser | str = "any", **options: Any) -> Any:
    """Repair what a client returned, on any wire: a whole reply, or a stream, sync or async.

    The options are those of `Repairer`.
    """
    return _around(response, Repairer(parser, **options))


def _around(response: Any, repairer: Repairer) -> Any:
    if isinstance(response, Mapping) or hasattr(response, "model_dump"):
        return repairer.completion(response)
    if hasattr(response, "_raw_stream"):
        # A client's `stream()` helper makes its own events and final reply from these raw ones.
        response._raw_stream = _around(response._raw_stream, repairer)  # noqa: SLF001
        return response
    is_sync = isinstance(response, Iterable) and not isinstance(response, str | bytes)
    if isinstance(response, AsyncIterable):
        return (_EitherPieces if is_sync else _AsyncPieces)(response, repairer)
    if is_sync:
        return _Pieces(response, repairer)
    if isinstance(response, AbstractContextManager | AbstractAsyncContextManager):
        return _Unopened(response, repairer)
    advice = "; await it first" if isawaitable(response) else ""
    raise TypeError(f"expected a completion or its chunks, not {type(response).__name__}{advice}")


class _Wrapper:
    def __init__(self, source: Any, repairer: Repairer) -> None:
        self._source, self._repairer = source, repairer

    def __getattr__(self, name: str) -> Any:
        """All else is the client's own, such as its `response`."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._source, name)


class _Unopened(_Wrapper):
    """What a client's `stream()` returns, for `with` to open."""

    def __enter__(self) -> Any:
        return _around(self._source.__enter__(), self._repairer)

    def __exit__(self, *error: object) -> Any:
        return self._source.__exit__(*error)

    async def __aenter__(self) -> Any:
        return _around(await self._source.__aenter__(), self._repairer)

    async def __aexit__(self, *error: object) -> Any:
        return await self._source.__aexit__(*error)


class _Pieces(_Wrapper, Iterator[T]):
    def __iter__(self) -> Iterator[T]:
        return self._pieces

    def __next__(self) -> T:
        return next(self._pieces)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> Any:
        self._pieces.close()
        _close(self._source)

    @cached_property
    def _pieces(self) -> Generator[T, None, None]:
        return _repaired(self._source, self._repairer)


class _AsyncPieces(_Wrapper, AsyncIterator[T]):
    def __aiter__(self) -> AsyncIterator[T]:
        return self._async_pieces

    async def __anext__(self) -> T:
        return await anext(self._async_pieces)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._async_pieces.aclose()
        await _close_async(self._source)

    def close(self) -> Any:
        return self.aclose()

    @cached_property
    def _async_pieces(self) -> AsyncGenerator[T, None]:
        return _repaired_async(self._source, self._repairer)


class _EitherPieces(_Pieces[T], _AsyncPieces[T]):
    """LiteLLM's stream is both kinds in one."""


def _repaired(pieces: Iterable[T], repairer: Repairer) -> Generator[T, None, None]:
    try:
        for piece in pieces:
            yield from repairer.feed_all(piece)
            if repairer.has_failed:
                break
    except Exception:
        yield from repairer.finish_all(failed=True)
        raise
    finally:  # a reader that leaves must stop the generation
        _close(pieces)
    yield from repairer.finish_all()


async def _repaired_async(pieces: AsyncIterable[T], repairer: Repairer) -> AsyncGenerator[T, None]:
    try:
        async for piece in pieces:
            for repaired in repairer.feed_all(piece):
                yield repaired
            if repairer.has_failed:
                break
    except Exception:
        for repaired in repairer.finish_all(failed=True):
            yield repaired
        raise
    finally:
        await _close_async(pieces)
    for repaired in repairer.finish_all():
        yield repaired


def _close(source: Any) -> None:
    if hasattr(source, "close"):
        source.close()


async def _close_async(source: Any) -> None:
    if close := getattr(source, "aclose", None) or getattr(source, "close", None):
        if isawaitable(closing := close()):
            await closing
