"""The repairer of one response, and the function that puts it around a client."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from functools import cache
from inspect import isawaitable
from typing import Any, TypeVar, overload

import callsift
from callsift import Parser, Problem, WholeCalls
from callsift.servers._hosts.request import Request
from callsift.servers._hosts.screen import Readable, Screened
from callsift.servers._repair.calls import Json
from callsift.servers._repair.choices import Reading, StreamedChoice, repaired_choice

T = TypeVar("T")

_load = cache(callsift.load)
_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")


class Repairer:
    """Repairs one chat completion, whole or chunk by chunk. It does no I/O.

    It takes dicts or the `openai` client's objects, and returns the same. `tools` and `tool_choice`
    are the request's. `thinking=True` says that the prompt has opened the reasoning.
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
    ) -> None:
        self._parser = _load(parser) if isinstance(parser, str) else parser
        # The client's `NOT_GIVEN` and `omit` are false.
        self._tools = list(tools) if tools or isinstance(tools, list | tuple) else None
        is_named = tool_choice and not isinstance(tool_choice, str) and self._tools
        self._only = Request.of(self._tools, tool_choice).only if is_named else None
        self._takes_calls = tool_choice != "none" and self._tools != []
        self._thinking, self._whole_calls = thinking, whole_calls
        self._reading = Reading(self._open, reasoning_key)
        self._choices: dict[int, StreamedChoice] = {}
        self._last: Any = None

    @property
    def problems(self) -> list[Problem]:
        """What was wrong in the content so far."""
        return self._reading.problems

    @property
    def is_finished(self) -> bool:
        """Whether chunks have come, and each of their choices has had a finish reason."""
        return bool(self._choices) and all(one.is_finished for one in self._choices.values())

    def completion(self, completion: T) -> T:
        """Repair a whole response."""
        given = _as_dict(completion)
        choices = [repaired_choice(choice, self._reading) for choice in _choices_in(given)]
        return _with_choices(completion, given, choices)

    def feed(self, chunk: T) -> T:
        """Repair the next chunk. Text that may be markup waits for a later one."""
        self._last, given, choices = chunk, _as_dict(chunk), []
        for choice in _choices_in(given):
            index = choice.get("index")
            if (index := index if isinstance(index, int) else 0) not in self._choices:
                self._choices[index] = StreamedChoice(self._reading)
            choices.append(self._choices[index].repair(choice))
        return _with_choices(chunk, given, choices)

    def finish(self, *, failed: bool = False) -> Any:
        """Return a last chunk for the choices that have no finish reason, or None if none is due.

        If the stream `failed`, a call that it leaves open is broken, so that no client can run it.
        """
        choices = [
            {"index": index, **last}
            for index, choice in self._choices.items()
            if not choice.is_finished and (last := choice.finish("error" if failed else "unknown"))
        ]
        if not choices:
            return None
        envelope = {key: value for key, value in _as_dict(self._last).items() if key in _ENVELOPE}
        return _like(self._last, envelope | {"choices": choices})

    def _open(self, is_past_reasoning: bool) -> Readable:
        stream = self._parser.stream(
            tools=self._tools,
            tool_choice="auto" if self._takes_calls else "none",
            prompt="" if is_past_reasoning or self._thinking is False else None,
            thinking=False if is_past_reasoning else self._thinking,
            whole_calls=self._whole_calls,
        )
        return self._screened(stream)

    def _screened(self, stream: Readable) -> Readable:
        return Screened(stream, self._only)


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
            yield repairer.feed(chunk)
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
            yield repairer.feed(chunk)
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


def _choices_in(response: Json) -> list[Json]:
    choices = response.get("choices")
    is_plain = isinstance(choices, list) and all(isinstance(choice, dict) for choice in choices)
    return list(response["choices"]) if is_plain else []


def _with_choices(original: T, given: Json, choices: list[Json]) -> T:
    if not choices or choices == given["choices"]:
        return original
    repaired: T = _like(original, given | {"choices": choices})
    return repaired


def _like(original: Any, fields: Json) -> Any:
    """The client builds its objects without validating them, as servers depart from its types."""
    if isinstance(original, Mapping):
        return fields
    made = type(original).model_construct(**fields)
    if request_id := getattr(original, "_request_id", None):
        made._request_id = request_id  # noqa: SLF001  public, in spite of its name
    return made
