import argparse

import uvloop

from benchmarks import proxy
from benchmarks.proxy import crowd, events, handler, neighbours, requests

PARTS = {
    "events": events,
    "requests": requests,
    "crowd": crowd,
    "neighbours": neighbours,
    "handler": handler,
}

arguments = argparse.ArgumentParser(description=proxy.__doc__)
arguments.add_argument("part", nargs="?", choices=PARTS)
arguments.add_argument("--nginx", metavar="PROGRAM")
arguments.add_argument("--litellm", metavar="PROGRAM")
options = arguments.parse_args()
for name, part in PARTS.items():
    if options.part in (None, name):
        print(f"\n{part.__doc__}")
        uvloop.run(part.measure(options))
