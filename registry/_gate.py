"""Linting a plugin before it is trusted. This catches mistakes; it is no sandbox."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from callsift._text.trust import is_built_in
from callsift.lint._check import check_class, check_plugin
from callsift.lint._finding import Finding
from callsift.lint._rules import RULES
from callsift.registry._catalog import PluginError


def check_module(module: str, names: set[str]) -> None:
    """Lint a module without importing it, adding the parser names that it declares to `names`."""
    origins = [Path(spec.origin) for spec in _specs(module) if spec.has_location and spec.origin]
    sources = [origin for origin in origins if origin.suffix == ".py" and origin.is_file()]
    if len(sources) < len(origins):
        _warn_unchecked(module)
    findings, declared = check_plugin(sources)
    names |= declared
    _refuse("", findings)


def check_registered(parser: type) -> None:
    """Lint a class that exists already, with its bases and all that they reach."""
    for base in parser.__mro__[:-1]:
        if is_built_in(base):
            continue
        source, name = _source_file(base), base.__qualname__
        findings = check_class(source, name, _assigned_methods(base)) if source else None
        if findings is None and _functions(base):
            _warn_unchecked(base.__qualname__)
        _refuse(f"{parser.__name__} ", findings or [])


def _specs(module: str) -> Iterator[ModuleSpec]:
    """Find a module and the packages above it, which importing it would run too."""
    top, *rest = module.split(".")
    spec = find_spec(top)
    for part in rest:
        if spec is None:
            return
        yield spec
        # By its last name alone, as a namespace package's full name would need its parent imported.
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    if spec is not None:
        yield spec


def _functions(cls: type) -> list[Callable[..., object]]:
    members = (getattr(member, "__func__", member) for member in vars(cls).values())
    return [member for member in members if inspect.isfunction(member)]


def _assigned_methods(cls: type) -> Iterator[tuple[Path, int]]:
    """Yield the file and the line of each method that was defined outside the class's body."""
    for function in map(inspect.unwrap, _functions(cls)):
        file, line = Path(function.__code__.co_filename), function.__code__.co_firstlineno
        is_outside = not function.__qualname__.startswith(f"{cls.__qualname__}.")
        if is_outside and not is_built_in(function) and file.is_file():
            yield file, line


def _source_file(cls: type) -> Path | None:
    try:
        candidates = [inspect.getsourcefile(cls)]
    except (TypeError, OSError):
        candidates = []
    candidates += [inspect.unwrap(f).__code__.co_filename for f in _functions(cls)]
    return next((Path(name) for name in candidates if name and Path(name).is_file()), None)


def _refuse(subject: str, findings: list[Finding]) -> None:
    if unsafe := [str(finding) for finding in findings if RULES[finding.code].IS_ABOUT_SAFETY]:
        raise PluginError(f"{subject}was refused by parser-lint: " + "; ".join(unsafe))


def _warn_unchecked(name: str) -> None:
    warnings.warn(f"{name} has no source, so parser-lint did not check it", stacklevel=4)
