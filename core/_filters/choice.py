"""Keeping back the calls that a request's choice rules out.

With one call allowed, the events of two become those of the first, and a problem:

    CallStart(0) ... CallEnd(0)  CallStart(1) ... CallEnd(1)  Finish
    CallStart(0) ... CallEnd(0)  Problem("refused_call")      Finish
"""

from dataclasses import replace

from callsift._events import (
    CallAbort,
    CallArguments,
    CallEnd,
    CallStart,
    Content,
    Event,
    Finish,
    Problem,
)
from callsift._limits import Limits
from callsift._output.keeping import CallText
from callsift._request import Request
from callsift._text.json_text import quote


class ChoiceFilter:
    """Follows one output's events. The calls that pass are numbered from 0 again."""

    def __init__(self, request: Request, limits: Limits, *, mends_names: bool) -> None:
        self._request, self._mends_names = request, mends_names
        self._passed: list[int] = []  # the indexes that those calls came with
        self._refusal = ""  # why the open call is kept back, if it is
        self._pieces: list[str] = []  # of that call, as JSON
        self._written = ""  # the latest call as the model wrote it, if that is known
        self._has_call = self._has_content = False
        self._all_written: list[str] = []  # which is the content, if the reply has nothing else
        self._room = limits.call_size

    @property
    def changes_pieces(self) -> bool:
        """Whether the open call is kept back, or has another index now."""
        is_renumbered = not self._passed or self._passed[-1] != len(self._passed) - 1
        return bool(self._refusal) or is_renumbered

    def original_index(self, index: int, held: tuple[int, str] | None) -> int:
        """Return the index that a call came with, or -1. `held` is the next one, with its name."""
        if held and index == len(self._passed) and not self._reason_to_refuse(held[1]):
            return held[0]
        if 0 <= index < len(self._passed):
            return self._passed[index]
        return -1

    def convert(self, events: list[Event]) -> list[Event]:
        kept: list[Event] = []
        for event in events:
            if isinstance(event, CallStart | CallArguments | CallEnd | CallAbort):
                kept += self._review(event)
            elif isinstance(event, CallText):
                self._note(event)
            elif isinstance(event, Finish):
                kept += self._finish(event)
            else:
                self._has_content |= isinstance(event, Content) and not event.text.isspace()
                kept.append(event)
        return kept

    def _review(self, event: CallStart | CallArguments | CallEnd | CallAbort) -> list[Event]:
        if isinstance(event, CallStart):
            self._refusal = self._reason_to_refuse(event.name)
            self._pieces = [f'{{"name": {quote(event.name)}, "arguments": ']
            if not self._refusal:
                self._passed += [event.index]
        if self._refusal and isinstance(event, CallArguments):
            self._pieces.append(event.text)
        written = self._written
        if isinstance(event, CallEnd):
            self._has_call, self._written = self._has_call or not self._refusal, ""
        if not self._refusal:
            index = len(self._passed) - 1
            return [event if event.index == index else replace(event, index=index)]
        if isinstance(event, CallEnd):  # one that is aborted has a problem of its own
            return [Problem("refused_call", self._refusal, written or "".join(self._pieces) + "}")]
        return []

    def _reason_to_refuse(self, name: str) -> str:
        if self._mends_names:  # as the next filter will
            name = self._request.toolset.mended(name)
        if not self._request.allows(name):
            return "tool_choice does not allow this tool"
        is_one_too_many = self._has_call and self._request.is_single
        if is_one_too_many:
            return "the request allows only one call"
        return ""

    def _note(self, written: CallText) -> None:
        if not written.is_framing:
            self._written = written.text
        self._room -= len(written.text)
        if self._room >= 0 and not (self._has_call or self._has_content):
            self._all_written.append(written.text)

    def _finish(self, finish: Finish) -> list[Event]:
        if self._has_call:
            return [finish]
        if finish.reason == "tool_calls":
            finish = Finish("stop")
        text = "".join(self._all_written).strip()
        is_left_empty = self._refusal and text and not self._has_content
        if is_left_empty:
            return [Content(text), finish]
        return [finish]
