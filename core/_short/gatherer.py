"""Gathering the deltas of short calls, which are held back anyway, to read each with one match.

While a gatherer is at work, the engine sleeps, and a delta costs little more than adding it to
`text`. The gatherer looks at that only once it holds `awaited`, or is `due` characters long.

As soon as the text is anything but plain calls, the gatherer gives up, and the engine reads all of
it as if it had come in one delta. The calls that have gone out by then are not sent again. Most
turns end with their calls, and then the engine never has to wake.
"""

import re

from callsift._engine.turn import Turn
from callsift._events import CallArguments, CallEnd, CallStart
from callsift._output.call import SHORT_CALL
from callsift._short.proof import proof_of
from callsift._short.stencil import PlainCall, Stencil, Stencils

MOST_GATHERED = 4096  # characters
_LONGEST_CALL = 2048  # past which the engine takes over, and finds any fault in it

_NAME_SO_FAR = re.compile(r"[\w-]{0,64}").match
_LEAST_ROOM = 16  # with less of it left, the call is about to be a long one


class Gatherer:
    """The text that the engine has not read yet, from the start of a turn or from an opener."""

    __slots__ = (
        "_behind",
        "_pick",
        "_sent",
        "_stencils",
        "_turn",
        "_unsent",
        "awaited",
        "due",
        "last",
        "text",
    )

    def __init__(self, turn: Turn, stencils: Stencils) -> None:
        self._turn, self._pick = turn, stencils
        self._stencils: tuple[Stencil, ...] | None = None  # the first is the one that still fits
        self.text = self.awaited = ""
        self.last = ""  # the last character of `awaited`, which is quicker to look for
        self.due = 0
        self._behind = ""  # what came before `text`, up to the end of a call
        self._unsent: PlainCall | None = None  # that call, until the engine would be sure of it
        self._sent: tuple[str, ...] = ()  # the arguments of those that have gone out

    @property
    def unread(self) -> str:
        """What the source does not have yet. It has the opener, if gathering began at one."""
        source = self._turn.source
        return (self._behind + self.text)[source.end - source.pos :]

    @property
    def is_empty(self) -> bool:
        return not (self._behind or self.text)

    def advance(self) -> bool:
        """Send the calls that are certain, and set the next look. Return False to give up."""
        try:
            stencils = self._stencils or self._pick(self.text)
            if stencils is None:
                return True
            for at, stencil in enumerate(stencils):
                if stencil.is_unmarked and self._turn.output.holds_unmarked:
                    continue
                self._stencils = stencils[at:]
                if self._read_on(stencil):
                    return True
                if self._behind:
                    break
        except Exception:  # in a plugin's `make_id`, say; the engine knows how to report it
            pass
        return False

    def finish(self) -> bool:
        """End a turn that has stopped, if it held only plain calls. Tell whether it did."""
        if not (self._behind and self._stencils):
            return False
        if self.text not in proof_of(stencil := self._stencils[0]).endings:
            return False
        try:
            self._send(stencil)
        except Exception:
            return False
        turn = self._turn
        turn.output.finish_as_read(self._sent)
        turn.source.skip_rest()
        turn.found = stencil.layout.tool
        return True

    def _read_on(self, stencil: Stencil) -> bool:
        """Read each call that is whole. Tell whether the rest may yet fit the stencil."""
        self.awaited, self.last = stencil.last_text, stencil.last_text[-1:]
        while len(text := self.text) + len(self._behind) <= MOST_GATHERED:
            if self._behind:
                proof, lead = proof_of(stencil), stencil.joint
                if text.startswith(proof.settled_by) and not self._turn.output.holds_next:
                    self._send(stencil)
                if text in proof.unfinished:  # no text is due before the section has closed
                    return self._wait_for(max(len(text) + 1, stencil.least_sequel))
            elif stencil.layout.channels and self._turn.source.text:  # it ends another message
                lead = stencil.joint
            else:
                lead = stencil.first_lead(text)
            if not text.startswith(lead):
                is_announced = stencil.opener and stencil.opener in text and not self._behind
                self.due = len(lead) if is_announced else len(text) + 1
                return lead.startswith(text)
            if self._unsent:
                return False
            if text.find(self.awaited, len(lead)) < 0:
                return self._wait_in_call(stencil, len(lead))
            call = stencil.read(text, len(lead), self._turn.tools)
            if not (call and proof_of(stencil).endings):
                return False
            if self._turn.whole_calls == "short" and len(call.arguments) > SHORT_CALL:
                return False
            self._behind, self.text = self._behind + text[: call.end], text[call.end :]
            self._unsent = call
        return False

    def _wait_in_call(self, stencil: Stencil, start: int) -> bool:
        """Wait for the end of the call whose header begins at `start`, while it may be short."""
        text = self.text
        is_announced = stencil.opener or (stencil.layout.channels and stencil.after_name is None)
        if not is_announced:
            due = self._vouched_for_at(stencil, start)
            if not due:
                return False
            if due > len(text):
                return self._wait_for(due)
        if self._turn.whole_calls is True:
            return len(text) < _LONGEST_CALL and self._wait_for(_LONGEST_CALL)
        # Past `SHORT_CALL` it must stream. A character of the text seldom makes more than two of
        # JSON, so look again halfway.
        if len(text) < start + SHORT_CALL // 2:
            return self._wait_for(start + SHORT_CALL // 2)
        if stencil.arguments:
            size = stencil.arguments.size(text[start:])
        else:
            size = SHORT_CALL
        room = SHORT_CALL - max(size, 0)
        return room > _LEAST_ROOM and self._wait_for(len(text) + room // 2)

    def _vouched_for_at(self, stencil: Stencil, start: int) -> int:
        """Without a marker, only a declared name shows that this is no prose, which must not wait.

        Return the place at which that is known, or 0 if it is prose.
        """
        text, after = self.text, stencil.after_name
        name = _NAME_SO_FAR(text, start)[0]  # type: ignore[index]
        end = start + len(name)
        if end == len(text):
            return end + 1
        if after is None or name not in self._turn.tools.declared:
            return 0
        if not after.startswith(text[end : end + len(after)]):
            return 0
        return end + len(after)

    def _wait_for(self, size: int) -> bool:
        self.due = size
        return True

    def _send(self, stencil: Stencil) -> None:
        call = self._unsent
        if call:
            output = self._turn.output
            index = output.started + len(self._sent)
            call_id = stencil.layout.make_id(call.name, index, call.written_id)
            start = CallStart(index, call_id, call.name)
            output.events += start, CallArguments(index, call.arguments), CallEnd(index)
            output.sent_ahead, self._unsent = index + 1, None
            self._sent += (call.arguments,)
