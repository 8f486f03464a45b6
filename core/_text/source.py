"""The text of one stream, as readers see it.

A reader is a generator that takes text through `yield from source.method(...)`. Each method waits
until its answer is certain, so a reader cannot tell how the text was cut into deltas. Asked whether
`</call>` comes next, `peek` says nothing at `</ca`. It answers at `</call>`, or at `</cat`.

Waking a stack of generators for each token is slow. So a method that waits may yield a *fast path*,
which the stream tries on the next delta first. In the middle of a string, for example, the fast
path takes any delta that has no quote in it, and the reader sleeps on.
"""

import re
from collections.abc import Callable, Generator
from typing import TypeAlias, TypeVar

import regex

from callsift._limits import Limits
from callsift._text.buffer import Buffer
from callsift._text.faults import LimitExceeded, Malformed, Truncated, Unreadable
from callsift._text.markers import Markers
from callsift._text.patterns import PatternRunner

T = TypeVar("T")

FastPath: TypeAlias = Callable[[str], str | None]
"""Offered by a waiting reader: given the next delta, returns the text that the reader would write
for it, or None, having changed nothing, to have the reader woken."""

Reading: TypeAlias = Generator[FastPath | None, None, T]

# Returned in place of a marker at the end of the output.
STOP = "(the model ended its turn)"
CUT = "(the output was cut off)"
ENDS = (STOP, CUT)

_SPACE = " \t\r\n"
_NOT_SPACE = re.compile(r"[^ \t\r\n]").search


def _only_space(delta: str) -> str | None:
    return None if delta.strip(_SPACE) else ""


