"""The repairer as the proxy uses it: it also tells the operator and the client of each problem."""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

from callsift import Problem
from callsift.servers._proxy.settings import ProxySettings
from callsift.servers._proxy.threads import LITTLE
from callsift.servers._repair.repairer import Repairer
from callsift.servers._reporting.settings import warn_once
from callsift.servers._swallowed.signs import is_parser_failure, lacks_tokens, swallowed, usage_in
from callsift.servers._swallowed.wires import asks_for_usage
from callsift.servers._wires.chat import ChatWire
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.ollama import OllamaWire
from callsift.servers._wires.shapes import Json

T = TypeVar("T")

PROBLEMS_FIELD = "callsift"
_MOST_TOLD = 100  # problems, of which a looping model may make thousands


class ReportingRepairer(Repairer):
    """It takes dicts. In a stream, problems go with the event that finishes the reply."""

    def __init__(self, settings: ProxySettings, kind: type[Wire], body: Json) -> None:
        super().__init__(settings.parser, request=body, thinking=settings.thinking, reports=True)
        if settings.reasoning_key:
            key = settings.reasoning_key
            self._options = replace(self._options, reasoning_key=key, insists_on_key=True)
        self.kind, self._settings = kind, settings
        self.asks_for_a_stream = bool(body.get("stream"))
        if kind is OllamaWire:
            self.asks_for_a_stream = body.get("stream") is not False
        self.may_call = self._options.request.mode != "none"
        self._awaits_usage = kind is ChatWire and asks_for_usage(body)
        self._told, self._last = 0, {}
        self._is_judged = False  # whether it looks swallowed
        self._settled_size = 0  # of the back end's text, when nothing was held
        self.reporters = self._pipelines.reporters

    @cached_property
    def wire(self) -> Wire:
        """That of a stream."""
        self._wire = self._opened(self.kind, is_stream=True)
        return self._wire

    def held_size(self) -> int:
        """Return how much text the next piece might have the repair read again, at most."""
        size = self._words.tell() - self._settled_size
        if size > LITTLE // 4 and not self._is_holding():
            self._settled_size += size
            return 0
        return size

    def sign_of_life(self) -> list[Json]:
        """Return an event if one is due, for when the upstream is slow while something is held."""
        if self._pulse.is_due and self._is_holding():
            return self._sign_of_life(self.wire)
        return []

    def advise(self) -> None:
        """Tell the operator, once, what would serve the model better."""
        if any(pipeline.has_lone_closer for pipeline in self._pipelines.opened):
            has_style = any(self._settings.parser.reasoning_markers)
            flags = "--thinking" if has_style else "--thinking with --reasoning"
            warn_once(
                "callsift proxy: a reply closes reasoning that it did not open, so that stays in "
                f"the content; {flags} would split the reasoning off"
            )

    def completion(self, completion: T) -> T:
        given, wire = cast(Json, completion), self._opened(self.kind, is_stream=False)
        repaired = wire.whole(given)
        self._judge(wire, usage_in(given))
        self.advise()
        return cast(T, self.with_problems([repaired])[0])

    def feed_all(self, piece: T) -> list[T]:
        repaired = super().feed_all(piece)
        if not (self.reporters and self.reporters[-1].ending and self.is_finished):
            return repaired
        given = cast(Json, piece)
        self.note_error(given)
        if usage_in(given) or not self._awaits_usage:
            self._judge(self.wire, usage_in(given))
        return self.with_problems(repaired)

    def end_of_body(self) -> list[Json]:
        """The upstream has ended its response. In chat, so does Ollama when its parser fails."""
        if self.reporters and not self.is_finished:
            self._suspect()
        return []

    def finish_all(self, *, failed: bool = False) -> list[Any]:
        last = super().finish_all(failed=failed)
        self._judge(self.wire, {})
        if not last and isinstance(self.wire, ChatWire) and self.problems[self._told : _MOST_TOLD]:
            last = self.wire.sign_of_life()
        return self.with_problems(last)

    def note_error(self, piece: Json) -> None:
        """Look at what may be an error of the upstream's."""
        if is_parser_failure(piece):
            self._suspect()

    def with_problems(self, pieces: list[Any]) -> list[Any]:
        """Add their codes and messages to the last piece, and never their text."""
        if not pieces:
            return pieces
        problems, self._told = self.problems[self._told : _MOST_TOLD], len(self.problems)
        told = [{"code": p.code, "message": p.message, "call_id": p.call_id} for p in problems]
        return [*pieces[:-1], pieces[-1] | {PROBLEMS_FIELD: {"problems": told}}] if told else pieces

    def _find_wire(self, piece: Json) -> Wire:
        return self.wire

    def _is_holding(self) -> bool:
        return any(pipeline.is_holding for pipeline in self._pipelines.opened)

    def _judge(self, wire: Wire, usage: Json) -> None:
        """Decide, once, whether a reply that has ended looks swallowed."""
        has_stopped = len(self.reporters) == 1 and self.reporters[0].ending == "stop"
        if self.may_call and has_stopped and not (self._is_judged or self.problems):
            has_answer = self._pipelines.opened[0].has_content
            if not (self.reporters[0].calls or wire.has_other_output):
                if lacks_tokens(usage, self._words.getvalue(), has_answer=has_answer):
                    self._suspect()
        self._is_judged = True

    def _suspect(self) -> None:
        if self.may_call and not any(one.code == "swallowed_call" for one in self.problems):
            self._report(swallowed(self._advice()))

    def _advice(self) -> str:
        if self.kind not in (ChatWire, OllamaWire):
            return "this wire has no logprobs, so --read-logprobs can recover it only in chat"
        if self._settings.read_logprobs:
            return "its logprobs do not show it"
        return "--read-logprobs may recover it"

    def _report(self, problem: Problem) -> None:
        if not self.reporters:
            self._pipelines.open()
        self.problems.append(problem)
        self.reporters[0].note([problem])
