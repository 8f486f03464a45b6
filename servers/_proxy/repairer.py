"""The repairer as the proxy uses it: it also tells the operator and the client of each problem."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from callsift import Parser
from callsift.servers._repair.repairer import Repairer
from callsift.servers._reporting.reporter import Reporter
from callsift.servers._reporting.settings import whole_calls
from callsift.servers._wires.chat import ChatWire
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.shapes import Json

T = TypeVar("T")

PROBLEMS_FIELD = "callsift"
_MOST_TOLD = 100  # problems, of which a looping model may make thousands


@dataclass(frozen=True, slots=True)
class ProxySettings:
    parser: Parser
    thinking: bool | None = None
    reasoning_key: str | None = None


class ReportingRepairer(Repairer):
    """It takes dicts. In a stream, problems go with the event that finishes the reply."""

    def __init__(self, settings: ProxySettings, wire: type[Wire], body: Json) -> None:
        super().__init__(
            settings.parser, request=body, thinking=settings.thinking, whole_calls=whole_calls()
        )
        if key := settings.reasoning_key:
            self._options = replace(self._options, reasoning_key=key, insists_on_key=True)
        self.asks_for_a_stream = body.get("stream")
        self._told = 0
        self.reporters: list[Reporter] = []
        self._pipelines.reporters = self.reporters
        self._wire = self.wire = wire(self._options)

    def backlog(self, bearable: int) -> int:
        """Return how much text the next event might have the repair read again."""
        return sum([pipeline.backlog(bearable) for pipeline in self._pipelines.opened])

    def completion(self, completion: T) -> T:
        return cast(T, self._with_problems([self.wire.whole(cast(Json, completion))])[0])

    def feed_all(self, piece: T) -> list[T]:
        repaired = super().feed_all(piece)
        is_due = len(self.problems) > self._told and self.is_finished
        return self._with_problems(repaired) if is_due and repaired else repaired

    def finish_all(self, *, failed: bool = False) -> list[Any]:
        last = super().finish_all(failed=failed)
        if not last and isinstance(self.wire, ChatWire) and self.problems[self._told : _MOST_TOLD]:
            last = [self.wire.chunk_with([])]
        return last and self._with_problems(last)

    def _with_problems(self, pieces: list[Any]) -> list[Any]:
        """Add their codes and messages to the last piece, and never their text."""
        problems, self._told = self.problems[self._told : _MOST_TOLD], len(self.problems)
        told = [{"code": p.code, "message": p.message, "call_id": p.call_id} for p in problems]
        return [*pieces[:-1], pieces[-1] | {PROBLEMS_FIELD: {"problems": told}}] if told else pieces
