"""What an expression may be."""

import ast
from abc import abstractmethod

from callsift.lint._containers import element, held, holding, iterated, shifted
from callsift.lint._facts import Write
from callsift.lint._flow.memory import Memory
from callsift.lint._names import is_variable
from callsift.lint._syntax import last_name
from callsift.lint._values import Function, Item, Known, Scope, Values, is_constant, unwrapped


class Expressions(Memory):
    @abstractmethod
    def call(self, node: ast.Call, scope: Scope) -> Values: ...

    def evaluate(self, node: ast.expr, scope: Scope) -> Values:
        match node:
            case ast.Name():
                values = self.named(node.id, self.names.lookup(node.id, scope))
            case ast.Constant():
                return set() if node.value is None else {Known.CONSTANT}
            case ast.Attribute():
                owners, is_path = self.evaluate(node.value, scope), self._is_path(node, scope)
                values = self.attribute(owners, node.attr, scope, any_name=is_path)
            case ast.Call():
                values = self.call(node, scope)
            case ast.Lambda():
                values = {Function(self.names.scopes.of(node, scope))}
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
                return self._display(node, scope) | {Known.CONTAINER}
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, scope) | {Known.CONTAINER}
            case ast.Subscript():
                return self._subscript(node, scope)
            case _:
                return self._compound(node, scope)
        for value in list(map(unwrapped, values)):
            if isinstance(value, Function):  # naming a function is as good as calling it
                self.use(value.scope, scope)
        return values

    def assign(self, target: ast.expr, values: Values, scope: Scope) -> None:
        match target:
            case ast.Tuple() | ast.List():
                index: int | None = 0
                for part in target.elts:
                    if isinstance(part, ast.Starred):
                        self.assign(part.value, shifted(values, index or 0), scope)
                        index = None
                    else:
                        self.assign(part, held(values, index), scope)
                        index = None if index is None else index + 1
                return
            case ast.Attribute() | ast.Subscript():
                owners = self.evaluate(target.value, scope)
                self.facts.writes[scope][target] = Write(target, owners, values, last_name(target))
                if isinstance(target, ast.Subscript):
                    self.evaluate(target.slice, scope)
        self.store(target, values, scope)

    def _is_path(self, node: ast.expr, scope: Scope) -> bool:
        """Whether it starts at an import or a builtin, as `os.path.join` and `str.split` do."""
        while isinstance(node, ast.Attribute):
            node = node.value
        if not isinstance(node, ast.Name):
            return False
        home = self.names.home(node.id, scope)
        return home is None or not is_variable(home.bindings.get(node.id, []))

    def _subscript(self, node: ast.Subscript, scope: Scope) -> Values:
        self.evaluate(node.slice, scope)
        whole = self.evaluate(node.value, scope)
        if isinstance(node.slice, ast.Slice):
            start = node.slice.lower and self.names.key(node.slice.lower, scope)
            return shifted(whole, start if isinstance(start, int) else 0)
        key = self.names.key(node.slice, scope)
        return self.named(key, element(whole, key)) if isinstance(key, str) else element(whole, key)

    def _display(self, node: ast.List | ast.Tuple | ast.Set | ast.Dict, scope: Scope) -> Values:
        items: Values = set()
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                values = self.evaluate(value, scope)
                if key is None:  # `**other`
                    items |= {one for one in values if isinstance(one, Item)}
                else:
                    items |= holding(None, self.evaluate(key, scope))
                    items |= holding(self.names.key(key, scope), values)
            return items
        is_ordered = not isinstance(node, ast.Set)
        for index, part in enumerate(node.elts):
            values = self.evaluate(part, scope)
            if isinstance(part, ast.Starred):
                values, is_ordered = iterated(values), False
            items |= holding(index if is_ordered else None, values)
        return items

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp, scope: Scope
    ) -> Values:
        for loop in node.generators:
            self.assign(loop.target, iterated(self.evaluate(loop.iter, scope)), scope)
            for condition in loop.ifs:
                self.evaluate(condition, scope)
        if isinstance(node, ast.DictComp):
            self.evaluate(node.key, scope)
        made = node.value if isinstance(node, ast.DictComp) else node.elt
        return holding(None, self.evaluate(made, scope))

    def _compound(self, node: ast.expr, scope: Scope) -> Values:
        match node:
            case ast.NamedExpr():
                self.assign(node.target, values := self.evaluate(node.value, scope), scope)
                return values
            case ast.IfExp():
                self.evaluate(node.test, scope)
                return self.evaluate(node.body, scope) | self.evaluate(node.orelse, scope)
            case ast.BinOp() | ast.JoinedStr() | ast.FormattedValue():
                parts = [self.evaluate(part, scope) for part in _operands(node)]
                if all(map(is_constant, parts)):
                    return {Known.CONSTANT}
                items = holding(None, (value for part in parts for value in held(part)))
                return items | {Known.CONTAINER} if items else {Known.OTHER}
        values = set()
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                values |= self.evaluate(child, scope)
        if isinstance(node, ast.Yield | ast.YieldFrom):
            yielded = values if isinstance(node, ast.Yield) else iterated(values)
            scope.returns.receive(holding(None, yielded))
        return values if isinstance(node, ast.BoolOp | ast.Await | ast.Starred) else set()


def _operands(node: ast.expr) -> list[ast.expr]:
    """The parts of a chain such as `a + b + c`, without recursing down it."""
    parts = []
    while isinstance(node, ast.BinOp):
        parts.append(node.right)
        node = node.left
    if parts:
        return [*parts, node]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
