"""What the encoders share. Each has slots, so that setting what it would ignore raises."""

from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

from callsift import CallStart, Event, Finish, Request, WholeCalls
from callsift.servers._reporting import settings
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.gate import CallGate, Pulse, WireEvent
from callsift.servers._wires.ids import CallIds
from callsift.servers._wires.shapes import Json

_COUNTS = ("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens")


class Encoder:
    __slots__ = ("_gate", "_ids", "_is_finished", "_pulse", "_usage", "has_failed")

    _counts: ClassVar[tuple[str, str]] = ("input_tokens", "output_tokens")

    def __init__(
        self, whole_calls: WholeCalls | None, request: Request, legal_id: Callable[[CallStart], str]
    ) -> None:
        if whole_calls is None:
            whole_calls = settings.whole_calls()
        self._gate = CallGate(whole_calls, request.toolset)
        self._ids = CallIds(request.earlier_ids, legal_id)
        self._pulse = Pulse()
        self._usage: Json | None = None
        self._is_finished = False
        self.has_failed = False
        """A call broke after it had begun to stream, so the reply has ended with an error."""

    @property
    def usage(self) -> Json | None:
        """The counts of tokens, in the wire's own words. What else it requires is filled in."""
        return self._usage

    @usage.setter
    def usage(self, usage: Json | None) -> None:
        if self._is_finished:
            raise RuntimeError("the reply has ended; set the usage before `Finish` is encoded")
        check_usage(usage, self._counts)
        self._usage = usage

    def encode(self, events: Iterable[Event]) -> list[Json]:
        """Call it for each delta, even one without events, so that a held call shows life."""
        if self.has_failed:
            return []
        try:
            passed = self._gate.convert(self._ids.convert(list(events)))
        except BrokenCallError as error:
            self.has_failed = True
            return self._failure(error)
        encoded = self._encoded(passed)
        self._is_finished |= bool(passed) and type(passed[-1]) is Finish
        if not (encoded or self._is_finished) and self._pulse.is_due:
            encoded = self._sign_of_life()
        if encoded:
            self._pulse.beat()
        return encoded

    def _encoded(self, events: list[WireEvent]) -> list[Json]:
        raise NotImplementedError

    def _sign_of_life(self) -> list[Json]:
        raise NotImplementedError

    def _failure(self, error: BrokenCallError) -> list[Json]:
        raise NotImplementedError


def as_request(given: object) -> Request:
    """`given` is a `Request`, the body of one, or None."""
    if given is None:
        return Request()
    if isinstance(given, Request):
        return given
    return Request.from_body(given)


def check_usage(usage: object, counts: tuple[str, str]) -> None:
    if usage is None:
        return
    if not isinstance(usage, Mapping):
        raise TypeError(f"usage must be a dict, not {type(usage).__name__}")
    if not any(key in usage for key in counts) and any(key in usage for key in _COUNTS):
        raise ValueError("on this wire, a usage has {} and {}".format(*counts))


def with_total(usage: Json, counts: tuple[str, str]) -> Json:
    usage = dict.fromkeys(counts, 0) | usage
    return usage | {"total_tokens": usage.get("total_tokens", sum(usage[key] for key in counts))}
