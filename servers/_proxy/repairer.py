"""The repairer as the proxy uses it: it also tells the operator and the client of each problem."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, cast

from callsift import Parser
from callsift.servers._repair.repairer import Repairer
from callsift.servers._reporting.reporter import Reporter
from callsift.servers._reporting.settings import warn_once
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
        super().__init__(settings.parser, request=body, thinking=settings.thinking)
        if key := settings.reasoning_key:
            self._options = replace(self._options, reasoning_key=key, insists_on_key=True)
        self.asks_for_a_stream = body.get("stream")
        self._told, self._last = 0, {}
        self.reporters: list[Reporter] = []
        self._pipelines.reporters = self.reporters
        self._kind, self._has_style = wire, any(settings.parser.reasoning_markers)

    @cached_property
    def wire(self) -> Wire:
        """That of a stream."""
        self._wire = self._opened(self._kind, is_stream=True)
        return self._wire

    def sign_of_life(self) -> list[Json]:
        """Return an event if one is due, for when the upstream is slow while something is held."""
        if self._pulse.is_due and any(one.is_holding for one in self._pipelines.opened):
            return self._sign_of_life(self.wire)
        return []

    def advise(self) -> None:
        """Tell the operator, once, what would serve the model better."""
        if any(pipeline.has_lone_closer for pipeline in self._pipelines.opened):
            flags = "--thinking" if self._has_style else "--thinking with --reasoning"
            warn_once(
                "callsift proxy: a reply closes reasoning that it did not open, so that stays in "
                f"the content; {flags} would split the reasoning off"
            )

    def backlog(self, bearable: int) -> int:
        """Return how much text the next event might have the repair read again."""
        return sum([pipeline.backlog(bearable) for pipeline in self._pipelines.opened])

    def completion(self, completion: T) -> T:
        repaired = self._opened(self._kind, is_stream=False).whole(cast(Json, completion))
        self.advise()
        return cast(T, self._with_problems([repaired])[0])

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
