"""One choice of a chat completion: its decoder, its repair and its encoder, and how it ends.

Some back ends say `stop` in every chunk, and only their stream's end is the output's. That shows
when more comes after a first chunk that said so. Such a chunk is believed at once only if to stop
there cuts nothing short, or gives a call out of its text.

Others say `stop` or `tool_calls` at the token limit. Only the usage shows that, so after a cut call
the reason waits for it.
"""

from callsift import CallArguments, CallEnd, Content, Event
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.chat_decoder import ChatDecoder
from callsift.servers._wires.chat_encoder import ChatEncoder
from callsift.servers._wires.citations import ChatCitations
from callsift.servers._wires.decoded import OwnStart, WireOptions
from callsift.servers._wires.endings import STOPS, Ending, ending_by_usage, ending_of, is_at_limit
from callsift.servers._wires.gate import WireEvent
from callsift.servers._wires.shapes import Json, object_at, objects_at


class ChatChoice:
    def __init__(self, options: WireOptions, *, is_whole: bool) -> None:
        self._open_repair, self._adds_a_key = options.open_repair, options.insists_on_key
        self._token_limit = options.token_limit
        self._repair = options.open_repair()
        self._decoder = ChatDecoder(self._repair.is_whole_name, is_whole=is_whole)
        self._encoder = ChatEncoder(self._decoder, options, is_whole=is_whole)
        self._citations = ChatCitations()
        self._is_open = True
        self._has_read = False  # anything, in a chunk that did not say `stop`
        self._first: list[Event] = []  # what a first chunk had that did
        self._doubted_reason: object = None  # once that word is known to mean nothing
        self._postponed: object = None  # the reason, while it waits for the usage
        self._unsent: list[WireEvent] = []  # the last events, if the call breaks after them
        self.has_reason = False

    @property
    def has_other_output(self) -> bool:
        return self._decoder.has_other_output

    def whole(self, choice: Json, usage: Json) -> Json:
        if not isinstance(message := choice.get("message"), dict):
            return choice
        reason, ending = choice.get("finish_reason"), _ending_of(choice) or "unknown"
        events = self._end(self._repair.convert(self._decoder.decode(message)), ending, usage)
        changes: Json = {"message": self._encode(events, message)}
        if reason := self._corrected(reason, ending, usage):
            changes["finish_reason"] = reason
        return choice | changes

    def feed(self, choice: Json, chunk: Json) -> Json:
        delta = given if type(given := choice.get("delta")) is dict else {}
        decoded, reason = self._decoder.decode(delta), choice.get("finish_reason")
        if not self._is_open and (decoded or objects_at(delta, "tool_calls")):
            self._reopen(reason)
        ending = self._believed(_ending_of(choice), reason, decoded) if reason else None
        if decoded and not ending:
            self._has_read = True
        events = self._repair.convert(decoded)
        is_verbatim = self._decoder.is_verbatim and not (reason or self._adds_a_key)
        if is_verbatim and events == decoded and "annotations" not in delta:
            self._citations.follow(delta, delta)
            return choice
        if ending and self._is_open:
            events = self._end(events, ending, object_at(chunk, "usage"))
        changes: Json = {}
        if (repaired := self._encode(events, delta)) != delta:
            changes["delta"] = repaired
        if reason and reason != (due := self._due(reason, ending, object_at(chunk, "usage"))):
            changes["finish_reason"] = due
        return choice | changes if changes else choice

    def finish(self, *, failed: bool) -> Json | None:
        if not self._is_open:
            return None
        reason = None if failed else self._doubted_reason
        ending: Ending = "error" if failed else "stop" if reason else "unknown"
        try:
            delta = self._encode(self._end([], ending, {}), {})
        except BrokenCallError:
            if not failed:
                raise
            self._is_open, self.has_reason = False, True
            spoiled = [*self._unsent, CallArguments(0, self._repair.open_ending)]
            return {"delta": self._encoder.encode(spoiled, {}), "finish_reason": None}
        reason, self.has_reason = self._corrected(reason, ending, {}), True
        return {"delta": delta, "finish_reason": reason} if delta or reason else None

    def postponed_reason(self, usage: Json) -> object:
        """Return the reason that has waited, if one has. Without a usage, the limit is likely."""
        reason, self._postponed = self._postponed, None
        if reason and (not usage or is_at_limit(usage, self._token_limit)):
            return "length"
        return reason

    def _encode(self, events: list[WireEvent], given: Json) -> Json:
        delta = self._encoder.encode(events, given)
        self._citations.follow(given, delta)
        return self._citations.convert(delta, is_last=not self._is_open)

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

    def _end(self, events: list[WireEvent], ending: Ending, usage: Json) -> list[WireEvent]:
        """Return the events, and all that the end of the output adds to them."""
        ending = ending_by_usage(ending, usage, self._token_limit)
        self._unsent += events
        self._unsent += self._repair.convert(self._decoder.finish())
        self._unsent += self._repair.finish(ending)
        events, self._unsent, self._is_open = self._unsent, [], False
        return events

    def _due(self, reason: object, ending: Ending | None, usage: Json) -> object:
        """Return the reason that the client is to get now, in the place of the back end's."""
        if ending is None:
            return None
        self._postponed, corrected = None, self._corrected(reason, ending, usage)
        if ending in STOPS and self._repair.has_cut_call and self._token_limit and not usage:
            self._postponed = corrected
            return None
        return corrected

    def _corrected(self, reason: object, ending: Ending, usage: Json) -> object:
        if ending in STOPS and self._repair.has_cut_call:
            if is_at_limit(usage, self._token_limit):
                return "length"
        if self._encoder.has_valid_call:
            return "tool_calls" if ending in STOPS else reason
        return "stop" if reason == "tool_calls" else reason


def _ending_of(choice: Json) -> Ending | None:
    """A reason that is not known is a failure, so nothing becomes a call because of it."""
    reason = choice.get("finish_reason")
    return None if not reason or reason == "null" else ending_of(reason, choice) or "error"
