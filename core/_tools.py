"""A request's tools, read only when a call needs them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from callsift._schema import ANYTHING, Schema


class Tools:
    """Tools in the chat or Responses shape, as dicts or as objects."""

    __slots__ = ("_functions", "_given", "known")

    def __init__(self, tools: Iterable[object] | None) -> None:
        if not (tools is None or isinstance(tools, list | tuple)):
            if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable):
                raise TypeError(f"tools must be a list of tools, not {type(tools).__name__}")
            tools = list(tools)
        self.known = tools is not None
        self._given = tools or ()
        self._functions: dict[str, object] | None = None

    @property
    def declared(self) -> Mapping[str, object]:
        """Each function, by its name."""
        if self._functions is None:
            self._functions = dict(_functions(self._given))
        return self._functions

    def excludes(self, name: str) -> bool:
        return self.known and name not in self.declared

    def schema(self, name: str) -> Schema:
        function = self.declared.get(name)
        parameters = _field(function, "parameters") or _field(function, "input_schema")
        return ANYTHING if parameters is None else Schema([parameters], parameters)


def _functions(tools: Iterable[object]) -> Iterator[tuple[str, object]]:
    for tool in tools:
        function = _field(tool, "function") or tool
        # Hosted tools, such as web search, have no name and are never called as functions.
        if isinstance(name := _field(function, "name"), str):
            yield name, function


def _field(record: object, name: str) -> Any:
    if type(record) is dict or isinstance(record, Mapping):
        return record.get(name)
    return getattr(record, name, None)
