"""The file of outputs that had a problem."""

import json
import os
import resource
import stat

import pytest

from callsift import Message, Request
from callsift.cli import main
from callsift.servers._hosts.streams import ReportedStream
from callsift.servers._proxy.repairer import ReportingRepairer
from callsift.servers._proxy.settings import ProxySettings
from callsift.servers._reporting.reporter import Reporter
from callsift.servers._reporting.settings import warn_once
from callsift.servers._wires.chat import ChatWire
from callsift.servers._wires.messages import MessagesWire
from callsift.servers._wires.ollama import OllamaWire
from callsift.servers._wires.responses.wire import ResponsesWire
from tests.support import all_cases, codes_of, load, tool, written
from tests.wires import CHAT, MESSAGES, OLLAMA, RESPONSES

KINDS = {CHAT: ChatWire, RESPONSES: ResponsesWire, MESSAGES: MessagesWire, OLLAMA: OllamaWire}

CALL = written("hermes", "dim", {"pct": 4})
BROKEN = CALL.replace("4", "4O")


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLSIFT_CAPTURE", str(path := tmp_path / "capture.jsonl"))
    warn_once.cache_clear()
    return path


def serve(text, names=("hermes", "qwen3"), tools=None, finish="stop", id=None, prompt=None):
    parser, request = load(*names), Request(tools or [tool("dim", pct="integer")], prompt=prompt)
    reply = ReportedStream(parser.stream(request=request), Reporter(parser, request, id))
    events = [event for char in text for event in reply.feed(char)]
    return Message.from_events(events + reply.finish(finish))


def test_only_outputs_with_a_problem_are_kept_and_only_their_owner_can_read_them(file):
    serve(CALL)
    assert not file.exists()
    serve(BROKEN, id="mine", prompt="My secret. " + "Padding. " * 9 + "<think>")
    serve(BROKEN, id="mine")
    assert json.loads(file.read_text().splitlines()[-1])["id"] == "mine"
    assert (stat.S_IMODE(file.stat().st_mode), "secret" in file.read_text()) == (0o600, False)


def test_replaying_gives_the_same_problems(file, capsys):
    cases = [case for case in all_cases() if case.expected["problems"] and case.tools]
    served = [
        serve(c.text, (c.parser, c.reasoning), c.tools, c.finish, prompt=c.prompt_tail)
        for c in cases
    ]
    codes = [[one["code"] for one in line["problems"]] for line in replayed(file, capsys)]
    assert codes == [*filter(None, map(codes_of, served))]
    assert len(codes) > 50


def replayed(file, capsys):
    assert main(["parse", "--jsonl", str(file)]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    "asked",
    [
        {"tool_choice": "ping"},
        {"parallel_tool_calls": False},
        {"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": ["ping"]}},
    ],
)
def test_a_refused_call_is_refused_again(file, capsys, asked):
    parser, request = load("hermes"), Request([tool("dim", pct="integer"), tool("ping")], **asked)
    reply = ReportedStream(parser.stream(request=request), Reporter(parser, request))
    served = Message.from_events(
        reply.feed(CALL + written("hermes", "ping", {})) + reply.finish("stop")
    )
    (line,) = replayed(file, capsys)
    assert [problem["code"] for problem in line["problems"]] == codes_of(served) == ["refused_call"]
    assert [c["function"]["name"] for c in line["tool_calls"]] == [served.tool_calls[0].name]


OWN = ("call", "dim", '{"pct": 4}')
SPACED = [
    {"type": "namespace", "name": name, "tools": [tool("dim", pct=kind)]}
    for name, kind in (("home", "integer"), ("work", "string"))
]


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize(
    ("wire", "blocks", "more"),
    [
        (CHAT, [("call", "dim", '{"pct": 4O}')], {}),
        (CHAT, [("text", "On it."), ("call", "Dim", '{"pct": "4",}')], {}),
        (CHAT, [OWN], {"tool_choice": "none"}),
        (CHAT, [("text", CALL), ("call", "dim", "")], {}),
        (CHAT, [("text", CALL), ("call", "dim", "{")], {"tools": []}),
        (MESSAGES, [("reasoning", f"Hm.\n{CALL.replace('4', 'true')}")], {}),
        (MESSAGES, [OWN, OWN], {"tool_choice": {"type": "any", "disable_parallel_tool_use": True}}),
        (RESPONSES, [("call", "work.dim", '{"pct": 4}'), OWN], {"tools": SPACED}),
        (RESPONSES, [("call", "sql", "DROP")], {"tools": [{"type": "custom", "name": "sql"}]}),
        (RESPONSES, [("call", "dim", '{"pct": "4"}')], {"prompt": {"id": "pmpt_1"}}),
        (OLLAMA, [("call", "dom", "")], {}),
    ],
)
def test_what_the_proxy_has_repaired_replays_the_same(file, capsys, wire, blocks, more, is_stream):
    body = wire.body([tool("dim", pct="integer")]) | more
    repairer = ReportingRepairer(ProxySettings(load("any")), KINDS[wire], body)
    if is_stream:
        for piece in wire.stream(blocks):
            repairer.feed_all(piece)
        repairer.finish_all()
    else:
        repairer.completion(wire.whole(blocks))
    (line,) = replayed(file, capsys)
    assert [(one["code"], one["message"], one["text"]) for one in line["problems"]] == [
        (problem.code, problem.message, problem.text) for problem in repairer.problems
    ]
    assert len(line.get("tool_calls", ())) == repairer.reporters[0].calls


def test_a_capture_that_was_edited_wrongly_is_a_bad_line(file, capsys):
    file.write_text(json.dumps({"text": "", "problems": [], "back_end": [{"call": "a"}]}))
    assert main(["parse", "--jsonl", str(file)]) == 1
    assert "line 1: its `back_end`" in capsys.readouterr().err


def test_the_file_stays_within_its_bound(file, monkeypatch, caplog):
    monkeypatch.setenv("CALLSIFT_CAPTURE_BYTES", "1000")
    for _ in range(9):
        serve(BROKEN)
    assert 500 < file.stat().st_size <= 1000
    assert caplog.text.count("is full") == 1


def test_a_full_disk_fails_no_request_and_leaves_no_half_line(file, caplog):
    serve(BROKEN)
    before, limits = file.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 9, limits[1]))
    try:
        message = serve(BROKEN)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (message.content, file.read_bytes()) == (BROKEN, before)
    assert "cannot write to CALLSIFT_CAPTURE" in caplog.text


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("other")])
def test_only_an_ordinary_file_is_written(file, caplog, make):
    make(file)
    assert serve(BROKEN).content == BROKEN
    assert "cannot write to CALLSIFT_CAPTURE" in caplog.text
    assert not file.with_name("other").exists()
