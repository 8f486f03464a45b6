"""What a call gives, and where its arguments go."""

import ast

from callsift.lint import _containers, _tokenizers, _types
from callsift.lint._containers import held, holding, iterated
from callsift.lint._facts import Arguments, CallSite, Write, is_own_code
from callsift.lint._flow import library
from callsift.lint._flow.expressions import Expressions
from callsift.lint._syntax import last_name
from callsift.lint._values import (
    Class,
    External,
    Function,
    Instance,
    Item,
    Known,
    Scope,
    TokenizerMethod,
    Value,
    Values,
    known,
    passed,
)

_RECORD_MAKERS = {"dataclass", "define", "frozen"}
_RECORDS = ("NamedTuple", "BaseModel", "Struct")
# Methods that run although no code names them.
_OPERATORS = (
    *("__getitem__", "__setitem__", "__missing__", "__contains__", "__len__", "__bool__"),
    *("__iter__", "__next__", "__aiter__", "__anext__", "__add__", "__iadd__", "__str__"),
)
_MOST_BOUND = 16  # without a limit, `f = partial(f, 1)` would never settle


class CallExpressions(Expressions):
    def call(self, node: ast.Call, scope: Scope) -> Values:
        receiver: Values = set()
        if isinstance(node.func, ast.Attribute):
            receiver = self.evaluate(node.func.value, scope)
            callee = self.attribute(receiver, node.func.attr, scope, any_name=True)
        else:
            callee = self.evaluate(node.func, scope)
        arguments = self._arguments(node, scope)
        result: Values = set()
        for target in list(callee):
            if isinstance(target, External):
                result |= self._call_external(target.name, node, arguments, scope)
            else:
                result |= self.call_value(target, arguments, scope)
        if not is_own_code(callee):
            result |= self._call_unseen(node, receiver, arguments, scope)
        name = last_name(node.func)
        if name == "lease" or (_tokenizers.makes_one(name) and name.islower()):
            if self.trusts_names() and not known(result):
                result = result | {Known.TOKENIZER}
        self.facts.calls[scope][node] = CallSite(node, receiver, callee, arguments.all, result)
        return result

    def call_value(self, target: Value, arguments: Arguments, scope: Scope) -> Values:
        match target:
            case Function():
                self.use(target.scope, scope)
                self.give(target, arguments)
                return self.names.read(target.scope.returns)
            case Class():
                return self._construct(target.scope, arguments, scope)
            case Instance():
                return self.call_method(target, "__call__", arguments, scope)
            case Item(key="()"):  # a weak reference
                return {target.value}
        return {Known.OTHER} if target is Known.OTHER else set()

    def call_method(self, owner: Instance, name: str, arguments: Arguments, scope: Scope) -> Values:
        methods = [m for m in self.member(owner, name, scope) if isinstance(m, Function)]
        return {value for m in methods for value in self.call_value(m, arguments, scope)}

    def _arguments(self, node: ast.Call, scope: Scope) -> Arguments:
        arguments = Arguments()
        for argument in node.args:
            values = self.evaluate(argument, scope)
            if isinstance(argument, ast.Starred):
                arguments.positional.extend(_spread(values))
            else:
                arguments.positional.append(values)
        for keyword in node.keywords:
            values = self.evaluate(keyword.value, scope)
            if keyword.arg:
                arguments.keywords.append((keyword.arg, values))
                continue
            for item in list(values):
                if isinstance(item, Item) and isinstance(item.key, str):
                    arguments.keywords.append((item.key, {item.value}))
        return arguments

    def _construct(self, cls: Scope, arguments: Arguments, scope: Scope) -> Values:
        made = _types.instance(self.names, cls)
        if Known.TOKENIZER in made:
            return made
        for name in ("__init__", "__post_init__"):
            self.call_method(Instance(cls), name, arguments, scope)
        for name in _OPERATORS:
            if any(name in base.bindings for base in self.names.lineage(cls)):
                self.call_method(Instance(cls), name, Arguments(), scope)
        is_record = cls.decorators & _RECORD_MAKERS or any(
            b.endswith(_RECORDS) for b in self.names.outside_bases(cls)
        )
        if is_record and "__init__" not in cls.bindings:
            self._give_fields(cls, arguments)
        return made

    def _give_fields(self, cls: Scope, arguments: Arguments) -> None:
        """Let arguments flow into the fields of a dataclass."""
        fields = [
            name
            for base in reversed(self.names.lineage(cls))
            if base is cls or base.decorators
            for name, sources in base.bindings.items()
            if sources and isinstance(sources[0], ast.AnnAssign)
        ]
        for name, values in [*zip(fields, arguments.positional, strict=False), *arguments.keywords]:
            if name in fields:
                cls.variables[name].receive(passed(values))

    def _call_external(
        self, dotted: str, node: ast.Call, arguments: Arguments, scope: Scope
    ) -> Values:
        """Follow the functions that need more than their arguments' values."""
        name, first = dotted.rpartition(".")[2], arguments.at(0)
        keys = [self.names.key(argument, scope) for argument in node.args[:2]]
        if name == "cast" and len(node.args) == 2:
            return arguments.at(1) | self.annotated(node.args[0], scope)
        if name in ("methodcaller", "attrgetter") and keys:  # judged as a function of that name
            return {External(f"operator.{keys[0]}")}
        if name == "getattr" and len(keys) == 2:
            if keys[1] is None and Known.TOKENIZER in first:
                return {Known.ANY_MEMBER}
            return self.attribute(first, str(keys[1] or ""), scope) | passed(arguments.at(2))
        if name.strip("_") == "setattr" and len(node.args) == 3:
            attribute, values = str(keys[1] or ""), arguments.at(2)
            self.facts.writes[scope][node] = Write(node, first, values, attribute)
            self.store_attribute(node.args[0], attribute, values, scope)
        if name in ("import_module", "__import__") and keys and isinstance(keys[0], str):
            return {self.names.project.resolve(scope.module, keys[0]) or External(keys[0])}
        if name in ("partial", "MethodType"):
            functions = {value for value in first if isinstance(value, Function)}
            for function in functions:
                self.give(function, arguments.after(1))
            count = len(arguments.positional) - 1
            given = {Function(f.scope, min(f.bound + count, _MOST_BOUND)) for f in functions}
            return first - functions | given
        if dotted == "vars":
            return self.attribute(first, "__dict__", scope)
        if dotted == "super" and scope.parent and scope.parent.is_class:
            return {Instance(base) for base in self.names.lineage(scope.parent)[1:]}
        return library.result_of(dotted, arguments)

    def _call_unseen(
        self, node: ast.Call, receiver: Values, arguments: Arguments, scope: Scope
    ) -> Values:
        """Judge by its name a call of code that cannot be read."""
        name = last_name(node.func)
        if name in (*library.RUNNERS, *library.MAPPERS):
            return self._run_for_us(name, arguments, scope)
        if target := (named := dict(arguments.keywords)).get("target"):  # as for a `Thread`
            self._run_for_us(name, Arguments([target, *_spread(named.get("args", set()))]), scope)
        result: Values = set()
        if isinstance(node.func, ast.Attribute):
            key = self.names.key(node.args[0], scope) if node.args else None
            self._fill_by_method(node.func, key, arguments, scope)
            result = _containers.result_of(name, receiver, key)
            if name in _containers.TAKES and isinstance(key, str):  # `kwargs.get("tokenizer")`
                result = self.named(key, result) | passed(arguments.at(1)) - {Known.OTHER}
        if not _tokenizers.is_unrelated(name):  # it may be a wrapper, as `retry(times=3)` is
            result |= {v for v in library.callables(arguments) if isinstance(v, TokenizerMethod)}
        return result

    def _fill_by_method(
        self, method: ast.Attribute, key: str | int | None, arguments: Arguments, scope: Scope
    ) -> None:
        items: Values = set()
        if method.attr in _containers.STORES and arguments.positional:
            items = holding(key if method.attr == "setdefault" else None, arguments.positional[-1])
        elif method.attr == "extend":
            items = holding(None, iterated(arguments.at(0)))
        elif method.attr == "update":
            items = library.result_of("dict", arguments)
        self.fill(method.value, items, scope)

    def _run_for_us(self, name: str, arguments: Arguments, scope: Scope) -> Values:
        results: Values = set()
        for index, values in enumerate(arguments.positional[:2], 1):
            rest = arguments.after(index)
            if name in library.MAPPERS:
                rest = Arguments([iterated(one) for one in rest.positional])
            for function in [value for value in values if isinstance(value, Function)]:
                results |= self.call_value(function, rest, scope)
        return holding(None, results)


def _spread(sequence: Values) -> list[Values]:
    """Return the arguments that `*sequence` gives."""
    indexes = [v.key for v in sequence if isinstance(v, Item) and isinstance(v.key, int)]
    return [held(sequence, index) for index in range(max(indexes, default=0) + 1)]
