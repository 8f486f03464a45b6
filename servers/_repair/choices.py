"""Repairing one choice of a completion, or of its chunks. What is given is never changed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from callsift import Content, Event, Message, Problem, Reasoning
from callsift.servers._aborts import AbortBreaker
from callsift.servers._endings import ending_of
from callsift.servers._hosts.screen import Ending, Readable
from callsift.servers._repair.calls import Calls, Json, as_text, function_of, meaning_of, merged
from callsift.servers._wire import call_delta, whole_call

_REASONING_KEYS = ("reasoning_content", "reasoning")


@dataclass(frozen=True, slots=True)
class Reading:
    """What all the choices of one response share."""

    open_stream: Callable[[bool], Readable]
    """Takes whether the back end has split the reasoning off itself."""
    reasoning_key: str
    problems: list[Problem] = field(default_factory=list)


def repaired_choice(choice: Json, reading: Reading) -> Json:
    """Repair a choice of a whole completion."""
    if not isinstance(message := choice.get("message"), dict):
        return choice
    ending, parsed = _ending(choice), _calls_in(message)
    calls, message = list(parsed), dict(message)
    if (content := message.get("content")) and isinstance(content, str):
        key = _key_of_reasoning(message)
        stream = reading.open_stream(key is not None)
        found = Message.from_events(stream.feed(content) + stream.finish(ending))
        reading.problems.extend(found.problems)
        known = [_meaning(call) for call in parsed]
        for call in map(whole_call, found.tool_calls):
            # The back end may have parsed it, and left it in the content too.
            if _meaning(call) in known:
                known.remove(_meaning(call))
            else:
                calls.append(call)
        message["content"] = found.content
        if found.reasoning:
            key = key or reading.reasoning_key
            message[key] = (message.get(key) or "") + found.reasoning
        if calls != parsed:
            message["tool_calls"] = calls
    reason = _corrected(choice.get("finish_reason"), ending, bool(calls), any(map(_meaning, calls)))
    return choice | {"message": message} | ({"finish_reason": reason} if reason else {})


class StreamedChoice:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._calls, self._aborts = reading, Calls(), AbortBreaker()
        self._stream: Readable | None = None  # until there is content
        self._reasoning_key: str | None = None  # the back end's own
        self.is_finished = False

    def repair(self, choice: Json) -> Json:
        given = choice.get("delta")
        delta = dict(given) if isinstance(given, dict) else {}
        self._reasoning_key = self._reasoning_key or _key_of_reasoning(delta)
        events: list[Event] = []
        if (content := delta.get("content")) and isinstance(content, str):
            self._stream = self._stream or self._reading.open_stream(bool(self._reasoning_key))
            events, delta["content"], self.is_finished = self._stream.feed(content), "", False
        reason = choice.get("finish_reason")
        self._fill(delta, events, _ending(choice) if reason else None)
        changes: Json = {"delta": delta} if delta or given is not None else {}
        if reason:
            changes["finish_reason"] = self._corrected(reason, _ending(choice))
        return choice | changes

    def finish(self, ending: Ending) -> Json | None:
        """End a choice that the back end has left without a finish reason."""
        delta: Json = {}
        self._fill(delta, [], ending)
        reason = self._corrected(None, ending)
        return {"delta": delta, "finish_reason": reason} if delta or reason else None

    def _fill(self, delta: Json, events: list[Event], ending: Ending | None) -> None:
        if ending and self._stream:
            events, self._stream = events + self._stream.finish(ending), None
        parsed, calls = _calls_in(delta), []
        for event in self._aborts.convert(events):
            if type(event) is Content:
                delta["content"] = (delta.get("content") or "") + event.text
            elif type(event) is Reasoning:
                key = self._reasoning_key or self._reading.reasoning_key
                delta[key] = (delta.get(key) or "") + event.text
            elif type(event) is Problem:
                self._reading.problems.append(event)
            elif recovered := call_delta(event):
                calls += self._calls.add(recovered, is_recovered=True)
        calls += [one for call in parsed for one in self._calls.add(call, is_recovered=False)]
        if ending:
            is_cut = ending not in ("stop", "unknown")
            calls += self._calls.finish(is_cut=is_cut, may_be_cut=ending == "unknown")
            self.is_finished = True
        if calls:
            delta["tool_calls"] = merged(calls)
        elif parsed:
            del delta["tool_calls"]

    def _corrected(self, reason: object, ending: Ending) -> object:
        return _corrected(reason, ending, bool(self._calls), self._calls.has_valid_call)


def _corrected(reason: object, ending: Ending, has_calls: bool, has_valid_call: bool) -> object:
    if has_valid_call and ending in ("stop", "unknown"):
        return "tool_calls"
    return "stop" if reason == "tool_calls" and not has_calls else reason


def _ending(choice: Mapping[str, Any]) -> Ending:
    return ending_of(choice.get("finish_reason"), choice) or "unknown"


def _calls_in(message: Json) -> list[Json]:
    calls = message.get("tool_calls")
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def _meaning(call: Json) -> str | None:
    function = function_of(call)
    return meaning_of(function.get("name"), as_text(function.get("arguments")))


def _key_of_reasoning(message: Json) -> str | None:
    return next(
        (k for k in _REASONING_KEYS if message.get(k) and isinstance(message[k], str)), None
    )
