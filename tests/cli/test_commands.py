import json
import subprocess
import sys

import pytest

from tests.response_templates import TEMPLATES
from tests.support import SMOL, tool, written

CALL = written("hermes", "dim", {"pct": 40})
HERMES = TEMPLATES["hermes", "qwen3"]
DIM = tool("dim", room="string")
TEMPLATE = "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls or [] %}"
TEMPLATE += "<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}<|im_end|>{% endfor %}"


def test_spans_are_coloured_by_what_they_became(callsift):
    text = f"<think>Hm</think>Hi\x1b[2J{CALL}<tool_call>{{"
    _, out, _ = callsift("parse --parser hermes --reasoning qwen3 --color always f", {"f": text})
    spans = ["2m<think>", "36mHm", "2m</think>", "0mHi\\x1b[2J", f"32m{CALL}", "31m<tool_call>{"]
    assert "".join(f"\x1b[{span}\x1b[0m" for span in spans) in out
    assert ('dim {"pct": 40}' in out, "truncated_call" in out) == (True, True)


def test_without_colour_spans_are_labelled(callsift):
    _, out, _ = callsift(
        "parse --reasoning qwen3 --prompt p f", {"f": "Hm</think>Hi", "p": "<think>\n"}
    )
    labelled = ["reasoning | Hm", "markup | </think>", "content | Hi", "", "finish stop"]
    assert [line.strip() for line in out.splitlines()] == labelled


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("tools", [[DIM], DIM, DIM["function"], {"model": "m", "tools": [DIM]}])
def test_files_as_people_save_them(callsift, encoding, tools):
    files = {"f": written("qwen3_coder", "dim", {"room": "7"}), "t": json.dumps(tools, indent=1)}
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()}
    _, out, _ = callsift("parse --parser qwen3_coder --tools t --json f", saved)
    assert json.loads(out)["tool_calls"][0]["function"] == {
        "name": "dim",
        "arguments": '{"room": "7"}',
    }


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("parse --parser hermse f", "did you mean 'hermes'"),
        ("parse --parser hermes missing", "missing: No such file"),
        ("parse --parser hermes .", "Is a directory"),
        ("parse --parser hermes binary", "binary is not UTF-8"),
        ("parse --parser hermes --tools f f", "f is not valid JSON"),
        ("parse --parser hermes --tools nameless f", "tool 1 has no name"),
        ("detect .", "has no chat template"),
        ("detect ./missing", "does not exist"),
    ],
)
def test_bad_input_gives_one_line(callsift, command, cause):
    status, out, err = callsift(command, {"f": "Hi", "binary": b"a\xff", "nameless": "[{}]"})
    assert (status, out, err.count("\n"), cause in err) == (2, "", 1, True)


