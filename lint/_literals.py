"""Which strings an expression can be, if the source spells them all out."""

import ast
from collections.abc import Iterator

from callsift.lint._module import Module
from callsift.lint._request_path import RequestPath
from callsift.lint._syntax import FunctionNode, assignments, last_name, parameters
from callsift.lint._values import Class, Import, Instance, Scope, known

_MOST_STEPS = 6  # from a name to its string; `a = b` and `b = a` would go on for ever

Source = tuple[ast.AST | Import | None, Scope]


def literals(path: RequestPath, node: ast.expr, scope: Scope) -> set[str]:
    """Return all that it can be, in any subclass, or nothing if that is not certain."""
    found: set[str] = set()
    sources: list[Source] = [(node, scope)]
    for _ in range(_MOST_STEPS):
        earlier: list[Source] = []
        for source, where in sources:
            if isinstance(source, ast.Constant) and isinstance(source.value, str):
                found.add(source.value)
            elif more := list(_origins(path, source, where)):
                earlier += more
            else:
                return set()
        if not (sources := earlier):
            return found
    return set()


def attribute_sources(cls: Scope, name: str, path: RequestPath) -> Iterator[Source]:
    """Yield what a class's body and its methods assign to an attribute."""
    yield from ((source, cls) for source in cls.bindings.get(name, ()))
    for method in path.names.scopes.within(cls):
        if method.is_function and isinstance(method.node, ast.stmt):
            if f".{name}" in method.module.text_of(method.node):
                yield from _assigned(method, name, ast.Attribute)


def _origins(path: RequestPath, source: ast.AST | Import | None, scope: Scope) -> Iterator[Source]:
    match source:
        case ast.AnnAssign():
            yield source.value, scope
        case ast.FunctionDef() if "property" in "".join(map(last_name, source.decorator_list)):
            getter = path.names.scopes.of(source, scope)
            returns = (one for one in ast.walk(source) if isinstance(one, ast.Return))
            yield from ((one.value, getter) for one in returns)
        case Import():
            if module := path.project.resolve(scope.module, source.module, source.level):
                yield from _variable(path, source.name, path.names.scopes.of_module(module))
        case ast.Name() if home := path.names.home(source.id, scope):
            yield from _variable(path, source.id, home)
        case ast.Attribute():
            for owner in known(path.evaluate(source.value, scope)):
                if isinstance(owner, Instance | Class):
                    bases = path.names.lineage(owner.scope)
                    found = [
                        s for base in bases for s in attribute_sources(base, source.attr, path)
                    ]
                    yield from found or [(None, scope)]
                elif isinstance(owner, Module):
                    yield from _variable(path, source.attr, path.names.scopes.of_module(owner))
                else:
                    yield None, scope


def _variable(path: RequestPath, name: str, home: Scope) -> Iterator[Source]:
    if isinstance(home.node, FunctionNode):
        if any(parameter.arg == name for parameter in parameters(home.node)):
            yield None, home
        yield from _assigned(home, name, ast.Name)
        return
    sources = home.bindings.get(name, [])
    yield from ((source, home) for source in sources or (None,))
    if home.parent is None and len(list(_stores(home, name, ast.Name))) > len(sources):
        yield None, home  # it is changed later, as by `+=` or `global`


def _assigned(function: Scope, name: str, kind: type[ast.expr]) -> Iterator[Source]:
    """Yield the value of each assignment, and None for any other binding, such as a loop's."""
    values = dict(assignments(function.node))
    return ((values.get(target), function) for target in _stores(function, name, kind))


def _stores(scope: Scope, name: str, kind: type[ast.expr]) -> Iterator[ast.expr]:
    for node in ast.walk(scope.node):
        if isinstance(node, kind) and last_name(node) == name:
            if isinstance(getattr(node, "ctx", None), ast.Store):
                yield node
