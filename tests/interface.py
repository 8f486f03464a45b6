"""The public interface as plain data. `python -m tests.interface` prints what no release had."""

import inspect
import re
from importlib import import_module
from importlib.metadata import distribution

import callsift
from callsift.lint._rules import RULES
from tests.support import FIXTURES, built_in, run

MODULES = (
    *("callsift", "callsift.grammars", "callsift.registry", "callsift.testing", "callsift.cli"),
    *("callsift.lint", "callsift.servers.openai", "callsift.servers.transformers"),
    *("callsift.servers.vllm", "callsift.servers.sglang", "callsift.servers.anthropic"),
    *("callsift.trainers.trl", "callsift.trainers.verl"),
)
_MADE_BY_THE_ENGINE = (
    "callsift.Stream.__init__",
    *(
        "callsift.grammars.Schema.__init__",
        "callsift.grammars.Call.__init__",
        "callsift.grammars.Source.__init__",
    ),
)
_OPAQUE = ("callsift.grammars.Markers",)
COMMANDS = ("callsift", "parser-lint")
COMMANDS += tuple(
    f"callsift {one}" for one in ("parse", "detect", "grammar", "list", "new", "proxy")
)


def _parameters(name, function):
    """Each parameter with its place, if it can be given by position, and whether it is optional."""
    if not inspect.isfunction(function) or name in _MADE_BY_THE_ENGINE:
        return
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"{name}({parameter.name})"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name}({parameter.name}) is number {place}"
        if parameter.default is not parameter.empty:
            yield f"{name}({parameter.name}) is optional"


def _members(name, value):
    yield name
    yield from _parameters(name, value)
    if inspect.isclass(value) and name not in _OPAQUE:
        for member in dir(value):
            if member == "__init__" or not member.startswith("_"):
                yield f"{name}.{member}"
                yield from _parameters(f"{name}.{member}", inspect.getattr_static(value, member))


def facts():
    """Everything that a program may rely on, one line each."""
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield from _members(f"{module.__name__}.{name}", getattr(module, name))
    for parser in built_in("tool") + built_in("reasoning"):
        yield f"{parser.__module__}.{parser.__name__}"
    yield from (f"tool parser {name}" for name in callsift.available())
    yield from (f"reasoning parser {name}" for name in callsift.available_reasoning())
    yield from (f"lint code {code}" for code in RULES)
    for point in distribution("callsift").entry_points:
        yield f"entry point {point.group} {point.name} = {point.value}"
    for command in COMMANDS:
        usage = run(*command.split(), "--help").stdout
        yield from (f"{command} {flag}" for flag in re.findall(r"(?<![\w-])--[a-z][\w-]*", usage))


def released():
    recorded = FIXTURES.glob("interface-v*.txt")
    return {line for path in recorded for line in path.read_text(encoding="utf-8").splitlines()}


if __name__ == "__main__":
    print(*sorted(set(facts()) - released()), sep="\n")
