"""Write a plugin package for a new model's format."""

import argparse
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import callsift
from callsift.cli import _models
from callsift.cli._terminal import printable
from callsift.servers._hosts.names import AUTO, FROM_CHECKPOINT

_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,62}[A-Za-z0-9])?")


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("name", metavar="NAME", help="the parser's name, as `load` and the servers will take it")
    add("--from", dest="model", metavar="MODEL", help=f"derive the format from {_models.HELP}")
    _models.add_revision(command)
    add("--update-cases", action="store_true", help="rewrite a package's cases from its parser")
    add("--into", type=Path, metavar="FOLDER", help="where to write it; callsift-NAME by default")


def run(options: argparse.Namespace) -> int:
    from callsift.cli._scaffold import plugin_files
    from callsift.cli._starting_point import starting_point

    name, folder = options.name, options.into or Path(f"callsift-{options.name}")
    if options.update_cases:
        return _update_cases(options, folder if options.into or folder.is_dir() else Path())
    _check_name(name)
    templates = _models.templates_of(options.model, options.revision) if options.model else None
    start = starting_point(name, templates)
    _write_new_files(folder, plugin_files(name, start))
    steps = f"cd {shlex.quote(str(folder))} && pip install -e '.[test]' && pytest"
    notes = _notes_on(templates.chat) if templates and templates.chat else ()
    print(printable("\n".join([f"Wrote {folder}. {start.origin}", *notes, f"Next: {steps}"])))
    return 0


def _notes_on(template: str) -> Iterator[str]:
    found = callsift.detect(template)
    if found.parser and not found.weak:
        names = found.parser + f", with {found.reasoning} for reasoning," * bool(found.reasoning)
        yield f"You may not need it: the registered parser {names} already fits this template."
    yield from (f"Warning: {warning}" for warning in found.warnings)


def _update_cases(options: argparse.Namespace, folder: Path) -> int:
    from callsift.cli._cases import update_cases

    if options.model:
        raise ValueError("--update-cases goes by the installed parser, and takes no --from")
    print(printable(update_cases(options.name, folder / "cases.jsonl")))
    return 0


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} is no name: use letters and digits, with '_', '.' or '-' between"
        )
    taken = (*callsift.available(broken=True), *callsift.available_reasoning(broken=True))
    if name.lower() in map(str.lower, (*taken, "any", AUTO, *FROM_CHECKPOINT)):
        raise ValueError(f"a parser is called {name!r} already; `callsift list` shows the names")


def _write_new_files(folder: Path, files: dict[str, str]) -> None:
    """Write all of them, or none."""
    if there := [folder / name for name in files if os.path.lexists(folder / name)]:
        raise ValueError(f"{there[0]} exists already, so nothing was written")
    folder.mkdir(parents=True, exist_ok=True)
    written: list[Path] = []
    try:
        for name, text in files.items():
            with (folder / name).open("x", encoding="utf-8", newline="\n") as file:
                written.append(folder / name)
                file.write(text)
    except BaseException:
        for path in written:
            path.unlink()
        raise
