"""Merging the calls of two sources: the back end's own parser, and ours on its text.

Some back ends parse a call and leave it in the text as well, and it must not run twice. So the
source that gives the first call *leads*, and the other's calls wait for the end of the output.
There, each one that repeats a call of the leader's is dropped, one for one.
"""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from callsift import CallAbort, CallArguments, CallEnd, CallStart, Event
from callsift._output.collector import CallText

CallSource: TypeAlias = Literal["back end", "text"]

_OF_A_CALL = (CallStart, CallArguments, CallEnd, CallAbort)


@dataclass(slots=True)
class _Seen:
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)  # if it waits


class TwinFilter:
    """`declared_name` turns a name into the declared one that it stands for."""

    def __init__(self, declared_name: Callable[[str], str]) -> None:
        self._declared_name = declared_name
        self._leader: CallSource | None = None
        self._started = 0  # the leader's calls
        self._open: dict[CallSource, _Seen] = {}
        self._ended: dict[CallSource, list[_Seen]] = {"back end": [], "text": []}

    def convert(self, source: CallSource, events: list[Event]) -> list[Event]:
        """Take a source's events, and return those that need not wait."""
        if len(events) == 1 and type(only := events[0]) is CallArguments and source == self._leader:
            self._open[source].arguments.append(only.text)
            return events
        passed: list[Event] = []
        for event in events:
            if not isinstance(event, (*_OF_A_CALL, CallText)):
                passed.append(event)
                continue
            self._leader = self._leader or source
            call = self._open.get(source) or self._open.setdefault(source, _Seen())
            (passed if source == self._leader else call.events).append(event)
            if isinstance(event, CallArguments):
                call.arguments.append(event.text)
            elif isinstance(event, CallStart):
                call.name = event.name
                self._started += source == self._leader
            elif isinstance(event, CallEnd):
                self._ended[source].append(self._open.pop(source))
            elif isinstance(event, CallAbort):
                del self._open[source]
        return passed

    def calls_of(self, source: CallSource) -> list[tuple[str, str]]:
        """Return the name and the arguments of each call that a source has completed."""
        return [(self._declared_name(c.name), "".join(c.arguments)) for c in self._ended[source]]

    def finish(self) -> list[Event]:
        """Return the calls that have waited and are no repeats, numbered on from the leader's."""
        follower: CallSource = "text" if self._leader == "back end" else "back end"
        if not (self._leader and self._ended[follower]):
            return []
        unclaimed = Counter((name, meaning_of(text)) for name, text in self.calls_of(self._leader))
        events: list[Event] = []
        for call, (name, text) in zip(self._ended[follower], self.calls_of(follower), strict=True):
            unclaimed[meaning := (name, meaning_of(text))] -= 1
            if unclaimed[meaning] < 0:
                index, self._started = self._started, self._started + 1
                events += (
                    replace(event, index=index) if isinstance(event, _OF_A_CALL) else event
                    for event in call.events
                )
        return events


def meaning_of(arguments: str) -> str:
    """Return a text that is the same for arguments that two parsers read from the same call.

    They may differ in spacing and in the order of keys, and one may give `"40"` for the other's 40.
    """
    try:
        values = {key: _typed(value) for key, value in _loads(arguments).items()}
        return json.dumps(values, sort_keys=True)
    except (ValueError, RecursionError):
        return arguments


def _typed(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError):
            return _loads(value)
    return value


def _number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


_loads = json.JSONDecoder(parse_float=_number).decode
