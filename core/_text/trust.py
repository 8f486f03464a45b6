"""Which code is callsift's own. A plugin's is supervised and timed, and gets no fast path."""

import regex

trusted_patterns: set[regex.Pattern[str]] = set()
"""The built-in formats' patterns, which are known to be quick on a short header."""


def is_built_in(code: object) -> bool:
    """Take a class, a function or a method. A wrapper may claim another's `__module__`."""
    if hasattr(code, "__globals__"):
        module = code.__globals__.get("__name__")
    elif isinstance(code, type):
        module = code.__module__
    else:
        return False
    return str(module).partition(".")[0] == "callsift"


def trust_if_built_in(pattern: regex.Pattern[str], owner: type) -> None:
    if is_built_in(owner):
        trusted_patterns.add(pattern)
