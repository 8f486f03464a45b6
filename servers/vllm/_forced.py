"""A forced tool choice for which vLLM has no grammar of the format's own, and so enforces JSON."""

import json
from typing import Any, Literal

from callsift import CallStart, Content, Event, FinishReason, Parser, Stream
from callsift.grammars import JsonParser


class _PlainJson(JsonParser):
    bare_start = ("[", "{")


_PLAIN_JSON = Parser(_PlainJson)


class ForcedStream:
    """Splits the reasoning off, then reads the answer as a list of calls or as one's arguments."""

    def __init__(
        self, parser: Parser, name: str | None, first_index: int, prompt: str | None, **options: Any
    ) -> None:
        self._parser, self._name, self._first_index = parser, name, first_index
        self._split = parser.split_reasoning(prompt=prompt, thinking=options.pop("thinking"))
        self._options = options
        self._answer: Stream | None = None
        self._closing = ""

    def feed(self, delta: str, token_ids: Any = None) -> list[Event]:
        return self._relay(self._split.feed(delta, token_ids))

    def finish(self, reason: FinishReason | Literal["unknown"]) -> list[Event]:
        *events, last = self._split.finish(reason)
        events = self._relay(events)
        if (answer := self._answer) is None:
            return [*events, last]
        return events + self._with_ids(answer.feed(self._closing) + answer.finish(reason))

    def _relay(self, events: list[Event]) -> list[Event]:
        relayed: list[Event] = []
        for event in events:
            if isinstance(event, Content):
                relayed += self._feed_answer(event.text)
            else:
                relayed.append(event)
        return relayed

    def _feed_answer(self, text: str) -> list[Event]:
        if self._answer is not None:
            return self._with_ids(self._answer.feed(text))
        is_json = text.lstrip().startswith("{" if self._name else "[")
        self._answer = (_PLAIN_JSON if is_json else self._parser).stream(
            thinking=False, **self._options
        )
        if is_json and self._name:
            text, self._closing = f'{{"name": {json.dumps(self._name)}, "arguments": {text}', "}"
        return self._feed_answer(text)

    def _with_ids(self, events: list[Event]) -> list[Event]:
        """Give each call an id of the shape that the model takes back."""
        tool = self._parser.tool_format
        for event in events:
            if isinstance(event, CallStart) and tool:
                event.id = tool.make_id(event.name, self._first_index + event.index, None)
        return events
