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

    __slots__ = ("choice", "schemas")

    def __init__(
        self, tools: Tools, request: Request | None, schemas: Schemas, limits: Limits
    ) -> None:
        check_schemas(schemas)
        mends = schemas == "fit"
        self.choice = ChoiceFilter(request, limits, mends_names=mends) if request else None
        self.schemas = None if schemas == "ignore" else SchemaFilter(tools, mends=mends)

    def convert(self, events: list[Event]) -> list[Event]:
        if self.choice:
            events = self.choice.convert(events)
        return self.schemas.convert(events) if self.schemas else events

    # A stream may send a piece of a call's arguments past the filters, and show it to them later.

    @property
    def watched(self) -> str | None:
        """What a piece must hold for it to need them at once: "" for any, and None for none."""
        if self.choice and self.choice.changes_pieces:
            return ""
        return self.schemas.watched if self.schemas else None

    def follow(self, text: str) -> None:
        if self.schemas:
            self.schemas.follow(text)


def check_schemas(schemas: object) -> None:
    if schemas not in _SCHEMAS:
        raise ValueError(f"schemas must be one of {_SCHEMAS}, not {schemas!r}")
