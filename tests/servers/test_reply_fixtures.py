"""The back ends' replies in `fixtures/replies`, on every wire that can carry them."""

import json

import pytest

from tests.servers.test_wires import outcome
from tests.support import FIXTURES
from tests.wires import CHAT, MESSAGES, OLLAMA, RESPONSES

CASES = [
    json.loads(line)
    for file in sorted((FIXTURES / "replies").glob("*.jsonl"))
    for line in file.read_text().splitlines()
]


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_reply_gives_what_the_model_meant(case):
    blocks = [("text", case["content"])] if case["content"] else []
    blocks += [("call", call["name"], call["arguments"]) for call in case["own_calls"]]
    wires = [CHAT, RESPONSES]
    if all(is_json(call["arguments"]) for call in case["own_calls"]):
        wires += MESSAGES, OLLAMA  # whose arguments are objects
    calls = [(call["name"], call["arguments"]) for call in case["expected"]["tool_calls"]]
    for wire in wires:
        found = outcome(wire, *blocks, body=wire.body(case["tools"]))
        assert found == (None, case["expected"]["content"], calls)
