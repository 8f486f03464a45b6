"""A constant regex is compiled on the request path.

Each request then pays for a look-up in a shared cache, or for compiling again once it is full.

Bad:
    def read(self, header):
        return re.compile(r"call:(\\w+)").match(header)

Good:
    name_pattern = regex.compile(r"call:(?P<name>\\w+)")

Limits: patterns built from a request's data, and functions that cache their result, are left alone.
"""

from collections.abc import Iterator

from callsift.lint._finding import Finding
from callsift.lint._flow import is_constant
from callsift.lint._project import Module
from callsift.lint._request_path import RequestPath
from callsift.lint._values import External

CODE = "REG001"

_COMPILERS = {External("re.compile"), External("regex.compile")}
_CACHES = {"cache", "lru_cache", "cached_property"}


def check(path: RequestPath, files: list[Module]) -> Iterator[Finding]:
    for function, call in path.calls():
        if call.callee & _COMPILERS and call.arguments and is_constant(call.arguments[0]):
            if not function.decorators & _CACHES:
                what = "a constant regex is compiled on the request path"
                yield path.finding(function, call.node, CODE, what, "make it a class attribute")
