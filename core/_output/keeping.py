"""Outputs that keep a call's text, for a filter or another stream that may need it."""

from dataclasses import dataclass

from callsift._events import Content
from callsift._output.collector import Output
from callsift._output.read_call import ReadCall


@dataclass(slots=True)
class CallText(Content):
    """The text of the call whose end comes next, or the framing after one. No user sees this."""

    is_framing: bool


class TextKeepingOutput(Output):
    """Also tells how each call was written, for a filter that may have to give it back."""

    __slots__ = ()

    keeps_text = True

    def say(self, text: str) -> None:
        if text.isspace() and self.follows_call and not self.waiting:
            self._keep_text(text, is_framing=True)
        super().say(text)

    def _send(self, call: ReadCall) -> None:
        self._keep_text(call.text, is_framing=not call.name)
        super()._send(call)

    def _keep_text(self, text: str, *, is_framing: bool) -> None:
        self.events.append(CallText(text, is_framing))


class SplitOutput(Output):
    """Splits off the reasoning, and leaves the calls as text for another stream to read."""

    __slots__ = ()

    defers_calls = True

    def finish(self, reason: str) -> None:
        if self.waiting and reason == "stop":
            self.events.append(Content(self._drafts_text))
            self.waiting = []
        super().finish(reason)
