"""Making the back end's own calls keep the library's rules.

They leave one after the other, numbered from 0. Each ends with `CallEnd` if its arguments are a
JSON object, and else with `CallAbort` and a problem, whatever the finish reason says.

The free text of a `custom` tool cannot show that it is whole. Such a call is cut unless the output
goes on after it, or stops by itself. A back end that knows no such tools gives that text as the
arguments of a function.
"""

import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace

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
from callsift._text.json_values import loads
from callsift.servers._repair.duplicates import LeakedCall
from callsift.servers._repair.own_arguments import OwnArguments
from callsift.servers._repair.sameness import are_duplicates, is_empty
from callsift.servers._wires.decoded import OwnStart
from callsift.servers._wires.endings import Ending
from callsift.servers._wires.shapes import as_text

_MARKUP = re.compile(r"[<({]")
_CUT = "the back end's call ends before its arguments do"


@dataclass(slots=True)
class _OwnCall:
    start: OwnStart
    arguments: OwnArguments
    takes_text: bool  # its tool is a `custom` one
    index: int | None = None  # once its start has gone out
    objects: list[str] | None = None  # what its arguments come to, once that is settled
    size: int = 0  # of its arguments
    is_over: bool = False  # by the back end's word
    has_ended: bool = False

    @property
    def is_free_text(self) -> bool:
        return self.start.is_opaque or (self.takes_text and self.arguments.is_no_object)

    @property
    def is_unfinished(self) -> bool:
        return self.is_free_text or self.arguments.is_unfinished


