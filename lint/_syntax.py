"""Small questions about syntax trees."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from typing import TypeAlias

FunctionNode: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def last_name(node: ast.AST) -> str:
    """The last identifier of `a` or of `a.b.c`."""
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


@cache
def words_of(name: str) -> frozenset[str]:
    """`encode_as_ids` and `EncodeAsIds` both have "encode", "as" and "ids"."""
    return frozenset(word.lower() for word in _WORD.findall(name))


def names_in(tree: ast.AST) -> set[str]:
    """All the variables, attributes and strings that a piece of code mentions."""
    nodes = list(ast.walk(tree))
    texts = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    return {*map(last_name, nodes), *texts} - {""}


def parameters(node: FunctionNode) -> list[ast.arg]:
    given = node.args
    variadic = [parameter for parameter in (given.vararg, given.kwarg) if parameter]
    return [*given.posonlyargs, *given.args, *given.kwonlyargs, *variadic]


def positional_names(node: FunctionNode) -> list[str]:
    return [parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)]


def statements(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """Yield a body's statements, through its blocks but not into its definitions."""
    pending: list[ast.AST] = list(reversed(body))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, ast.ClassDef | FunctionNode):
            for block in ("finalbody", "orelse", "handlers", "cases", "body"):
                pending += reversed(getattr(node, block, ()))


def pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Match the sides of `a, b = x, y`. Any other assignment is one pair."""
    sequences = ast.Tuple | ast.List
    if isinstance(target, sequences) and isinstance(value, sequences):
        if len(target.elts) == len(value.elts):
            for inner_target, inner_value in zip(target.elts, value.elts, strict=True):
                yield from pairs(inner_target, inner_value)
            return
    yield target, value


def assignments(tree: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield each target with its value. `setattr(a, "b", c)` counts as `a.b = c`."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign():
                for target in node.targets:
                    yield from pairs(target, node.value)
            case ast.AnnAssign() | ast.NamedExpr() if node.value:
                yield node.target, node.value
            case ast.Call(args=[owner, name, value]) if (
                last_name(node.func).strip("_") == "setattr"
            ):
                attribute = str(name.value) if isinstance(name, ast.Constant) else ""
                yield ast.Attribute(owner, attribute, ast.Store()), value
