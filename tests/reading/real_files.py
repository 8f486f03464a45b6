"""Passing real files through the formats that escape nothing, each as one argument."""

import os
from collections import Counter
from pathlib import Path

from tests.samples import TOOLS, call, meant
from tests.support import ROOT, calls_of, load

FILE_FORMATS = ["qwen3_coder", "glm47", "deepseek_v32", "minimax_m2", "gemma4", "functiongemma"]


def own_files():
    for folder in ("core", "parsers", "docs", "tests", "fixtures", "examples"):
        yield from (f for f in (ROOT / folder).rglob("*") if f.suffix in (".py", ".md", ".jsonl"))
    if templates := os.environ.get("CALLSIFT_TEMPLATES"):
        yield from Path(templates).glob("*.jinja")


def check_files(paths):
    """None may change silently, one in 500 may give a wrong call, and one in 100 be inexact."""
    outcomes = Counter()
    for path in paths:
        file = path.read_text(encoding="utf-8")
        for name in FILE_FORMATS:
            message = load(name).parse(call(name, file), tools=TOOLS)
            if calls_of(message) == meant(file):
                outcomes["exact"] += 1
            else:
                assert message.problems, f"{name} silently changed {path}"
                outcomes["wrong" if message.tool_calls else "refused"] += 1
    print(dict(outcomes))
    assert outcomes["wrong"] <= outcomes.total() // 500
    assert outcomes["exact"] >= outcomes.total() * 0.99 > 0
