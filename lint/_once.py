"""Recognising a value that is made once and kept, although the code for it is on the request path.

if self._pattern is None:                   def __init__(self):
    self._pattern = re.compile("a+")            self._pattern = re.compile("a+")
"""

import ast
from collections.abc import Iterator

from callsift.lint._request_path import RequestPath
from callsift.lint._syntax import assignments, last_name, names_in
from callsift.lint._values import Class, Function, Scope

_CACHES = {"cache", "lru_cache", "cached_property", "cached"}
_CONSTRUCTORS = (".__init__", ".__post_init__", ".__new__")
_MOST_CALLERS = 4


def is_made_once(path: RequestPath, function: Scope, node: ast.expr) -> bool:
    """Whether the value of `node` is kept for as long as its parser lives, or longer."""
    return _is_once(path, function, node, _MOST_CALLERS, is_kept=False)


def is_lazy(function: Scope, node: ast.expr) -> bool:
    """Whether `node` is part of an assignment to a lasting place, which a test of it guards."""
    if not (places := _places(function, node)):
        return False
    for target, value in assignments(function.node):
        is_flag = isinstance(value, ast.Constant) and value.value is True  # `self._ready = True`
        if (is_flag and _lasts(function, target)) or names_in(value) & places:
            places.add(_name(target))  # or a local, as in `found = _CACHE.get(key)`
    return any(names_in(test) & places for test in _guards(function.node, node))


def _is_once(
    path: RequestPath, function: Scope, node: ast.expr, levels: int, is_kept: bool
) -> bool:
    if _runs_once(path, function, node):
        return True
    is_kept = is_kept or bool(_places(function, node))
    if function.name.endswith(_CONSTRUCTORS) and len(path.chain(function)) == 1:
        return is_kept
    called = function.parent if function.name.endswith(_CONSTRUCTORS) else function
    sites = [
        (caller, call.node)
        for caller, call in (path.calls() if levels else ())
        if any(
            isinstance(value, Function | Class) and value.scope is called for value in call.callee
        )
    ]
    if not (is_kept or _is_returned(function, node)):
        return bool(sites) and all(_runs_once(path, *site) for site in sites)
    return bool(sites) and all(_is_once(path, *site, levels - 1, is_kept) for site in sites)


def _runs_once(path: RequestPath, function: Scope, node: ast.expr) -> bool:
    """A callsift parser is built once, at load. A host builds one for each request."""
    is_loading = function.name.endswith(_CONSTRUCTORS) and path.is_callsift(function.parent)
    return is_loading or bool(function.decorators & _CACHES) or is_lazy(function, node)


def _is_returned(function: Scope, node: ast.expr) -> bool:
    locals_ = {last_name(t) for t, value in assignments(function.node) if _holds(value, node)}
    results = [one.value for one in ast.walk(function.node) if isinstance(one, ast.Return)]
    return any(one and (_holds(one, node) or last_name(one) in locals_ - {""}) for one in results)


def _places(function: Scope, node: ast.expr) -> set[str]:
    """Return the names of the lasting places that keep the value, directly or through a local."""
    pairs = list(assignments(function.node))
    targets = [
        t for t, value in pairs if _holds(value, node) or t is node or _is_setter(node, value)
    ]
    locals_ = {t.id for t in targets if isinstance(t, ast.Name)}
    targets += [target for target, value in pairs if last_name(value) in locals_]
    return {_name(target) for target in targets if _lasts(function, target)}


def _holds(value: ast.expr, node: ast.expr) -> bool:
    """Whether `node` is the value or a part of it. In `re.compile(a).match(b)` it is neither."""
    if isinstance(value, ast.Attribute) or value is node:
        return value is node
    parts = value.args if isinstance(value, ast.Call) else ast.iter_child_nodes(value)
    return any(_holds(part, node) for part in parts if isinstance(part, ast.expr))


def _is_setter(node: ast.expr, value: ast.expr) -> bool:
    return isinstance(node, ast.Call) and node.args[-1:] == [value]


def _lasts(function: Scope, target: ast.expr) -> bool:
    return not isinstance(target, ast.Name) or target.id in function.outer_names


def _name(target: ast.expr) -> str:
    return _name(target.value) if isinstance(target, ast.Subscript) else last_name(target)


def _guards(function: ast.AST, node: ast.expr) -> Iterator[ast.AST]:
    """Yield the tests that decide whether `node` runs."""
    for outer in ast.walk(function):
        match outer:
            case ast.If(body=[*_, ast.Return()]) if outer.lineno < node.lineno:
                yield outer.test
            case ast.If() | ast.IfExp() if node in ast.walk(outer):
                yield outer.test
            case ast.BoolOp() if node in ast.walk(outer):
                yield outer.values[0]
            case ast.Try() if any(node in ast.walk(handler) for handler in outer.handlers):
                yield from outer.body
