"""One choice's streamed calls, which come from two sources: the back end, and its content.

They are numbered in the order in which they go out. Some back ends parse a call and leave it in the
content as well, and it must not run twice. So once one source has given a call, the other's wait
for the end, where each that repeats a call is dropped.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from callsift.servers._aborts import broken_ending

Json: TypeAlias = dict[str, Any]


@dataclass(slots=True)
class _Call:
    is_recovered: bool
    id: object
    index: int | None  # on the wire, unless it waits
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    waiting: list[Json] = field(default_factory=list)

    @property
    def meaning(self) -> str | None:
        return meaning_of(self.name, "".join(self.arguments))


class Calls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._latest: dict[tuple[bool, object], _Call] = {}  # by source, and by its own index
        self._sent = 0

    def __bool__(self) -> bool:
        return bool(self._calls)

    @property
    def has_valid_call(self) -> bool:
        return any(call.meaning for call in self._calls)

    def add(self, delta: Json, *, is_recovered: bool) -> list[Json]:
        """Take a member of a delta's `tool_calls`, and return it if it is to go out now."""
        function = function_of(delta)
        call = self._call_for(delta, is_recovered, has_name=bool(function.get("name")))
        call.name += str(function.get("name") or "") if function.get("name") != call.name else ""
        call.arguments.append(as_text(function.get("arguments")))
        if call.index is None:
            call.waiting.append(delta)
            return []
        return [delta | {"index": call.index}]

    def finish(self, *, is_cut: bool, may_be_cut: bool) -> list[Json]:
        """Break the back end's last call if it is unfinished, and release the calls that wait."""
        deltas: list[Json] = []
        if (is_cut or may_be_cut) and (parsed := [c for c in self._calls if not c.is_recovered]):
            for call in parsed:
                text = "".join(call.arguments)
                if not call.meaning or (is_cut and not text and call is parsed[-1]):
                    call.arguments.append(ending := broken_ending(text))
                    more = {"index": call.index, "function": {"arguments": ending}}
                    (call.waiting if call.index is None else deltas).append(more)
        sent = [call.meaning for call in self._calls if call.index is not None]
        for call in [call for call in self._calls if call.index is None]:
            if call.meaning and call.meaning in sent:
                sent.remove(call.meaning)
                self._calls.remove(call)
            else:
                call.index = self._next_index()
                deltas += [delta | {"index": call.index} for delta in call.waiting]
        self._latest = {key: call for key, call in self._latest.items() if not key[0]}
        return deltas

    def _call_for(self, delta: Json, is_recovered: bool, *, has_name: bool) -> _Call:
        """Some back ends give no index, or the same to every call. A new id then tells."""
        key, call_id = (is_recovered, str(delta.get("index"))), delta.get("id")
        call = self._latest.get(key)
        has_no_index = delta.get("index") is None
        if call is None or (has_name and (call_id != call.id if call_id else has_no_index)):
            must_wait = bool(self._calls) and self._calls[0].is_recovered != is_recovered
            call = _Call(is_recovered, call_id, None if must_wait else self._next_index())
            self._calls.append(call)
            self._latest[key] = call
        return call

    def _next_index(self) -> int:
        self._sent += 1
        return self._sent - 1


def function_of(call: Mapping[str, Any]) -> Mapping[str, Any]:
    function = call.get("function")
    return function if isinstance(function, Mapping) else {}


def as_text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments) if arguments else ""


def meaning_of(name: object, arguments: str) -> str | None:
    """Return a text that is the same for calls that do the same, or None if one is not valid."""
    try:
        return json.dumps([name, json.loads(arguments or "{}")], sort_keys=True)
    except (ValueError, RecursionError):
        return None


def merged(deltas: Iterable[Json]) -> list[Json]:
    """Join the deltas of each call, as some clients take only one from each chunk."""
    joined: list[Json] = []
    for delta in deltas:
        more = function_of(delta).get("arguments")
        is_only_more = delta.keys() == {"index", "function"} and len(delta["function"] or ()) == 1
        if joined and is_only_more and joined[-1]["index"] == delta["index"] and more:
            function = function_of(joined[-1])
            arguments = as_text(function.get("arguments")) + as_text(more)
            joined[-1] = joined[-1] | {"function": {**function, "arguments": arguments}}
        else:
            joined.append(delta)
    return joined
