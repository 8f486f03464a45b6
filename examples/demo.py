"""Stream a recorded SmolLM2 output through the Hermes parser, one real token at a time."""

import json
from pathlib import Path

import callsift

recorded = Path(__file__).parent.parent / "fixtures" / "recorded.jsonl"
cases = map(json.loads, recorded.read_text(encoding="utf-8").splitlines())
case = next(case for case in cases if case["id"] == "smollm2-weather")
print(case["source"], end="\n\n")

stream = callsift.load("hermes").stream(tools=case["tools"])
for token in case["deltas"]:
    print(f"{token!r:<14}", *stream.feed(token))
print(f"{'(end)':<14}", *stream.finish(case["finish"]))