class Source(Buffer):
    """A cursor over a stream's text, with the methods that wait for more of it."""

    __slots__ = ("_stop_tokens", "_undecided", "bulk_failed_at", "is_fork", "patterns")

    def __init__(self, limits: Limits, stop_tokens: Markers) -> None:
        Buffer.__init__(self, limits)
        self._stop_tokens = stop_tokens
        self._undecided = stop_tokens  # the markers that the unread text may be the start of
        self.is_fork = False
        self.bulk_failed_at = -1  # how much had come when the C decoder last refused a value
        self.patterns = PatternRunner()

    def fork(self) -> "Source":
        """Return a cursor at this place that has no text yet, for a dry run."""
        fork = Source(self.limits, self._stop_tokens)
        fork.room -= self.tell()
        fork.account = self.account
        fork.patterns, fork.is_fork = self.patterns, True
        return fork

    def try_fast_path(self, fast_path: FastPath | None, delta: str) -> str | None:
        """Offer a delta of held text to a fast path. Return what to write, or None to `push` it."""
        if fast_path is None or self.log is None or not delta or len(delta) > self.room:
            return None
        written = fast_path(delta)
        if written is not None:
            self.room -= len(delta)
            self.log.write(delta)
        return written

    def rewind_to(self, markers: Markers) -> bool:
        """Go back to the first of `markers` that begins in the held text, if there is one."""
        here = self.tell()
        self.seek(self.start)
        size = here - self.start
        at, _ = self._find(markers, min(self.end, self.pos + size))
        # A marker that reading stopped inside is found again by whoever reads on from its start.
        found, self.pos = at - self.pos < size, at
        return found

    # Reading

    def scan(
        self, markers: Markers, write: Callable[[str], object], fast_path: FastPath | None = None
    ) -> Reading[str]:
        """Pass text to `write` up to the next marker, and return that marker, STOP or CUT."""
        return self.scan_counting(markers, write, fast_path, None)

    def scan_counting(
        self,
        markers: Markers,
        write: Callable[[str], object],
        fast_path: FastPath | None,
        counting: Callable[[], Markers] | None,
    ) -> Reading[str]:
        """Like `scan`. `counting` gives those markers that count after the text so far."""
        while True:
            if self.pos < self.end:
                at, marker = self._find(markers, self.end)
            else:
                at, marker = (self.end, "")
            if at > self.pos:
                text, self.pos = self.text[self.pos : at], at
                write(text)
            if counting and at < self.end and self._standing(counting()) == "":
                self.pos += 1
                write(self.text[at])
                continue
            if marker:
                return marker
            if self.room >= 0 and not self.ending:
                if at < self.end:
                    yield self._await(markers)
                else:
                    self.value_ends_with = markers.first
                    yield fast_path
            elif self.over() and at == self.end:
                return self.ending
            else:
                self.pos += 1
                write(self.text[at])

    def until(
        self, markers: Markers, limit: int, *, strict: bool = False
    ) -> Reading[tuple[str, str]]:
        """Return the text before the next marker, and the marker: empty after `limit` of text."""
        text = ""

        def collect(delta: str) -> str | None:
            nonlocal text
            if not markers.firsts.isdisjoint(delta) and (
                delta in markers or markers.touches(delta)
            ):
                return None
            if len(text) + len(delta) > limit:
                return None
            text += delta
            return ""

        while True:
            pos = self.pos
            if pos < self.end:
                last = pos + limit - len(text)
                window = last + markers.longest + 1
                at, marker = self._find(markers, self.end if self.end < window else window)
                self.pos = at if at < last else last
                text += self.text[pos : self.pos]
                if at > last and strict:
                    raise LimitExceeded("header_size", self.limits.header_size)
                if at > last or marker:
                    return text, "" if at > last else marker
            if (self.ending or self.room < 0) and self.over():
                return text, self.ending
            yield collect if self.pos == self.end else self._await(markers)

    def header(self, markers: Markers, used: int = 0) -> Reading[tuple[str, str]]:
        """Like `until`, for a name, key or header, of whose limit `used` is already spent."""
        if used > self.limits.header_size:
            raise LimitExceeded("header_size", self.limits.header_size)
        return self.until(markers, self.limits.header_size - used, strict=True)

    def word(self, markers: Markers) -> Reading[tuple[str, str]]:
        """Like `until`, for a value, which may be as long as the call."""
        text, marker = yield from self.until(markers, self.limits.header_size)
        if marker:
            return text, marker
        pieces = [text]
        marker = yield from self.scan(markers, pieces.append)
        return "".join(pieces), marker

    def peek(self, markers: Markers) -> Reading[str]:
        """Return the marker that stands here, STOP or CUT, or the empty string for other text."""
        while (marker := self._standing(markers)) is None:
            yield self._await(markers)
        return marker

    def skip_space(self) -> Reading[str]:
        """Step over whitespace. Return the next character, or the empty string at the end."""
        while True:
            if self.pos < self.end:
                char = self.text[self.pos]
                if char not in _SPACE:
                    return char
                found = _NOT_SPACE(self.text, self.pos, self.end)
                if found:
                    self.pos = found.start()
                    return found[0]
                self.pos = self.end
            if (self.ending or self.room < 0) and self.over():
                return ""
            yield _only_space

    def follow(self, markers: Markers) -> Reading[str]:
        """Step over whitespace, then `peek`. A stop token that ends the output counts as STOP."""
        while True:
            if self.pos < self.end and self.text[self.pos] in _SPACE:
                found = _NOT_SPACE(self.text, self.pos, self.end)
                self.pos = found.start() if found else self.end
            marker = self._standing(markers)
            if marker:
                return marker
            if marker is not None:
                break
            self._undecided = markers
            yield self._space_or_spell_on
        if self.text[self.pos] in self._stop_tokens.firsts:
            mark = self.tell()
            for _ in range(2):  # an end of turn, then perhaps an end of text
                token = yield from self.peek(self._stop_tokens)
                if token not in self._stop_tokens:
                    break
                self.skip(token)
                if not (yield from self.skip_space()):
                    self.may_be_cut = False
                    return STOP
            self.seek(mark)
        return ""

    def ahead(self, size: int) -> Reading[str]:
        """Return the next `size` characters, or fewer at the end, without stepping over them."""
        while self.end - self.pos < size and not self.over():
            yield None
        return self.text[self.pos : min(self.pos + size, self.end)]

    def sees(self, pattern: regex.Pattern[str]) -> Reading[bool]:
        """Tell whether the text from here on fits `pattern`, as far as a header can reach."""
        while True:
            reach = self.pos + self.limits.header_size
            found = pattern.match(self.text, self.pos, min(self.end, reach), partial=True)
            if found is None or not found.partial or self.end >= reach or self.over():
                return found is not None
            yield None

    def match(self, pattern: regex.Pattern[str]) -> Reading[str]:
        """Like `sees`, but return the text that fits, and only if all of it is there."""
        yield from self.sees(pattern)
        reach = min(self.end, self.pos + self.limits.header_size)
        found = pattern.match(self.text, self.pos, reach)
        if not found:
            return ""
        return found[0]

    def take(self, most: int) -> Reading[str]:
        """Step over as much text as is at hand, up to `most`. Return it, or nothing at the end."""
        yield from self.ahead(1)
        text = self.text[self.pos : min(self.pos + most, self.end)]
        self.skip(text)
        return text

    def pass_space(self, write: Callable[[str], object]) -> Reading[str]:
        """Like `skip_space`, passing the whitespace to `write`."""
        while (char := (yield from self.ahead(1))) and char in _SPACE:
            found = _NOT_SPACE(self.text, self.pos, self.end)
            space = self.text[self.pos : found.start() if found else self.end]
            self.skip(space)
            write(space)
        return char

    def nest(self, depth: int) -> None:
        """Refuse a container that lies too deep."""
        if depth > self.limits.depth:
            raise LimitExceeded("depth", self.limits.depth)

    def fault(self, expected: str, found: str = "") -> Unreadable:
        """Return the error to raise when `expected` does not come next."""
        if found in ENDS or (self.ending and self.pos == self.end):
            return Truncated()
        return Malformed(f"expected {expected}")

    def _await(self, markers: Markers) -> FastPath | None:
        """Offer to take deltas for as long as they only go on spelling a marker."""
        self._undecided = markers
        if self.log is None:
            return None
        return self._spell_on

    def _spell_on(self, delta: str) -> str | None:
        text = self.text[self.pos :] + delta
        if text not in self._undecided.prefixes:
            return None
        self.text, self.pos, self.end = text, 0, len(text)
        return ""

    def _space_or_spell_on(self, delta: str) -> str | None:
        if self.pos == self.end and delta[0] in _SPACE:
            return _only_space(delta)
        return self._spell_on(delta)

    def _standing(self, markers: Markers) -> str | None:
        """Like `peek`, but None while more text could change the answer."""
        pos, end = self.pos, self.end
        if pos >= end:
            if (self.ending or self.room < 0) and self.over():
                return self.ending
            return None
        if self.text[pos] not in markers.firsts:
            return ""
        reach = pos + markers.longest
        if reach > end:
            reach = end
        here = self.text[pos:reach]
        undecided = here in markers.prefixes
        if undecided and not self.over():
            return None
        if here in markers:
            marker = here
        else:
            marker = markers.at(self.text, pos, end)
        if marker:
            if self.look_alikes and self._is_look_alike(pos, marker):
                return ""
            return marker
        if undecided:
            return self.ending
        return ""

    def _find(self, markers: Markers, end: int) -> tuple[int, str]:
        start = self.pos
        while True:
            at, marker = markers.find(self.text, start, end)
            if self.ending and not marker and self.room >= 0:
                marker = markers.at(self.text, at, end)  # no longer one can come now
            if not (marker and self.look_alikes and self._is_look_alike(at, marker)):
                return at, marker
            start = at + 1
