"""Finding the calls with which the back end's reasoning ends.

If a model does not close its reasoning, a back end takes its call for more of it:

    The den is too bright.<tool_call>...</tool_call>           the turn stops: it was a call
    Maybe <tool_call>...</tool_call>. No, it is dark enough.   more text: it was only a draft

A parser reads along, only to tell where calls stand. The text that goes out is the back end's own,
to the last newline, so it is released by finding each of the parser's pieces in it.
"""

from callsift import Content, Event, Finish, Problem, Reasoning, Stream
from callsift._output.keeping import CallText
from callsift.servers._wires.endings import STOPS, Ending


class ReasoningReader:
    """`stream` must tell how each call was written."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._calls: list[Event] = []  # after which no text has come
        self._drafted: list[str] = []  # their text
        self._unread: list[str] = []  # what has come after that

    def feed(self, text: str) -> str:
        """Return the reasoning that is sure to be no call."""
        events = self.stream.feed(text)
        if len(events) == 1 and not (self._unread or self._drafted):
            event = events[0]
            if type(event) is Content and event.text == text:
                return text
        self._unread.append(text)
        if not events:
            return ""
        return self._follow(events)

    def release(self) -> str:
        """Return all that is held, as an answer or a call has come after it."""
        return "".join(self._drafted + self._unread)

    def finish(self, ending: Ending) -> tuple[str, list[Event]]:
        """Return the rest of the reasoning, and the events of the calls that end it."""
        if ending not in STOPS:
            return self.release(), []
        text = self._follow(self.stream.finish(ending))
        is_cut = any(type(e) is Problem and e.code == "truncated_call" for e in self._calls)
        if self._drafted and not is_cut:
            return (text, self._calls)
        return (text + self.release(), [])

    def _follow(self, events: list[Event]) -> str:
        unread, at, released = "".join(self._unread), 0, list[str]()
        for event in events:
            if isinstance(event, CallText):
                self._calls.append(event)
                if not event.text.isspace():
                    end = _end_of(event.text, unread, at)
                    self._drafted.append(unread[at:end])
                    at = end
            elif isinstance(event, Content | Reasoning):
                if not (event.text.isspace() and self._drafted):
                    end = _end_of(event.text, unread, at)
                    released += *self._drafted, unread[at:end]
                    self._calls, self._drafted, at = [], [], end
            elif not isinstance(event, Finish):
                self._calls.append(event)
        if at < len(unread):
            self._unread = [unread[at:]]
        else:
            self._unread = []
        return "".join(released)


def _end_of(piece: str, text: str, start: int) -> int:
    """Return where a piece ends in the text. The parser may have dropped markup inside it."""
    piece = piece.lstrip() or piece
    found = text.find(piece, start)
    if found >= 0:
        return found + len(piece)
    for char in piece:
        start = text.find(char, start) + 1 or start
    return start
