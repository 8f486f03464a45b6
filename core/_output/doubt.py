"""Content that may be reasoning, and the calls in it, which may then be drafts.

Where nobody has named the reasoning, it is not split off. Its calls still must not run:

    Perhaps CALL No.</think>I will not.    a closer comes, so the call was a draft: it stays text
    On it.CALL Done.                       none comes, so it was meant
    It is needed.CALL</think>              nothing follows it but the closer, so it was meant

So such a call is *held*, and all events after it wait in line behind it.
"""

from dataclasses import dataclass, field

from callsift._events import Event
from callsift._output.read_call import ReadCall


@dataclass(slots=True)
class HeldCall:
    """Keeps a call's place among the events."""

    call: ReadCall
    lead: str  # the newlines before it, which are framing only if it is a call
    follows_prose: bool
    is_followed: bool = False  # by words, or by the answer


@dataclass(slots=True)
class Doubt:
    is_open: bool = False
    """The prompt or the reply has opened the reasoning, so no closer need show that it is that."""
    holds_first: bool = False
    """A call that opens the reply is held too. Otherwise only one that follows prose is."""
    is_closed: bool = False
    calls: list[HeldCall] = field(default_factory=list)
    ready: list[Event] = field(default_factory=list)  # what came before them, until it is taken
    size: int = 0  # of all that waits

    @property
    def is_certain(self) -> bool:
        return self.is_open or self.is_closed

    def holds_next(self, *, follows_prose: bool) -> bool:
        return follows_prose or self.is_open or self.holds_first

    def note_words(self) -> None:
        for held in reversed(self.calls):
            if held.is_followed:
                break
            held.is_followed = True

    def is_draft(self, held: HeldCall, *, is_cut: bool) -> bool:
        """After a cut, the model might have gone on to disown the call."""
        if is_cut:
            return self.is_certain or held.follows_prose
        return self.is_certain and held.is_followed