def test_events_are_printed_while_input_arrives():
    command = [sys.executable, "-m", "callsift.cli", "parse", "--parser", "hermes", "--events", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write("Hi é".encode()[:-1])
        process.stdin.flush()
        assert json.loads(process.stdout.readline()) == {"type": "Content", "text": "Hi "}
        rest = process.communicate("é".encode()[-1:])[0]
    assert [json.loads(line).get("text") for line in rest.splitlines()] == ["é", None]


def test_jsonl_goes_on_past_bad_lines_and_counts_problems(callsift):
    records = [
        {"id": 7, "text": CALL},
        {"text": 1},
        {"output": CALL[:30], "finish_reason": "length"},
        "Hi",
    ]
    lines = [json.dumps(record).encode() for record in records]
    status, out, err = callsift(
        "parse --parser hermes --jsonl f", {"f": b"\n".join([b"{", b'"\xff"', b"", *lines])}
    )
    results = [json.loads(line) for line in out.splitlines()]
    assert [(r["line"], r["finish_reason"]) for r in results] == [
        (4, "tool_calls"),
        (6, "length"),
        (7, "stop"),
    ]
    assert [line.split(": ")[1] for line in err.splitlines()[:3]] == ["line 1", "line 2", "line 5"]
    assert (status, err.splitlines()[3:]) == (
        1,
        ["3 outputs, 1 calls, 3 bad lines", "truncated_call: 1"],
    )


def test_jsonl_lines_name_their_own_parser_and_request(callsift):
    records = [
        {"parser": "hermes", "text": CALL, "finish_reason": "unknown"},
        {"parser": "hermes", "text": CALL, "tool_choice": "none"},
        {"reasoning": "deepseek_v3", "text": "Hm</think>Hi", "thinking": True},
        *({"text": CALL, "parser": name} for name in (None, ["hermes"], "nope")),
    ]
    files = {"f": "\n".join(map(json.dumps, records))}
    status, out, err = callsift("parse --jsonl f", files)
    assert [json.loads(line)["content"] for line in out.splitlines()] == [None, CALL, "Hi", None]
    assert (status, "must be names" in err, "2 bad lines" in err) == (1, True, True)
    assert "6 outputs, 4 calls" in callsift("parse --parser hermes --jsonl f", files)[2]


@pytest.mark.parametrize(
    "files",
    [
        {"m": TEMPLATE},
        {"m/chat_template.jinja": TEMPLATE},
        {
            "m/tokenizer_config.json": json.dumps(
                {"chat_template": [{"name": "tool_use", "template": TEMPLATE}]}
            )
        },
    ],
)
def test_detect_prints_the_flags(callsift, files):
    status, out, _ = callsift("detect m --json", files)
    assert (status, json.loads(out)["flags"]["sglang"]) == (0, "--tool-call-parser callsift_hermes")


@pytest.mark.parametrize(
    ("name", "status"), [("qwen", 0), ("callsift_hermes", 0), ("glm47", 1), ("nope", 2)]
)
def test_detect_checks_a_choice(callsift, name, status):
    assert callsift(f"detect m --parser {name}", {"m": TEMPLATE})[0] == status


@pytest.mark.parametrize(
    ("files", "origin"),
    [
        ({"m": TEMPLATE.replace("tool_call>", "odd>")}, "derived from the chat template"),
        (
            {"m/tokenizer_config.json": json.dumps({"response_template": HERMES})},
            "response template",
        ),
    ],
)
def test_detect_offers_a_parser_where_none_is_registered(callsift, files, origin):
    status, out, _ = callsift("detect m", files)
    wanted = origin, "callsift new NAME --from m", "--tool-call-parser callsift_auto"
    assert (status, [text for text in wanted if text not in out]) == (1, [])


def test_detect_takes_a_name_on_the_hub(callsift):
    status, out, _ = callsift(f"detect {SMOL}")
    assert (status, "renders no tool calls" in out) == (1, True)


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "gemma4"])
@pytest.mark.parametrize("option", ["", "--json", "--jsonl"])
def test_what_a_cut_call_had_so_far_is_shown(callsift, name, option):
    cut = written(name, "dim", {"pct": 40, "room": "the\x1b denXX"}).partition("XX")[0]
    files = {"f": json.dumps(cut) if option == "--jsonl" else cut, "t": json.dumps(DIM)}
    _, out, err = callsift(f"parse --parser {name} --tools t --finish length {option} f", files)
    assert '{"pct": 40, "room": "the\\u001b den"}' in out + err
    assert "tool_calls" not in out


@pytest.mark.parametrize("option", ["", "--json", "--jsonl", "--events"])
@pytest.mark.parametrize(("mode", "code"), [("check", "invalid_arguments"), ("fit", "repaired")])
def test_schemas(callsift, option, mode, code):
    text = written("hermes", "dim", {"pct": "40"})
    files = {
        "f": json.dumps(text) if option == "--jsonl" else text,
        "t": json.dumps(tool("dim", pct="integer")),
    }
    assert code in "".join(callsift(f"parse --tools t --schemas {mode} {option} f", files)[1:])
    assert code not in "".join(callsift(f"parse --tools t {option} f")[1:])
