"""A forced call under vLLM's JSON grammar, which stands in where ours cannot be used."""

import json
from collections.abc import Sequence
from dataclasses import replace

from callsift import CallStart, Content, Event, Parser, Request, Stream, WholeCalls
from callsift.grammars import JsonParser
from callsift.servers._reporting.settings import schemas
from callsift.servers._wires.endings import Ending


class _ForcedJson(JsonParser):
    bare_start = ("[", "{")


_FORCED_JSON = Parser(_ForcedJson)


def named_tool(request: Request) -> str | None:
    """Return the tool's name, if the reply must be one call to one tool."""
    first, *others = request.allowed or (None,)
    return first if request.mode == "required" and request.is_single and not others else None


class ForcedStream:
    """Splits the reasoning off, then reads the answer as a list of calls or as one's arguments."""

    def __init__(self, parser: Parser, request: Request, whole_calls: WholeCalls) -> None:
        self._parser, self._whole_calls = parser, whole_calls
        self._split = parser.split_reasoning(prompt=request.prompt, thinking=request.thinking)
        self._request = replace(request, prompt=None, thinking=False)
        self._answer: Stream | None = None
        self._closing = ""

    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]:
        return self._relay(self._split.feed(delta, token_ids))

    def finish(self, reason: Ending) -> list[Event]:
        *events, last = self._split.finish(reason)
        events = self._relay(events)
        if (answer := self._answer) is None:
            return [*events, last]
        return events + self._with_ids(answer.feed(self._closing) + answer.finish(reason))

    def _relay(self, events: list[Event]) -> list[Event]:
        relayed: list[Event] = []
        for event in events:
            relayed += self._feed_answer(event.text) if isinstance(event, Content) else [event]
        return relayed

    def _feed_answer(self, text: str) -> list[Event]:
        if self._answer is None:  # a call from inside the reasoning is in the model's own format
            name, start = named_tool(self._request), "".join(text[:16].split())[:2]
            is_json = start[:1] == "{" if name else start in ("", "[", "[{", "[]")
            parser = _FORCED_JSON if is_json else self._parser
            self._answer = parser.stream(
                request=self._request, whole_calls=self._whole_calls, schemas=schemas()
            )
            if is_json and name:
                text, self._closing = f'{{"name": {json.dumps(name)}, "arguments": {text}', "}"
        return self._with_ids(self._answer.feed(text))

    def _with_ids(self, events: list[Event]) -> list[Event]:
        """Give each call an id of the shape that the model takes back."""
        tool = self._parser.tool_format
        for event in events:
            if isinstance(event, CallStart) and tool:
                event.id = tool.make_id(event.name, event.index, None)
        return events
