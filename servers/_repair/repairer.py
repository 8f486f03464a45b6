"""The repairer of one reply, on whichever wire that comes."""

import warnings
from functools import cache
from typing import Any, TypeVar

import callsift
from callsift import Parser, Problem, Request, Schemas, WholeCalls
from callsift._filters.chain import check_schemas
from callsift._request import request_of
from callsift._tools.shapes import field_of
from callsift.servers._repair.objects import as_dict, like
from callsift.servers._repair.pipeline import Pipelines, RepairSettings
from callsift.servers._reporting import settings
from callsift.servers._wires.chat import ChatWire
from callsift.servers._wires.decoded import Wire, WireOptions
from callsift.servers._wires.messages import MessagesWire
from callsift.servers._wires.ollama import OllamaWire
from callsift.servers._wires.responses import ResponsesWire
from callsift.servers._wires.shapes import Json

T = TypeVar("T")

_load = cache(callsift.load)
_WIRES = (ChatWire, ResponsesWire, MessagesWire, OllamaWire)


class Repairer:
    """Repairs one reply, whole or piece by piece. It does no I/O, and finds the wire by itself.

    It takes dicts or the official clients' objects, and returns the same. `request` is a `Request`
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
        asked = request
        if not (asked is None or isinstance(asked, Request)):
            asked = Request.from_body(asked, thinking=thinking)
            thinking = None  # the body may have switched it off
        asked = request_of(asked, tools, tool_choice, None, thinking)
        parser = _load(parser) if isinstance(parser, str) else parser
        check_schemas(schemas := schemas or settings.schemas())
        self._pipelines = Pipelines(RepairSettings(parser, asked, whole_calls, schemas))
        limit = field_of(request, "max_output_tokens")
        self._options = WireOptions(self._pipelines.open, asked, reasoning_key, token_limit=limit)
        self._wire: Wire | None = None  # until a piece shows which it is
        self._last: Any = None  # the latest piece, whose kind the rest are to have

    @property
    def problems(self) -> list[Problem]:
        """What was wrong in the reply so far."""
        return self._pipelines.problems

    @property
    def is_finished(self) -> bool:
        """Whether pieces have come, and have said why the reply ends, for each of its choices."""
        return bool(self._wire and self._wire.is_finished)

    def completion(self, completion: T) -> T:
        """Repair a whole reply."""
        given = as_dict(completion)
        repaired = wire(self._options).whole(given) if (wire := _wire_of(given)) else given
        result: T = completion if repaired is given else like(completion, repaired)
        return result

    def feed_all(self, piece: T) -> list[T]:
        """Repair the next piece of a stream, and return those that the client is to get for it."""
        given: Any = piece if type(piece) is dict else as_dict(piece)
        if (wire := self._wire or self._find_wire(given)) is None:
            return [piece]
        repaired: list[Any] = wire.feed(given)
        self._last = piece
        if given is piece:
            return repaired
        return [piece if one == given else like(piece, one) for one in repaired]

    def finish_all(self, *, failed: bool = False) -> list[Any]:
        """Return the pieces that are still due when the stream has ended.

        If it `failed`, a call that it leaves open is broken, so that no client can run it. A stream
        with an error event in it has failed.
        """
        last = self._wire.finish(failed=failed) if self._wire else []
        return [like(self._last, one) for one in last]

    def feed(self, chunk: T) -> T:
        """Like `feed_all`, for a chat completion, where one chunk always gives one."""
        given: Any = chunk if type(chunk) is dict else as_dict(chunk)
        if type(wire := self._wire or self._find_wire(given)) is not ChatWire:
            if wire:
                warnings.warn("feed() repairs only chat completions; use feed_all()", stacklevel=2)
            return chunk
        self._last, repaired = chunk, wire.feed_chunk(given)
        result: T = chunk if repaired is given else like(chunk, repaired)
        return result

    def finish(self, *, failed: bool = False) -> Any:
        """Like `finish_all`, for a chat completion: return one last chunk, or None."""
        return next(iter(self.finish_all(failed=failed)), None)

    def _find_wire(self, piece: Json) -> Wire | None:
        if wire := _wire_of(piece):
            self._wire = wire(self._options)
        return self._wire


def _wire_of(piece: Json) -> type[Wire] | None:
    return next((wire for wire in _WIRES if wire.knows(piece)), None)
