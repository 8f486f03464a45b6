"""Running the rules over files, a plugin or one class."""

from collections.abc import Iterable
from pathlib import Path

from callsift.lint._candidates import add_parsers_in
from callsift.lint._finding import Finding
from callsift.lint._folders import python_files
from callsift.lint._module import Module
from callsift.lint._open_calls import open_definitions
from callsift.lint._parsers import Declared
from callsift.lint._project import Project, read_all
from callsift.lint._request_path import RequestPath
from callsift.lint._rules import RULES
from callsift.lint._search import users_of
from callsift.lint._suppressions import suppressions

_NONE_DECLARED = Declared()


def check_paths(
    paths: Iterable[Path],
    *,
    all_functions: bool = False,
    declared: Declared = _NONE_DECLARED,
    counts: dict[str, int] | None = None,
) -> list[Finding]:
    """Lint files and folders. A file that is given alone is also judged by the parsers using it.

    `counts` is told how many parsers and files there were.
    """
    project = Project()
    given: dict[Module, None] = {}
    singles: list[Module] = []
    for path in paths:
        files = python_files(path) if path.is_dir() else [str(path)]
        given |= dict.fromkeys(modules := [project.module(f, str(Path(f))) for f in files])
        singles += [] if path.is_dir() else modules
    own = RequestPath(project, declared)
    for module in given if all_functions else singles:
        own.add_module(module, all_functions=all_functions)
    if not all_functions:
        add_parsers_in(read_all(str(m.path) for m in given if m not in singles), own, declared)
    findings = _run_rules(own, list(given))
    if counts is not None:
        counts.update(parser=len(own.parsers) + len(own.parsing_functions), file=len(given))
    users: dict[str, bytes] = {}
    for module in singles:
        if names := open_definitions(own.names, module, findings):
            users |= users_of(project, module, names)
    if users:
        around = RequestPath(project, declared)
        add_parsers_in(users, around, declared)
        shown = {module.shown for module in given}
        places = {(f.path, f.line, f.column, f.code) for f in findings}
        findings += [
            f
            for f in _run_rules(around, [])
            if f.path in shown and (f.path, f.line, f.column, f.code) not in places
        ]
    return sorted(findings)


def check_plugin(sources: list[Path]) -> tuple[list[Finding], set[str]]:
    """Lint a plugin and what it imports of its own. Also return the parser names it declares."""
    project = Project()
    path = RequestPath(project, _NONE_DECLARED)
    path.plugin_modules = project.imported_by([project.module(source) for source in sources])
    for module in path.plugin_modules:
        path.add_module(module)
    return sorted(_judge(path, path.plugin_modules)), set(path.declared_names())


def check_class(
    source: Path, qualified_name: str, assigned: Iterable[tuple[Path, int]] = ()
) -> list[Finding] | None:
    """Lint one class as a callsift parser. None if the file does not define it.

    `assigned` has the file and the first line of each method that was defined outside of it.
    """
    project = Project()
    path, name = RequestPath(project, _NONE_DECLARED), qualified_name.replace(".<locals>", "")
    classes = [s for s in path.definitions(project.module(source)) if s.is_class and s.name == name]
    for scope in classes:
        path.add_parser(scope, "callsift")
    functions = [
        function
        for file, line in assigned
        for function in path.names.scopes.functions_at(project.module(file), line)
    ]
    for function in functions:
        path.add_function(function, classes[0] if classes else None, is_static=True)
    return sorted(_judge(path, [])) if classes or functions else None


def _run_rules(path: RequestPath, files: list[Module]) -> list[Finding]:
    plugins = [scope.module for scope in path.parsers if path.is_callsift(scope)]
    path.plugin_modules = path.project.imported_by(plugins)
    return _judge(path, files)


def _judge(path: RequestPath, files: list[Module]) -> list[Finding]:
    path.trace()
    findings = {f for rule in RULES.values() for f in rule.check(path, files)}
    faulty = {finding.path for finding in findings}
    silenced = {
        (module.shown, suppression.line, code)
        for module in path.project.modules
        if module.shown in faulty
        for suppression in suppressions(module)
        if suppression.has_reason
        for code in suppression.codes
    }
    return [f for f in findings if (f.path, f.line, f.code) not in silenced]
