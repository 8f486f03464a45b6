"""Inline suppressions: `# parser-lint: ignore[TOK001] the reason`."""

import io
import re
import tokenize
from collections.abc import Iterator
from typing import NamedTuple

from callsift.lint._module import Module

_COMMENT = re.compile(r"#\s*parser-lint:\s*ignore(?:\[(?P<codes>[^\]]*)\])?(?P<reason>[^#]*)")


class Suppression(NamedTuple):
    line: int
    column: int
    codes: list[str]
    has_reason: bool


def suppressions(module: Module) -> Iterator[Suppression]:
    if "parser-lint" not in module.source or module.error:
        return
    try:
        for token in tokenize.generate_tokens(io.StringIO(module.source).readline):
            if token.type == tokenize.COMMENT and (found := _COMMENT.search(token.string)):
                codes = (found["codes"] or "").replace(",", " ").split()
                has_reason = any(map(str.isalnum, found["reason"]))
                yield Suppression(token.start[0], token.start[1] + 1, codes, has_reason)
    except (tokenize.TokenError, SyntaxError):  # the pure-Python tokenizer is the stricter one
        return
