"""Which names each module, class and function binds."""

import ast
import re
from collections.abc import Iterator

from callsift.lint._module import Module
from callsift.lint._syntax import FunctionNode, pairs, parameters, statements
from callsift.lint._values import Import, Scope

_GLOBAL = re.compile(r"global (\w+(?:, *\w+)*) *(?:[#;].*)?$", re.MULTILINE)
_NAME = re.compile(r"\w+")


class Scopes:
    """Makes the scope of each definition once."""

    def __init__(self) -> None:
        self._scopes: dict[ast.AST, Scope] = {}

    def of_module(self, module: Module) -> Scope:
        return self._scopes.get(module.tree) or self._make(Scope(module, module.tree, None))

    def of(self, node: ast.ClassDef | FunctionNode, parent: Scope) -> Scope:
        return self._scopes.get(node) or self._make(Scope(parent.module, node, parent))

    def within(self, scope: Scope) -> Iterator[Scope]:
        """Yield every class and function that is defined inside `scope`, at any depth."""
        for bound in scope.bindings.values():
            for node in bound:
                if isinstance(node, ast.ClassDef | FunctionNode):
                    yield (inner := self.of(node, scope))
                    yield from self.within(inner)

    def functions_at(self, module: Module, line: int) -> Iterator[Scope]:
        """Yield the functions and lambdas whose code begins on a line, decorators included."""
        top = self.of_module(module)
        for outer in (top, *self.within(top)):
            pending = list(ast.iter_child_nodes(outer.node))
            while pending:
                node = pending.pop()
                if isinstance(node, FunctionNode):
                    if [*getattr(node, "decorator_list", ()), node][0].lineno == line:
                        yield self.of(node, outer)
                elif not isinstance(node, ast.ClassDef):
                    pending += ast.iter_child_nodes(node)

    def _make(self, scope: Scope) -> Scope:
        self._scopes[scope.node] = scope
        if isinstance(scope.node, FunctionNode):
            for parameter in parameters(scope.node):
                scope.bindings[parameter.arg] = []
        if not isinstance(scope.node, ast.Lambda):
            for statement in statements(scope.node.body):
                _bind(statement, scope)
        if scope.parent is None:  # a function may be the first to bind a global
            for name in _NAME.findall(" ".join(_GLOBAL.findall(scope.module.source))):
                scope.bindings.setdefault(name, [])
        return scope


def _bind(node: ast.AST, scope: Scope) -> None:
    def add(name: str, source: ast.AST | Import) -> None:
        scope.bindings.setdefault(name, []).append(source)

    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            add(node.name, node)
        case ast.Import():
            for alias in node.names:
                top = alias.name.partition(".")[0]
                add(alias.asname or top, Import(alias.name if alias.asname else top))
        case ast.ImportFrom():
            for alias in node.names:
                source = Import(node.module or "", node.level, alias.name)
                if alias.name == "*":
                    scope.star_imports.append(source)
                else:
                    add(alias.asname or alias.name, source)
        case ast.Assign() if not scope.is_function:
            for target in node.targets:
                for name, value in pairs(target, node.value):
                    if isinstance(name, ast.Name):
                        add(name.id, value)
        case ast.AnnAssign(target=ast.Name(id=name)) if not scope.is_function:
            add(name, node)
        case ast.With() if not scope.is_function:
            for item in node.items:
                if isinstance(item.optional_vars, ast.Name):
                    add(item.optional_vars.id, item.context_expr)
        case ast.For(target=ast.Name(id=name)) if not scope.is_function:
            add(name, ast.Subscript(node.iter, ast.Constant(None)))  # any of its elements
        case ast.Global() | ast.Nonlocal():
            scope.outer_names.update(node.names)
