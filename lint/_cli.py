"""The `parser-lint` command."""

import argparse
import gc
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from callsift.lint._check import check_paths
from callsift.lint._finding import Finding
from callsift.lint._rules import RULES
from callsift.lint._settings import UsageError, find_settings


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 when the code is clean, 1 on findings and 2 on misuse."""
    options = _arguments().parse_args(argv)
    try:
        if options.explain:
            print(_explain(options.explain.upper()))
            return 0
        findings = _lint(options)
    except UsageError as error:
        print(f"parser-lint: {error}", file=sys.stderr)
        return 2
    if options.format == "json":
        print(json.dumps([asdict(finding) for finding in findings], indent=2))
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
    return parser


def _explain(code: str) -> str:
    if code not in RULES:
        raise UsageError(f"no rule has the code {code!r}; the codes are {', '.join(RULES)}")
    return f"{code}: {RULES[code].__doc__}".rstrip()


def _lint(options: argparse.Namespace) -> list[Finding]:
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
    gc.disable()  # syntax trees hold no garbage, and walking them again and again is slow
    try:
        findings = check_paths(options.paths, all_functions=all_functions)
    finally:
        gc.freeze()
        gc.enable()
    return [f for f in findings if f.code in codes and not settings.excludes(f.path)]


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
