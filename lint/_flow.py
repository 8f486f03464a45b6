"""Following values through functions, and noting the calls and writes that rules judge.

The analysis ignores the order of statements: a name is all that is ever assigned to it.
"""

import ast
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from callsift.lint import _tokenizers
from callsift.lint._names import Names
from callsift.lint._project import Module, Project, last_name
from callsift.lint._scopes import pairs, parameters
from callsift.lint._values import (
    Class,
    External,
    Function,
    FunctionNode,
    Instance,
    Known,
    Scope,
    State,
    TokenizerMethod,
    Value,
    Values,
)

_PASS_THROUGH = {"cast": 1, "copy": 0, "deepcopy": 0, "staticmethod": 0, "cache": 0, "proxy": 0}
_PROPERTIES = {"property", "cached_property"}


@dataclass(frozen=True)
class CallSite:
    node: ast.Call
    receiver: Values
    callee: Values
    arguments: list[Values]
    """Positional ones first."""
    result: Values


@dataclass(frozen=True)
class Write:
    node: ast.Attribute | ast.Subscript
    target: Values
    value: Values


class Flow:
    """What the functions that a set of roots can reach do."""

    def __init__(self, project: Project) -> None:
        self.names = Names(project, self.evaluate)
        self.calls: defaultdict[Scope, dict[ast.AST, CallSite]] = defaultdict(dict)
        self.writes: defaultdict[Scope, dict[ast.AST, Write]] = defaultdict(dict)
        self.uses: defaultdict[Scope, dict[Scope, None]] = defaultdict(dict)
        self.too_deep: set[Scope] = set()
        self._functions: list[Scope] = []
        self._seen: set[Scope] = set()
        self._bound: set[tuple[Scope, Scope]] = set()

    def add(self, function: Scope, owner: Scope | None = None) -> None:
        """Follow a function, as a method of `owner` if that is given."""
        if function not in self._seen:
            self._seen.add(function)
            self._functions.append(function)
        if owner is None or (function, owner) in self._bound:
            return
        self._bound.add((function, owner))
        assert isinstance(function.node, FunctionNode)
        if (first := parameters(function.node)[:1]) and "staticmethod" not in function.decorators:
            kind = Class if "classmethod" in function.decorators else Instance
            function.variables[first[0].arg].update({kind(owner)})

    def settle(self) -> None:
        """Follow each function, and again whenever more has flowed into something that it read."""
        reads: dict[Scope, list[tuple[Values, int]]] = {}
        ran = True
        while ran:
            ran = False
            for function in self._functions:  # the list grows meanwhile
                if function in reads and all(len(read) == size for read, size in reads[function]):
                    continue
                self.names.reads, ran = {}, True
                try:
                    self._run(function)
                except RecursionError:
                    self.too_deep.add(function)
                reads[function] = list(self.names.reads.values())
            if ran:
                with suppress(RecursionError):  # already reported where it was first met
                    self.names.refresh()

    def evaluate(self, node: ast.expr, scope: Scope) -> Values:
        match node:
            case ast.Name():
                values = self._named(node.id, self.names.lookup(node.id, scope))
            case ast.Constant():
                return set() if node.value is None else {Known.CONSTANT}
            case ast.Attribute():
                values = self.attribute(self.evaluate(node.value, scope), node.attr, scope)
            case ast.Call():
                values = self._call(node, scope)
            case ast.Lambda():
                values = {Function(self.names.scopes.of(node, scope))}
            case _:
                return self._compound(node, scope)
        for value in list(values):
            if isinstance(value, Function):  # naming a function is as good as calling it
                self._use(value.scope, scope)
        return values

    def attribute(self, owners: Values, name: str, scope: Scope) -> Values:
        values: Values = set()
        for owner in list(owners):
            match owner:
                case Known.TOKENIZER if name in _tokenizers.METHODS:
                    values.add(TokenizerMethod(name))
                case Module():
                    values |= self.names.of_module(owner, name)
                case External() if owner.name.count(".") < 8:
                    values.add(External(f"{owner.name}.{name}"))
                case Instance() if name == "__class__":
                    values.add(Class(owner.scope))
                case Instance() | Class():
                    values |= self._member(owner, name, scope)
                case State():
                    values.add(owner)
        return self._named(name, values)

    def _named(self, name: str, values: Values) -> Values:
        """Trust a tokenizer's name, unless the value is known to be something else."""
        if _tokenizers.names_one(name):
            if all(isinstance(value, State | External) for value in values):
                return {value for value in values if isinstance(value, State)} | {Known.TOKENIZER}
        return values

    def _member(self, owner: Instance | Class, name: str, scope: Scope) -> Values:
        values: Values = set()
        is_method = False
        for base in self.names.lineage(owner.scope):
            values |= self.names.read(base.variables[name])
            for value in list(self.names.bound(name, base)) if name in base.bindings else ():
                if not isinstance(value, Function):
                    values.add(value)
                    continue
                decorators = value.scope.decorators
                self.add(value.scope, owner.scope if value.scope.parent is base else None)
                if decorators & _PROPERTIES:
                    self._use(value.scope, scope)
                    values |= self.names.read(value.scope.returns)
                    continue
                binds = isinstance(owner, Instance) or "classmethod" in decorators
                values.add(Function(value.scope, int(binds and "staticmethod" not in decorators)))
                is_method = True
        return values if is_method else values | {State(owner.scope, isinstance(owner, Class))}

    def _compound(self, node: ast.expr, scope: Scope) -> Values:
        """A container or a choice is whatever its parts are."""
        match node:
            case ast.NamedExpr():
                self._assign(node.target, values := self.evaluate(node.value, scope), scope)
                return values
            case ast.IfExp():
                self.evaluate(node.test, scope)
                return self.evaluate(node.body, scope) | self.evaluate(node.orelse, scope)
            case ast.Subscript():
                self.evaluate(node.slice, scope)
                return self.evaluate(node.value, scope) - {Known.CONSTANT}
            case ast.BinOp() | ast.JoinedStr() | ast.FormattedValue():
                parts = [self.evaluate(part, scope) for part in _operands(node)]
                constant = all(is_constant(part) for part in parts)
                return {Known.CONSTANT if constant else Known.OTHER}
        values = set()
        for generator in getattr(node, "generators", ()):
            self._visit(generator, scope)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                values |= self.evaluate(child, scope)
        if isinstance(node, ast.Compare | ast.UnaryOp):
            return set()
        if isinstance(node, ast.BoolOp | ast.Await | ast.Starred):
            return values
        return {
            v for v in values if v not in (Known.CONSTANT, Known.OTHER) and not isinstance(v, State)
        }

    def _call(self, node: ast.Call, scope: Scope) -> Values:
        receiver: Values = set()
        if isinstance(node.func, ast.Attribute):
            receiver = self.evaluate(node.func.value, scope)
            callee = self.attribute(receiver, node.func.attr, scope)
        else:
            callee = self.evaluate(node.func, scope)
        arguments = [self.evaluate(argument, scope) for argument in node.args]
        keywords = [(k.arg or "", self.evaluate(k.value, scope)) for k in node.keywords]
        result: Values = set()
        for target in list(callee):
            if isinstance(target, External):
                result |= self._call_external(target.name, node, arguments, keywords, scope)
            else:
                result |= self._call_own(target, arguments, keywords, scope)
        name = last_name(node.func)
        if not result and (name == "lease" or (_tokenizers.makes_one(name) and name.islower())):
            result = {Known.TOKENIZER}
        given = arguments + [values for _, values in keywords]
        self.calls[scope][node] = CallSite(node, receiver, callee, given, result)
        return result

    def _call_own(
        self,
        target: Value,
        arguments: list[Values],
        keywords: list[tuple[str, Values]],
        scope: Scope,
    ) -> Values:
        if isinstance(target, Function):
            self._use(target.scope, scope)
            self._give(target, arguments, keywords)
            return self.names.read(target.scope.returns)
        if not isinstance(target, Class | Instance):
            return set()
        result = self.names.instance(target.scope) if isinstance(target, Class) else set()
        if Known.TOKENIZER in result:
            return result
        for name in ("__init__", "__post_init__") if result else ("__call__",):
            for method in self._member(Instance(target.scope), name, scope):
                if isinstance(method, Function):
                    result = result | self._call_own(method, arguments, keywords, scope)
        if isinstance(target, Class) and "__init__" not in target.scope.bindings:  # a dataclass
            bindings = target.scope.bindings.items()
            fields = [name for name, (first, *_) in bindings if isinstance(first, ast.AnnAssign)]
            for name, values in [*zip(fields, arguments, strict=False), *keywords]:
                if name in fields:
                    target.scope.variables[name].update(_passed(values))
        return result

    def _call_external(
        self,
        dotted: str,
        node: ast.Call,
        arguments: list[Values],
        keywords: list[tuple[str, Values]],
        scope: Scope,
    ) -> Values:
        name, first = dotted.rpartition(".")[2], arguments[0] if arguments else set()
        if name in _PASS_THROUGH and len(arguments) > _PASS_THROUGH[name]:
            typed = self.names.annotated(node.args[0], scope) if name == "cast" else set()
            return arguments[_PASS_THROUGH[name]] | typed
        if name == "getattr" and len(arguments) > 1:
            attribute = self._text(node.args[1], scope)
            default = arguments[2] - {Known.CONSTANT} if len(arguments) > 2 else set()
            return self.attribute(first, attribute, scope) | default
        if name == "partial":
            functions = {value for value in first if isinstance(value, Function)}
            for function in functions:
                self._give(function, arguments[1:], keywords)
            given = {Function(f.scope, min(f.bound + len(arguments) - 1, 16)) for f in functions}
            return first - functions | given
        if dotted == "type":
            return {Class(value.scope) for value in first if isinstance(value, Instance)}
        if dotted == "vars":
            return self.attribute(first, "__dict__", scope)
        if dotted == "super" and scope.parent and scope.parent.is_class:
            return {Instance(base) for base in self.names.lineage(scope.parent)[1:]}
        if _tokenizers.makes_one(dotted):
            return {Known.TOKENIZER}
        if dotted in ("re.escape", "regex.escape") and is_constant(first):
            return {Known.CONSTANT}
        plain = dotted in ("str", "bytes") or dotted.startswith(
            ("json.", "codecs.", "re.", "regex.")
        )
        return {Known.OTHER} if plain else set()

    def _text(self, node: ast.expr, scope: Scope) -> str:
        """The string that a literal, or a module's constant, holds."""
        if isinstance(node, ast.Name):
            sources = self.names.scopes.of_module(scope.module).bindings.get(node.id, [])
            node = next((s for s in sources if isinstance(s, ast.Constant)), node)
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""

    def _give(
        self, function: Function, arguments: list[Values], keywords: list[tuple[str, Values]]
    ) -> None:
        assert isinstance(function.scope.node, FunctionNode)
        signature = function.scope.node.args
        names = [p.arg for p in (*signature.posonlyargs, *signature.args)][function.bound :]
        for name, values in [*zip(names, arguments, strict=False), *keywords]:
            if name in function.scope.bindings:
                function.scope.variables[name].update(_passed(values))

    def _use(self, function: Scope, user: Scope) -> None:
        self.uses[user][function] = None
        self.add(function)

    def _run(self, function: Scope) -> None:
        node, outer = function.node, function.parent
        assert isinstance(node, FunctionNode)
        assert outer is not None
        for parameter in parameters(node):
            declared = self.names.annotated(parameter.annotation, outer)
            function.variables[parameter.arg].update(declared)
        positional = [*node.args.posonlyargs, *node.args.args]
        defaults = [*zip(reversed(positional), reversed(node.args.defaults), strict=False)]
        for parameter, default in (
            *defaults,
            *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True),
        ):
            if default is not None:
                function.variables[parameter.arg].update(_passed(self.evaluate(default, outer)))
        if isinstance(node, ast.Lambda):
            function.returns.update(self.evaluate(node.body, function))
            return
        function.returns.update(self.names.annotated(node.returns, outer))
        for decorator in node.decorator_list:  # its wrapper runs with every call
            for value in self.evaluate(getattr(decorator, "func", decorator), outer):
                if isinstance(value, Function):
                    for inner in self.names.scopes.within(value.scope):
                        if inner.is_function:
                            self._use(inner, function)
        for statement in node.body:
            self._visit(statement, function)

    def _visit(self, node: ast.AST, scope: Scope) -> None:
        match node:
            case ast.expr():
                self.evaluate(node, scope)
            case ast.Assign():
                for whole in node.targets:
                    for target, value in pairs(whole, node.value):
                        self._assign(target, self.evaluate(value, scope), scope)
            case ast.AnnAssign():
                values = self.names.annotated(node.annotation, scope)
                if node.value is not None:
                    self._assign(node.target, values | self.evaluate(node.value, scope), scope)
                elif isinstance(node.target, ast.Name):
                    self._assign(node.target, values, scope)
            case ast.AugAssign():
                self.evaluate(node.value, scope)
                self._assign(node.target, {Known.OTHER}, scope)
            case ast.Delete():
                for target in node.targets:
                    self._assign(target, set(), scope)
            case ast.Return(value=ast.expr() as value):
                scope.returns.update(_passed(self.evaluate(value, scope)))
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                pass  # followed where it is named
            case _:
                self._visit_block(node, scope)

    def _visit_block(self, node: ast.AST, scope: Scope) -> None:
        target = source = None
        if isinstance(node, ast.For | ast.AsyncFor | ast.comprehension):
            target, source = node.target, node.iter
        elif isinstance(node, ast.withitem) and node.optional_vars:
            target, source = node.optional_vars, node.context_expr
        if target and source:
            self._assign(target, self.evaluate(source, scope) - {Known.CONSTANT}, scope)
        for child in ast.iter_child_nodes(node):
            if child is not target and child is not source:
                self._visit(child, scope)

    def _assign(self, target: ast.expr, values: Values, scope: Scope) -> None:
        match target:
            case ast.Name():
                scope.variables[target.id].update(values)
            case ast.Tuple() | ast.List():
                for element in target.elts:
                    self._assign(element, set(), scope)
            case ast.Attribute() | ast.Subscript():
                owners = self.evaluate(target.value, scope)
                self.writes[scope][target] = Write(target, owners, values)
                if isinstance(target, ast.Subscript):
                    self.evaluate(target.slice, scope)
                    return
                for owner in list(owners):
                    if isinstance(owner, Instance | Class):
                        owner.scope.variables[target.attr].update(_stored(values))


def _operands(node: ast.expr) -> list[ast.expr]:
    """The parts of a chain such as `a + b + c`, without recursing down it."""
    parts = []
    while isinstance(node, ast.BinOp):
        parts.append(node.right)
        node = node.left
    if parts:
        return [*parts, node]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def is_constant(values: Values) -> bool:
    return {value for value in values if not isinstance(value, State)} == {Known.CONSTANT}


def _passed(values: Values) -> Values:
    """What a caller's value says of a parameter. That one caller gives a constant says nothing."""
    return values - {Known.CONSTANT}


def _stored(values: Values) -> Values:
    """What an assignment says of an attribute, which is then no constant."""
    return {Known.OTHER if v is Known.CONSTANT else v for v in values if not isinstance(v, State)}
