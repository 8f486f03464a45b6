"""A stream's text: the part that is at hand, and the part that is held.

A *place* counts characters from the start of the output. In prose, `text` is little more than the
latest delta, and what has been read is forgotten. A reader of a call may have to go back, or give
the call's text to the content, so from `hold` to `release` each delta also goes in `log`:

    Sure.<tool_call>{"name": "di
         ^ start            ^ text[pos]

Readers may not read more than `call_size` characters past `start`, so a call that is too long fails
at the same place however it was cut. `room` is how many more characters may still come. It is the
one counter that each delta changes, and all places are worked out from it.
"""

from collections.abc import Sequence
from io import StringIO

from callsift._limits import Limits
from callsift._text.faults import LimitExceeded

_UNLIMITED = 1 << 60
# Text may be read again only so often, which keeps the whole linear whatever the model writes.
_REREADS, _FREE_REREADING = 4, 1 << 14


class Buffer:
    """Keeps the text and the place in it. Nothing here waits for more."""

    __slots__ = (
        "_first",
        "_furthest",
        "_log_start",
        "_reach",
        "_reread",
        "end",
        "ending",
        "limits",
        "log",
        "look_alikes",
        "may_be_cut",
        "pos",
        "room",
        "start",
        "text",
        "value_ends_with",
    )

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.text = ""  # readers may look at text[pos:end]
        self.pos = self.end = 0
        self.ending = ""  # STOP or CUT, once the output is over
        self.may_be_cut = False  # the ending is STOP only because the host did not say
        self._reach = self.room = _UNLIMITED  # where the call must end, and how far off that is
        self.start = self._log_start = 0  # where holding began, and where `log` does
        self._first = ""  # the text at hand when holding began
        self.log: StringIO | None = None  # every delta since then
        self.look_alikes: set[int] | None = None  # where spelled-out control tokens end
        self.value_ends_with = ""  # a waiting reader's value cannot end before this character
        self._furthest = self._reread = 0  # the account that `go_back` keeps

    # The engine's side

    def push(self, delta: str) -> None:
        """Add text, and forget what has been read."""
        text = self.text = self.text[self.pos :] + delta
        room = self.room = self.room - len(delta)
        self.pos, self.value_ends_with = 0, ""
        self.end = len(text) if room >= 0 else len(text) + room
        if self.log is not None:
            self.log.write(delta)

    @property
    def received(self) -> int:
        """The place just after the newest text."""
        return self._reach - self.room

    def note_look_alikes(self, ends: Sequence[int]) -> None:
        """Note where look-alikes end in the next delta, and forget those that are behind."""
        known = self.look_alikes or set()
        if self.log is None:
            here = self.tell()
            known = {place for place in known if place > here}
        known.update(self.received + end for end in ends)
        self.look_alikes = known

    def hold(self) -> None:
        """Keep the text from here on, up to the limit for one call."""
        received = self._log_start = self._reach - self.room
        self.start = received - len(self.text) + self.pos
        self._first, self.log = self.text, StringIO()
        self._reach = self.start + self.limits.call_size
        self.room = self._reach - received
        self.end = len(self.text) + min(self.room, 0)

    def release(self) -> None:
        """Stop holding."""
        self.room = _UNLIMITED - self.received
        self._reach, self._first, self.log, self.end = _UNLIMITED, "", None, len(self.text)

    def held(self, mark: int | None = None) -> str:
        """Return what has been read since `mark`, or since holding began."""
        if mark is None:
            mark = self.start
        size = self.tell() - mark
        if size <= self.pos:
            return self.text[self.pos - size : self.pos]
        return self._received_since(mark)[:size]

    def holds_look_alike(self) -> bool:
        """Whether the ids show a control token in the held text to be merely spelled out."""
        places = range(self.start + 1, self.tell() + 1)
        return self.look_alikes is not None and not self.look_alikes.isdisjoint(places)

    def _received_since(self, mark: int) -> str:
        assert self.log is not None
        if mark < self._log_start:
            return self._first[mark - self._log_start :] + self.log.getvalue()
        self.log.seek(mark - self._log_start)
        return self.log.read()

    # Moving

    def tell(self) -> int:
        """Return a mark for `seek`."""
        return self._reach - self.room - len(self.text) + self.pos

    def seek(self, mark: int) -> None:
        """Go to a mark in the current call. To stay linear, undo only a bounded look ahead."""
        self.pos -= self.tell() - mark
        if self.pos < 0:
            self.text, self.pos = self._received_since(mark), 0
            self.end = len(self.text) + min(self.room, 0)

    @property
    def may_reread(self) -> bool:
        """Whether the stream can afford to undo another look ahead of any length."""
        return self._reread <= self._allowance

    @property
    def should_economize(self) -> bool:
        """Whether so much has been reread that the rest is better kept for where it is needed."""
        return self._reread > self._allowance // 2

    @property
    def _allowance(self) -> int:
        return _FREE_REREADING + _REREADS * max(self._furthest, self.tell())

    def go_back(self, mark: int) -> None:
        """Like `seek`, after a look ahead of any length. Check `may_reread` first."""
        here = self.tell()
        self._furthest, self._reread = max(self._furthest, here), self._reread + here - mark
        self.seek(mark)

    def charge(self, characters: int) -> None:
        """Count other work as so much rereading."""
        self._reread += characters

    @property
    def account(self) -> tuple[int, int]:
        """How far reading has got, and how much has been reread."""
        return self._furthest, self._reread

    @account.setter
    def account(self, account: tuple[int, int]) -> None:
        self._furthest, self._reread = account

    def join(self, fork: "Buffer") -> None:
        """Go to where a fork has got, and take over its account of rereading."""
        self.account = fork.account
        self.seek(fork.tell())

    @property
    def previous(self) -> str:
        """The character before this place, in held text."""
        return self.held(self.tell() - 1)

    def skip(self, text: str) -> None:
        """Step over text that another method has just returned."""
        self.pos += len(text)

    def skip_rest(self) -> None:
        """Step over what is left at the end of the output: at most the beginning of a marker."""
        self.pos = self.end

    def over(self) -> bool:
        """Tell a reader that has run out of text whether it must stop waiting."""
        if self.room < 0:
            raise LimitExceeded("call_size", self.limits.call_size)
        return bool(self.ending)

    def _is_look_alike(self, at: int, marker: str) -> bool:
        assert self.look_alikes is not None
        place = self.tell() - self.pos + at
        return not self.look_alikes.isdisjoint(range(place + 1, place + len(marker) + 1))
