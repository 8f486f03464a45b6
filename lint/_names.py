"""Looking up names, across scopes, base classes and imports."""

import ast
from collections.abc import Callable, Iterator
from typing import TypeAlias

from callsift.lint import _tokenizers
from callsift.lint._module import Module
from callsift.lint._project import Project
from callsift.lint._scopes import Scopes
from callsift.lint._syntax import FunctionNode, last_name
from callsift.lint._values import (
    Class,
    External,
    Function,
    Import,
    Scope,
    State,
    Values,
    Variable,
    known,
)

Evaluate: TypeAlias = Callable[[ast.expr, Scope], Values]
Reads: TypeAlias = list[tuple[Values, int]]
"""The sets that some code read, each with its size at the time."""


def has_grown(reads: Reads) -> bool:
    return any(len(values) != size for values, size in reads)


class Names:
    """Resolves what modules and classes bind, lazily."""

    def __init__(self, project: Project, evaluate: Evaluate, annotated: Evaluate) -> None:
        self.project, self.scopes = project, Scopes()
        self.evaluate, self._annotated = evaluate, annotated
        self._bound: dict[tuple[Scope, str], Variable] = {}
        self._bound_from: dict[tuple[Scope, str], Reads] = {}
        self._reads: dict[int, tuple[Values, int]] = {}
        self._lineages: dict[Scope, list[Scope]] = {}

    def read(self, values: Values) -> Values:
        """Note that the code being followed depends on a set which may still grow."""
        if id(values) not in self._reads:
            self._reads[id(values)] = values, len(values)
        return values

    def reads_of(self, follow: Callable[[], None]) -> Reads:
        outer, self._reads = self._reads, {}
        try:
            follow()
            return list(self._reads.values())
        finally:
            self._reads = outer

    def refresh(self) -> bool:
        """Evaluate again each name that depends on a set which has grown. Tell if there was one."""
        stale = [key for key, reads in self._bound_from.items() if has_grown(reads)]
        for scope, name in stale:
            self._evaluate_sources(name, scope)
        return bool(stale)

    def home(self, name: str, scope: Scope) -> Scope | None:
        """Return the scope whose variable `name` is, as seen from `scope`."""
        outer: Scope | None = scope
        while outer is not None:
            if outer.is_function:
                is_bound = name in outer.bindings or name in outer.variables
                if is_bound and name not in outer.outer_names:
                    return outer
            elif outer is scope or not outer.is_class:
                if name in outer.bindings or (outer.star_imports and self.bound(name, outer)):
                    return outer
            outer = outer.parent
        return None

    def lookup(self, name: str, scope: Scope) -> Values:
        if (home := self.home(name, scope)) is None:
            return set() if _tokenizers.names_one(name) else {External(name)}
        if not home.is_function:
            return self.bound(name, home)
        flowed = self.read(home.variables[name])
        return flowed | self.bound(name, home) if home.bindings.get(name) else flowed

    def bound(self, name: str, scope: Scope) -> Variable:
        """What definitions, imports and assignments in the body of `scope` make of a name."""
        if (values := self._bound.get((scope, name))) is None:
            self._bound[scope, name] = values = Variable()  # a cycle sees what is known so far
            sources = scope.bindings.get(name)
            if scope.parent is None and sources is not None and is_variable(sources):
                values.add(State(scope, True, name))
            self._evaluate_sources(name, scope)
        self.read(values)
        return values

    def of_module(self, module: Module, name: str) -> Values:
        scope = self.scopes.of_module(module)
        if values := self.bound(name, scope):
            return values
        inner = self.project.submodule(module, name)
        return {inner} if inner else set()

    def key(self, node: ast.expr, scope: Scope) -> str | int | None:
        """Return the string or the number that a literal, or a module's constant, holds."""
        if isinstance(node, ast.Name):
            sources = self.scopes.of_module(scope.module).bindings.get(node.id, [])
            node = next((s for s in sources if isinstance(s, ast.Constant)), node)
        is_key = isinstance(node, ast.Constant) and isinstance(node.value, str | int)
        return getattr(node, "value", None) if is_key else None

    def bases(self, scope: Scope) -> Iterator[tuple[ast.expr, Values]]:
        assert isinstance(scope.node, ast.ClassDef)
        assert scope.parent is not None
        for base in scope.node.bases:
            plain = base.value if isinstance(base, ast.Subscript) else base
            yield plain, known(self.evaluate(plain, scope.parent))

    def lineage(self, scope: Scope) -> list[Scope]:
        """A class and those of its bases that are in its own package."""
        if scope not in self._lineages:
            self._lineages[scope] = lineage = [scope]
            for _, values in self.bases(scope):
                for base in [value.scope for value in values if isinstance(value, Class)]:
                    lineage += [s for s in self.lineage(base) if s not in lineage]
        return self._lineages[scope]

    def outside_bases(self, scope: Scope) -> Iterator[str]:
        """Yield the dotted names of a class's ancestors in other packages."""
        for ancestor in self.lineage(scope):
            for node, values in self.bases(ancestor):
                names = [value.name for value in values if isinstance(value, External)]
                yield from names if values else [last_name(node)]

    def _evaluate_sources(self, name: str, scope: Scope) -> None:
        values = self._bound[scope, name]

        def follow() -> None:
            for source in scope.bindings.get(name, ()):
                values.receive(self._source(source, scope))
            for star in scope.star_imports if name not in scope.bindings else ():
                if module := self.project.resolve(scope.module, star.module, star.level):
                    values.receive(self.bound(name, self.scopes.of_module(module)))
                elif name.endswith(("Parser", "Detector")):
                    values.add(External(f"{star.module}.{name}"))

        self._bound_from[scope, name] = []  # if it is too deep to follow, it is not tried again
        self._bound_from[scope, name] = self.reads_of(follow)

    def _source(self, source: ast.AST | Import, scope: Scope) -> Values:
        match source:
            case Import():
                return self._imported(source, scope.module)
            case ast.ClassDef():
                return {Class(self.scopes.of(source, scope))}
            case ast.AnnAssign():
                assigned = self.evaluate(source.value, scope) if source.value else set()
                return self._annotated(source.annotation, scope) | assigned
            case ast.expr():
                return self.evaluate(source, scope)
        assert isinstance(source, FunctionNode)
        return {Function(self.scopes.of(source, scope))}

    def _imported(self, source: Import, importer: Module) -> Values:
        dotted = ".".join(filter(None, (source.module, source.name)))
        if module := self.project.resolve(importer, source.module, source.level):
            if not source.name:
                return {module}
            scope = self.scopes.of_module(module)
            if (values := self.of_module(module, source.name)) or source.name in scope.bindings:
                # A class that a call made is known only by the name under which it is imported.
                by_name = External(f"{module.name}.{source.name}")
                return values if known(values) else values | {by_name}
        if source.name and (inner := self.project.resolve(importer, dotted, source.level)):
            return {inner}
        return {External(dotted)}


def is_variable(sources: list[ast.AST | Import]) -> bool:
    """Whether a name is bound by assignment, as opposed to a definition or an import."""
    return not any(isinstance(one, Import | ast.ClassDef | FunctionNode) for one in sources)
