"""What functions of other packages give back, as far as their names tell."""

import re

from callsift.lint import _tokenizers
from callsift.lint._containers import held, holding, iterated
from callsift.lint._facts import Arguments
from callsift.lint._values import (
    Class,
    External,
    Function,
    Instance,
    Item,
    Known,
    TokenizerMethod,
    Values,
    is_constant,
)

# These call the function that they are given, with the arguments that follow it.
RUNNERS = ("submit", "to_thread", "run_in_executor", "run_sync", "call_soon", "apply")
# These call it on each element of the argument that follows it.
MAPPERS = ("map", "filter", "imap")

_WRAPPER = re.compile(
    r"cache|memo|wrap|partial|retry|^(?:class|static|abstract)method$|^MethodType$|^property$"
    r"|sync_to_async|make_async|^Weak"
).search
_SAME = ("copy", "deepcopy", "proxy", "nullcontext", "closing", "enter_context")
_SEQUENCES = ("list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "deque", "cycle")
_RECORDS = ("dict", "OrderedDict", "defaultdict", "SimpleNamespace", "ContextVar", "local")
_COMPILERS = ("re.compile", "regex.compile")
# Most of the standard library gives no tokenizer. These parts give back whatever was put in.
_CARRIERS = (
    *("asyncio", "concurrent", "contextlib", "contextvars", "dataclasses", "functools"),
    *("importlib", "itertools", "multiprocessing", "operator", "pickle", "queue", "random"),
    *("sys", "threading", "types", "typing", "weakref", "collections"),
    *("eval", "getattr", "globals", "locals", "max", "min", "object", "super", "type", "vars"),
)


def is_wrapper(name: str) -> bool:
    """Whether it gives back a function that calls the one it is given, as `lru_cache` does."""
    return bool(_WRAPPER(name))


def callables(arguments: Arguments) -> Values:
    given = (value for values in arguments.all for value in values)
    return {value for value in given if isinstance(value, Function | TokenizerMethod)}


def result_of(dotted: str, arguments: Arguments) -> Values:
    name, first = dotted.rpartition(".")[2], arguments.at(0)
    if name in _SAME:
        return first
    if dotted == "staticmethod":
        return {Function(v.scope, v.bound, True) if isinstance(v, Function) else v for v in first}
    if is_wrapper(name) and not _tokenizers.makes_one(dotted):
        # `lru_cache(maxsize=8)` has wrapped nothing yet, and `wraps(f)` will wrap something else.
        wrapped = callables(arguments) | first & {Known.TOKENIZER}
        return wrapped if wrapped and name != "wraps" else {External(dotted)}
    if dotted == "type":
        classes: Values = {Class(value.scope) for value in first if isinstance(value, Instance)}
        return classes | first & {Known.TOKENIZER}
    if dotted == "weakref.ref":
        return holding("()", first)
    if name == "DecodeStream":
        return {Item("step", TokenizerMethod("decode"))}
    if _tokenizers.makes_one(dotted):
        return {Known.TOKENIZER}
    if dotted in ("re.escape", "regex.escape") and is_constant(first):
        return {Known.CONSTANT}
    if dotted in _COMPILERS and any(map(is_constant, arguments.all[:1])):
        return {Known.PATTERN}
    if not _tokenizers.is_unrelated(dotted):
        return set()
    if (container := _container(name, arguments)) is not None:
        return container
    return set() if dotted.partition(".")[0] in _CARRIERS else {Known.OTHER}


def _container(name: str, arguments: Arguments) -> Values | None:
    first = arguments.at(0)
    if name in _SEQUENCES:
        return holding(None, iterated(first)) | {Known.CONTAINER}
    if name in _RECORDS:
        named = (holding(None if key == "default" else key, v) for key, v in arguments.keywords)
        return {value for value in first if isinstance(value, Item)}.union(*named)
    if name in ("next", "choice"):
        return held(first) | arguments.at(1) - {Known.CONSTANT}
    if name in ("zip", "enumerate"):
        columns = enumerate(arguments.positional, name == "enumerate")
        return holding(None, (v for n, column in columns for v in holding(n, iterated(column))))
    return None
