"""Outputs that a model in training might write: good ones, with one slip."""

import re

from tests.support import tool

_TAGS = {"type": "array", "items": {"type": "integer"}}
TOOLS = [tool("dim", room="string", pct="integer", on="boolean", tags=_TAGS), tool("ping")]
for _tool in TOOLS:
    _tool["function"]["parameters"]["additionalProperties"] = False

_TURNS = (
    [("dim", {"room": "den", "pct": 40})],
    [("dim", {"on": True, "tags": [1, 2]}), ("ping", {})],
)
_PART = re.compile(r"<[^<>\s]*>|\[[A-Z_/]+\]|\w+|.", re.DOTALL)
_WORDS = ("x", "7", "true", "True", "parameters", "arguments", "'", '"', ",")


def sample_message(random, thinking):
    calls = [{"function": {"name": n, "arguments": given}} for n, given in random.choice(_TURNS)]
    content, reasoning = random.choice((None, "Done.")), "Hm" if thinking else None
    return {"content": content, "reasoning": reasoning, "tool_calls": calls}


def mutated(text, random, markers):
    """Drop, repeat or replace one tag, word or character, add one, or cut the text off."""
    parts = _PART.findall(text) or [""]
    at = random.randrange(len(parts))
    part, rest = parts[at], "".join(parts[at + 1 :])
    endings = (
        rest,
        part + part + rest,
        random.choice(" \n") + part + rest,
        random.choice(markers) + part + rest,
        random.choice(_WORDS) + rest,
        "",
    )
    return "".join(parts[:at]) + random.choice(endings)
