"""Show the parsers, and the plugins that were refused."""

import argparse

from callsift.cli._terminal import printable, to_json
from callsift.registry._catalog import clash
from callsift.registry._discovery import catalog


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON")


def run(options: argparse.Namespace) -> int:
    known = catalog()
    entries = sorted(known.entries, key=lambda entry: (entry.kind != "tool", entry.parser.name))
    refused = [f"{r.plugin} ({r.owner}) {r.reason}" for r in known.refusals]
    refused += [str(clash(*key, rivals)) for key, rivals in known.claims.items() if rivals[1:]]
    if options.json:
        parsers = [
            {"name": e.parser.name, "kind": e.kind, "package": e.owner, "aliases": e.parser.aliases}
            for e in entries
        ]
        print(to_json({"parsers": parsers, "refused": refused}, indent=2))
        return 0
    rows = [("NAME", "KIND", "PACKAGE", "ALIASES")]
    rows += [(e.parser.name, e.kind, e.owner, ", ".join(e.parser.aliases)) for e in entries]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))
    for reason in refused:
        print(printable(f"refused: {reason}"))
    return 0
