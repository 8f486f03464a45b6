"""Following statements, and whole functions until nothing more is learned."""

import ast
from collections import defaultdict
from contextlib import suppress
from functools import partial

from callsift.lint._containers import held, holding, iterated
from callsift.lint._facts import Arguments
from callsift.lint._flow.calls import CallExpressions
from callsift.lint._names import Reads, has_grown
from callsift.lint._project import Project
from callsift.lint._syntax import FunctionNode, pairs, parameters
from callsift.lint._values import Class, Function, Instance, Item, Known, Scope, Values, passed


class Flow(CallExpressions):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self._reads: dict[Scope, Reads] = {}
        self._statements: defaultdict[Scope, dict[ast.stmt, None]] = defaultdict(dict)

    def add_statement(self, statement: ast.stmt, module: Scope) -> None:
        """Follow a statement at the top of a module. For a class, that is its decorators."""
        if statement not in self._statements[module]:
            self._statements[module][statement] = None
            self._reads.pop(module, None)
            self.add(module)

    def settle(self) -> None:
        """Follow each function, and again whenever more has flowed into something that it read."""
        is_settled = False
        while not is_settled:
            stale = [f for f in self.functions if f not in self._reads or has_grown(self._reads[f])]
            for function in stale:
                self._reads[function] = []
                try:
                    self._reads[function] = self.names.reads_of(partial(self._run, function))
                except RecursionError:
                    self.facts.too_deep.add(function)
            is_settled = not stale
            with suppress(RecursionError):  # already reported where it was first met
                is_settled = not self.names.refresh() and is_settled

    def _run(self, scope: Scope) -> None:
        node, outer = scope.node, scope.parent
        if outer is None:
            for statement in list(self._statements[scope]):
                self._run_at_top(statement, scope)
            return
        assert isinstance(node, FunctionNode)
        self._declare_parameters(node, scope, outer)
        if isinstance(node, ast.Lambda):
            scope.returns.receive(self.evaluate(node.body, scope))
            return
        scope.returns.receive(self.annotated(node.returns, outer))
        for decorator in node.decorator_list:  # its wrapper runs with every call
            for value in list(self.evaluate(getattr(decorator, "func", decorator), outer)):
                if isinstance(value, Function):
                    for inner in self.names.scopes.within(value.scope):
                        if inner.is_function:
                            self.use(inner, scope)
        for statement in node.body:
            self._visit(statement, scope)

    def _run_at_top(self, statement: ast.stmt, module: Scope) -> None:
        if not isinstance(statement, ast.ClassDef):
            self._visit(statement, module)
            return
        given = Arguments([{Class(self.names.scopes.of(statement, module))}])
        for decorator in statement.decorator_list:
            for value in list(self.evaluate(decorator, module)):
                self.call_value(value, given, module)

    def _declare_parameters(self, node: FunctionNode, function: Scope, outer: Scope) -> None:
        for parameter in parameters(node):
            if parameter not in (node.args.vararg, node.args.kwarg):
                declared = self.annotated(parameter.annotation, outer)
                function.variables[parameter.arg].receive(declared)
        positional = [*node.args.posonlyargs, *node.args.args]
        defaults = [*zip(reversed(positional), reversed(node.args.defaults), strict=False)]
        defaults_by_name = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        for parameter, default in (*defaults, *defaults_by_name):
            if default is not None:
                function.variables[parameter.arg].receive(passed(self.evaluate(default, outer)))

    def _visit(self, node: ast.AST, scope: Scope) -> None:
        match node:
            case ast.expr():
                self.evaluate(node, scope)
            case ast.Assign():
                for whole in node.targets:
                    for target, value in pairs(whole, node.value):
                        self.assign(target, self.evaluate(value, scope), scope)
            case ast.AnnAssign():
                values = self.annotated(node.annotation, scope)
                if node.value is not None:
                    self.assign(node.target, values | self.evaluate(node.value, scope), scope)
                elif isinstance(node.target, ast.Name):
                    self.assign(node.target, values, scope)
            case ast.AugAssign():
                items = holding(None, held(self.evaluate(node.value, scope)))
                self.assign(node.target, items or {Known.OTHER}, scope)
            case ast.Delete():
                for target in node.targets:
                    self.assign(target, set(), scope)
            case ast.Return(value=ast.expr() as value):
                scope.returns.receive(passed(self.evaluate(value, scope)))
            case ast.For() | ast.AsyncFor():
                self.assign(node.target, iterated(self.evaluate(node.iter, scope)), scope)
                for statement in (*node.body, *node.orelse):
                    self._visit(statement, scope)
            case ast.withitem():
                entered = self._enter(self.evaluate(node.context_expr, scope), scope)
                if node.optional_vars:
                    self.assign(node.optional_vars, entered, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                pass  # followed where it is named
            case _:
                for child in ast.iter_child_nodes(node):
                    self._visit(child, scope)

    def _enter(self, managers: Values, scope: Scope) -> Values:
        """Return what `with` gives: what a generator yields, or an object's `__enter__` returns."""
        entered = held(managers)
        for manager in list(managers):
            if isinstance(manager, Instance):
                for name in ("__enter__", "__aenter__", "__exit__", "__aexit__"):
                    entered |= self.call_method(manager, name, Arguments(), scope)
            elif not isinstance(manager, Item):
                entered.add(manager)
        return passed(entered)
