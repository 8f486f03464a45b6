"""Giving each call an id that is new to its conversation, and that its wire allows.

Clients match a result to its call by the id, and some models write the same ones in every turn. An
id that must change keeps its shape, as the model's template may need that:

    functions.dim:0    becomes    functions.dim:1,    or on Messages    functions_dim_1
    a1B2c3D4e          becomes    nine other letters and digits
"""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import replace

from callsift import CallStart, Event, Problem
from callsift._tools.history import read_history
from callsift.servers._wires.shapes import new_id

_COUNTED = re.compile(r"(|.*[\W_])[0-9]{1,6}", re.DOTALL).fullmatch
_PREFIX = re.compile(r"(?:[a-z]+[_-])*").match
_LEAST_RANDOM = 9  # characters
_NOT_IN_MESSAGES = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST_IN_RESPONSES = 64


def any_id(start: CallStart) -> str:
    return start.id


def messages_id(start: CallStart) -> str:
    return _NOT_IN_MESSAGES.sub("_", start.id)


def responses_id(start: CallStart) -> str:
    """A back end takes its own ids back, however long they are."""
    is_recovered = type(start) is CallStart
    if is_recovered and len(start.id) > _LONGEST_IN_RESPONSES:
        return new_id("call_")
    return start.id


class CallIds:
    """Those of one reply. `legal` returns a call's id as its wire allows it."""

    def __init__(
        self, earlier: Collection[str], legal: Callable[[CallStart], str] = any_id
    ) -> None:
        self._earlier, self._legal = earlier, legal
        self._given: set[str] = set()
        self._changed: dict[str, str] = {}  # for the latest call that came with each id
        self._counter = len(earlier)  # Kimi's ids number all the calls of a conversation

    @classmethod
    def after(cls, body: object) -> "CallIds":
        """For a host, which has a request's body and does not say on which wire it came."""
        return cls(read_history(body).call_ids)

    def convert(self, events: list[Event]) -> list[Event]:
        converted = []
        for event in events:
            if isinstance(event, CallStart):
                call_id = self._changed[event.id] = self.unique(self._legal(event))
                if call_id != event.id:
                    event = replace(event, id=call_id)
            elif type(event) is Problem and event.call_id in self._changed:
                event = replace(event, call_id=self._changed[event.call_id])
            converted.append(event)
        return converted

    def unique(self, wanted: str) -> str:
        call_id = wanted
        while call_id in self._given or call_id in self._earlier:
            call_id = self._another_like(wanted)
        self._given.add(call_id)
        return call_id

    def _another_like(self, taken: str) -> str:
        counted = _COUNTED(taken)
        if counted:
            number = max(self._counter, len(self._earlier) + len(self._given))
            self._counter = number + 1
            return f"{counted[1]}{number}"
        prefix = _PREFIX(taken)[0]  # type: ignore[index]
        size = max(len(taken) - len(prefix), _LEAST_RANDOM)
        return prefix + os.urandom(size).hex()[:size]
