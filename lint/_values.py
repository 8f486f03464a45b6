"""The few things that the analysis knows an expression may be."""

import ast
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TypeAlias

from callsift.lint._project import Module, last_name

FunctionNode: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass(eq=False)
class Scope:
    """A module's, class's or function's names."""

    module: Module
    node: ast.Module | ast.ClassDef | FunctionNode
    parent: "Scope | None"
    bindings: "dict[str, list[ast.AST | Import]]" = field(default_factory=dict)
    """What a module or class binds each name to. A function's names are only listed."""
    star_imports: "list[Import]" = field(default_factory=list)
    variables: "defaultdict[str, set[Value]]" = field(default_factory=lambda: defaultdict(set))
    """What has flowed into a function's names, or into a class's instances' attributes."""
    returns: "set[Value]" = field(default_factory=set)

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
    CONSTANT = auto()
    """A literal, or text built from literals."""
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


@dataclass(frozen=True)
class Class:
    scope: Scope


@dataclass(frozen=True)
class Instance:
    scope: Scope


@dataclass(frozen=True)
class State:
    """An attribute of a class or of its instance, which a write would change for all its users."""

    owner: Scope
    of_class: bool


Value: TypeAlias = Known | TokenizerMethod | External | Function | Class | Instance | State | Module
Values: TypeAlias = set[Value]
