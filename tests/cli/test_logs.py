"""Logs and tools files as they are really saved, and outputs in a format that nobody has named."""

import gzip
import json

import pytest

from callsift.cli._entries import entries
from tests.support import tool, written
from tests.upstream import completion_of

CALL = written("hermes", "dim", {"pct": 40})
CHAT = completion_of(CALL)
TOOLS = json.dumps([tool("dim", room="string")], indent=1)


@pytest.fixture
def results(callsift):
    def read(text, expect=0):
        status, out, error = callsift("parse --jsonl f", {"f": text.encode()})
        assert status == expect, error
        return [json.loads(line) for line in out.splitlines()]

    return read


@pytest.mark.parametrize(
    "record",
    [
        CHAT,
        {"object": "text_completion", "choices": [{"text": CALL, "finish_reason": "stop"}]},
        {"custom_id": "a", "response": {"status_code": 200, "body": CHAT}, "error": None},
        {"prompt": "Hi", "outputs": [{"text": CALL, "finish_reason": "stop", "stop_reason": None}]},
        {"text": CALL, "meta_info": {"finish_reason": {"type": "stop", "matched": 2}}},
        {"message": {"role": "assistant", "content": CALL}, "done_reason": "stop"},
        *({"text": CALL, "finish_reason": word} for word in ("STOP", "eos_token", "end_turn")),
    ],
)
def test_each_shape_in_each_layout(results, record):
    line = json.dumps(record)
    layouts = [f"{line}{end}{line}" for end in ("\n", "\r\n", "\r")]
    layouts += [json.dumps([record] * 2, indent=indent) for indent in (None, 1)]
    for text in (*layouts, f"{json.dumps(record, indent=1)}\n" * 2):
        found = [(r["tool_calls"][0]["function"], r["format"]) for r in results(text)]
        assert found == [({"name": "dim", "arguments": '{"pct": 40}'}, "hermes")] * 2


@pytest.mark.parametrize(
    "ending",
    [
        {"meta_info": {"finish_reason": {"type": "length", "length": 9}}},
        {"meta_info": {"finish_reason": "length"}},
        {"finish_reason": "MAX_TOKENS"},
    ],
)
def test_a_cut_output_is_read_as_cut(results, ending):
    text = written("qwen3_coder", "dim", {"pct": 40}).partition("</function>")[0]
    (result,) = results(json.dumps({"text": text} | ending))
    assert (result["finish_reason"], "tool_calls" in result) == ("length", False)


def test_each_choice_has_a_result(results):
    found = results(json.dumps({"id": "a", "outputs": [{"text": "One"}, {"text": "Two"}]}))
    assert [(r["id"], r["choice"], r["content"]) for r in found] == [
        ("a", 0, "One"),
        ("a", 1, "Two"),
    ]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"text": "Hi", "finish_reason": "novel"}, "'novel' is not known"),
        ({"response": None, "error": {"message": "Expired"}}, "records an error"),
        ({"choices": [{"delta": {}}]}, "one chunk of a stream"),
    ],
)
def test_a_record_that_cannot_be_read_costs_only_itself(callsift, record, cause):
    status, out, error = callsift("parse --jsonl f", {"f": json.dumps([record, "Hi"])})
    assert (status, json.loads(out)["content"], cause in error) == (1, "Hi", True)


@pytest.mark.parametrize(
    "tools",
    [
        f"The tools:\n```json\n{TOOLS}\n```\n",
        f"// Lights\n{TOOLS} /* all */",
        TOOLS.replace('"string"', '"string", "description": "a // b,]",'),
        TOOLS.replace("\n", "\r"),
    ],
)
def test_a_tools_file_that_was_pasted(callsift, tools):
    output = written("qwen3_coder", "dim", {"room": "7"}).replace("\n", "\r")
    _, out, _ = callsift("parse --tools t --json f", {"f": output.encode(), "t": tools.encode()})
    assert json.loads(out)["tool_calls"][0]["function"]["arguments"] == '{"room": "7"}'


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ("", "the format is kimi_k2"),
        ("--events", "the format is kimi_k2"),
        ("--parser hermes", "--parser kimi_k2 reads this text's calls"),
        ("--parser hermes --json", "--parser kimi_k2 reads this text's calls"),
        ("--parser kimi_k2", None),
    ],
)
def test_the_command_names_the_format(callsift, options, note):
    _, out, error = callsift(f"parse {options} f", {"f": written("kimi_k2", "dim", {"pct": 40})})
    assert note in out + error if note else "kimi_k2" not in out + error


@pytest.mark.parametrize("size", [7, 1000, 1 << 16])
def test_an_array_on_one_line_is_not_held_whole(size):
    records = [
        {"text": 'a, "b\\", [' * (9000 if n == 5 else n % 9), "n": [n, 1.5]} for n in range(9000)
    ]
    text, read = "\ufeff " + json.dumps(records), []
    pieces = (read.append(at) or text[at : at + size] for at in range(0, len(text), size))
    found = entries(pieces)
    first = next(found)
    assert read[-1] < len(text) / 3
    assert [(line, json.loads(entry)) for line, entry in (first, *found)] == [
        (1, r) for r in records
    ]


SAID = {"role": "assistant", "content": CALL}
ASKED = {"role": "user", "content": CALL.replace("dim", "asked")}


@pytest.mark.parametrize(
    ("record", "count"),
    [
        ({"prompt": [ASKED], "completion": [SAID]}, 1),
        ({"completion": [SAID, ASKED | {"role": "tool"}, SAID]}, 2),
        ({"messages": [ASKED, SAID]}, 1),
        ({"messages": [ASKED, SAID | {"content": [{"type": "text", "text": CALL}]}]}, 1),
        ({"completions": [CALL, CALL, CALL]}, 3),
        ({"completions": [[SAID], [SAID]]}, 2),
        ({"messages": [ASKED, SAID], "response": CHAT}, 1),
    ],
)
def test_the_shapes_of_trainers(results, record, count):
    calls = [call for one in results(json.dumps(record)) for call in one["tool_calls"]]
    assert [call["function"]["name"] for call in calls] == ["dim"] * count


def test_tools_may_be_json_text(results):
    (result,) = results(json.dumps({"text": CALL, "tools": json.dumps([tool("ping")])}))
    assert [problem["code"] for problem in result["problems"]] == ["unknown_tool"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(gzip.compress(b"{}\n" * 999), "gzip"), (b"PAR1\x15\x04\n\x00\xff\n{}\nPAR1", "Parquet")],
    ids=["gzip", "parquet"],
)
def test_a_file_that_is_no_text_gets_one_message(callsift, data, cause):
    status, out, error = callsift("parse --jsonl f", {"f": data})
    assert (status, out, len(error.splitlines()), cause in error) == (2, "", 1, True)
