"""Following code that runs before any request, for what it leaves to the parsers.

Such code is never judged. It matters because it fills variables and assigns methods:

    def configure(tokenizer):            AcmeParser.count = count_tokens
        global _shared
        _shared = tokenizer

A package has too much of it to follow it all, so it is looked for where there is a reason.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from callsift.lint import _containers, _tokenizers
from callsift.lint._facts import CallSite
from callsift.lint._flow import Flow
from callsift.lint._module import Module
from callsift.lint._parsers import is_named_as_parser
from callsift.lint._search import mentioning
from callsift.lint._syntax import assignments, last_name, names_in, parameters
from callsift.lint._values import External, Known, Scope, State, Values

_CALLERS_FOLLOWED = 3  # from the function that fills a variable, to the one that has the tokenizer
_WORD = re.compile(r"\w+")
_MAY_PATCH = re.compile(r"setattr|\b(?!self\b)\w+\.\w+ *= ").search


class SetUp:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._searched: set[tuple[Module, str]] = set()

    def follow_changes_to(self, parsers: Collection[Scope], modules: Iterable[Module]) -> None:
        """Follow what decorates, patches or builds a parser class."""
        own, homes = {parser.name for parser in parsers}, {parser.module for parser in parsers}
        for module in modules:
            top = self._flow.names.scopes.of_module(module)
            for node, function in self._pieces(module):
                text = module.text_of(node)
                words = set(_WORD.findall(text))
                if not (words & own or any(map(is_named_as_parser, words))):
                    continue
                is_at_top = function is None and not isinstance(node, ast.Assign | ast.AnnAssign)
                builds = module in homes and words & own and "tokeniz" in text.lower()
                if is_at_top or builds or (_MAY_PATCH(text) and _patches(node, own)):
                    self._follow(node, function, top)
        for parser in parsers:
            if parser.parent and parser.parent.parent is None and parser.decorators:
                assert isinstance(parser.node, ast.ClassDef)
                self._flow.add_statement(parser.node, parser.parent)

    def follow_writers(self, calls: Iterable[CallSite]) -> bool:
        """Follow what fills a shared variable on which a call depends. Tell if there was one."""
        variables = {(v.owner, v.name) for call in calls for v in _unexplained(call)}
        count = len(self._searched)
        for owner, name in variables:
            for ancestor in self._flow.names.lineage(owner) if owner.is_class else [owner]:
                if name in ancestor.bindings:
                    owners = {ancestor.name, owner.name, "cls", "type"} if owner.is_class else set()
                    fills = partial(_fills, name=name, owners=owners)
                    self._follow_mentions(ancestor.module, name, fills, _CALLERS_FOLLOWED)
        return len(self._searched) > count

    def _follow_mentions(
        self, home: Module, name: str, is_wanted: Callable[[ast.AST], bool], levels: int
    ) -> None:
        if (home, name) in self._searched:
            return
        self._searched.add((home, name))
        for module in mentioning(self._flow.names.project, home, name):
            top = self._flow.names.scopes.of_module(module)
            for node, function in self._pieces(module):
                if name in module.text_of(node) and is_wanted(node):
                    self._follow(node, function, top)
                    if function and levels and (called_as := _called_as(function)):
                        self._follow_mentions(
                            module, called_as, partial(_names, name=called_as), levels - 1
                        )

    def _pieces(self, module: Module) -> Iterator[tuple[ast.stmt, Scope | None]]:
        """Yield a module's plain statements, and its functions and methods with their scopes."""
        scopes = self._flow.names.scopes
        for node in module.tree.body:
            is_definition = isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
            if not (is_definition or isinstance(node, ast.Import | ast.ImportFrom)):
                yield node, None
        for scope in scopes.within(scopes.of_module(module)):
            if scope.is_function and isinstance(scope.node, ast.stmt):
                yield scope.node, scope

    def _follow(self, node: ast.stmt, function: Scope | None, top: Scope) -> None:
        if function is None:
            self._flow.add_statement(node, top)
        else:
            owner = function.parent
            self._flow.add(function, owner if owner and owner.is_class else None)


def _unexplained(call: CallSite) -> list[State]:
    """Return the variables that would make a call a finding, if they held a tokenizer."""
    name, shared = last_name(call.node.func), _variables(call.callee)
    if call.is_followed or Known.TOKENIZER in call.receiver or Known.OTHER in call.callee:
        return []
    if not isinstance(call.node.func, ast.Attribute):  # `_decode(ids)`, `_READERS[key](ids)`
        found = shared
    elif _tokenizers.is_method(name):  # `_shared.decode(ids)`
        is_text = name in ("encode", "decode") and _tokenizers.has_codec_arguments(call.node)
        found = [] if is_text else shared
    else:  # `self.read(ids)`, `state.read(ids)`
        found = [variable for variable in shared if variable.name == name]
    dotted = [name, *(value.name for value in call.callee if isinstance(value, External))]
    if any(map(_tokenizers.uses_its_argument, dotted)) and name not in ("encode", "decode"):
        found += [variable for values in call.arguments for variable in _variables(values)]
    return found


def _variables(values: Values) -> list[State]:
    return [value for value in values if isinstance(value, State) and value.name]


def _patches(node: ast.AST, parsers: Collection[str]) -> bool:
    """Whether code assigns to an attribute of what is named as a parser class."""
    owners = (t.value for t, _ in assignments(node) if isinstance(t, ast.Attribute))
    loops = (one for one in ast.walk(node) if isinstance(one, ast.For))
    listed = {last_name(loop.target): names_in(loop.iter) for loop in loops}
    names = {n for owner in map(last_name, owners) for n in (owner, *listed.get(owner, ()))}
    return any(name in parsers or is_named_as_parser(name) for name in names)


def _names(node: ast.AST, name: str) -> bool:
    return name in names_in(node)


def _fills(node: ast.AST, name: str, owners: set[str]) -> bool:
    """Whether code writes to a variable. A class's is reached through one of its `owners`."""
    places = [target for target, _ in assignments(node)]
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            if call.func.attr in (*_containers.STORES, *_containers.MERGES):
                places.append(call.func.value)
    return any(name in one and (not owners or one & owners) for one in map(names_in, places))


def _called_as(function: Scope) -> str:
    """Return the name by which others give a function its arguments, if it takes any."""
    node, owner = function.node, function.parent
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    if owner and owner.is_class and node.name == "__init__":
        return owner.name
    return node.name if parameters(node) else ""
