"""The file of outputs that had a problem."""

import json
import os
import resource
import stat

import pytest

from callsift import Message, Request
from callsift.cli import main
from callsift.servers._hosts.streams import ReportedStream
from callsift.servers._reporting.reporter import Reporter
from callsift.servers._reporting.settings import warn_once
from tests.support import all_cases, codes_of, load, tool, written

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
    assert main(["parse", "--jsonl", str(file)]) == 0
    replayed = [json.loads(line)["problems"] for line in capsys.readouterr().out.splitlines()]
    assert [[one["code"] for one in line] for line in replayed] == [
        *filter(None, map(codes_of, served))
    ]
    assert len(replayed) > 50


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
