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
    is_followed: bool = False  # by words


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

    def holds_next(self, *, follows_prose: bool) -> bool:
        return follows_prose or self.is_open or self.holds_first

    def note_words(self) -> None:
        for held in reversed(self.calls):
            if held.is_followed:
                break
            held.is_followed = True

    @property
    def is_reasoning(self) -> bool:
        """Whether that is certain."""
        return self.is_open or self.is_closed

    def drafts(self, *, is_cut: bool) -> int:
        """Return how many of the calls, from the first, are drafts if the output ends here."""
        followed = [held for held in self.calls if held.is_followed]
        if not is_cut:
            return len(followed) if self.is_reasoning else 0
        # A turn mostly stops after its calls. One that talks on until it is cut off is reasoning.
        talks_on = any(held.follows_prose for held in followed)
        return len(self.calls) if self.is_reasoning or talks_on else 0
