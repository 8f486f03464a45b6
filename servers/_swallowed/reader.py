"""Putting the text that a back end has swallowed back into its reply, from the logprobs.

What comes out is the stream of a back end that swallows nothing: the unsent text is content of the
last piece. The repair then reads it as it would any other.

A back end whose parser fails cuts the model off, and loses the last token. So the failure becomes a
stop only if the text has a call that neither the lost token nor a later one could change.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from callsift import CallEnd, Content, Parser, Problem, Reasoning
from callsift.servers._swallowed.signs import is_parser_failure, swallowed, usage_in
from callsift.servers._swallowed.tokens import SpelledText
from callsift.servers._swallowed.wires import LogprobsWire, joined_calls
from callsift.servers._wires.chat_decoder import ChatDecoder
from callsift.servers._wires.decoded import RepairOpener
from callsift.servers._wires.endings import Ending, stated_ending, tokens_used
from callsift.servers._wires.shapes import Json

_IS_A_TAG = re.compile(r"[^\w\s]\S{3}").match
_OF_A_LOST_CALL = ("malformed_call", "truncated_call", "limit_exceeded")


class _Read(NamedTuple):
    """What a trial of the repair has given."""

    calls: int
    text_size: int  # of the content and the reasoning
    has_lost_call: bool


class LogprobsReader:
    """Follows one reply. `report` is told of a call that cannot be recovered."""

    def __init__(
        self,
        wire: LogprobsWire,
        parser: Parser,
        open_repair: RepairOpener,
        report: Callable[[Problem], None],
    ) -> None:
        self.wire, self._parser = wire, parser
        self._open_repair, self._report = open_repair, report
        self.spelled = SpelledText(parser)
        self._content: list[str] = []
        self._has_reasoning = False
        self._members: list[Json] = []  # of the back end's calls, since its last content
        self._latest: Json = {}
        self._held: list[Json] = []  # from the piece that ends the reply
        self._used: int | None = None
        self._has_unread_text = False  # which may be a call in a format that is not known
        self.has_ended = False

    @property
    def has_seen_all(self) -> bool:
        """Whether the tokens show that nothing is swallowed, or have shown what."""
        return not (self._has_unread_text or self.spelled.doubt(self._used))

    def feed(self, piece: Json) -> list[Json]:
        if piece.get("error"):
            if self._held or not is_parser_failure(piece):
                return [*self._take_held(), piece]
            return self.recover() or [piece]
        said, passed = self.wire.said(piece), []
        if said.reason or said.logprobs or said.content or said.reasoning or said.calls:
            passed = self._take_held()  # some back ends say `stop` in every chunk
            self._latest = piece
        self.spelled.add(said.logprobs, said.reasoning, said.content)
        self._used = tokens_used(usage_in(piece)) or self._used
        self._has_reasoning |= bool(said.reasoning)
        if said.content:
            self._content.append(said.content)
        if said.content.strip():
            self._members = []
        self._members += said.calls
        asked = self.wire.as_asked(piece)
        if asked is not None:
            (self._held if said.reason or self._held else passed).append(asked)
        self.has_ended = bool(self._held)
        if piece.get("done"):
            passed += self.finish()
        return passed

    def finish(self) -> list[Json]:
        """Return the end of the reply. In chat it has waited for the count of its tokens."""
        held = self._take_held()
        if held:
            ending = stated_ending(self.wire.said(held[0]).reason)
            text = self._swallowed_text(ending, has_failed=False)
            if text:
                held[0] = self.wire.with_more(held[0], text)
        return held

    def recover(self) -> list[Json]:
        """The back end's parser has failed. Return another end for the reply, if there is one."""
        text = self._swallowed_text("stop", has_failed=True)
        if not text:
            return []
        self.has_ended = True
        return [self.wire.with_more(self.wire.last_like(self._latest), text)]

    def _take_held(self) -> list[Json]:
        held, self._held = self._held, []
        return held

    def _swallowed_text(self, ending: Ending, *, has_failed: bool) -> str:
        """Return what is to be added to the content."""
        text = self.spelled.unsent
        if not text.strip():
            return ""
        read = self._read(text, ending)
        missed = read.calls - self._read("", ending).calls - len(joined_calls(self._members))
        if missed <= 0 and (self._members or has_failed):
            if has_failed or (missed == 0 and read.has_lost_call):
                self._report(swallowed("its tokens hold no whole one", text))
            return ""
        if missed <= 0 and not self._has_markup(text):
            self._has_unread_text = True
            return ""
        doubt = self.spelled.doubt(self._used)
        if not doubt and has_failed and not self._is_certain(text, read):
            doubt = "the model was cut off before it was sure to be one"
        if not doubt and self._read(text, ending, self._members).calls != read.calls:
            doubt = "it reads the other calls differently"
        if doubt:
            self._report(swallowed(doubt, text))
            return ""
        return text

    def _has_markup(self, text: str) -> bool:
        """Anything else may be a stop string, as may one marker alone."""
        markers = list(filter(_IS_A_TAG, self._parser.markers))
        return text.strip() not in markers and any(marker in text for marker in markers)

    def _is_certain(self, text: str, read: _Read) -> bool:
        """A call may have had more arguments, and a quote or reasoning might have been closed.

        In a reply that is cut, a call that waits for such a thing becomes text.
        """
        if self._read(text, "unknown").calls != read.calls:
            return False
        return self._read(text, "length", is_answer=True).text_size <= read.text_size

    def _read(
        self, text: str, ending: Ending, members: Sequence[Json] = (), *, is_answer: bool = False
    ) -> _Read:
        """Try the repair of the content with a text after it, and perhaps the back end's calls.

        `is_answer` says that the prompt cannot have opened reasoning.
        """
        repair = self._open_repair(is_trial=True)
        decoder = ChatDecoder(repair.is_whole_name, is_whole=True)
        delta = {
            "content": "".join(self._content) + text,
            "tool_calls": joined_calls(members),
        }
        events = repair.convert([Reasoning("")] if self._has_reasoning or is_answer else [])
        events += repair.convert(decoder.decode(delta))
        events += repair.finish(ending)
        return _Read(
            sum(type(event) is CallEnd for event in events),
            sum(len(event.text) for event in events if isinstance(event, Content | Reasoning)),
            any(type(event) is Problem and event.code in _OF_A_LOST_CALL for event in events),
        )
