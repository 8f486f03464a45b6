"""Merging the calls of two sources: the back end's own parser, and ours on its text.

What a call in the text means depends on the back end's own calls, which may come after it:

    it is one of them again       it is a *duplicate*, and the back end's counts
    it has no marker              beside any of them, it is only an example, and stays text

So a call in the text waits for the end of the output, and what comes after it waits behind it. Only
if arguments are to stream does a marked call go out at once, and then the back end's is dropped.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from callsift import CallAbort, CallArguments, CallEnd, CallStart, Content, Event, Problem
from callsift._output.keeping import CallText
from callsift._output.read_call import TakenText
from callsift.servers._repair.sameness import are_duplicates, rough_meaning

_OF_A_CALL = (CallStart, CallArguments, CallEnd, CallAbort, CallText)


class LeakedCall(NamedTuple):
    name: str
    arguments: str


@dataclass(slots=True, eq=False)
class _Seen:
    """One call of either source."""

    waits: bool
    events: list[Event] = field(default_factory=list)  # if it waits
    id: str = ""
    name: str = ""  # its tool's usual one
    pieces: list[str] = field(default_factory=list)
    text: str = ""  # as it was written, if it has no marker
    follows_words: bool = False
    is_duplicate: bool = False

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)


class DuplicateFilter:
    """`usual_name` turns all the names of one tool into the same word.

    Once more than `most_waiting` characters wait, they go out as if the output had ended.
    """

    def __init__(
        self, usual_name: Callable[[str], str], *, streams: bool, most_waiting: int
    ) -> None:
        self._usual_name, self._streams = usual_name, streams
        self._room = self._most_waiting = most_waiting
        self._own: list[_Seen] = []  # the calls that have ended
        self._leaked: list[_Seen] = []
        self._open_own: _Seen | None = None
        self._open_leaked: _Seen | None = None
        self._line: list[_Seen | Event] = []  # what waits of the text
        self._framing = ""  # that belongs to the next call in it, as its fence does
        self._has_own = self._has_words = False
        self.text_leads = False
        """A call in the text has come first, so the back end's own calls stand behind it."""

    @property
    def is_waiting(self) -> bool:
        return bool(self._line)

    @property
    def spare_calls(self) -> list[LeakedCall]:
        """The calls in the text, but for those that may be examples."""
        sure = (call for call in self._leaked if not (call.text and call.follows_words))
        return [LeakedCall(call.name, call.arguments) for call in sure]

    def note_text_call(self) -> None:
        self.text_leads = self.text_leads or not self._has_own

    def of_back_end(self, events: list[Event]) -> list[Event]:
        """Take events of the back end's own calls, and return those that need not wait."""
        passed: list[Event] = []
        for event in events:
            if not isinstance(event, _OF_A_CALL):
                passed.append(event)
                continue
            call = self._open_own = self._open_own or _Seen(waits=self.text_leads)
            self._has_own = True
            (call.events if call.waits else passed).append(event)
            if self._follow(call, event, self._own):
                self._open_own = None
        return passed

    def of_text(self, events: list[Event]) -> list[Event]:
        """Take the parser's events, and return those that need not wait."""
        passed: list[Event] = []
        for event in events:
            if isinstance(event, TakenText):
                self._note_taken(event)
            elif isinstance(event, CallText) and event.is_framing:
                (self._line if self._line else passed).append(event)
            elif isinstance(event, _OF_A_CALL):
                call = self._open_leaked or self._begin_leaked("")
                (call.events if call.waits else passed).append(event)
                if self._follow(call, event, self._leaked):
                    self._open_leaked = None
            else:
                if type(event) is Content:
                    self._framing = ""
                    self._has_words = self._has_words or not event.text.isspace()
                (self._line if self._line else passed).append(event)
            if self._line:
                self._room -= len(getattr(event, "text", ""))
        if self._room < 0 and self._open_leaked is None:
            passed += self.finish()
        return passed

    def finish(self) -> list[Event]:
        """Return all that has waited, without the duplicates."""
        self._mark_duplicates()
        events: list[Event] = []
        examples: set[str | None] = set()  # their ids
        for entry in self._line:
            if not isinstance(entry, _Seen):
                if not (isinstance(entry, Problem) and entry.call_id in examples):
                    events.append(entry)
            elif entry.is_duplicate:
                continue
            elif entry.text and self._has_own:
                events.append(Content(entry.text))
                examples.add(entry.id)
            elif entry.events and type(entry.events[-1]) is not CallAbort:
                events += entry.events
        for call in self._own:
            if not call.is_duplicate:
                events += call.events
            call.events = []
        for call in self._leaked:
            call.waits = False
        self._line, self._room = [], self._most_waiting
        return events

    def _begin_leaked(self, text: str) -> _Seen:
        self.note_text_call()
        goes_at_once = self._streams and self.text_leads and not (text or self._line)
        call = self._open_leaked = _Seen(not goes_at_once, follows_words=self._has_words)
        if call.waits:
            self._line.append(call)
        call.text = text and self._framing + text
        self._framing = ""
        return call

    def _note_taken(self, taken: TakenText) -> None:
        if taken.is_unmarked_call:
            self._begin_leaked(taken.text)
            return
        said = (one for one in reversed(self._line) if type(one) not in (Problem, CallText))
        latest = next(said, None)
        if not isinstance(latest, _Seen):
            self._framing += taken.text
        elif latest.text:
            latest.text += taken.text

    def _follow(self, call: _Seen, event: Event, ended: list[_Seen]) -> bool:
        """Take note of a call's event, and tell whether it is the last."""
        if isinstance(event, CallArguments):
            call.pieces.append(event.text)
        elif isinstance(event, CallStart):
            call.id, call.name = event.id, self._usual_name(event.name)
        elif isinstance(event, CallEnd):
            ended.append(call)
        return isinstance(event, CallEnd | CallAbort)

    def _mark_duplicates(self) -> None:
        """Pair the calls of the two sources, one for one, and mark the one that is to go."""
        if not (self._own and self._leaked):
            return
        unpaired: defaultdict[tuple[str, str], list[_Seen]] = defaultdict(list)
        for own in self._own:
            unpaired[own.name, rough_meaning(own.arguments)].append(own)
        for call in self._leaked:
            alike = unpaired[call.name, rough_meaning(call.arguments)]
            duplicate = next(
                (own for own in alike if are_duplicates(own.arguments, call.arguments)), None
            )
            if duplicate:
                alike.remove(duplicate)
                (call if call.waits else duplicate).is_duplicate = True
