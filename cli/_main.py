"""Choosing a subcommand, and turning its errors into one line."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from callsift.cli import _detect, _grammar, _list, _new, _parse, _proxy, _run
from callsift.cli._terminal import printable

_COMMANDS = {
    "parse": _parse,
    "detect": _detect,
    "grammar": _grammar,
    "new": _new,
    "proxy": _proxy,
    "run": _run,
    "list": _list,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "callsift", description="Turn an LLM's raw output into reasoning, content and tool calls."
    )
    parser.add_argument("--version", action="version", version=version("callsift"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError, ImportError) as error:
        filename = getattr(error, "filename", None)
        cause = f"{filename}: {getattr(error, 'strerror', '')}" if filename else str(error)
        print(f"callsift: {printable(' '.join(cause.splitlines()))}", file=sys.stderr)
        return 2
    return status
