"""What an annotation, or a class, says that a value is."""

import ast
import re

from callsift.lint import _tokenizers
from callsift.lint._containers import holding
from callsift.lint._names import Names
from callsift.lint._syntax import last_name, names_in
from callsift.lint._values import Class, External, Instance, Known, Scope, Values

_PLAIN = (
    *("str", "bytes", "bytearray", "bool", "int", "float"),
    *("JSONDecoder", "JSONEncoder", "Codec", "IncrementalDecoder", "Pattern", "shlex"),
)
_TRANSPARENT = ("Optional", "Union", "Annotated", "ClassVar", "Final")
_COLLECTIONS = (
    *("list", "tuple", "set", "dict", "deque", "sequence", "mapping", "iterable", "iterator"),
    *("generator", "queue", "simplequeue", "lifoqueue", "contextvar", "contextmanager"),
)
_SPEAKS_OF_IDS = re.compile(r"vocab|\bids\b|_ids?\b", re.IGNORECASE).search


def annotated(names: Names, annotation: ast.expr | None, scope: Scope) -> Values:
    match annotation:
        case ast.Constant(value=str(text)):
            try:
                return annotated(names, ast.parse(text.strip(), mode="eval").body, scope)
            except (SyntaxError, ValueError, MemoryError):
                return set()
        case ast.BinOp(left=left, right=right):
            return annotated(names, left, scope) | annotated(names, right, scope)
        case ast.Subscript(value=generic, slice=inner):
            members = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            return _of_generic(names, last_name(generic), members, scope)
        case ast.Name() | ast.Attribute():
            return _of_type(names, annotation, scope)
    return set()


def instance(names: Names, scope: Scope) -> Values:
    """An instance of a class of this package, unless that class is a model's tokenizer."""
    assert isinstance(scope.node, ast.ClassDef)
    if any(map(_tokenizers.is_type, (scope.name, *map(last_name, scope.node.bases)))):
        bases = list(names.outside_bases(scope))
        members = {name for base in names.lineage(scope) for name in base.bindings}
        if "get_vocab" in members or any(map(_tokenizers.is_type, bases)):
            return {Known.TOKENIZER}
        if any(base.endswith("Protocol") for base in bases) and members & {"encode", "decode"}:
            return {Known.TOKENIZER}
        if {"encode", "decode"} <= members and _SPEAKS_OF_IDS(scope.module.text_of(scope.node)):
            return {Known.TOKENIZER}
    return {Instance(scope)}


def _of_generic(names: Names, generic: str, members: list[ast.expr], scope: Scope) -> Values:
    if generic in _TRANSPARENT:
        return {value for member in members for value in annotated(names, member, scope)}
    if generic == "Callable":  # one that gives words, and no ids, is a lexer
        result = names_in(members[-1]) if members else set()
        return {Known.OTHER} if "str" in result and len(result) > 1 else set()
    if generic.lower() not in _COLLECTIONS:
        return {Known.OTHER} if generic in _PLAIN else set()
    # Only tokenizers are looked for, since resolving every element's type would parse many files.
    inner = (name for member in members for name in names_in(member))
    holds_one = any(map(_tokenizers.is_type, inner))
    return {Known.CONTAINER} | holding(None, [Known.TOKENIZER] if holds_one else [])


def _of_type(names: Names, node: ast.expr, scope: Scope) -> Values:
    if last_name(node) in _PLAIN:
        return {Known.OTHER}
    values = names.evaluate(node, scope)
    if classes := [value.scope for value in values if isinstance(value, Class)]:
        return {value for found in classes for value in instance(names, found)}
    dotted = [value.name for value in values if isinstance(value, External)] or [last_name(node)]
    if any(map(_tokenizers.is_type, dotted)):
        return {Known.TOKENIZER}
    return {Known.OTHER} if _tokenizers.is_type(last_name(node)) else set()  # as `nltk.Tokenizer`
