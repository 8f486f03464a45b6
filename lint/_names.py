"""Looking up names and attributes, across scopes, base classes and imports."""

import ast
from collections.abc import Callable, Iterator

from callsift.lint import _tokenizers
from callsift.lint._project import Module, Project, last_name
from callsift.lint._scopes import Scopes
from callsift.lint._values import (
    Class,
    External,
    Function,
    FunctionNode,
    Import,
    Instance,
    Known,
    Scope,
    Values,
)

_PLAIN_TYPES = ("str", "bytes", "bytearray", "bool", "int", "JSONDecoder", "JSONEncoder", "Codec")


class Names:
    """Resolves what modules and classes bind, lazily."""

    def __init__(self, project: Project, evaluate: Callable[[ast.expr, Scope], Values]) -> None:
        self.project, self.scopes, self._evaluate = project, Scopes(), evaluate
        self._bound: dict[tuple[Scope, str], Values] = {}
        self.reads: dict[int, tuple[Values, int]] = {}
        self._lineages: dict[Scope, list[Scope]] = {}

    def read(self, values: Values) -> Values:
        """Note that the code being followed depends on a set which may still grow."""
        if id(values) not in self.reads:
            self.reads[id(values)] = values, len(values)
        return values

    def refresh(self) -> None:
        """Evaluate the calls in module and class bodies again, as more may have flowed since."""
        for (scope, name), values in list(self._bound.items()):
            for source in scope.bindings.get(name, ()):
                if isinstance(getattr(source, "value", source), ast.Call) or isinstance(
                    source, ast.Call
                ):
                    values |= self._source(source, scope)

    def lookup(self, name: str, scope: Scope) -> Values:
        outer: Scope | None = scope
        while outer is not None:
            if outer.is_function:
                if name in outer.bindings or name in outer.variables:
                    flowed = self.read(outer.variables[name])
                    return flowed | self.bound(name, outer) if outer.bindings.get(name) else flowed
            elif outer is scope or not outer.is_class:
                if name in outer.bindings or (outer.star_imports and self.bound(name, outer)):
                    return self.bound(name, outer)
            outer = outer.parent
        return set() if _tokenizers.names_one(name) else {External(name)}

    def bound(self, name: str, scope: Scope) -> Values:
        """What definitions, imports and assignments in the body of `scope` make of a name."""
        if (values := self._bound.get((scope, name))) is None:
            self._bound[scope, name] = values = set()  # a cycle sees what is known so far
            for source in scope.bindings.get(name, ()):
                values |= self._source(source, scope)
            for star in scope.star_imports if name not in scope.bindings else ():
                if module := self.project.resolve(scope.module, star.module, star.level):
                    values |= self.bound(name, self.scopes.of_module(module))
                elif name.endswith(("Parser", "Detector")):
                    values.add(External(f"{star.module}.{name}"))
        return self.read(values)

    def of_module(self, module: Module, name: str) -> Values:
        scope = self.scopes.of_module(module)
        if values := self.bound(name, scope):
            return values
        inner = self.project.submodule(module, name)
        return {inner} if inner else set()

    def bases(self, scope: Scope) -> Iterator[tuple[ast.expr, Values]]:
        assert isinstance(scope.node, ast.ClassDef)
        assert scope.parent is not None
        for base in scope.node.bases:
            plain = base.value if isinstance(base, ast.Subscript) else base
            yield plain, self._evaluate(plain, scope.parent)

    def lineage(self, scope: Scope) -> list[Scope]:
        """A class and those of its bases that are in its own package."""
        if scope not in self._lineages:
            self._lineages[scope] = lineage = [scope]
            for _, values in self.bases(scope):
                for base in [value.scope for value in values if isinstance(value, Class)]:
                    lineage += [s for s in self.lineage(base) if s not in lineage]
        return self._lineages[scope]

    def annotated(self, annotation: ast.expr | None, scope: Scope) -> Values:
        """What an annotation says that a value is."""
        match annotation:
            case ast.Constant(value=str(text)):
                try:
                    return self.annotated(ast.parse(text.strip(), mode="eval").body, scope)
                except (SyntaxError, ValueError, MemoryError):
                    return set()
            case ast.BinOp(left=left, right=right):
                return self.annotated(left, scope) | self.annotated(right, scope)
            case ast.Subscript(value=generic, slice=inner):
                if last_name(generic) not in (
                    "Optional",
                    "Union",
                    "Annotated",
                    "ClassVar",
                    "Final",
                ):
                    return set()
                members = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                return {value for member in members for value in self.annotated(member, scope)}
            case ast.Name() | ast.Attribute():
                return self._of_type(annotation, scope)
        return set()

    def instance(self, scope: Scope) -> Values:
        """An instance of a class of this package, unless that class is a tokenizer."""
        if _tokenizers.is_type(scope.name):
            members = {name for base in self.lineage(scope) for name in base.bindings}
            foreign = any(
                not values or Class not in map(type, values) for _, values in self.bases(scope)
            )
            if foreign or "get_vocab" in members or {"encode", "decode"} <= members:
                return {Known.TOKENIZER}
        return {Instance(scope)}

    def _of_type(self, node: ast.expr, scope: Scope) -> Values:
        if last_name(node) in _PLAIN_TYPES:
            return {Known.OTHER}
        values = self._evaluate(node, scope)
        if classes := [value.scope for value in values if isinstance(value, Class)]:
            return {value for found in classes for value in self.instance(found)}
        names = [last_name(node), *(v.name for v in values if isinstance(v, External))]
        is_tokenizer = any(_tokenizers.is_type(name.rpartition(".")[2]) for name in names)
        return {Known.TOKENIZER} if is_tokenizer else set()

    def _source(self, source: ast.AST | Import, scope: Scope) -> Values:
        match source:
            case Import():
                return self._imported(source, scope.module)
            case ast.ClassDef():
                return {Class(self.scopes.of(source, scope))}
            case ast.AnnAssign():
                assigned = self._evaluate(source.value, scope) if source.value else set()
                return self.annotated(source.annotation, scope) | assigned
            case ast.expr():
                return self._evaluate(source, scope)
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
                return values or {External(f"{module.name}.{source.name}")}
        if source.name and (inner := self.project.resolve(importer, dotted, source.level)):
            return {inner}
        return {External(dotted)}
