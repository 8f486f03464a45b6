"""The functions being followed, and the variables and attributes that values flow into."""

import ast
from abc import ABC, abstractmethod

from callsift.lint import _tokenizers, _types
from callsift.lint._containers import holding, is_telling
from callsift.lint._facts import Arguments, Facts
from callsift.lint._module import Module
from callsift.lint._names import Names, is_variable
from callsift.lint._project import Project
from callsift.lint._syntax import FunctionNode, positional_names
from callsift.lint._values import (
    Class,
    External,
    Function,
    Instance,
    Item,
    Known,
    Scope,
    State,
    TokenizerMethod,
    Value,
    Values,
    passed,
    stored,
)

_PROPERTIES = {"property", "cached_property"}


class Memory(ABC):
    def __init__(self, project: Project) -> None:
        self.names, self.facts = Names(project, self.evaluate, self.annotated), Facts()
        self.functions: dict[Scope, None] = {}
        self._methods: set[tuple[Scope, Scope]] = set()
        # Empty until all else has settled. It is a set so that what read it is followed again.
        self._trust_in_names: Values = set()

    @abstractmethod
    def evaluate(self, node: ast.expr, scope: Scope) -> Values: ...

    def annotated(self, annotation: ast.expr | None, scope: Scope) -> Values:
        return _types.annotated(self.names, annotation, scope)

    def add(self, function: Scope, owner: Scope | None = None) -> None:
        """Follow a function, as a method of `owner` if that is given."""
        self.functions.setdefault(function)
        if owner is None or (function, owner) in self._methods:
            return
        self._methods.add((function, owner))
        if "staticmethod" not in function.decorators:
            kind = Class if "classmethod" in function.decorators else Instance
            self.give(Function(function), Arguments([{kind(owner)}]))

    def use(self, function: Scope, user: Scope) -> None:
        self.facts.uses[user][function] = None
        self.add(function)

    def give(self, function: Function, arguments: Arguments) -> None:
        """Let arguments flow into a function's parameters."""
        node, variables = function.scope.node, function.scope.variables
        assert isinstance(node, FunctionNode)
        names, rest, named = positional_names(node), node.args.vararg, node.args.kwarg
        for index, values in enumerate(arguments.positional, function.bound):
            if index < len(names):
                variables[names[index]].receive(passed(values))
            elif rest:
                variables[rest.arg].receive(holding(index - len(names), values))
        for name, values in arguments.keywords:
            if name in names or any(name == only.arg for only in node.args.kwonlyargs):
                variables[name].receive(passed(values))
            elif named:
                variables[named.arg].receive(holding(name, values))

    def trust_names(self) -> None:
        """From now on, `tokenizer` is one unless the code has shown it to be something else."""
        self._trust_in_names.add(Known.TOKENIZER)

    def trusts_names(self) -> bool:
        return bool(self.names.read(self._trust_in_names))

    def named(self, name: str, values: Values) -> Values:
        """Add what a name says of its value."""
        is_one = _tokenizers.names_one(name)
        if not (is_one or _tokenizers.names_several(name)) or not self.trusts_names():
            return values
        if not is_one:
            return values | {Item(None, Known.TOKENIZER)} if _may_be_pool(values) else values
        if all(map(_says_nothing, values)):
            return {Known.TOKENIZER, *(v for v in values if not isinstance(v, External))}
        return values

    def attribute(
        self, owners: Values, name: str, scope: Scope, *, any_name: bool = False
    ) -> Values:
        """Return what `owner.name` may be.

        A name from another package grows by a part only with `any_name`, or if that makes it a
        telling one. Else `x = x.a` and `x = x.b` would give `lib.a.a`, `lib.a.b` and so on.
        """
        values: Values = set()
        for owner in list(owners):
            match owner:
                case State():
                    values.add(owner)
                case Instance() if name == "__class__":
                    values.add(Class(owner.scope))
                case Instance() | Class():
                    values |= self.member(owner, name, scope)
                case Module():
                    values |= self.names.of_module(owner, name)
                case Item() if owner.key == name:
                    values.add(owner.value)
                case External():
                    values |= _attribute_of_external(owner, name, any_name)
                case Known():
                    values |= _attribute_of_known(owner, name)
        return self.named(name, values)

    def member(self, owner: Instance | Class, name: str, scope: Scope) -> Values:
        values: Values = set()
        is_method = is_in_body = False
        for base in (lineage := self.names.lineage(owner.scope)):
            values |= self.names.read(base.variables[name])
            if name not in base.bindings:
                continue
            is_in_body = is_in_body or is_variable(base.bindings[name])
            for value in list(self.names.bound(name, base)):
                if not isinstance(value, Function):
                    values.add(value)
                    continue
                decorators = value.scope.decorators
                self.add(value.scope, None if value.is_static else owner.scope)
                if decorators & _PROPERTIES:
                    self.use(value.scope, scope)
                    values |= self.names.read(value.scope.returns)
                    continue
                binds = isinstance(owner, Instance) or "classmethod" in decorators
                values.add(_as_method(value) if binds else value)
                is_method = True
        if is_method:
            return values
        if _tokenizers.is_method(name) and any("__getattr__" in b.bindings for b in lineage):
            kept = (self.names.read(one) for b in lineage for one in b.variables.values())
            if any(Known.TOKENIZER in one for one in kept):  # a proxy for a tokenizer
                values.add(TokenizerMethod(name))
        return values | {State(owner.scope, isinstance(owner, Class), name if is_in_body else "")}

    def store(self, place: ast.expr, values: Values, scope: Scope) -> None:
        """Let values flow into a variable, an attribute or an element."""
        match place:
            case ast.Name(id=name) if scope.is_function and name not in scope.outer_names:
                scope.variables[name].receive(values)
            case ast.Name():
                self._store_outside(place.id, values, scope)
            case ast.Attribute():
                self.store_attribute(place.value, place.attr, values, scope)
            case ast.Subscript():
                self.fill(place.value, holding(self.names.key(place.slice, scope), values), scope)

    def store_attribute(self, owner: ast.expr, name: str, values: Values, scope: Scope) -> None:
        is_own = False
        for value in list(self.evaluate(owner, scope)):
            match value:
                case Instance():
                    value.scope.variables[name].receive(stored(values))
                case Class():
                    members = (_as_method(v) if isinstance(v, Function) else v for v in values)
                    value.scope.variables[name].receive(stored(set(members)))
                case Module():
                    module = self.names.scopes.of_module(value)
                    self.names.bound(name, module).receive(stored(values))
                case _:
                    continue
            is_own = True
        if not is_own:
            self.fill(owner, holding(name, values), scope)

    def fill(self, container: ast.expr, items: Values, scope: Scope) -> None:
        """Put items in a container. Unlike an assignment, this makes no name local."""
        if items and isinstance(container, ast.Name):
            self._store_outside(container.id, items, scope)
            for origin in list(self.names.lookup(container.id, scope)):  # it may be imported
                if isinstance(origin, State) and origin.owner.parent is None:
                    self.names.bound(origin.name, origin.owner).receive(items)
        elif items:
            self.store(container, items, scope)

    def _store_outside(self, name: str, values: Values, scope: Scope) -> None:
        if home := self.names.home(name, scope):
            variable = home.variables[name] if home.is_function else self.names.bound(name, home)
            variable.receive(values if home is scope else stored(values))


