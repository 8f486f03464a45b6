"""Which classes are parsers, and which functions run while they serve."""

import ast
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from callsift.lint._finding import Finding
from callsift.lint._flow import CallSite, Flow, Write
from callsift.lint._project import Module, Project, last_name
from callsift.lint._values import External, Function, Scope, Values

Family: TypeAlias = Literal["callsift", "host"]

_HOSTS = ("vllm", "sglang")
_HOST_BASES = ("ToolParser", "ReasoningParser", "BaseFormatDetector", "BaseReasoningFormatDetector")
_HOST_SUFFIXES = ("Parser", "Detector", "ParserEngine", "ToolAdapter", "ReasoningAdapter")
_NOT_PARSERS = ("ArgumentParser", "DataParser", "ConfigParser")
_AT_DEFINITION = ("__init_subclass__", "__class_getitem__", "__set_name__")


class RequestPath:
    """The functions that parsers reach, each with the shortest chain that leads to it."""

    def __init__(self, project: Project) -> None:
        self.project, self.flow = project, Flow(project)
        self.parsers: dict[Scope, Family] = {}
        self.plugin_modules: list[Module] = []
        """Modules that are checked as a whole, because a callsift parser needs them."""
        self._roots: list[Scope] = []
        self._callers: dict[Scope, Scope | None] = {}

    def definitions(self, module: Module) -> Iterator[Scope]:
        scopes = self.flow.names.scopes
        return scopes.within(scopes.of_module(module))

    def family(self, scope: Scope) -> Family | None:
        """Tell whose parser a class is, from its bases."""
        families: set[Family | None] = set()
        for ancestor in self.flow.names.lineage(scope):
            if ancestor.module.name.partition(".")[0] in _HOSTS:
                if ancestor.name in (*_HOST_BASES, "Parser"):
                    families.add("host")
            for node, values in self.flow.names.bases(ancestor):
                names = [value.name for value in values if isinstance(value, External)]
                families.update(map(_family_of_base, names if values else [last_name(node)]))
        return "callsift" if "callsift" in families else "host" if "host" in families else None

    def add_parser(self, scope: Scope, family: Family) -> None:
        self.parsers[scope] = family
        for ancestor in self.flow.names.lineage(scope):
            for name in ancestor.bindings:
                for value in list(self.flow.names.bound(name, ancestor)):
                    if isinstance(value, Function) and name not in _AT_DEFINITION:
                        self.flow.add(value.scope, scope)
                        self._roots.append(value.scope)

    def add_function(self, scope: Scope) -> None:
        owner = scope.parent if scope.parent and scope.parent.is_class else None
        self.flow.add(scope, owner)
        self._roots.append(scope)

    def trace(self) -> None:
        self.flow.settle()
        self._callers = dict.fromkeys(self._roots)
        pending = deque(self._callers)
        while pending:
            for used in self.flow.uses[caller := pending.popleft()]:
                if used not in self._callers:
                    self._callers[used] = caller
                    pending.append(used)

    def calls(self) -> Iterator[tuple[Scope, CallSite]]:
        return ((f, call) for f in self._callers for call in self.flow.calls[f].values())

    def writes(self) -> Iterator[tuple[Scope, Write]]:
        return ((f, write) for f in self._callers for write in self.flow.writes[f].values())

    def chain(self, function: Scope) -> list[Scope]:
        """The functions from a parser's method down to this one."""
        chain = [function]
        while caller := self._callers[chain[-1]]:
            chain.append(caller)
        return chain[::-1]

    def finding(self, function: Scope, node: ast.expr, code: str, what: str, fix: str) -> Finding:
        chain = self.chain(function)
        via = f" (reached by {' -> '.join(step.name for step in chain)})" if len(chain) > 1 else ""
        return function.module.finding(node, code, f"{what}{via}; {fix}")

    def evaluate(self, node: ast.expr, scope: Scope) -> Values:
        try:
            return self.flow.evaluate(node, scope)
        except RecursionError:
            self.flow.too_deep.add(scope)
            return set()

    def is_callsift(self, scope: Scope) -> bool:
        return self.parsers.get(scope) == "callsift"

    def declared_names(self) -> Iterable[str]:
        """The names and aliases that the parsers spell out."""
        for scope in self.parsers:
            for source in (*scope.bindings.get("name", ()), *scope.bindings.get("aliases", ())):
                for node in ast.walk(source) if isinstance(source, ast.AST) else ():
                    if isinstance(node, ast.Constant) and isinstance(node.value, str):
                        yield node.value


def _family_of_base(dotted: str) -> Family | None:
    package, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if package == "callsift":
        return "callsift" if name.endswith(("Parser", "Fallback")) else None
    if package in _HOSTS and name.endswith(_HOST_SUFFIXES) and not name.endswith(_NOT_PARSERS):
        return "host"
    return "host" if name in _HOST_BASES else None
