"""Making an aborted call unusable on a wire that cannot take it back.

Clients complete partial JSON: given `{"path": "/data/bu`, LangChain and Anthropic's SDK both call
the tool with `/data/bu`. None can mend a bracket of the wrong kind, so the arguments of an aborted
call go on to `{"path": "/data/bu"]`.
"""

import re

from callsift import CallAbort, CallArguments, CallEnd, CallStart, Event

# A bracket, or a string. The last string may lack its quote, and may stop inside an escape.
_BRACKET_OR_STRING = re.compile(
    r'[][{}]|"(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+(?P<escape>\\(?:u\w{0,3})?)?(?P<quote>")?'
)


def broken_ending(arguments: str) -> str:
    """Return the text to send after an aborted call's `arguments`, so that no client runs it."""
    open_brackets: list[str] = []
    string_end = ""
    for found in _BRACKET_OR_STRING.finditer(arguments):
        if found[0] in "[{":
            open_brackets.append(found[0])
        elif found[0] in "]}":
            del open_brackets[-1:]
        elif not found["quote"]:
            string_end = _rest_of_escape(found["escape"] or "") + '"'
    if not open_brackets:
        return string_end + "{]"
    return string_end + ("]" if open_brackets[-1] == "{" else "}")


def _rest_of_escape(begun: str) -> str:
    return "0" * (len(r"\u0000") - len(begun)) if begun.startswith(r"\u") else begun


class AbortBreaker:
    """Follows one stream's events, and puts the broken ending in the place of each `CallAbort`."""

    def __init__(self) -> None:
        self._sent: list[str] = []
        self.open_index = -1  # of the call that has begun and not ended

    @property
    def ending(self) -> str:
        """What breaks the latest call."""
        return broken_ending("".join(self._sent))

    def convert(self, events: list[Event]) -> list[Event]:
        if len(events) == 1 and type(only := events[0]) is CallArguments:
            self._sent.append(only.text)
            return events
        converted = events
        for position, event in enumerate(events):
            if type(event) is CallArguments:
                self._sent.append(event.text)
            elif isinstance(event, CallStart):
                self._sent, self.open_index = [], event.index
            elif type(event) is CallEnd:
                self.open_index = -1
            elif type(event) is CallAbort:
                converted, self.open_index = converted.copy(), -1
                converted[position] = CallArguments(event.index, self.ending)
        return converted
