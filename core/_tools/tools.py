"""A request's tools, read only when the reply needs them."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from callsift._schema.model import SchemaModel, model_of
from callsift._schema.schema import ANYTHING, Schema
from callsift._tools.identity import DEFAULT_NAMESPACE, Identity, by_name, full_names
from callsift._tools.names import resembling
from callsift._tools.shapes import (
    UnreadableTool,
    field_of,
    functions_in,
    has_unlisted_members,
    label,
    parameters_of,
    strictness_of,
)


class Tools:
    """The functions that a request declares, in any of the shapes that `shapes.py` reads.

    A tool in a namespace is there under several names. Threads may share this. At worst, two of
    them both read the entries.
    """

    __slots__ = ("_functions", "_identities", "_models", "entries", "known", "may_lack_some")

    _identities: dict[str, Identity]  # by each name, once the entries have been read

    def __init__(self, tools: Iterable[object] | None) -> None:
        self.entries: tuple[object, ...] | None
        if type(tools) is list:
            self.entries = tuple(tools)
        else:
            self.entries = _entries_of(tools)
        self.known = self.entries is not None
        self.may_lack_some = False  # of those that the model was shown
        self._functions: dict[str, object] | None = None
        self._models: dict[str, SchemaModel | None] = {}  # of those that have been asked for

    @property
    def declared(self) -> Mapping[str, object]:
        """Each function, by its name."""
        if self._functions is None:
            self._functions = self._read()
        return self._functions

    def excludes(self, name: str) -> bool:
        return self.known and name not in self.declared

    @property
    def is_complete(self) -> bool:
        """Whether a name that is not declared is sure to be no tool's."""
        if self.entries is None or self.may_lack_some:
            return False
        return not any(map(has_unlisted_members, self.entries))

    def identity(self, name: str) -> Identity:
        """Return the tool that a name stands for. One that is not declared is a plain function."""
        if name in self.declared and name in self._identities:
            return self._identities[name]
        return Identity(name)

    def name_for(self, name: str, namespace: str | None) -> str:
        """Return one word for a call whose wire has the namespace apart."""
        if not (namespace and self.declared):
            return name
        names = full_names(name, namespace)
        for full_name in names:
            if self.identity(full_name)[:2] == (name, namespace):
                return full_name
        # OpenAI gives a function that was loaded later a namespace of its own name.
        if namespace in (DEFAULT_NAMESPACE, name) and self.identity(name).namespace is None:
            return name
        return names[0]

    def mended(self, name: str) -> str:
        """Return the name of the one tool that a slightly wrong name resembles, or else itself."""
        if name in self.declared or not self.is_complete:
            return name
        shared = {one.name for one in self._identities.values()} - self.declared.keys()
        matches = resembling(name, [*self.declared, *shared])
        if len(set(map(self.identity, matches))) != 1 or matches[0] in shared:
            return name
        return matches[0]

    def usual_name(self, name: str) -> str:
        """Return the same word for each name of one tool, and for each that would be mended."""
        tool = self.identity(self.mended(name))
        return self.name_for(tool.name, tool.namespace)

    def will_mend(self, name: str) -> bool:
        """Whether a filter will turn this name into a declared one."""
        return False

    def parameters(self, name: str) -> object:
        """Return a tool's JSON schema as it was given, or None if it has none that can be read."""
        try:
            return parameters_of(self.declared[name])
        except UnreadableTool as error:
            warnings.warn(f"callsift ignores the schema of {name!r}: {error}", stacklevel=1)
            return None

    def model(self, name: str) -> SchemaModel | None:
        """Return None for a tool that is not declared, or has no schema."""
        if name not in self._models:
            if name not in self.declared:
                return None
            parameters = self.parameters(name)
            if parameters is None:
                self._models[name] = None
            else:
                self._models[name] = model_of(name, parameters)
        return self._models[name]

    def schema(self, name: str) -> Schema:
        model = self.model(name)
        if model is None:
            return ANYTHING
        return model.for_readers

    def as_json(self) -> list[dict[str, Any]] | None:
        """Return plain entries that read the same, or None if the tools are unknown."""
        if self.entries is None:
            return None
        plain: dict[Identity, dict[str, Any]] = {}
        for name, function in self.declared.items():
            tool = self.identity(name)
            if tool in plain:  # under another of its names
                continue
            if tool.kind == "custom":
                plain[tool] = {"type": "custom", "name": tool.name}
            else:
                schema, strict = self.parameters(name), strictness_of(function)
                plain[tool] = {"name": tool.name, "parameters": schema, "strict": strict}
            if tool.namespace:
                plain[tool] = {"type": "function", "namespace": tool.namespace} | plain[tool]
        toolsets = filter(has_unlisted_members, self.entries)
        return [*plain.values(), *({"type": field_of(one, "type")} for one in toolsets)]

    def require(self, chosen: Iterable[str]) -> None:
        unknown = [name for name in chosen if name not in self.declared]
        if unknown:
            raise ValueError(f"tool_choice names {unknown[0]!r}, which is not one of the tools")

    def _read(self) -> dict[str, object]:
        entries: Any = self.entries or ()
        functions: dict[str, object]
        try:  # chat's dicts are by far the commonest shape
            functions = {tool["function"]["name"]: tool["function"] for tool in entries}
            if "".join(functions) and "" not in functions:  # which raises unless each is a string
                self._identities = {}
                return functions
        except (KeyError, TypeError):
            pass
        latest: dict[object, tuple[Identity, object]] = {}  # a tool may be declared again
        for position, tool in enumerate(entries):
            for identity, function in functions_in(tool):
                if identity.name:
                    latest[identity.namespace, identity.name] = identity, function
                else:
                    entry = f"tools[{position}], {label(function)}"
                    warnings.warn(f"callsift ignores {entry}: it names no tool", stacklevel=1)
        described = dict(latest.values())
        self._identities = by_name(described)
        return {name: described[identity] for name, identity in self._identities.items()}


class FittingTools(Tools):
    """Other tools, but that a name which will be mended already has its schema, to type values."""

    __slots__ = ("_tools",)

    def __init__(self, tools: Tools) -> None:
        self._tools, self.entries, self.known = tools, tools.entries, tools.known

    @property
    def declared(self) -> Mapping[str, object]:
        return self._tools.declared

    def will_mend(self, name: str) -> bool:
        return self._tools.mended(name) != name

    def model(self, name: str) -> SchemaModel | None:
        return self._tools.model(self._tools.mended(name))


def _entries_of(tools: object) -> tuple[object, ...] | None:
    if tools is None:
        return None
    if isinstance(tools, Iterable) and not isinstance(tools, str | bytes | Mapping):
        return tuple(tools)
    if tools or isinstance(tools, str | bytes | Mapping):
        raise TypeError(f"tools must be a list of tools, not {type(tools).__name__}")
    return None  # as for a client's `NOT_GIVEN`, which is false
