"""`callsift proxy` as its own process, between real clients and a scripted upstream."""

import gzip
import json
import socket
import time
from http.client import HTTPConnection

import httpx
import openai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from callsift.servers._proxy.body import LARGEST_BODY
from callsift.servers._proxy.framing import LARGEST_EVENT, ServerSentEvents
from tests.core.test_request import THINKING_OFF
from tests.servers.test_repairer import CALL, DIM, LEAKY, LONG, REQUEST, summary
from tests.serving import assemble, proxy, serving_upstream
from tests.support import run, written
from tests.upstream import DIE, STALL, chunk, chunks_of, completion_of, frames_of

KEY = "sk-secret"
BARE = written("llama3_json", *DIM)
JSON = {"content-type": "application/json"}
EITHER_WAY = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
HALF_A_CALL = frames_of([chunk({"role": "assistant", "content": LONG[:-30]})])


@pytest.fixture(scope="module")
def upstream():
    with serving_upstream("/api/v1") as server:
        yield server


@pytest.fixture(scope="module")
def url(upstream, log):
    with log.open("w") as file, proxy(upstream.url, log=file) as (url, _):
        yield url


@pytest.fixture(scope="module")
def impatient(upstream):
    with proxy(upstream.url, "--timeout", "2") as (url, _):
        yield url


def ask(url, **more):
    client = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0)
    return client.chat.completions.create(**REQUEST | more)


def post(url, **more):
    return httpx.post(f"{url}/chat/completions", json=REQUEST | more, timeout=60)


def wait_until(is_so):
    while not is_so():
        time.sleep(0.02)


@EITHER_WAY
def test_a_leaked_call_is_repaired(upstream, url, stream):
    upstream.say(LEAKY)
    reply = ask(url, stream=stream)
    choice = assemble(reply) if stream else reply.choices[0].model_dump()
    assert summary(choice) == ("Too bright.", "On it.", [DIM], "tool_calls")
    request, body = upstream.requests[-1]
    assert request.url.path == "/api/v1/chat/completions"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert json.loads(body) == REQUEST | {"stream": stream}
    assert url.startswith("http://127.0.0.1:")


@EITHER_WAY
def test_a_langchain_agent_runs_the_tool(upstream, url, stream):
    dimmed = []

    def dim(pct: int):
        """Dim the lights."""
        dimmed.append(pct)

    upstream.say(written("qwen3_coder", *DIM), "Done.")
    model = ChatOpenAI(model="m", base_url=url, api_key=KEY, streaming=stream)
    result = create_agent(model, [dim]).invoke({"messages": [("user", "Dim them.")]})
    assert (dimmed, result["messages"][-1].content) == ([40], "Done.")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_events_may_be_cut_anywhere_and_hold_comments(upstream, url, line_end):
    sent = b"".join([b": ping\n\n", *frames_of(chunks_of(f"É{CALL}", size=30)), b"data:[DONE]"])
    sent = sent.replace(b"\\u00c9", "É".encode()).replace(b"\n", line_end)
    upstream.send(*(sent[at : at + 1] for at in range(len(sent))))
    assert summary(assemble(ask(url, stream=True))) == (None, "É", [DIM], "tool_calls")


def test_an_event_of_several_lines_may_be_cut_anywhere_even_inside_a_crlf():
    lines = json.dumps(chunk({"content": CALL}, "stop"), indent=0).splitlines()
    sent = "".join(f"data: {line}\r\n" for line in lines).encode() + b"\r\n"
    for at in range(len(sent)):
        framing = ServerSentEvents()
        (event,) = *framing.split(sent[:at]), *framing.split(sent[at:])
        assert json.loads(framing.parts(event)[0]) == chunk({"content": CALL}, "stop")


