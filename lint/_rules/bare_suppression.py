"""A suppression lacks its codes or its reason, and so has no effect.

Bad:
    ids = tokenizer.encode(text)  # parser-lint: ignore[TOK001]

Good:
    ids = tokenizer.encode(text)  # parser-lint: ignore[TOK001] this copy belongs to one thread

The comment goes on the line that the finding names.
"""

from collections.abc import Iterator

from callsift.lint._finding import Finding
from callsift.lint._module import Module
from callsift.lint._request_path import RequestPath
from callsift.lint._suppressions import suppressions

CODE = "SUP001"
IS_ABOUT_SAFETY = False

_MESSAGE = "a suppression needs codes and a reason: # parser-lint: ignore[CODE] why it is safe"


def check(path: RequestPath, files: list[Module]) -> Iterator[Finding]:
    for module in files:
        for suppression in suppressions(module):
            if not (suppression.codes and suppression.has_reason):
                yield Finding(module.shown, suppression.line, suppression.column, CODE, _MESSAGE)
