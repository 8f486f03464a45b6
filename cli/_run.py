"""Run another server with its usual arguments, and have it parse with callsift."""

import argparse
import os
from importlib import import_module

_ADAPTERS = {
    "transformers": "callsift.servers.transformers",
    "mlx_lm.server": "callsift.servers.mlx_lm",
}


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--parser", metavar="NAME", help="the tool format; by default, the one that fits the model")
    add("--reasoning", metavar="NAME", help="the reasoning style; likewise")
    add("server", choices=_ADAPTERS, metavar="SERVER", help=" or ".join(_ADAPTERS))
    add("arguments", nargs=argparse.REMAINDER, metavar="ARGS", help="the server's own")


def run(options: argparse.Namespace) -> int:
    given = {"CALLSIFT_PARSER": options.parser, "CALLSIFT_REASONING": options.reasoning}
    # Through the environment, the server's workers get them too.
    os.environ.update({name: value for name, value in given.items() if value})
    import_module(_ADAPTERS[options.server]).serve(options.arguments)
    return 0
