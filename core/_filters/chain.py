"""The filters of one output, in their order: the choice, then the schemas.

To call them for each token is slow. So a stream asks `must_see` about a piece of a call's
arguments, and may send it past them. It then shows it to them later, with `follow`.
"""

import re
from typing import get_args

from callsift._events import Event
from callsift._filters.choice import ChoiceFilter
from callsift._filters.mender import Watch
from callsift._filters.schemas import SchemaFilter, Schemas
from callsift._limits import Limits
from callsift._request import Request
from callsift._text.json_text import INSIDE_A_STRING

_SCHEMAS = get_args(Schemas)
_MORE_OF_A_STRING = re.compile(INSIDE_A_STRING, re.DOTALL).match
_ONLY_INTEGERS_AND_PUNCTUATION = re.compile(r"[-0-9\s,:{}\[\]]*+").fullmatch
_NONE, _END_OF_STRING, _QUOTES_AND_FRACTIONS, _ALL = Watch


class Filters:
    """With `applies_choice`, the calls that the request rules out are refused."""

    __slots__ = ("_is_escaped", "_watch", "choice", "schemas", "seen")

    def __init__(
        self,
        request: Request,
        schemas: Schemas,
        limits: Limits,
        *,
        applies_choice: bool,
        holds_calls: bool,
    ) -> None:
        check_schemas(schemas)
        mends = schemas == "fit" and request.stored != "prompt"  # which may have other schemas
        self.choice: ChoiceFilter | None = None
        self.schemas: SchemaFilter | None = None
        if applies_choice:
            self.choice = ChoiceFilter(request, limits, mends_names=mends)
        if schemas != "ignore":
            self.schemas = SchemaFilter(request.toolset, mends=mends, holds_calls=holds_calls)
        self.seen: int | None = None  # characters of the arguments of a call that is streaming
        self._watch = _NONE
        self._is_escaped = False  # a piece that went past them has ended in a backslash

    def convert(self, events: list[Event]) -> list[Event]:
        self.seen = None
        if self.choice:
            events = self.choice.convert(events)
        if self.schemas:
            events = self.schemas.convert(events)
        return events

    def watch_call(self, seen: int) -> None:
        """Note that a call is streaming, and that so much of it has been converted."""
        self.seen, self._is_escaped = seen, False
        if self.choice and self.choice.changes_pieces:
            self._watch = _ALL
        elif self.schemas:
            self._watch = self.schemas.watch
        else:
            self._watch = _NONE

    def must_see(self, text: str) -> bool:
        """Whether they might change or hold the next piece of that call."""
        watch = self._watch
        if watch is _END_OF_STRING:
            return (self._is_escaped or '"' in text or "\\" in text) and self._ends_string(text)
        if watch is _QUOTES_AND_FRACTIONS:
            return not _ONLY_INTEGERS_AND_PUNCTUATION(text)
        return watch is _ALL

    def _ends_string(self, text: str) -> bool:
        start = 1 if self._is_escaped else 0
        end = _MORE_OF_A_STRING(text, start).end()  # type: ignore[union-attr]
        self._is_escaped = text.startswith("\\", end)
        return text.startswith('"', end)

    def follow(self, text: str) -> None:
        self.seen = (self.seen or 0) + len(text)
        if text and self.schemas:
            self.schemas.follow(text)


def check_schemas(schemas: object) -> None:
    if schemas not in _SCHEMAS:
        raise ValueError(f"schemas must be one of {_SCHEMAS}, not {schemas!r}")
