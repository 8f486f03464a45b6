"""Running the rules over files, a plugin or one class."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from callsift.lint._finding import Finding
from callsift.lint._project import Module, Project, python_files
from callsift.lint._request_path import RequestPath
from callsift.lint._rules import RULES
from callsift.lint._suppressions import suppressions

_CLASS = re.compile(rb"class (\w+)(?:\[[^]]*\])?\(([^)]*)")
_PARSER_BASE = re.compile(rb"Parser|Detector|Adapter")


def check_paths(paths: Iterable[Path], *, all_functions: bool = False) -> list[Finding]:
    """Lint files and folders. A helper is judged by all the parsers of its package."""
    project, given, singles = Project(), [], []
    for path in paths:
        files = list(python_files(path)) if path.is_dir() else [path]
        given += [project.module(file, str(file)) for file in files]
        singles += [] if path.is_dir() else given[-1:]
    findings = _check(project, given, given, all_functions)
    if others := [m for m in _neighbours(project, singles) if m not in given]:
        shown = {module.shown for module in given}
        places = {(f.path, f.line, f.column, f.code) for f in findings}
        findings += [
            f
            for f in _check(project, others, [], False)
            if f.path in shown and (f.path, f.line, f.column, f.code) not in places
        ]
    return sorted(findings)


def check_plugin(sources: list[Path]) -> tuple[list[Finding], set[str]]:
    """Lint a plugin and what it imports of its own. Also return the parser names it declares."""
    project = Project()
    modules = project.imported_by([project.module(source) for source in sources])
    path = _find_parsers(project, modules, all_functions=False)
    path.plugin_modules = modules
    return sorted(_run_rules(path, modules)), set(path.declared_names())


def check_class(source: Path, qualified_name: str) -> list[Finding] | None:
    """Lint one class as a callsift parser. None if the file does not define it."""
    project = Project()
    path, name = RequestPath(project), qualified_name.replace(".<locals>", "")
    classes = [s for s in path.definitions(project.module(source)) if s.is_class and s.name == name]
    for scope in classes:
        path.add_parser(scope, "callsift")
    return sorted(_run_rules(path, [])) if classes else None


def _check(
    project: Project, roots: list[Module], files: list[Module], all_functions: bool
) -> list[Finding]:
    path = _find_parsers(project, roots, all_functions)
    plugins = [scope.module for scope in path.parsers if path.is_callsift(scope)]
    path.plugin_modules = project.imported_by(plugins)
    return _run_rules(path, files)


def _find_parsers(project: Project, modules: list[Module], all_functions: bool) -> RequestPath:
    path = RequestPath(project)
    for module in modules:
        try:
            for scope in path.definitions(module):
                if scope.is_class and (family := path.family(scope)):
                    path.add_parser(scope, family)
                elif scope.is_function and all_functions:
                    path.add_function(scope)
        except RecursionError:
            path.flow.too_deep.add(path.flow.names.scopes.of_module(module))
    return path


def _run_rules(path: RequestPath, files: list[Module]) -> list[Finding]:
    path.trace()
    findings = {f for rule in RULES.values() for f in rule.check(path, files)}
    silenced = {
        (module.shown, suppression.line, code)
        for module in path.project.modules
        for suppression in suppressions(module)
        if suppression.has_reason
        for code in suppression.codes
    }
    return [f for f in findings if (f.path, f.line, f.code) not in silenced]


def _neighbours(project: Project, modules: list[Module]) -> Iterator[Module]:
    """Yield the files that may define parsers in the packages, or the folders, of `modules`."""
    folders = {m.root / m.name.partition(".")[0] for m in modules if m.root != m.path.parent}
    files = [file for folder in sorted(folders) for file in python_files(folder)]
    for folder in sorted({m.root for m in modules if m.root == m.path.parent}):
        files += sorted(folder.glob("*.py"))
    classes = []  # read as text, because parsing a whole server's package takes seconds
    for file in files:
        with suppress(OSError):
            source = file.read_bytes()
            for name, bases in _CLASS.findall(source):
                is_known = _PARSER_BASE.search(bases) or re.search(rb"Parser as \w", source)
                classes.append((file, name, set(re.findall(rb"\w+", bases)), is_known))
    found = {(file, name) for file, name, _, is_known in classes if is_known}
    while names := {name for _, name in found}:
        more = {(file, name) for file, name, bases, _ in classes if bases & names}
        if more <= found:
            break
        found |= more
    yield from (project.module(file) for file in sorted({file for file, _ in found}))
