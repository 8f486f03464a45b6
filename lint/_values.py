"""The few things that the analysis knows an expression may be."""

import ast
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TypeAlias

from callsift.lint._module import Module
from callsift.lint._syntax import FunctionNode, last_name

_MOST_VALUES = 64


class Variable(set["Value"]):
    """All that has flowed into one place.

    A helper such as `first(items)` is given hundreds of things, and would hand each of them to
    every caller. So once a variable is crowded, it takes only what is, or holds, a tokenizer.
    """

    def receive(self, values: "Values") -> None:
        if new := values - self:
            has_room = len(self) + len(new) <= _MOST_VALUES
            self.update(new if has_room else (v for v in new if is_tokenizer(unwrapped(v))))


@dataclass(eq=False)
class Scope:
    """A module's, class's or function's names."""

    module: Module
    node: ast.Module | ast.ClassDef | FunctionNode
    parent: "Scope | None"
    bindings: "dict[str, list[ast.AST | Import]]" = field(default_factory=dict)
    """What a module or class binds each name to. A function's names are only listed."""
    star_imports: "list[Import]" = field(default_factory=list)
    outer_names: set[str] = field(default_factory=set)
    """What a function declares `global` or `nonlocal`."""
    variables: defaultdict[str, Variable] = field(default_factory=lambda: defaultdict(Variable))
    """What has flowed into a function's names, or into a class's instances' attributes."""
    returns: Variable = field(default_factory=Variable)

    @cached_property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @cached_property
    def is_function(self) -> bool:
        return isinstance(self.node, FunctionNode)

    @cached_property
    def name(self) -> str:
        own = getattr(self.node, "name", "<lambda>")
        if self.parent is None or self.parent.parent is None:
            return own
        return f"{self.parent.name}.{own}"

    @cached_property
    def decorators(self) -> set[str]:
        nodes = getattr(self.node, "decorator_list", ())
        return {last_name(node.func if isinstance(node, ast.Call) else node) for node in nodes}


@dataclass(frozen=True)
class Import:
    module: str
    level: int = 0
    name: str = ""


class Known(Enum):
    TOKENIZER = auto()
    ANY_MEMBER = auto()
    """A tokenizer's attribute whose name is known only at run time."""
    CONSTANT = auto()
    """A literal, or text built from literals."""
    PATTERN = auto()
    """A regex that is compiled from a constant."""
    CONTAINER = auto()
    """A list, a dict or the like. What it holds is told by `Item`."""
    OTHER = auto()
    """Surely no tokenizer, whatever it is called."""


@dataclass(frozen=True)
class TokenizerMethod:
    name: str


@dataclass(frozen=True)
class External:
    """Something from another package, or a builtin, by its dotted name."""

    name: str


@dataclass(frozen=True)
class Function:
    scope: Scope
    bound: int = 0
    """How many leading parameters are already given."""
    is_static: bool = False


@dataclass(frozen=True)
class Class:
    scope: Scope


@dataclass(frozen=True)
class Instance:
    scope: Scope


@dataclass(frozen=True)
class State:
    """A variable of a module, class or instance, which a write would change for all its users.

    It tells where a value came from, and nothing of what it is.
    """

    owner: Scope
    of_class: bool
    name: str = ""
    """Given if the owner's body binds it, as set-up code may then assign it again."""


@dataclass(frozen=True)
class Item:
    """Something that holds `value` under a key, an index or an attribute. None is any key."""

    key: str | int | None
    value: "Value"


Value: TypeAlias = (
    Known | TokenizerMethod | External | Function | Class | Instance | State | Item | Module
)
Values: TypeAlias = set[Value]


def unwrapped(value: Value) -> Value:
    while isinstance(value, Item):
        value = value.value
    return value


def is_tokenizer(value: Value) -> bool:
    """Whether it is a tokenizer, or one of its methods."""
    return value is Known.TOKENIZER or isinstance(value, TokenizerMethod)


def known(values: Values) -> Values:
    return {value for value in values if not isinstance(value, State)}


def is_constant(values: Values) -> bool:
    return known(values) == {Known.CONSTANT}


def passed(values: Values) -> Values:
    """What a caller's value says of a parameter. That one caller gives a constant says nothing."""
    return values - {Known.CONSTANT}


def stored(values: Values) -> Values:
    """What an assignment says of an attribute or a global, which is then no constant."""
    kept = (v for v in values if not isinstance(v, State) or not v.owner.is_class)
    return {Known.OTHER if value is Known.CONSTANT else value for value in kept}
