"""A file cannot be parsed, so it was not checked.

The cause is a syntax error, a wrong encoding, syntax newer than the Python that runs the linter, or
nesting too deep to follow. The other files are still checked.
"""

from collections.abc import Iterator

from callsift.lint._finding import Finding
from callsift.lint._module import Module
from callsift.lint._request_path import RequestPath

CODE = "SYN001"
IS_ABOUT_SAFETY = True


def check(path: RequestPath, files: list[Module]) -> Iterator[Finding]:
    yield from (module.error for module in (*files, *path.plugin_modules) if module.error)
    for scope in path.facts.too_deep:
        line = getattr(scope.node, "lineno", 1)
        yield Finding(scope.module.shown, line, 1, CODE, "is nested too deeply to follow")