def _as_method(function: Function) -> Function:
    is_static = function.is_static or "staticmethod" in function.scope.decorators
    return function if is_static or function.bound else Function(function.scope, 1)


def _attribute_of_external(owner: External, name: str, any_name: bool) -> Values:
    if _tokenizers.is_type(owner.name) and _tokenizers.is_method(name):
        return {TokenizerMethod(name)}  # as in `Tokenizer.decode(backend, ids)`
    dotted = f"{owner.name}.{name}"
    return (
        {External(dotted)} if any_name or (is_telling(dotted) and name not in owner.name) else set()
    )


def _attribute_of_known(owner: Known, name: str) -> Values:
    if owner is Known.TOKENIZER:
        if _tokenizers.is_method(name):
            return {TokenizerMethod(name)}
        return {owner} if name in (*_tokenizers.PARTS, "__class__") else set()
    # A variable that starts as "" may later be an object with a tokenizer.
    return set() if owner is Known.CONTAINER or _tokenizers.names_one(name) else {Known.OTHER}


def _says_nothing(value: Value) -> bool:
    if isinstance(value, External):
        return not _tokenizers.is_unrelated(value.name)
    return isinstance(value, State | Item)


def _may_be_pool(values: Values) -> bool:
    """`tokenizers` is also a library, and a list may be known to hold other things."""
    return all(isinstance(v, State) or v is Known.CONTAINER for v in values)
