"""What following the code has shown, for the rules to judge."""

import ast
from collections import defaultdict
from dataclasses import dataclass, field

from callsift.lint._values import Class, Function, Instance, Scope, Values


@dataclass(frozen=True)
class Arguments:
    """A call's arguments, with `*args` and `**kwargs` spread out."""

    positional: list[Values] = field(default_factory=list)
    keywords: list[tuple[str, Values]] = field(default_factory=list)

    @property
    def all(self) -> list[Values]:
        return self.positional + [values for _, values in self.keywords]

    def at(self, index: int) -> Values:
        return self.positional[index] if index < len(self.positional) else set()

    def after(self, count: int) -> "Arguments":
        return Arguments(self.positional[count:], self.keywords)


@dataclass(frozen=True)
class CallSite:
    node: ast.Call
    receiver: Values
    callee: Values
    arguments: list[Values]
    """Positional ones first."""
    result: Values

    @property
    def is_followed(self) -> bool:
        return is_own_code(self.callee)


@dataclass(frozen=True)
class Write:
    node: ast.expr
    """The attribute or the element that is assigned, or a call of `setattr`."""
    target: Values
    value: Values
    attribute: str = ""


@dataclass
class Facts:
    """Each is kept by the function, or the module, in which it happens."""

    calls: defaultdict[Scope, dict[ast.AST, CallSite]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    writes: defaultdict[Scope, dict[ast.AST, Write]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    uses: defaultdict[Scope, dict[Scope, None]] = field(default_factory=lambda: defaultdict(dict))
    too_deep: set[Scope] = field(default_factory=set)


def is_own_code(callee: Values) -> bool:
    return any(isinstance(value, Function | Class | Instance) for value in callee)
