"""A constant regex is compiled on the request path.

Each request then pays for a look-up in a shared cache, or for compiling again once it is full.

Bad:
    def read(self, header):
        return re.compile(r"call:(\\w+)").match(header)

Good:
    name_pattern = regex.compile(r"call:(?P<name>\\w+)")

Limits: a pattern that is compiled once and kept is left alone: lazily, in a cached function, or as
an attribute that a parser's constructor sets. So are patterns built from a request's data.
"""

from collections.abc import Iterator

from callsift.lint._finding import Finding
from callsift.lint._module import Module
from callsift.lint._once import is_made_once
from callsift.lint._request_path import RequestPath
from callsift.lint._values import External, Known

CODE = "REG001"
IS_ABOUT_SAFETY = False

_COMPILERS = {External("re.compile"), External("regex.compile")}


def check(path: RequestPath, files: list[Module]) -> Iterator[Finding]:
    for function, call in path.calls():
        if call.callee & _COMPILERS and Known.PATTERN in call.result:
            if not is_made_once(path, function, call.node):
                what = "a constant regex is compiled on the request path"
                yield path.finding(function, call.node, CODE, what, "make it a class attribute")