@EITHER_WAY
@pytest.mark.parametrize(
    ("text", "more", "content", "calls"),
    [
        (BARE, {"response_format": {"type": "json_object"}}, BARE, []),
        (CALL + CALL, {"parallel_tool_calls": False}, None, [DIM]),
        (CALL, {"tool_choice": {"type": "none"}}, CALL, []),
    ],
)
def test_the_request_is_honoured(upstream, url, stream, text, more, content, calls):
    upstream.say(text)
    reply = ask(url, stream=stream, **more)
    assert summary(assemble(reply) if stream else reply.choices[0].model_dump())[1:3] == (
        content,
        calls,
    )


def test_so_is_each_way_to_switch_thinking_off(upstream):
    upstream.say("Hi")
    with proxy(upstream.url, "--thinking") as (url, _):
        replies = [
            post(url, **more).json()["choices"][0]["message"] for more in ({}, *THINKING_OFF)
        ]
    assert [reply["content"] for reply in replies] == [None] + ["Hi"] * len(THINKING_OFF)


@pytest.mark.parametrize(
    ("method", "path", "status", "headers"),
    [
        ("GET", "/models/a%2Fb?x=1&y=%20", 200, {"content-encoding": "gzip"}),
        ("POST", "/completions", 200, JSON),
        ("DELETE", "/files/1", 404, {}),
        ("POST", "/chat/completions", 429, {"retry-after": "7"}),
        ("POST", "/chat/completions", 307, {"location": "/api/v1/elsewhere"}),
    ],
)
def test_all_else_passes_untouched(upstream, url, method, path, status, headers):
    body, count = json.dumps(completion_of(CALL)).encode(), len(upstream.requests)
    sent = gzip.compress(body) if "content-encoding" in headers else body
    upstream.send(sent, status=status, headers=headers)
    response = httpx.request(method, url + path, json=REQUEST, headers={"x-api-key": KEY})
    assert (response.status_code, response.content) == (status, body)
    assert headers.items() <= response.headers.items()
    ((request, received),) = upstream.requests[count:]
    assert (request.method, request.headers["x-api-key"]) == (method, KEY)
    target = request.scope["raw_path"] + b"?" + request.scope["query_string"]
    assert (target.decode().rstrip("?"), json.loads(received)) == (f"/api/v1{path}", REQUEST)


@pytest.mark.parametrize("path", ["/v1/../x", "/v1/%2e%2e/x", "/v1/..%2fx", "/v1x", "/x"])
def test_no_path_leads_out_of_the_base_url(upstream, url, path):
    count, connection = len(upstream.requests), HTTPConnection("127.0.0.1", httpx.URL(url).port)
    connection.request("GET", path)  # as it stands, where httpx would tidy it
    error = json.load(connection.getresponse())["error"]
    connection.close()
    assert (error["type"], len(upstream.requests)) == ("invalid_request_error", count)


@EITHER_WAY
def test_a_client_that_leaves_cancels_the_upstream_request(upstream, url, stream):
    upstream.send(
        *frames_of([chunk({"content": "Hi"})]), STALL, **{} if stream else {"headers": {}}
    )
    count, connection = len(upstream.requests), HTTPConnection("127.0.0.1", httpx.URL(url).port)
    connection.request("POST", "/v1/chat/completions", json.dumps(REQUEST))
    wait_until(lambda: upstream.requests[count:])
    assert not upstream.has_been_left
    connection.close()
    wait_until(lambda: upstream.has_been_left)


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ([STALL], "upstream_timeout"),
        ([DIE], "upstream_failed"),
        ([], "upstream_failed"),
        ([b"data: {oops\n\n"], "upstream_invalid"),
        ([b"<html>\n\n"], "upstream_failed"),
        ([b"data: " + b"x" * LARGEST_EVENT], "upstream_invalid"),
        (frames_of([{"error": {"message": "Out of memory", "code": "oom"}}]), "oom"),
    ],
    ids=["stalls", "dies", "ends", "bad-json", "no-event", "huge", "own-error"],
)
def test_an_upstream_that_fails_in_a_call_leaves_an_error_and_nothing_to_run(
    upstream, impatient, ending, code
):
    upstream.send(*HALF_A_CALL, *ending)
    with pytest.raises(openai.APIError) as raised:
        list(ask(impatient, stream=True))
    assert raised.value.code == code
    assert "/data/data" not in post(impatient, stream=True).text