class OwnCalls:
    """Unless it `streams`, a call's arguments leave in one piece, at its end."""

    def __init__(self, parser: Parser, request: Request, *, streams: bool) -> None:
        self._parser, self._tools, self._streams = parser, request.toolset, streams
        self._calls: dict[int, _OwnCall] = {}  # by the decoder's index
        self._unended: deque[_OwnCall] = deque()  # only the first may have gone out
        self._count = 0

    @property
    def is_settled(self) -> bool:
        return not any(call.is_unfinished for call in self._unended)

    @property
    def has_unended(self) -> bool:
        return bool(self._unended)

    def is_whole_name(self, name: str) -> bool:
        declared = self._tools.declared
        if not declared:
            return bool(name)
        return name in declared and not any(one.startswith(name) for one in declared if one != name)

    def begin(self, start: OwnStart) -> list[Event]:
        name = self._tools.usual_name(start.name)
        schema = self._tools.schema(name)
        arguments = OwnArguments(
            schema,
            takes_nothing=name in self._tools.declared and not schema.describes_members,
            may_omit=start.may_omit_arguments,
        )
        takes_text = self._tools.identity(name).kind == "custom"
        call = self._calls[start.index] = _OwnCall(start, arguments, takes_text)
        self._unended.append(call)
        return self._advance()

    def add(self, event: CallArguments) -> list[Event]:
        call = self._calls.get(event.index)
        if call is None or call.has_ended:
            message = "a call's arguments go on after its end, and that part is left out"
            if not event.text.strip():
                return []
            return [Problem("stray_marker", message, event.text)]
        if call.size > self._parser.limits.call_size:
            return []
        call.size += len(event.text)
        call.arguments.add(event.text)
        if call.start.is_opaque:
            return []
        events = self._settled_arguments(call)
        if self._unended[-1].index is None:
            events += self._advance()
        return events

    def close(self, end: CallEnd | CallAbort) -> list[Event]:
        """End a call that the back end has ended, if nothing that may yet come can bear on it."""
        call = self._calls.get(end.index)
        if call is None or call.has_ended:
            return []
        call.is_over = isinstance(end, CallEnd)
        if call is not self._unended[0] or call.index is None:
            return []
        if call.is_over and (call.is_free_text or not call.arguments.is_closed):
            return []
        return self._end_first(is_cut=not call.is_over) + self._advance()

    def go_on(self) -> list[Event]:
        """Text has come, so the output was not cut in a call that the back end has ended."""
        if self._unended and (first := self._unended[0]).is_over and first.is_free_text:
            return self._end_first(is_cut=False) + self._advance()
        return []

    def finish(self, ending: Ending, leaked: list[LeakedCall]) -> list[Event]:
        """End all calls. `leaked` has those that the text holds."""
        for call in self._unended:
            self._settle(call, is_cut=call is self._unended[-1] and self._may_cut(ending, call))
        empty = [c for c in self._unended if c.objects and is_empty(c.objects[0])]
        if empty:
            self._fill(empty, leaked)
        events = [event for call in self._unended for event in self._end(call)]
        self._unended.clear()
        return events

    def _may_cut(self, ending: Ending, call: _OwnCall) -> bool:
        if ending != "unknown":
            return ending != "stop"
        if call.is_free_text:
            return not call.is_over
        return self._tools.schema(self._tools.usual_name(call.start.name)).describes_members

    def _settle(self, call: _OwnCall, *, is_cut: bool) -> None:
        """Decide what a call's arguments come to."""
        if call.size > self._parser.limits.call_size:
            call.objects = None
        elif not call.is_free_text:
            call.objects = call.arguments.objects(is_cut=is_cut)
        elif not is_cut:
            call.objects = [as_text({"input": _input_of(call)})]

    def _end_first(self, *, is_cut: bool) -> list[Event]:
        first = self._unended.popleft()
        self._settle(first, is_cut=is_cut)
        return self._end(first)

    def _advance(self) -> list[Event]:
        """End each call that is whole and has another after it, and start the first that is not."""
        events: list[Event] = []
        while len(self._unended) > 1:
            first = self._unended[0]
            if not (first.is_free_text or first.arguments.is_closed):
                break
            events += self._end_first(is_cut=False)
        if self._unended and _has_its_name(self._unended[0]):
            events += self._start(self._unended[0])
        return events

    def _start(self, call: _OwnCall) -> list[Event]:
        if call.index is not None:
            return []
        index = call.index = self._next_index()
        call_id = call.start.id or self._make_id(call.start.name, index)
        call.start = replace(call.start, index=index, id=call_id)
        return [call.start, *self._settled_arguments(call)]

    def _settled_arguments(self, call: _OwnCall) -> list[Event]:
        if not self._streams or call.index is None or call.start.is_opaque or call.takes_text:
            return []
        text = call.arguments.take()
        if not text:
            return []
        return [CallArguments(call.index, text)]

    def _end(self, call: _OwnCall) -> list[Event]:
        call.has_ended, arguments, name = True, call.arguments, call.start.name
        if not (call.objects and name):
            problem = Problem(*self._fault_of(call), name + arguments.text, call.start.id or None)
            if call.index is None:
                return [problem]
            return [CallAbort(call.index), problem]
        events, (first, *glued) = self._start(call), call.objects
        rest = first if call.is_free_text else arguments.rest_of(first)
        if rest:
            events.append(CallArguments(self._count - 1, rest))
        events.append(CallEnd(self._count - 1))
        for message in sorted(arguments.repairs):
            events.append(Problem("repaired", message, arguments.text, call.start.id))
        if self._is_unknown(name) and not call.start.is_opaque:
            events.append(Problem("unknown_tool", "the tool was not declared", name, call.start.id))
        for text in glued:
            index = self._next_index()
            start = CallStart(index, self._make_id(name, index), name)
            events += start, CallArguments(index, text), CallEnd(index)
        if arguments.cut_off:
            events.append(Problem("truncated_call", _CUT, name + arguments.cut_off))
        return events

    def _is_unknown(self, name: str) -> bool:
        tools = self._tools
        return bool(tools.declared) and tools.excludes(name) and tools.is_complete

    def _fault_of(self, call: _OwnCall) -> tuple[str, str]:
        if not call.start.name:
            return "malformed_call", "a call has no name"
        if call.size > (limit := self._parser.limits.call_size):
            return "limit_exceeded", f"the back end's call is past the call_size limit of {limit}"
        if call.is_unfinished:
            return "truncated_call", _CUT
        return "malformed_call", "the back end's call has arguments that are not one JSON object"

    def _fill(self, empty: list[_OwnCall], leaked: list[LeakedCall]) -> None:
        """Find the arguments that the back end's parser has missed, in a name or in the text."""
        spare = list(leaked)  # those that the back end does not have
        for call in self._calls.values():
            name = self._tools.usual_name(call.start.name)
            for given in call.objects or ():
                for one in spare:
                    if one.name == name and are_duplicates(one.arguments, given):
                        spare.remove(one)
                        break
        for call in empty:
            name = self._tools.usual_name(call.start.name)
            if call.index is None and (found := self._call_in_name(call.start.name)):
                call.arguments.repairs.add("the name holds the whole call")
                call.start = replace(call.start, name=found.name)
            elif found := next((one for one in spare if one.name == name), None):
                call.arguments.repairs.add("the arguments were left in the text")
                spare.remove(found)
            if found and not call.arguments.is_closed:
                call.objects = [found.arguments]

    def _call_in_name(self, name: str) -> LeakedCall | None:
        """Read a name such as `dim<arg_key>pct</arg_key>...`, which lacks only its outer tags."""
        for text in (f"<tool_call>{name}</tool_call>", name) if _MARKUP.search(name) else ():
            read = self._parser.parse(text, tools=self._tools.entries, prompt="", thinking=False)
            if len(read.tool_calls) == 1 and not read.content:
                call = read.tool_calls[0]
                if call.name in self._tools.declared:
                    return LeakedCall(call.name, call.arguments)
        return None

    def _next_index(self) -> int:
        self._count += 1
        return self._count - 1

    def _make_id(self, name: str, index: int) -> str:
        tool = self._parser.tool_format or ToolParser()
        return tool.make_id(name, index, None)


def _input_of(call: _OwnCall) -> str:
    text = call.arguments.text
    if call.start.is_opaque:
        return text
    call.arguments.repairs.add("the arguments are the free text of a custom tool")
    with suppress(ValueError):
        decoded = loads(text)
        if isinstance(decoded, str):  # the back end has made JSON of it
            return decoded
    return text


def _has_its_name(call: _OwnCall) -> bool:
    """A name with markup in it may hold the whole call, unless arguments come beside it."""
    if _MARKUP.search(call.start.name):
        return not call.start.is_opaque and call.arguments.has_members
    return bool(call.start.name)
