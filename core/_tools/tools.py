"""A request's tools, read only when the reply needs them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence

from callsift._tools.names import declared_name
from callsift._tools.schema import ANYTHING, Schema
from callsift._tools.shapes import UnreadableTool, functions_in, label, parameters_of

_SEQUENCES = list, tuple


class Tools:
    """The functions that a request declares, in any of the shapes that `shapes.py` reads."""

    __slots__ = ("_functions", "_given", "_warned", "known")

    def __init__(self, tools: Iterable[object] | None) -> None:
        if not (tools is None or isinstance(tools, _SEQUENCES)):
            if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable):
                raise TypeError(f"tools must be a list of tools, not {type(tools).__name__}")
            tools = list(tools)
        self.known = tools is not None
        self._given: Sequence[object] = tools or ()
        self._functions: dict[str, object] | None = None
        self._warned = False

    @property
    def declared(self) -> Mapping[str, object]:
        """Each function, by its name."""
        if self._functions is None:
            self._functions = self._read()
        return self._functions

    @property
    def may_declare_any(self) -> bool:
        """Tell that without reading them."""
        return bool(self._given)

    def forget(self) -> None:
        """Free the table of functions, which a reply without calls has no more use for."""
        self._functions = None

    def excludes(self, name: str) -> bool:
        return self.known and name not in self.declared

    def will_mend(self, name: str) -> bool:
        """Whether a filter will turn this name into a declared one."""
        return False

    def parameters(self, name: str) -> object:
        """Return the JSON schema of a tool's arguments, or None if it has none that can be read."""
        try:
            return parameters_of(self.declared.get(name))
        except UnreadableTool as error:
            warnings.warn(f"callsift ignores the schema of {name!r}: {error}", stacklevel=1)
            return None

    def schema(self, name: str) -> Schema:
        parameters = self.parameters(name)
        return ANYTHING if parameters is None else Schema([parameters], parameters)

    def _read(self) -> dict[str, object]:
        functions: dict[str, object] = {}
        for position, tool in enumerate(self._given):
            if type(tool) is dict and type(inner := tool.get("function")) is dict:
                if (name := inner.get("name")) and type(name) is str:  # by far the commonest shape
                    functions[name] = inner
                    continue
            for name, function in functions_in(tool):
                if name:
                    functions[name] = function
                elif not self._warned:
                    entry = f"tools[{position}], {label(function)}"
                    warnings.warn(f"callsift ignores {entry}: it names no tool", stacklevel=1)
        self._warned = True
        return functions


class FittingTools(Tools):
    """Other tools, but that a name which will be mended already has its schema, to type values."""

    __slots__ = ("_tools",)

    def __init__(self, tools: Tools) -> None:
        self._tools, self._given, self.known = tools, tools._given, tools.known

    @property
    def declared(self) -> Mapping[str, object]:
        return self._tools.declared

    def forget(self) -> None:
        self._tools.forget()

    def will_mend(self, name: str) -> bool:
        return declared_name(name, self.declared) != name

    def parameters(self, name: str) -> object:
        return self._tools.parameters(declared_name(name, self._tools.declared))


class SharedTools(Tools):
    """The tools of a `Request`, which many outputs may use. Each is read once, and is kept."""

    __slots__ = ("_parameters", "entries")

    def __init__(self, tools: Iterable[object] | None) -> None:
        super().__init__(tools)
        self._given = tuple(self._given)
        self.entries = self._given if self.known else None
        self._functions = self._read()
        self._parameters: dict[str, object] = {}

    def forget(self) -> None:
        """Another output may need them."""

    def parameters(self, name: str) -> object:
        if name in self.declared and name not in self._parameters:
            self._parameters[name] = super().parameters(name)
        return self._parameters.get(name)

    def require(self, chosen: Iterable[str]) -> None:
        if unknown := [name for name in chosen if name not in self.declared]:
            raise ValueError(f"tool_choice names {unknown[0]!r}, which is not one of the tools")
