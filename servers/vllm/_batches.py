"""Sending a long call's arguments in pieces of several tokens.

Each chunk costs vLLM's server several times what parsing a token does. Some of its own parsers send
a long value only at its end, and a chunk for each token would be three times as slow as they are.
"""

from callsift import CallArguments, Event

_LEAST_PIECE = 32  # characters


class Batches:
    """Follows one stream's events. Arguments wait only for more arguments."""

    def __init__(self) -> None:
        self._waiting: CallArguments | None = None

    def convert(self, events: list[Event]) -> list[Event]:
        waiting, self._waiting = self._waiting, None
        if len(events) > 1 or type(event := events[0]) is not CallArguments:
            return [waiting, *events] if waiting else events
        if waiting:
            event.text = waiting.text + event.text
        if len(event.text) >= _LEAST_PIECE:
            return events
        self._waiting = event
        return []
