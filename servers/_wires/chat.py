"""One chat completion on its way through a repair. What is given is never changed.

Each choice has a decoder, a repair and an encoder. A whole completion is a stream of one piece.
"""

from collections.abc import Callable
from typing import Protocol

from callsift import CallEnd, Content, Event, Problem
from callsift.servers._wires.chat_decoder import ChatDecoder
from callsift.servers._wires.chat_encoder import ChatEncoder
from callsift.servers._wires.chat_shapes import Json, members_in
from callsift.servers._wires.decoded import OwnStart, Repair
from callsift.servers._wires.endings import STOPS, Ending, ending_of

_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")


class RepairOpener(Protocol):
    def __call__(self, *, is_trial: bool) -> Repair:
        """Open the repair of one output. Nothing that a trial finds is to be reported."""


class ChatResponse:
    def __init__(self, open_repair: RepairOpener, reasoning_key: str) -> None:
        self._open_repair, self._reasoning_key = open_repair, reasoning_key
        self._choices: dict[int, _ChatChoice] = {}
        self._last: Json = {}
        self.problems: list[Problem] = []

    @property
    def is_finished(self) -> bool:
        return bool(self._choices) and all(one.has_reason for one in self._choices.values())

    def whole(self, completion: Json) -> Json:
        choices = [self._new_choice(is_whole=True).whole(one) for one in _choices_in(completion)]
        is_same = not choices or choices == completion["choices"]
        return completion if is_same else completion | {"choices": choices}

    def feed(self, chunk: Json) -> Json:
        self._last, choices, is_same = chunk, [], True
        for given in _choices_in(chunk):
            index = index if type(index := given.get("index")) is int else 0
            if (choice := self._choices.get(index)) is None:
                choice = self._choices[index] = self._new_choice(is_whole=False)
            choices.append(repaired := choice.feed(given))
            is_same = is_same and repaired is given
        return chunk if is_same else chunk | {"choices": choices}

    def finish(self, *, failed: bool) -> Json | None:
        """Return a last chunk for the choices that are still open, or None if none is due."""
        choices = [
            {"index": index, **last}
            for index, choice in self._choices.items()
            if (last := choice.finish(failed=failed))
        ]
        return self.chunk_with(choices) if choices else None

    def chunk_with(self, choices: list[Json]) -> Json:
        return {key: self._last[key] for key in _ENVELOPE if key in self._last} | {
            "choices": choices
        }

    def _new_choice(self, *, is_whole: bool) -> "_ChatChoice":
        return _ChatChoice(self._open_repair, self._reasoning_key, self.problems.append, is_whole)


def is_error(chunk: Json) -> bool:
    return bool(chunk.get("error")) or chunk.get("object") == "error"


class _ChatChoice:
    """Some back ends say `stop` in every chunk, and only their stream's end is the output's.

    That shows when more comes after a first chunk that said so. Such a chunk is believed at once
    only if to stop there cuts nothing short, or gives a call out of its text.
    """

    def __init__(
        self,
        open_repair: RepairOpener,
        reasoning_key: str,
        note: Callable[[Problem], None],
        is_whole: bool,
    ) -> None:
        self._open_repair, self._note = open_repair, note
        self._repair = open_repair(is_trial=False)
        self._decoder = ChatDecoder(self._repair.is_whole_name, is_whole=is_whole)
        self._encoder = ChatEncoder(self._decoder, reasoning_key, is_whole=is_whole)
        self._is_open = True
        self._has_read = False  # anything, in a chunk that did not say `stop`
        self._first: list[Event] = []  # what a first chunk had that did
        self._doubted_reason: object = None  # once that word is known to mean nothing
        self.has_reason = False

    def whole(self, choice: Json) -> Json:
        if not isinstance(message := choice.get("message"), dict):
            return choice
        reason, ending = choice.get("finish_reason"), _ending_of(choice) or "unknown"
        events = self._repair.convert(self._decoder.decode(message)) + self._end(ending)
        changes: Json = {"message": self._encode(events, message)}
        if reason := self._corrected(reason, ending):
            changes["finish_reason"] = reason
        return choice | changes

    def feed(self, choice: Json) -> Json:
        delta = given if type(given := choice.get("delta")) is dict else {}
        decoded, reason = self._decoder.decode(delta), choice.get("finish_reason")
        if not self._is_open and (decoded or members_in(delta)):
            self._reopen(reason)
        ending = self._believed(_ending_of(choice), reason, decoded) if reason else None
        if decoded and not ending:
            self._has_read = True
        events = self._repair.convert(decoded)
        if not reason and self._decoder.is_verbatim and events == decoded:
            if "tool_calls" in delta:
                self._encoder.note_unchanged(events)
            return choice
        if ending and self._is_open:
            events += self._end(ending)
        changes: Json = {}
        if (repaired := self._encode(events, delta)) != delta:
            changes["delta"] = repaired
        if reason and reason != (corrected := ending and self._corrected(reason, ending)):
            changes["finish_reason"] = corrected
        return choice | changes if changes else choice

    def finish(self, *, failed: bool) -> Json | None:
        if not self._is_open:
            return None
        reason = None if failed else self._doubted_reason
        ending: Ending = "error" if failed else "stop" if reason else "unknown"
        delta = self._encode(self._end(ending), {})
        reason, self.has_reason = self._corrected(reason, ending), True
        return {"delta": delta, "finish_reason": reason} if delta or reason else None

    def _believed(self, ending: Ending | None, reason: object, read: list[Event]) -> Ending | None:
        """Return the ending that a chunk states, or None if the output may well go on."""
        self.has_reason = ending is not None
        if ending == "stop" and self._is_open and not (self._has_read or self._doubted_reason):
            trial = self._open_repair(is_trial=True)
            events, is_settled = trial.convert(read), trial.is_settled
            gives_call = any(type(event) is CallEnd for event in events + trial.finish(ending))
            if is_settled or (gives_call and not any(isinstance(e, OwnStart) for e in read)):
                self._first = read
                return ending
            self._doubted_reason = reason
        return None if ending == "stop" and self._doubted_reason else ending

    def _reopen(self, reason: object) -> None:
        """Go on after a finish reason. The first chunk's text may have opened a quote."""
        self._repair, self._is_open = self._open_repair(is_trial=False), True
        self.has_reason = False
        if not self._has_read:
            self._doubted_reason = reason
            texts = (event.text.rstrip() for event in self._first if type(event) is Content)
            self._repair.convert([] if self._encoder.calls else [*map(Content, texts)])

    def _end(self, ending: Ending) -> list[Event]:
        self._is_open = False
        return self._repair.convert(self._decoder.finish()) + self._repair.finish(ending)

    def _encode(self, events: list[Event], given: Json) -> Json:
        for event in events:
            if type(event) is Problem:
                self._note(event)
        return self._encoder.encode(events, given)

    def _corrected(self, reason: object, ending: Ending) -> object:
        if self._encoder.has_valid_call:
            return "tool_calls" if ending in STOPS else reason
        return "stop" if reason == "tool_calls" else reason


def _ending_of(choice: Json) -> Ending | None:
    """A reason that is not known is a failure, so nothing becomes a call because of it."""
    reason = choice.get("finish_reason")
    return None if not reason or reason == "null" else ending_of(reason, choice) or "error"


def _choices_in(response: Json) -> list[Json]:
    choices = response.get("choices")
    if type(choices) is not list:
        return []
    for choice in choices:
        if not isinstance(choice, dict):
            return []
    return choices
