"""The proxy's repairer under `--read-logprobs`."""

from collections.abc import Iterator
from typing import Any, TypeVar, cast

from callsift.servers._proxy.errors import ProxyError, ended_early
from callsift.servers._proxy.events import error_in
from callsift.servers._proxy.framing import ServerSentEvents, json_object
from callsift.servers._proxy.repairer import ReportingRepairer
from callsift.servers._proxy.settings import ProxySettings
from callsift.servers._swallowed.reader import LogprobsReader
from callsift.servers._swallowed.wires import ChatLogprobsWire, LogprobsWire
from callsift.servers._wires.chat import ChatWire
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.ollama import OllamaWire
from callsift.servers._wires.shapes import Json

T = TypeVar("T")

_WIRES: dict[type[Wire], type[LogprobsWire]] = {
    ChatWire: ChatLogprobsWire,
    OllamaWire: LogprobsWire,
}


def asking_for_logprobs(kind: type[Wire], body: Json) -> Json | None:
    """Return the body to send in the place of the client's, if logprobs can help it."""
    if kind not in _WIRES or body.get("n") not in (None, 1):
        return None
    return _WIRES[kind].asking(body)


class LogprobsRepairer(ReportingRepairer):
    """The back end's pieces pass a `LogprobsReader` before the repair."""

    def __init__(self, settings: ProxySettings, kind: type[Wire], body: Json) -> None:
        super().__init__(settings, kind, body)
        wire = _WIRES[kind](body)
        self._reader = LogprobsReader(wire, settings.parser, self._pipelines.open, self._report)

    @property
    def is_finished(self) -> bool:
        return self._reader.has_ended or super().is_finished

    def held_size(self) -> int:
        """At the end, the content is read again with the text that was not sent."""
        if self._reader.spelled.size:
            return self._words.tell() + self._reader.spelled.size
        return super().held_size()

    def feed_all(self, piece: T) -> list[T]:
        return cast("list[T]", self._repaired(self._reader.feed(cast(Json, piece))))

    def end_of_body(self) -> list[Json]:
        if self.kind is ChatWire and not self.is_finished:
            return self._repaired(self._reader.recover())
        return []

    def finish_all(self, *, failed: bool = False) -> list[Any]:
        return self._repaired(self._reader.finish()) + super().finish_all(failed=failed)

    def as_whole(self, body: bytes, framing: ServerSentEvents | None) -> Json:
        """Return the whole reply or the error that a stream comes to, with the swallowed text.

        Without a `framing`, the body is one piece.
        """
        pieces = []
        for piece in _pieces_in(body, framing) if framing else [json_object(body)]:
            pieces += self._reader.feed(piece)
            if pieces and pieces[-1].get("error"):
                return pieces[-1]
        if self.kind is ChatWire and framing and not self.is_finished:
            pieces += self._reader.recover()
        pieces += self._reader.finish()
        if framing and not self.is_finished:
            raise ended_early()
        return self._reader.wire.joined(pieces)

    def _repaired(self, pieces: list[Json]) -> list[Json]:
        repaired = []
        for piece in pieces:
            repaired += super().feed_all(piece)
        return repaired

    def _is_holding(self) -> bool:
        return self._reader.spelled.size > 0 or super()._is_holding()

    def _suspect(self) -> None:
        if not self._reader.has_seen_all:
            super()._suspect()


def _pieces_in(body: bytes, framing: ServerSentEvents) -> Iterator[Json]:
    for event in framing.split(body + b"\n\n"):
        data, others = framing.parts(event)
        said = error_in(data, others)
        if said is not None:
            raise ProxyError(502, "upstream_error", said)
        if data.startswith(b"{"):
            yield json_object(data)
