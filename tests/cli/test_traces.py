"""`callsift parse --trace`, on text and on token ids."""

import json

import pytest

from tests.support import FIXTURES, GRANITE, written

RECORDED = (FIXTURES / "recorded_granite.jsonl").read_bytes()
FIRST = json.loads(RECORDED.splitlines()[0])
WITH_IDS = f"parse --parser granite4 --jsonl --trace --tokenizer {GRANITE} f"


def test_a_log_is_traced_and_summed_up(callsift):
    status, out, error = callsift("parse --parser granite4 --jsonl --trace f", {"f": RECORDED})
    results = [json.loads(line) for line in out.splitlines()]
    assert (status, [one["is_exact"] for one in results].count(True)) == (0, 6)
    whole = [0, len(FIRST["text"])]
    assert results[0]["spans"] == [{"kind": "call", "chars": whole, "tokens": None}]
    assert results[0]["attempts"][0]["arguments"] == {"city": "Paris"}
    assert error.splitlines()[-2:] == [
        "6 of 8 exact (75.0%)",
        "deviation encoded_arguments: in 2 (25.0%)",
    ]


@pytest.mark.parametrize("key", ["token_ids", "completion_ids", "response_ids"])
def test_an_entry_may_have_only_ids(callsift, key):
    entry = json.dumps({key: [*FIRST["token_ids"], 100257, 100256], "tools": FIRST["tools"]})
    result, size = json.loads(callsift(WITH_IDS, {"f": entry})[1]), len(FIRST["token_ids"])
    assert [one["tokens"] for one in result["spans"]] == [[0, size], [size, size + 2]]
    assert (result["is_exact"], result["finish_reason"]) == (True, "tool_calls")


@pytest.mark.parametrize(
    ("command", "ids", "cause"),
    [
        ("parse --jsonl --trace f", [198], "need --tokenizer"),
        (WITH_IDS, [198, 10**7], "10000000, which is not in"),
        (WITH_IDS, [[198]], "line 1"),
    ],
)
def test_bad_ids_spoil_only_their_line(callsift, command, ids, cause):
    log = json.dumps({"token_ids": ids}) + '\n"Hi"'
    status, out, error = callsift(command, {"f": log})
    assert (status, json.loads(out)["content"]) == (1, "Hi")
    assert cause in error


def test_one_output_is_shown_with_its_deviations(callsift):
    files = {"f": written("hermes", "ping", {}).replace("arguments", "parameters")}
    assert "wrong_key" in callsift("parse --parser hermes --trace f", files)[1]
    result = json.loads(callsift("parse --parser hermes --trace --json f", files)[1])
    assert [one["code"] for one in result["deviations"]] == ["wrong_key"]
