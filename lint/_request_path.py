"""Which functions run while parsers serve."""

import ast
from collections import deque
from collections.abc import Iterable, Iterator

from callsift.lint import _tokenizers
from callsift.lint._facts import Arguments, CallSite, Write
from callsift.lint._finding import Finding
from callsift.lint._flow import Flow
from callsift.lint._module import Module
from callsift.lint._parsers import (
    PARSING_FUNCTIONS,
    Declared,
    Family,
    drives,
    family_of,
    family_of_base,
)
from callsift.lint._project import Project
from callsift.lint._set_up import SetUp
from callsift.lint._syntax import FunctionNode, positional_names
from callsift.lint._values import Class, External, Function, Known, Scope, Values

_AT_DEFINITION = ("__init_subclass__", "__class_getitem__", "__set_name__")
# SGLang's hooks that take the tokenizer as their first argument. In vLLM, `__init__` does.
_GIVEN_THE_TOKENIZER = (
    "get_think_end_token_ids",
    "get_think_end_lookahead_id",
    "get_self_opened_think_start_token_ids",
)


class RequestPath:
    """The functions that parsers reach, each with the shortest chain that leads to it."""

    def __init__(self, project: Project, declared: Declared) -> None:
        self.project, self.flow, self._declared = project, Flow(project), declared
        self.names, self.facts = self.flow.names, self.flow.facts
        self.parsers: dict[Scope, Family] = {}
        self.parsing_functions: set[Scope] = set()
        self.plugin_modules: list[Module] = []
        """Modules that are checked as a whole, because a callsift parser needs them."""
        self._modules: list[Module] = []
        self._roots: dict[Scope, Scope | None] = {}  # each with the parser that it serves
        self._callers: dict[Scope, Scope | None] = {}

    def definitions(self, module: Module) -> Iterator[Scope]:
        """Return a module's classes and functions. What else it does to a parser counts too."""
        self._modules.append(module)
        return self.names.scopes.within(self.names.scopes.of_module(module))

    def add_module(self, module: Module, *, all_functions: bool = False) -> None:
        try:
            definitions = list(self.definitions(module))
            functions = [scope for scope in definitions if scope.is_function]
            for scope in definitions:
                if scope.is_class and (family := family_of(self.names, scope, self._declared)):
                    self.add_parser(scope, family)
                    for function in (one for one in functions if drives(one, scope)):
                        self.add_function(function, scope, is_static=True)
            top = self.names.scopes.of_module(module)
            for function in functions:
                if function.parent is top and function.name in PARSING_FUNCTIONS:
                    self.parsing_functions.add(function)
                    self.add_function(function, None)
            for function in functions if all_functions else ():
                owner = function.parent
                self.add_function(function, owner if owner and owner.is_class else None)
        except RecursionError:
            self.facts.too_deep.add(self.names.scopes.of_module(module))

    def add_parser(self, scope: Scope, family: Family) -> None:
        self.parsers[scope] = family
        methods: dict[str, Scope] = {}
        for ancestor in self.names.lineage(scope):
            for name in [name for name in ancestor.bindings if name not in _AT_DEFINITION]:
                for value in list(self.names.bound(name, ancestor)):
                    if isinstance(value, Function):
                        self.add_function(value.scope, scope, is_static=value.is_static)
                        methods.setdefault(name, value.scope)
        constructors = ("__new__", "__init__") if family == "vllm" else ()
        for name in (*_GIVEN_THE_TOKENIZER, *constructors):
            if name in methods and _may_take_tokenizer_first(methods[name]):
                self.flow.give(Function(methods[name], 1), Arguments([{Known.TOKENIZER}]))

    def add_function(
        self, function: Scope, owner: Scope | None, *, is_static: bool = False
    ) -> None:
        self.flow.add(function, None if is_static else owner)
        if self._roots.get(function) is None or function.parent is owner:
            self._roots[function] = owner

    def trace(self) -> None:
        """Find the path. What the code shows comes first, and names decide only what is left."""
        set_up = SetUp(self.flow)
        set_up.follow_changes_to(self.parsers, dict.fromkeys(self._modules))
        self._settle(set_up)
        self.flow.trust_names()
        self._settle(set_up)

    def calls(self) -> Iterator[tuple[Scope, CallSite]]:
        return ((f, call) for f in self._callers for call in self.facts.calls[f].values())

    def writes(self) -> Iterator[tuple[Scope, Write]]:
        return ((f, write) for f in self._callers for write in self.facts.writes[f].values())

    def chain(self, function: Scope) -> list[Scope]:
        """The functions from a parser's method down to this one."""
        chain = [function]
        while caller := self._callers[chain[-1]]:
            chain.append(caller)
        return chain[::-1]

    def parser_of(self, function: Scope) -> Scope | None:
        """The class from whose method the chain to this function starts."""
        return self._roots[self.chain(function)[0]]

    def is_callsift(self, scope: Scope | None) -> bool:
        return scope is not None and self.parsers.get(scope) == "callsift"

    def finding(self, function: Scope, node: ast.expr, code: str, what: str, fix: str) -> Finding:
        chain = self.chain(function)
        via = f" (reached by {' -> '.join(step.name for step in chain)})" if len(chain) > 1 else ""
        return function.module.finding(node, code, f"{what}{via}; {fix}")

    def evaluate(self, node: ast.expr, scope: Scope) -> Values:
        try:
            return self.flow.evaluate(node, scope)
        except RecursionError:
            self.facts.too_deep.add(scope)
            return set()

    def declared_names(self) -> Iterable[str]:
        """The names and aliases that the parsers spell out."""
        for scope in self.parsers:
            for source in (*scope.bindings.get("name", ()), *scope.bindings.get("aliases", ())):
                for node in ast.walk(source) if isinstance(source, ast.AST) else ():
                    if isinstance(node, ast.Constant) and isinstance(node.value, str):
                        yield node.value

    def _settle(self, set_up: SetUp) -> None:
        has_more = True
        while has_more:
            self.flow.settle()
            has_more = self._add_assigned_methods()
            self._find_callers()
            has_more |= set_up.follow_writers(call for _, call in self.calls())

    def _add_assigned_methods(self) -> bool:
        """Add each function that is assigned onto a parser class. Tell whether one is new."""
        count = len(self._roots)
        parsers = {base: one for one in self.parsers for base in self.names.lineage(one)}
        parsers |= {one: one for one in self.parsers}
        for write in [w for writes in self.facts.writes.values() for w in writes.values()]:
            for method in [value for value in write.value if isinstance(value, Function)]:
                for target in list(write.target):
                    if isinstance(target, Class) and (parser := parsers.get(target.scope)):
                        self.add_function(method.scope, parser, is_static=method.is_static)
                    elif isinstance(target, External) and family_of_base(
                        target.name, self._declared
                    ):
                        self.add_function(method.scope, None)
        return len(self._roots) > count

    def _find_callers(self) -> None:
        self._callers = dict.fromkeys(self._roots)
        pending = deque(self._callers)
        while pending:
            for used in self.facts.uses[caller := pending.popleft()]:
                if used not in self._callers:
                    self._callers[used] = caller
                    pending.append(used)


def _may_take_tokenizer_first(method: Scope) -> bool:
    """A base that only its subclasses build may take other things first."""
    assert isinstance(method.node, FunctionNode)
    return not any(map(_tokenizers.names_one, positional_names(method.node)[2:]))
