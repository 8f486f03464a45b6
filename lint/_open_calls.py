"""Where other files can change what is found in one file.

`source.decode(ids)` is a finding if some parser passes a tokenizer as `source`, so those who use
its function must be read. A usual parser has no such call, and is judged in a fraction of the time.
"""

import ast

from callsift.lint import _tokenizers
from callsift.lint._finding import Finding
from callsift.lint._flow import library
from callsift.lint._module import Module
from callsift.lint._names import Names, is_variable
from callsift.lint._syntax import last_name
from callsift.lint._values import Scope


def open_definitions(names: Names, module: Module, findings: list[Finding]) -> set[str]:
    """Return the names of a module's functions and classes whose users have a say."""
    top = names.scopes.of_module(module)
    if names.project.texts_with(b"callsift", module):
        return set(top.bindings)  # all that a callsift plugin imports is held to further rules
    found = {finding.line for finding in findings if finding.path == module.shown}
    return {
        scope.name.partition(".")[0]
        for scope in names.scopes.within(top)
        if scope.is_function and _has_open_call(names, scope, found)
    }


def _has_open_call(names: Names, function: Scope, found_lines: set[int]) -> bool:
    for node in ast.walk(function.node):
        if isinstance(node, ast.expr) and node.lineno not in found_lines:
            if last_name(node) in _tokenizers.SETTINGS or _is_open(names, node, function):
                return True
    return False


def _is_open(names: Names, call: ast.expr, function: Scope) -> bool:
    if not isinstance(call, ast.Call):
        return False
    name = last_name(call.func)
    if name in ("encode", "decode") and _tokenizers.has_codec_arguments(call):
        return False
    if name in (*library.RUNNERS, *library.MAPPERS):
        return any(_is_variable(names, argument, function) for argument in call.args[:1])
    if name == "compile":
        return not function.name.endswith(".__init__")
    if _is_variable(names, call.func, function):
        return True
    is_own = isinstance(call.func, ast.Attribute) and last_name(call.func.value) == "self"
    is_suspect = _tokenizers.is_method(name) or _tokenizers.uses_its_argument(name)
    return not is_own and (is_suspect or _tokenizers.always_uses_one(name))


def _is_variable(names: Names, node: ast.expr, function: Scope) -> bool:
    """Whether what this names may have come from elsewhere, unlike a function or a method."""
    match node:
        case ast.Name(id=name):
            home = names.home(name, function)
            stored = (n for n in ast.walk(function.node) if isinstance(n, ast.Name))
            is_local = any(n.id == name and isinstance(n.ctx, ast.Store) for n in stored)
            return is_local or bool(home and is_variable(home.bindings.get(name, [])))
        case ast.Attribute(value=ast.Name(id="self")) if (
            function.parent and function.parent.is_class
        ):
            bases = names.lineage(function.parent)
            return all(is_variable(base.bindings.get(node.attr, [])) for base in bases)
        case ast.Subscript(value=ast.Name(id="list" | "dict" | "set" | "tuple")):
            return False  # a type, as in `list[str]()`
    return isinstance(node, ast.Subscript | ast.Call)
