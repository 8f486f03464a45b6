"""OpenAI's chat completions.

Each choice has a decoder, a repair and an encoder. A whole completion is a stream of one piece.
"""

from callsift import CallEnd, Content, Event
from callsift.servers._wires.chat_decoder import ChatDecoder
from callsift.servers._wires.chat_encoder import ChatEncoder
from callsift.servers._wires.decoded import OwnStart, Wire, WireOptions
from callsift.servers._wires.endings import STOPS, Ending, ending_of
from callsift.servers._wires.shapes import Json, objects_at

_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")


class ChatWire(Wire):
    def __init__(self, options: WireOptions) -> None:
        super().__init__(options)
        self._choices: dict[int, _ChatChoice] = {}
        self._last: Json = {}
        self._has_failed = False

    @staticmethod
    def knows(piece: Json) -> bool:
        return "choices" in piece

    @property
    def is_finished(self) -> bool:  # type: ignore[override]
        return bool(self._choices) and all(one.has_reason for one in self._choices.values())

    def whole(self, completion: Json) -> Json:
        choices = [
            _ChatChoice(self._options, is_whole=True).whole(one) for one in _choices_in(completion)
        ]
        is_same = not choices or choices == completion["choices"]
        return completion if is_same else completion | {"choices": choices}

    def feed(self, piece: Json) -> list[Json]:
        """A client raises at an error event, so an open call must be broken before it."""
        repaired = self.feed_chunk(piece)
        if not self._has_failed:
            return [repaired]
        last, self.is_over = self.finish(failed=True), True
        return [repaired, *last] if piece.get("choices") else [*last, repaired]

    def feed_chunk(self, chunk: Json) -> Json:
        if "choices" not in chunk or "error" in chunk:
            self._has_failed |= bool(chunk.get("error")) or chunk.get("object") == "error"
        if "choices" not in chunk:
            return chunk
        self._last, choices, is_same = chunk, [], True
        for given in _choices_in(chunk):
            index = index if type(index := given.get("index")) is int else 0
            if (choice := self._choices.get(index)) is None:
                choice = self._choices[index] = _ChatChoice(self._options, is_whole=False)
            choices.append(repaired := choice.feed(given))
            is_same = is_same and repaired is given
        return chunk if is_same else chunk | {"choices": choices}

    def finish(self, *, failed: bool) -> list[Json]:
        """Return one last chunk, if any choice is still open and has more to say."""
        choices = [
            {"index": index, **last}
            for index, choice in self._choices.items()
            if (last := choice.finish(failed=failed or self._has_failed))
        ]
        return [self.chunk_with(choices)] if choices else []

    def chunk_with(self, choices: list[Json]) -> Json:
        envelope = {key: self._last[key] for key in _ENVELOPE if key in self._last}
        return envelope | {"choices": choices}


class _ChatChoice:
    """Some back ends say `stop` in every chunk, and only their stream's end is the output's.

    That shows when more comes after a first chunk that said so. Such a chunk is believed at once
    only if to stop there cuts nothing short, or gives a call out of its text.
    """

    def __init__(self, options: WireOptions, *, is_whole: bool) -> None:
        self._open_repair, self._adds_a_key = options.open_repair, options.insists_on_key
        self._repair = options.open_repair()
        self._decoder = ChatDecoder(self._repair.is_whole_name, is_whole=is_whole)
        self._encoder = ChatEncoder(self._decoder, options, is_whole=is_whole)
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
        changes: Json = {"message": self._encoder.encode(events, message)}
        if reason := self._corrected(reason, ending):
            changes["finish_reason"] = reason
        return choice | changes

    def feed(self, choice: Json) -> Json:
        delta = given if type(given := choice.get("delta")) is dict else {}
        decoded, reason = self._decoder.decode(delta), choice.get("finish_reason")
        if not self._is_open and (decoded or objects_at(delta, "tool_calls")):
            self._reopen(reason)
        ending = self._believed(_ending_of(choice), reason, decoded) if reason else None
        if decoded and not ending:
            self._has_read = True
        events = self._repair.convert(decoded)
        is_verbatim = self._decoder.is_verbatim and not (reason or self._adds_a_key)
        if is_verbatim and events == decoded:
            if "tool_calls" in delta:
                self._encoder.note_unchanged(events)
            return choice
        if ending and self._is_open:
            events += self._end(ending)
        changes: Json = {}
        if (repaired := self._encoder.encode(events, delta)) != delta:
            changes["delta"] = repaired
        if reason and reason != (corrected := ending and self._corrected(reason, ending)):
            changes["finish_reason"] = corrected
        return choice | changes if changes else choice

    def finish(self, *, failed: bool) -> Json | None:
        if not self._is_open:
            return None
        reason = None if failed else self._doubted_reason
        ending: Ending = "error" if failed else "stop" if reason else "unknown"
        delta = self._encoder.encode(self._end(ending), {})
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
        self._repair, self._is_open = self._open_repair(), True
        self.has_reason = False
        if not self._has_read:
            self._doubted_reason = reason
            texts = (event.text.rstrip() for event in self._first if type(event) is Content)
            self._repair.convert([] if self._encoder.calls else [*map(Content, texts)])

    def _end(self, ending: Ending) -> list[Event]:
        self._is_open = False
        return self._repair.convert(self._decoder.finish()) + self._repair.finish(ending)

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
