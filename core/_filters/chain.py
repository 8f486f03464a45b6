"""The filters of one output, in their order: the choice, then the schemas."""

from typing import get_args

from callsift._events import Event
from callsift._filters.choice import ChoiceFilter
from callsift._filters.schemas import SchemaFilter, Schemas
from callsift._limits import Limits
from callsift._request import Request
from callsift._tools.tools import Tools

_SCHEMAS = get_args(Schemas)


class Filters:
    """`request` is given if its choice may refuse a call."""

    __slots__ = ("choice", "schemas", "seen")

    def __init__(
        self, tools: Tools, request: Request | None, schemas: Schemas, limits: Limits
    ) -> None:
        check_schemas(schemas)
        mends = schemas == "fit"
        self.choice = ChoiceFilter(request, limits, mends_names=mends) if request else None
        self.schemas = None if schemas == "ignore" else SchemaFilter(tools, mends=mends)
        self.seen: int | None = None  # characters of the arguments of a call that is streaming

    def convert(self, events: list[Event]) -> list[Event]:
        if self.choice:
            events = self.choice.convert(events)
        return self.schemas.convert(events) if self.schemas else events

    # A stream may send a piece of a call's arguments past the filters, and show it to them later.

    @property
    def watched(self) -> str | None:
        """Which pieces need them at once: "" for all, a quote for those that begin a string."""
        if self.choice and self.choice.changes_pieces:
            return ""
        return self.schemas.watched if self.schemas else None

    def follow(self, text: str) -> None:
        self.seen = (self.seen or 0) + len(text)
        if text and self.schemas:
            self.schemas.follow(text)


def check_schemas(schemas: object) -> None:
    if schemas not in _SCHEMAS:
        raise ValueError(f"schemas must be one of {_SCHEMAS}, not {schemas!r}")
