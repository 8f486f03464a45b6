"""A callsift parser writes to itself or to its class while serving.

One parser serves all requests and threads, so what one request writes, the others see.

Bad:
    def read_call(self, source, call):
        self.names.append(call.name)

Good:
    def read_call(self, source, call):
        names = [call.name]  # a reader's locals belong to one stream

Limits: `__init__` may write to the instance, as it runs once, at load. A constant regex may be
compiled lazily, as every thread would store the same.
"""

from collections.abc import Iterator

from callsift.lint._finding import Finding
from callsift.lint._module import Module
from callsift.lint._once import is_lazy
from callsift.lint._request_path import RequestPath
from callsift.lint._syntax import last_name
from callsift.lint._values import Class, Instance, Known, Scope, State, Values, known

CODE = "MUT001"
IS_ABOUT_SAFETY = True

_MUTATORS = frozenset(
    [
        "add",
        "append",
        "appendleft",
        "clear",
        "discard",
        "extend",
        "insert",
        "pop",
        "popitem",
        "popleft",
        "remove",
        "reverse",
        "setdefault",
        "sort",
        "update",
    ]
)
_SETTERS = ("setattr", "delattr", "__setattr__", "__delattr__")
_WHAT = "the parser writes to state that all requests share"
_FIX = "keep it in the reader's local variables"


def check(path: RequestPath, files: list[Module]) -> Iterator[Finding]:
    lazy = {
        write.node
        for function, write in path.writes()
        if known(write.value) == {Known.PATTERN} and is_lazy(function, write.node)
    }
    for function, write in path.writes():
        if _is_shared(path, function, write.target) and write.node not in lazy:
            yield path.finding(function, write.node, CODE, _WHAT, _FIX)
    for function, call in path.calls():
        name = last_name(call.node.func)
        if name in _SETTERS and call.arguments and call.node not in lazy:
            target = call.arguments[0]
        elif name in _MUTATORS:
            target = {value for value in call.receiver if isinstance(value, State)}
        else:
            continue
        if _is_shared(path, function, target):
            yield path.finding(function, call.node, CODE, _WHAT, _FIX)


def _is_shared(path: RequestPath, function: Scope, target: Values) -> bool:
    loading = function.name.endswith(".__init__")
    for value in target:
        if isinstance(value, Class | Instance) and path.is_callsift(value.scope):
            if isinstance(value, Class) or not loading:
                return True
        if isinstance(value, State) and path.is_callsift(value.owner):
            if value.of_class or not loading:
                return True
    return False
