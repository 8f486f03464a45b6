"""Stream what Granite 4.0 350M wrote through its parser, one real token at a time."""

import json
from pathlib import Path

import callsift

recorded = Path(__file__).parent.parent / "fixtures" / "recorded_granite.jsonl"
cases = map(json.loads, recorded.read_text(encoding="utf-8").splitlines())
case = next(case for case in cases if case["id"] == "granite-4.0-350m-single")
print(case["source"], end="\n\n")

stream = callsift.load("granite4").stream(tools=case["tools"])
for token in case["deltas"]:
    print(f"{token!r:<14}", *stream.feed(token))
print(f"{'(end)':<14}", *stream.finish(case["finish"]))
