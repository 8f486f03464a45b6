"""The repairer of one response, and the function that puts it around a client."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from inspect import isawaitable
from typing import Any, TypeVar, cast, overload

import callsift
from callsift import Parser, Problem, Request, Schemas, WholeCalls
from callsift._filters.chain import check_schemas
from callsift.servers._repair.pipeline import Pipeline, RepairSettings
from callsift.servers._reporting import settings
from callsift.servers._reporting.reporter import Reporter
from callsift.servers._wires.chat import ChatResponse, is_error
from callsift.servers._wires.chat_shapes import Json

T = TypeVar("T")

_load = cache(callsift.load)


class Repairer:
    """Repairs one chat completion, whole or chunk by chunk. It does no I/O.

    It takes dicts or the `openai` client's objects, and returns the same. `request` is a `Request`
    or the body that was sent. `thinking=True` says that the prompt has opened the reasoning.
    `schemas` is `"fit"`, unless `CALLSIFT_SCHEMAS` says otherwise.
    """

    def __init__(
        self,
        parser: Parser | str = "any",
        *,
        tools: Any = None,
        tool_choice: Any = "auto",
        thinking: bool | None = None,
        reasoning_key: str = "reasoning_content",
        whole_calls: WholeCalls = "short",
        request: object = None,
        schemas: Schemas | None = None,
    ) -> None:
        if request is None:
            asked = _request_of_keywords(tools, tool_choice, thinking)
        elif tools is not None or tool_choice != "auto":
            raise TypeError("a request has its own tools and choice, so give none beside it")
        elif isinstance(request, Request):
            asked = request if thinking is None else replace(request, thinking=thinking)
        else:
            asked = Request.from_body(request, thinking=thinking)
        parser = _load(parser) if isinstance(parser, str) else parser
        check_schemas(schemas := schemas or settings.schemas())
        self._settings = RepairSettings(parser, asked, whole_calls, schemas, request is not None)
        self._response = ChatResponse(self._open, reasoning_key)
        self._last: Any = None
        self._has_failed = False

    @property
    def problems(self) -> list[Problem]:
        """What was wrong in the reply so far."""
        return self._response.problems

    @property
    def is_finished(self) -> bool:
        """Whether chunks have come, and each of their choices has had a finish reason."""
        return self._response.is_finished

    def completion(self, completion: T) -> T:
        """Repair a whole response."""
        given = _as_dict(completion)
        return _like(completion, given, self._response.whole(given))

    def feed(self, chunk: T) -> T:
        """Repair the next chunk. Text that may be markup waits for a later one."""
        given: Any = chunk if type(chunk) is dict else _as_dict(chunk)
        if "choices" not in given or "error" in given:
            self._has_failed = self._has_failed or is_error(given)
        if "choices" not in given:
            return chunk
        self._last, repaired = chunk, self._response.feed(given)
        return chunk if repaired is given else _like(chunk, given, repaired)

    def finish(self, *, failed: bool = False) -> Any:
        """Return a last chunk for the choices that are still open, or None if none is due.

        If the stream `failed`, a call that it leaves open is broken, so that no client can run it.
        A stream with an error event in it has failed.
        """
        last = self._response.finish(failed=failed or self._has_failed)
        return last and _like(self._last, {}, last)

    def _open(self, *, is_trial: bool) -> Pipeline:
        return Pipeline(self._settings, None if is_trial else self._reporter())

    def _reporter(self) -> Reporter | None:
        """The library logs and counts nothing, but the proxy does."""
        return None

    def _chunks_for(self, chunk: T) -> list[T]:
        """A client raises at an error event, so an open call must be broken before it."""
        repaired = self.feed(chunk)
        if not (self._has_failed and (last := self.finish())):
            return [repaired]
        return [repaired, last] if self._last is chunk else [last, repaired]


def _request_of_keywords(tools: Any, tool_choice: Any, thinking: bool | None) -> Request:
    """These limit which tools may be called, and never how many. What is unknown limits nothing."""
    # The client's `NOT_GIVEN` and `omit` are false.
    tools = list(tools) if tools or isinstance(tools, list | tuple) else None
    allowed = None
    with suppress(ValueError):
        allowed = Request(tools, tool_choice).allowed
    if allowed is None or (allowed and not tools):
        return Request(tools, thinking=thinking)
    return Request(tools, {"type": "allowed_tools", "tools": allowed}, thinking=thinking)


@overload
def repair(response: dict[str, Any], parser: Parser | str = ..., **options: Any) -> Json: ...
@overload
def repair(
    response: AsyncIterable[T], parser: Parser | str = ..., **options: Any
) -> AsyncIterator[T]: ...
@overload
def repair(response: Iterator[T], parser: Parser | str = ..., **options: Any) -> Iterator[T]: ...
@overload
def repair(response: T, parser: Parser | str = ..., **options: Any) -> T: ...
def repair(response: Any, parser: Parser | str = "any", **options: Any) -> Any:
    """Repair what `chat.completions.create` returned: a completion, or a stream, sync or async.

    The options are those of `Repairer`.
    """
    repairer = Repairer(parser, **options)
    if isinstance(response, Mapping) or hasattr(response, "model_dump"):
        return repairer.completion(response)
    if isinstance(response, AsyncIterable):
        return _repaired_async(response, repairer)
    if isinstance(response, Iterable) and not isinstance(response, str | bytes):
        return _repaired(response, repairer)
    advice = "; await it first" if isawaitable(response) else ""
    raise TypeError(f"expected a completion or its chunks, not {type(response).__name__}{advice}")


def _repaired(chunks: Iterable[T], repairer: Repairer) -> Iterator[T]:
    try:
        for chunk in chunks:
            yield from repairer._chunks_for(chunk)
    except Exception:
        if last := repairer.finish(failed=True):
            yield last
        raise
    finally:  # a reader that leaves must stop the generation
        if hasattr(chunks, "close"):
            chunks.close()
    if last := repairer.finish():
        yield last


async def _repaired_async(chunks: AsyncIterable[T], repairer: Repairer) -> AsyncIterator[T]:
    try:
        async for chunk in chunks:
            for repaired in repairer._chunks_for(chunk):
                yield repaired
    except Exception:
        if last := repairer.finish(failed=True):
            yield last
        raise
    finally:
        if close := getattr(chunks, "aclose", None) or getattr(chunks, "close", None):
            await close()
    if last := repairer.finish():
        yield last


def _as_dict(response: Any) -> Json:
    if isinstance(response, Mapping):
        return response if isinstance(response, dict) else dict(response)
    if not hasattr(response, "model_dump"):
        raise TypeError(f"expected a dict or the client's object, not {type(response).__name__}")
    return dict(response.model_dump(exclude_unset=True, warnings=False))


def _like(original: T, given: Json, fields: Json) -> T:
    """The client builds its objects without validating them, as servers depart from its types."""
    if fields is given:
        return original
    if isinstance(original, Mapping):
        return cast(T, fields)
    made: Any = cast(Any, type(original)).model_construct(**fields)
    if request_id := getattr(original, "_request_id", None):
        made._request_id = request_id  # public, in spite of its name
    return cast(T, made)