@pytest.mark.parametrize(
    ("blocks", "status", "code"),
    [
        ([b"{", STALL], 504, "upstream_timeout"),
        ([b"{", DIE], 502, "upstream_failed"),
        ([b"<html>"], 502, "upstream_invalid"),
        ([b" " * (1 << 20)] * ((LARGEST_BODY >> 20) + 1) + [b"{}"], 502, "upstream_invalid"),
    ],
    ids=["stalls", "dies", "garbage", "huge"],
)
def test_an_upstream_that_fails_in_a_whole_reply(upstream, impatient, blocks, status, code):
    upstream.send(*blocks, headers=JSON)
    with pytest.raises(openai.APIStatusError) as raised:
        ask(impatient)
    assert (raised.value.status_code, raised.value.code) == (status, code)


def test_an_upstream_that_is_down():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with proxy(address) as (url, _), pytest.raises(openai.InternalServerError) as raised:
            ask(url)
    assert raised.value.code == "upstream_down"


def test_a_request_that_is_too_large_is_refused(url):
    response = httpx.post(f"{url}/responses", content=b" " * (LARGEST_BODY + 1), timeout=60)
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")


@pytest.mark.parametrize("body", [b"", b"[]", b'{"tools": 5}', b'{"tools": [5], "tool_choice": 5}'])
def test_a_senseless_request_is_the_upstreams_to_refuse(upstream, url, body):
    upstream.send(b"No", status=400, headers={})
    response = httpx.post(f"{url}/chat/completions", content=body)
    assert (response.status_code, response.text) == (400, "No")


def test_problems_are_counted_and_logged_without_key_or_text(upstream, url, log):
    upstream.say(CALL + '<tool_call>{"name": "dim", "arguments": {"private" 1}}</tool_call>')
    ask(url, extra_query={"key": KEY})
    metrics = httpx.get(url.removesuffix("/v1") + "/metrics").text
    assert 'callsift_problems_total{code="malformed_call",parser="any"} 1.0' in metrics
    assert 'callsift_calls_total{parser="any"} 0' not in metrics
    assert "malformed_call" in (logged := log.read_text())
    assert [word for word in (KEY, "private") if word in logged] == []


@pytest.mark.parametrize("given", ["127.0.0.1:1", "ftp://127.0.0.1", f"http://a:{KEY}@127.0.0.1"])
def test_a_bad_upstream_is_explained(given):
    error = run("callsift", "proxy", given, expect=2).stderr
    assert "must be a base URL" in error
    assert KEY not in error


@EITHER_WAY
def test_the_client_is_told_of_problems_without_the_models_text(upstream, url, stream):
    upstream.say(written("hermes", "dim", {"pct": "private"}), CALL)
    for codes in (["invalid_arguments"], []):
        replies = list(ask(url, stream=True)) if stream else [ask(url)]
        told = [one.callsift["problems"] for one in replies if hasattr(one, "callsift")]
        assert [[problem["code"] for problem in each] for each in told] == (
            [codes] if codes else []
        )
        assert "private" not in str(told)
        (call,) = (assemble(replies) if stream else replies[0].choices[0].model_dump())["message"][
            "tool_calls"
        ]
        assert all(problem["call_id"] == call["id"] for each in told for problem in each)


def test_a_lone_closer_runs_no_draft_and_gets_advice_once(upstream, url, log):
    upstream.say(f"Perhaps {CALL} No, too risky.</think>I will not.")
    for choice in (assemble(ask(url, stream=True)), ask(url).choices[0].model_dump()):
        assert summary(choice)[2:] == ([], "stop")
    assert log.read_text().count("--thinking would split the reasoning off") == 1
