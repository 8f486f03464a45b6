"""The repairer of one reply, on whichever wire that comes."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from io import StringIO
from typing import Any, TypeVar

import callsift
from callsift import Parser, Problem, Request, Schemas, WholeCalls
from callsift._filters.chain import check_schemas
from callsift._output.call import check_whole_calls
from callsift._request import request_of
from callsift._tools.bodies import token_limit_in
from callsift.servers._repair.objects import as_dict, like
from callsift.servers._repair.pipeline import Pipelines, RepairSettings
from callsift.servers._reporting import settings
from callsift.servers._reporting.reporter import RepairReporter
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.chat import ChatWire, as_one_chunk
from callsift.servers._wires.decoded import Wire, WireOptions
from callsift.servers._wires.gate import Pulse
from callsift.servers._wires.ids import CallIds
from callsift.servers._wires.messages import MessagesWire
from callsift.servers._wires.ollama import OllamaWire
from callsift.servers._wires.responses.wire import ResponsesWire
from callsift.servers._wires.shapes import Json, text_at

T = TypeVar("T")

_load = cache(callsift.load)
_WIRES = (ChatWire, ResponsesWire, MessagesWire, OllamaWire)


class Repairer:
    """Repairs one reply, whole or piece by piece. It does no I/O, and finds the wire by itself.

    It takes dicts or the official clients' objects, and returns the same. `request` is a `Request`
    or the body that was sent. `thinking=True` says that the prompt has opened the reasoning.
    `schemas` is `"fit"` and `whole_calls` is True, unless the environment says otherwise.
    With `reports`, it logs, counts and captures as the proxy does.
    """

    def __init__(
        self,
        parser: Parser | str = "any",
        *,
        tools: Any = None,
        tool_choice: Any = "auto",
        thinking: bool | None = None,
        reasoning_key: str = "reasoning_content",
        whole_calls: WholeCalls | None = None,
        request: object = None,
        schemas: Schemas | None = None,
        reports: bool = False,
    ) -> None:
        asked = request
        if not (asked is None or isinstance(asked, Request)):
            asked = Request.from_body(asked, thinking=thinking)
            thinking = None  # the body may have switched it off
        asked = request_of(asked, tools, tool_choice, None, thinking)
        if isinstance(parser, str):
            parser = _load(parser)
        schemas = schemas or settings.schemas()
        check_schemas(schemas)
        if whole_calls is None:
            whole_calls = settings.whole_calls()
        check_whole_calls(whole_calls)
        self._pipelines = Pipelines(RepairSettings(parser, asked, whole_calls, schemas))
        self._words = StringIO()  # all the text that the back end has given, if it reports
        if reports:
            model = text_at(request, "model") if isinstance(request, dict) else ""
            self._pipelines.new_reporter = partial(
                RepairReporter, parser, asked, model, self._words
            )
        if isinstance(request, Request | None):
            limit = None
        else:
            limit = token_limit_in(request)
        self._options = WireOptions(self._pipelines.open, asked, reasoning_key, token_limit=limit)
        self._wire: Wire | None = None  # until a piece shows which it is
        self._last: Any = None  # the latest piece, whose kind the rest are to have
        self._pulse = Pulse()
        self.has_failed = False
        """A call broke after it had begun to stream, so the reply has ended with an error."""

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
        wire = _wire_of(given)
        if wire:
            repaired = self._opened(wire, is_stream=False).whole(given)
        else:
            repaired = given
        result: T = completion if repaired is given else like(completion, repaired)
        return result

    def feed_all(self, piece: T) -> list[T]:
        """Repair the next piece of a stream, and return those that the client is to get for it.

        While a call is held that is mostly none, and now and then one that only shows life.
        """
        given: Any = piece if type(piece) is dict else as_dict(piece)
        wire = self._wire or self._find_wire(given)
        if wire is None:
            return [piece]
        if self.has_failed:
            return []
        self._last = piece
        try:
            repaired: list[Any] = wire.feed(given)
        except BrokenCallError as error:
            repaired = self._break_off(wire, error)
        if repaired:
            self._pulse.beat()
        elif self._pulse.is_due:
            repaired += self._sign_of_life(wire)
        if given is piece:
            return repaired
        return [piece if one == given else like(piece, one) for one in repaired]

    def finish_all(self, *, failed: bool = False) -> list[Any]:
        """Return the pieces that are still due when the stream has ended.

        Say that it `failed` if the client will get an error after them. A stream with an error
        event in it has failed.
        """
        return [like(self._last, one) for one in self._last_pieces(failed=failed)]

    def feed(self, chunk: T) -> T:
        """Like `feed_all`, for a chat completion, where one chunk always gives one."""
        given: Any = chunk if type(chunk) is dict else as_dict(chunk)
        wire = self._wire or self._find_wire(given)
        if type(wire) is not ChatWire:
            if wire:
                warnings.warn("feed() repairs only chat completions; use feed_all()", stacklevel=2)
            return chunk
        self._last = chunk
        try:
            if self.has_failed:
                repaired = wire.chunk_with([])
            else:
                repaired = wire.feed_chunk(given)
        except BrokenCallError as error:
            repaired = as_one_chunk(self._break_off(wire, error))
        result: T = chunk if repaired is given else like(chunk, repaired)
        return result

    def finish(self, *, failed: bool = False) -> Any:
        """Like `finish_all`, for a chat completion: return one last chunk, or None."""
        last = self._last_pieces(failed=failed)
        if not last:
            return None
        return like(self._last, as_one_chunk(last))

    def _last_pieces(self, *, failed: bool) -> list[Json]:
        if self._wire is None or self.has_failed:
            return []
        try:
            return self._wire.finish(failed=failed)
        except BrokenCallError as error:
            return self._break_off(self._wire, error)

    def _find_wire(self, piece: Json) -> Wire | None:
        wire = _wire_of(piece)
        if wire:
            self._wire = self._opened(wire, is_stream=True)
        return self._wire

    def _opened(self, wire: type[Wire], *, is_stream: bool) -> Wire:
        if not (is_stream and wire.can_stream_calls):
            self._pipelines.settings = replace(self._pipelines.settings, whole_calls=True)
        self._pipelines.ids = CallIds(self._options.request.earlier_ids, wire.legal_id)
        return wire(self._options)

    def _sign_of_life(self, wire: Wire) -> list[Json]:
        self._pulse.beat()
        if wire.is_over or (isinstance(wire, MessagesWire) and not isinstance(self._last, Mapping)):
            return []  # Anthropic's client has no object for a ping
        return wire.sign_of_life()

    def _break_off(self, wire: Wire, error: BrokenCallError) -> list[Json]:
        """Return the end of the reply. A client has no object for an error, and raises instead."""
        last = wire.finish(failed=True)
        self.has_failed = wire.is_over = True
        if not isinstance(self._last, Mapping):
            raise error
        return last + wire.error_events(error.status, error.code, str(error))


def _wire_of(piece: Json) -> type[Wire] | None:
    return next((wire for wire in _WIRES if wire.knows(piece)), None)
