"""Making the back end's own calls keep the library's rules.

They leave one after the other, numbered from 0. Each ends with `CallEnd` if its arguments are a
JSON object, and else with `CallAbort` and a problem, whatever the finish reason says.
"""

import re
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from callsift import (
    CallAbort,
    CallArguments,
    CallEnd,
    CallStart,
    Event,
    Parser,
    Problem,
    Request,
    ToolParser,
)
from callsift.servers._repair.own_arguments import OwnArguments
from callsift.servers._repair.twins import meaning_of
from callsift.servers._wires.decoded import OwnStart
from callsift.servers._wires.endings import Ending

_MARKUP = re.compile(r"[<({]")
_CUT = "the back end's call ends before its arguments do"
_GIVE_PARAMETERS = ("properties", "additionalProperties", "$ref", "anyOf", "oneOf", "allOf")


@dataclass(slots=True)
class _OwnCall:
    start: OwnStart
    arguments: OwnArguments
    unsent: list[str] = field(default_factory=list)
    index: int | None = None  # once its start has gone out
    objects: list[str] | None = None  # what its arguments come to, once that is settled
    has_ended: bool = False


class OwnCalls:
    def __init__(
        self, parser: Parser, request: Request, declared_name: Callable[[str], str]
    ) -> None:
        self._parser, self._tools, self._declared_name = parser, request._tools, declared_name
        self._calls: dict[int, _OwnCall] = {}  # by the decoder's index
        self._unended: deque[_OwnCall] = deque()  # only the first may have gone out
        self._count = 0

    @property
    def is_settled(self) -> bool:
        return not any(call.arguments.is_unfinished for call in self._unended)

    def is_whole_name(self, name: str) -> bool:
        if not (declared := self._tools.declared):
            return bool(name)
        return name in declared and not any(one.startswith(name) for one in declared if one != name)

    def begin(self, start: OwnStart) -> list[Event]:
        takes_nothing = self._has_parameters(start.name) is False
        arguments = OwnArguments(takes_nothing=takes_nothing, may_omit=start.may_omit_arguments)
        call = self._calls[start.index] = _OwnCall(start, arguments)
        self._unended.append(call)
        return self._advance()

    def add(self, event: CallArguments) -> list[Event]:
        if (call := self._calls.get(event.index)) is None or call.has_ended:
            message = "a call's arguments go on after its end, and that part is left out"
            return [Problem("stray_marker", message, event.text)] if event.text.strip() else []
        events: list[Event] = []
        if (text := call.arguments.feed(event.text)) is event.text and call.index == event.index:
            events.append(event)
        elif text and call.index is not None:
            events.append(CallArguments(call.index, text))
        elif text:
            call.unsent.append(text)
        return events if self._unended[-1].index is not None else events + self._advance()

    def close(self, index: int) -> list[Event]:
        """End a call that the back end has ended, if nothing that may yet come can bear on it."""
        if not self._unended or (first := self._unended[0]) is not self._calls.get(index):
            return []
        if first.index is None or not first.arguments.is_closed:
            return []
        first.objects = first.arguments.objects(is_cut=False)
        return self._end(self._unended.popleft()) + (self._advance() if self._unended else [])

    def finish(self, ending: Ending, leaked: list[tuple[str, str]]) -> list[Event]:
        """End all calls. `leaked` has the name and arguments of those that the text holds."""
        for call in self._unended:
            may_be_cut = ending != "unknown" or self._has_parameters(call.start.name)
            is_cut = call is self._unended[-1] and ending != "stop" and bool(may_be_cut)
            call.objects = call.arguments.objects(is_cut=is_cut)
        if empty := [c for c in self._unended if c.objects and meaning_of(c.objects[0]) == "{}"]:
            self._fill(empty, leaked)
        return [event for call in self._unended for event in self._end(call)]

    def _advance(self) -> list[Event]:
        """End each call that is whole and has another after it, and start the first that is not."""
        events: list[Event] = []
        while True:
            first = self._unended[0]
            arguments, start = first.arguments, first.start
            if len(self._unended) == 1 or not (arguments.is_closed or start.is_opaque):
                break
            first.objects = arguments.objects(is_cut=False)
            events += self._end(self._unended.popleft())
        may_start = start.name and (arguments.has_members or not _MARKUP.search(start.name))
        return events + self._start(first) if may_start else events

    def _start(self, call: _OwnCall) -> list[Event]:
        if call.index is not None:
            return []
        index = call.index = self._next_index()
        call_id = call.start.id or self._make_id(call.start.name, index)
        start = call.start = replace(call.start, index=index, id=call_id)
        return [start, CallArguments(index, "".join(call.unsent))] if call.unsent else [start]

    def _end(self, call: _OwnCall) -> list[Event]:
        call.has_ended, arguments, name = True, call.arguments, call.start.name
        if call.start.is_opaque:
            return [*self._start(call), CallEnd(self._count - 1)]
        if not (call.objects and name):
            problem = Problem(*_fault_of(call), name + arguments.text, call.start.id or None)
            return [problem] if call.index is None else [CallAbort(call.index), problem]
        events, (first, *glued) = self._start(call), call.objects
        if rest := arguments.rest_of(first):
            events.append(CallArguments(self._count - 1, rest))
        events.append(CallEnd(self._count - 1))
        for message in sorted(arguments.repairs):
            events.append(Problem("repaired", message, arguments.text, call.start.id))
        if self._tools.declared and self._tools.excludes(name):
            events.append(Problem("unknown_tool", "the tool was not declared", name, call.start.id))
        for text in glued:
            start = CallStart(index := self._next_index(), self._make_id(name, index), name)
            events += start, CallArguments(index, text), CallEnd(index)
        if arguments.cut_off:
            events.append(Problem("truncated_call", _CUT, name + arguments.cut_off))
        return events

    def _fill(self, empty: list[_OwnCall], leaked: list[tuple[str, str]]) -> None:
        """Find the arguments that the back end's parser has missed, in a name or in the text."""
        given = [
            (self._declared_name(call.start.name), meaning_of(one))
            for call in self._calls.values()
            for one in call.objects or ()
        ]
        spare = []  # the leaked calls that the back end does not have
        for name, text in leaked:
            if (name, meaning_of(text)) in given:
                given.remove((name, meaning_of(text)))
            else:
                spare.append((name, text))
        for call in empty:
            name = self._declared_name(call.start.name)
            if call.index is None and (found := self._call_in_name(call.start.name)):
                call.arguments.repairs.add("the name holds the whole call")
                call.start = replace(call.start, name=found[0])
            elif found := next((one for one in spare if one[0] == name), None):
                call.arguments.repairs.add("the arguments were left in the text")
                spare.remove(found)
            if found and not call.arguments.is_closed:
                call.objects = [found[1]]

    def _call_in_name(self, name: str) -> tuple[str, str] | None:
        """Read a name such as `dim<arg_key>pct</arg_key>...`, which lacks only its outer tags."""
        for text in (f"<tool_call>{name}</tool_call>", name) if _MARKUP.search(name) else ():
            read = self._parser.parse(text, tools=self._tools.entries, prompt="", thinking=False)
            if len(read.tool_calls) == 1 and not read.content:
                if (call := read.tool_calls[0]).name in self._tools.declared:
                    return call.name, call.arguments
        return None

    def _next_index(self) -> int:
        self._count += 1
        return self._count - 1

    def _make_id(self, name: str, index: int) -> str:
        tool = self._parser.tool_format or ToolParser()
        return tool.make_id(name, index, None)

    def _has_parameters(self, name: str) -> bool | None:
        """Return None if the tool is not declared."""
        if (name := self._declared_name(name)) not in self._tools.declared:
            return None
        schema = self._tools.parameters(name)
        return isinstance(schema, Mapping) and any(map(schema.get, _GIVE_PARAMETERS))


def _fault_of(call: _OwnCall) -> tuple[str, str]:
    if not call.start.name:
        return "malformed_call", "a call has no name"
    if call.arguments.is_unfinished:
        return "truncated_call", _CUT
    return "malformed_call", "the back end's call has arguments that are no JSON object"
