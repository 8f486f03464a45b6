"""The rules. Each module's docstring is its `--explain` text."""

from collections.abc import Iterable
from typing import Protocol

from callsift.lint._finding import Finding
from callsift.lint._module import Module
from callsift.lint._request_path import RequestPath
from callsift.lint._rules import (
    bare_suppression,
    constant_regex,
    shared_state,
    tokenizer_call,
    tokenizer_in_plugin,
    unreadable_file,
)


class Rule(Protocol):
    CODE: str
    IS_ABOUT_SAFETY: bool
    """Only then does a finding keep a plugin from loading."""

    def check(self, path: RequestPath, files: list[Module]) -> Iterable[Finding]: ...


_RULES: list[Rule] = [
    tokenizer_call,
    tokenizer_in_plugin,
    constant_regex,
    shared_state,
    unreadable_file,
    bare_suppression,
]
RULES = {rule.CODE: rule for rule in _RULES}
