"""The `parser-lint` command."""

import argparse
import gc
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from callsift.lint._check import check_paths
from callsift.lint._finding import Finding
from callsift.lint._parsers import Declared
from callsift.lint._rewrite import Rewrite, rewrites
from callsift.lint._rules import RULES
from callsift.lint._settings import UsageError, find_settings

_JSON_KEYS = ("path", "line", "column", "code", "message")


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 when the code is clean, 1 on findings and 2 on misuse."""
    options = _arguments().parse_args(argv)
    counts: dict[str, int] = {}
    try:
        if options.version:
            from importlib.metadata import version  # which is slow to import

            print(version("callsift"))
            return 0
        if options.explain:
            print(_explain(options.explain.upper()))
            return 0
        status = _run(options, counts)
    except UsageError as error:
        print(f"parser-lint: {error}", file=sys.stderr)
        return 2
    parsers, files = (f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    sys.stdout.flush()
    print(f"parser-lint: checked {parsers} in {files}", file=sys.stderr)
    return status


def _run(options: argparse.Namespace, counts: dict[str, int]) -> int:
    findings = _lint(options, counts)
    if options.diff:
        return _show_fixes(findings, options.paths)
    if options.fix and _fix(findings, options.paths):
        findings = _lint(options, counts)
    if options.format == "json":
        print(
            json.dumps([{key: getattr(f, key) for key in _JSON_KEYS} for f in findings], indent=2)
        )
    else:
        for finding in findings:
            print(_annotation(finding) if options.format == "github" else _printable(str(finding)))
    return 1 if findings else 0


def _arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "parser-lint", description="Keep tokenizers off the request path of LLM output parsers."
    )
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="files or folders")
    add("--select", action="append", metavar="CODES", help="run only these codes or prefixes")
    add("--ignore", action="append", metavar="CODES", help="skip these codes or prefixes")
    add("--all-functions", action="store_true", help="put every function on the request path")
    add("--format", choices=("text", "json", "github"), default="text")
    add("--explain", metavar="CODE", help="describe a rule")
    add("--version", action="store_true", help="print callsift's version")
    change = parser.add_mutually_exclusive_group().add_argument
    change("--fix", action="store_true", help="turn encoded special tokens into vocab look-ups")
    change("--diff", action="store_true", help="show what --fix would change")
    return parser


def _explain(code: str) -> str:
    if code not in RULES:
        raise UsageError(f"no rule has the code {code!r}; the codes are {', '.join(RULES)}")
    return f"{code}: {RULES[code].__doc__}".rstrip()


def _lint(options: argparse.Namespace, counts: dict[str, int]) -> list[Finding]:
    if not options.paths:
        raise UsageError("give at least one file or folder")
    for path in options.paths:
        if not path.exists():
            raise UsageError(f"{path} does not exist")
    settings = find_settings(options.paths)
    if options.select:
        settings.select, settings.ignore = _split(options.select), []
    settings.ignore += _split(options.ignore or [])
    codes = settings.codes()
    # A file that cannot be read was not checked, whichever rules were chosen.
    if not any("SYN001".startswith(prefix.upper()) for prefix in settings.ignore):
        codes.add("SYN001")
    all_functions = options.all_functions or settings.all_functions
    declared = Declared(settings.bases, settings.classes)
    gc.disable()  # syntax trees hold no garbage, and walking them again and again is slow
    try:
        findings = check_paths(
            options.paths, all_functions=all_functions, declared=declared, counts=counts
        )
    finally:
        gc.freeze()
        gc.enable()
    return [f for f in findings if f.code in codes and not settings.excludes(f.path)]


def _rewrites(findings: list[Finding], paths: list[Path]) -> list[Rewrite]:
    """A finding may lie in a base class that was not given. That file is left alone."""
    given = [path.resolve() for path in paths]
    return list(
        rewrites(f for f in findings if any(map(Path(f.path).resolve().is_relative_to, given)))
    )


def _fix(findings: list[Finding], paths: list[Path]) -> int:
    fixed = 0
    for rewrite in _rewrites(findings, paths):
        try:
            rewrite.save()
        except OSError as error:
            raise UsageError(f"{rewrite.path} cannot be written: {error.strerror}") from None
        fixed += rewrite.count
    print(f"parser-lint: fixed {fixed} of {len(findings)} findings", file=sys.stderr)
    return fixed


def _show_fixes(findings: list[Finding], paths: list[Path]) -> int:
    changes = _rewrites(findings, paths)
    for line in (line for rewrite in changes for line in rewrite.diff()):
        is_shown = sys.stdout.isatty()  # else it is for `patch`, which needs it exact
        sys.stdout.write(f"{_printable(line.rstrip().expandtabs())}\n" if is_shown else line)
    count = sum(rewrite.count for rewrite in changes)
    print(f"parser-lint: would fix {count} of {len(findings)} findings", file=sys.stderr)
    return 1 if changes else 0


def _split(values: list[str]) -> list[str]:
    return [code for value in values for code in value.replace(",", " ").split()]


def _printable(line: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def _annotation(finding: Finding) -> str:
    def escape(text: str, special: str = "%\r\n") -> str:
        return "".join(f"%{ord(char):02X}" if char in special else char for char in text)

    file = escape(finding.path, "%\r\n:,")
    place = f"file={file},line={finding.line},col={finding.column},title={finding.code}"
    return _printable(f"::error {place}::{finding.code} {escape(finding.message)}")
