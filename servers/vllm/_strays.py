"""Dropping the special tokens that mean nothing to the parser.

vLLM would leave all special tokens out of the text, but the parser needs its markers. So it keeps
them all, and the rest, such as a stray `<|im_start|>`, are dropped here. The ids tell them from
text that only spells one. In a call's arguments they stay, as the model may be writing a template.
"""

from collections.abc import Mapping, Sequence
from functools import cache

from callsift import CallArguments, Content, Event, Parser, Problem, Reasoning
from callsift.servers._hosts.models import Model
from callsift.servers._hosts.streams import Readable
from callsift.servers._wires.endings import Ending


@cache
def strays_of(model: Model, parser: Parser) -> Mapping[int, str]:
    markup, stops = "\n".join(parser.markers), parser.stop_ids if model.vocab else ()
    specials = model.special_tokens.items()
    return {i: token for i, token in specials if token not in markup or i in stops}


class WithoutStrays:
    """A stream whose text has none of the tokens in `strays`."""

    def __init__(self, stream: Readable, strays: Mapping[int, str]) -> None:
        self._stream, self._strays = stream, strays
        self._due: list[str] = []  # their ids have come, and their text has not gone out
        self._held = ""  # the start of one: vLLM delays text by the length of its stop strings

    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]:
        for token_id in token_ids or ():
            if token_id in self._strays:
                self._due.append(self._strays[token_id])
        if not self._due:
            return self._stream.feed(delta, token_ids)
        text = self._held + delta
        starts = (token[:n] for token in set(self._due) for n in range(1, len(token)))
        self._held = max(filter(text.endswith, starts), key=len, default="")
        return self._clean(self._stream.feed(text.removesuffix(self._held), token_ids))

    def finish(self, reason: Ending) -> list[Event]:
        return self._clean(self._stream.feed(self._held) + self._stream.finish(reason))

    def _clean(self, events: list[Event]) -> list[Event]:
        cleaned: list[Event] = []
        for event in events:
            if isinstance(event, Content | Reasoning | CallArguments):
                text, dropped = self._without_due(event.text)
                if dropped and not isinstance(event, CallArguments):
                    cleaned += [type(event)(text)] if text else []
                    event = Problem("stray_marker", "a special token stands in the text", dropped)
            cleaned.append(event)
        return cleaned

    def _without_due(self, text: str) -> tuple[str, str]:
        kept, dropped, start = [], [], 0
        for token in self._due:
            if (at := text.find(token, start)) < 0:
                break
            kept.append(text[start:at])
            dropped.append(token)
            start = at + len(token)
        del self._due[: len(dropped)]
        return "".join(kept) + text[start:], "".join(dropped)
