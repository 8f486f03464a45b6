"""Which names each module, class and function binds."""

import ast
from collections.abc import Iterator

from callsift.lint._project import Module
from callsift.lint._values import FunctionNode, Import, Scope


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

    def _make(self, scope: Scope) -> Scope:
        self._scopes[scope.node] = scope
        if isinstance(scope.node, FunctionNode):
            for parameter in parameters(scope.node):
                scope.bindings[parameter.arg] = []
        if not isinstance(scope.node, ast.Lambda):
            for statement in _statements(scope.node.body):
                _bind(statement, scope)
        return scope


def parameters(node: FunctionNode) -> list[ast.arg]:
    given = node.args
    variadic = [parameter for parameter in (given.vararg, given.kwarg) if parameter]
    return [*given.posonlyargs, *given.args, *given.kwonlyargs, *variadic]


def _statements(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """Yield a body's statements, through its blocks but not into its definitions."""
    pending: list[ast.AST] = list(reversed(body))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, ast.ClassDef | FunctionNode):
            for block in ("finalbody", "orelse", "handlers", "cases", "body"):
                pending += reversed(getattr(node, block, ()))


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


def pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Match the sides of `a, b = x, y`. Any other assignment is one pair."""
    sequences = ast.Tuple | ast.List
    if isinstance(target, sequences) and isinstance(value, sequences):
        if len(target.elts) == len(value.elts):
            for inner_target, inner_value in zip(target.elts, value.elts, strict=True):
                yield from pairs(inner_target, inner_value)
            return
    yield target, value
