"""`create_app` in other servers, and what the proxy tells its operator."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from callsift.servers.proxy import create_app
from tests.servers.test_proxy import EITHER_WAY, JSON, ask, post, wait_until
from tests.servers.test_proxy_http import is_listening
from tests.servers.test_repairer import CALL, DIM, LEAKY, REQUEST, summary
from tests.serving import assemble, free_port, proxy, serving
from tests.support import load, written
from tests.wires import CHAT


def mounted(upstream, prefix):
    app = FastAPI()
    app.mount(prefix, create_app(upstream.url))
    return app


@EITHER_WAY
def test_mounted_under_a_prefix(upstream, stream):
    upstream.say(LEAKY)
    with serving(mounted(upstream, "/models/my llm")) as origin:
        base = f"{origin}/models/my%20llm"
        reply = ask(f"{base}/v1", stream=stream)
        choice = assemble(reply) if stream else reply.choices[0].model_dump()
        assert summary(choice) == ("Too bright.", "On it.", [DIM], "tool_calls")
        assert upstream.requests[-1][0].url.path == "/v1/chat/completions"
        assert "callsift_calls_total" in httpx.get(f"{base}/metrics").text
        upstream.send(status=307, headers={"location": f"{upstream.url}/models"})
        headers = httpx.get(f"{base}/v1/a").headers
    assert headers["location"] == "/models/my%20llm/v1/models"
    assert [len(headers.get_list(name)) for name in ("date", "server")] == [1, 1]


def test_it_outlives_an_event_loop_and_leaves_no_session_open(upstream, recwarn):
    """This client has a new loop for each request."""
    upstream.say(CALL)
    client = TestClient(mounted(upstream, "/llm"))
    for _ in range(2):
        response = client.post("/llm/v1/chat/completions", json=REQUEST)
        assert summary(response.json()["choices"][0])[2] == [DIM]
    assert [one for one in recwarn if one.category is ResourceWarning] == []


def test_it_can_be_sent_to_another_process(upstream):
    upstream.say(CALL)
    app = pickle.loads(pickle.dumps(create_app(upstream.url, parser=load("hermes"))))
    with TestClient(app) as client:
        response = client.post("/v1/chat/completions", json=REQUEST)
    assert summary(response.json()["choices"][0])[2] == [DIM]


def test_two_workers_serve_it_and_share_their_counters(upstream, tmp_path):
    upstream.say(CALL)
    source = f"from callsift.servers.proxy import create_app\napp = create_app({upstream.url!r})"
    (tmp_path / "main.py").write_text(source)
    (counters := tmp_path / "counters").mkdir()
    url = f"http://127.0.0.1:{(port := free_port())}/v1"
    command = [sys.executable, "-m", "uvicorn", "main:app", "--workers", "2", "--port", str(port)]
    environment = os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(counters)}
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            wait_until(lambda: (tmp_path / "log").read_text().count("startup complete") == 2)
            wait_until(lambda: is_listening(url))
            with ThreadPoolExecutor(8) as pool:
                replies = list(pool.map(lambda _: post(url, stream=True).text, range(24)))
            metrics = httpx.get(url.removesuffix("/v1") + "/metrics").text
        finally:
            server.terminate()
    assert all("tool_calls" in reply for reply in replies)
    assert 'callsift_call_outcomes_total{outcome="rescued",parser="any"} 24.0' in metrics
    assert not re.search("Traceback|Unclosed", (tmp_path / "log").read_text())


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"timeout": 0}, "more than 0"),
        ({"reasoning_key": "content"}, "a field of its own"),
        ({"parser": "hermez"}, "did you mean"),
        ({"parser": load("hermes"), "reasoning": "qwen3"}, "its own reasoning"),
    ],
)
def test_a_wrong_option_is_explained(options, error):
    with pytest.raises((LookupError, TypeError, ValueError), match=error):
        create_app("http://127.0.0.1:1/v1", **options)


def test_it_runs_where_uvloop_does_not(upstream, tmp_path):
    upstream.say(CALL)
    (tmp_path / "uvloop.py").write_text("open(__file__ + '.tried', 'w').close(); raise ImportError")
    with proxy(upstream.url, env=os.environ | {"PYTHONPATH": str(tmp_path)}) as (url, _):
        assert summary(assemble(ask(url, stream=True)))[2] == [DIM]
    assert (tmp_path / "uvloop.py.tried").exists()


@pytest.mark.sweep(0)
def test_an_idle_connection_outlasts_a_clients(upstream):
    upstream.send(b"ok", headers={})
    with proxy(upstream.url) as (url, _):
        connection = HTTPConnection("127.0.0.1", httpx.URL(url).port)
        for seconds in (16, 0):  # aiohttp keeps one for 15
            connection.request("GET", "/v1/models")
            assert connection.getresponse().read() == b"ok"
            time.sleep(seconds)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_each_call_that_it_helps_gets_one_line_and_the_totals_come_last(upstream, tmp_path, ending):
    replies = [
        [("text", written("qwen3_coder", *DIM) + "\n" + written("qwen3_coder", "dim", {"pct": 5}))],
        [("text", written("hermes", "Dim", {"pct": "40"}))],
        [("text", written("kimi_k2", "secret", {}))],
        [("call", "dim", '{"pct": 40,}')],
        [("call", "dim", '{"pct": 40}')],
    ]
    with (tmp_path / "log").open("w") as log, proxy(upstream.url, log=log) as (url, process):
        for blocks in replies:
            upstream.send(json.dumps(CHAT.whole(blocks)).encode(), headers=JSON)
            post(url, model="qwen\n\x1b[2J")
        metrics = httpx.get(url.removesuffix("/v1") + "/metrics").text
        process.send_signal(ending)
        process.wait(60)
    *lines, last = (tmp_path / "log").read_text().splitlines()
    told = [re.search(r"any: ([\w, ]+): .* \((.*)\)$", line).groups() for line in lines]
    model = r"model='qwen\n\x1b[2J'"
    assert told == [
        ("rescued", f"{model} tool='dim' format=qwen3_coder"),
        ("rescued", f"{model} tool='dim' format=qwen3_coder"),
        ("rescued, repaired", f"{model} tool='dim' format=hermes"),
        ("rescued, unknown_tool", f"{model} tool=undeclared format=kimi_k2"),
        ("repaired", f"{model} tool='dim' format=parsed"),
    ]
    assert last.endswith("calls rescued: 4, mended: 1, passed as they came: 1; problems: 4")
    counts = re.findall(r'outcomes_total{outcome="(\w+)",parser="any"} (\d+)', metrics)
    assert dict(counts) == {"rescued": "4", "mended": "1", "own": "1"}
