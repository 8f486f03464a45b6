"""What an operator needs of the proxy to leave it running."""

import json
import os
import resource
import signal
from contextlib import ExitStack

import httpx
import openai
import pytest
import trustme

from callsift.servers._proxy.threads import LITTLE
from tests.clients import would_run
from tests.servers.test_proxy import EITHER_WAY, HALF_A_CALL, JSON, ask, post, wait_until
from tests.servers.test_repairer import CALL, DIM, LEAKY, REQUEST, summary
from tests.serving import assemble, proxy, serving, serving_upstream
from tests.upstream import DIE, EVENTS, STALL, Upstream, chunk, chunks_of, completion_of, frames_of

STREAM = [*frames_of(chunks_of(CALL)), b"data: [DONE]\n\n"]


@pytest.fixture(scope="module")
def upstream():
    with serving_upstream("/api/v1") as server:
        yield server


@pytest.fixture(scope="module")
def url(upstream):
    with proxy(upstream.url) as (url, _):
        yield url


@pytest.mark.parametrize(
    "line", [b"novel: 1\n", b"no colon\n", b"novel: 1\n\n", b"data\n\n", b"id: 7\n"]
)
def test_any_line_is_legal_in_a_stream(upstream, url, line):
    upstream.send(*(line + frame for frame in STREAM))
    assert summary(assemble(ask(url, stream=True)))[2] == [DIM]


@pytest.mark.parametrize("label", ["Text/Event-Stream", "text/plain", "application/json", None])
def test_a_stream_is_known_whatever_its_label(upstream, url, label):
    upstream.send(b"\n", *STREAM, headers={"content-type": label} if label else {})
    assert summary(assemble(ask(url, stream=True)))[2] == [DIM]


@pytest.mark.parametrize(
    "event",
    [
        b'error: {"code": 500, "message": "Out of memory"}',
        b"event: error\ndata: Out of memory",
        b'event: error\ndata: {"message": "Out of memory"}',
    ],
)
def test_an_error_that_a_client_would_miss_reaches_it(upstream, url, event):
    upstream.send(*HALF_A_CALL, event + b"\n\n", b"data: [DONE]\n\n")
    with pytest.raises(openai.APIError, match="Out of memory"):
        list(ask(url, stream=True))


def test_streams_share_a_connection_to_the_upstream(upstream, url):
    upstream.send(*STREAM)
    for _ in range(5):
        post(url, stream=True)
        list(ask(url, stream=True))  # which hangs up at `[DONE]`
    assert len({request.client.port for request, _ in upstream.requests[-10:]}) <= 2


@pytest.mark.parametrize("signals", [pytest.param(1, marks=pytest.mark.sweep(0)), 2])
def test_a_signal_ends_it_behind_a_stalled_upstream_and_the_client_is_told(upstream, signals):
    upstream.send(*HALF_A_CALL, STALL)
    with proxy(upstream.url) as (url, process):
        with httpx.stream("POST", f"{url}/chat/completions", json=REQUEST, timeout=60) as response:
            lines = filter(None, response.iter_lines())
            frames = [next(lines)]
            for _ in range(signals):
                process.send_signal(signal.SIGTERM)
                wait_until(lambda: not is_listening(url))
            frames += lines
        process.wait(60)
    assert json.loads(frames.pop().removeprefix("data:"))["error"]["code"] == "shutting_down"
    assert would_run(f"{frame}\n\n" for frame in frames) == ([], [])


def is_listening(url):
    try:
        return httpx.get(url.removesuffix("/v1") + "/metrics").is_success
    except httpx.TransportError:
        return False


@pytest.mark.parametrize("hard", [None, 64])
def test_a_low_limit_on_open_files_is_raised_or_named(upstream, hard):
    limits = 64, hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits)}
    upstream.send(*HALF_A_CALL, STALL)
    with proxy(upstream.url, **limit) as (url, _), httpx.Client() as client, ExitStack() as streams:

        def status():
            response = streams.enter_context(
                client.stream("POST", f"{url}/chat/completions", json=REQUEST)
            )
            return 200 if response.is_success else json.loads(response.read())["error"]["code"]

        found = next((one for _ in range(40) if (one := status()) != 200), 200)
    assert found == ("too_many_files" if hard else 200)


def test_a_certificate_that_is_not_trusted_is_named_and_can_be(tmp_path):
    authority, pem, trusted = trustme.CA(), tmp_path / "key.pem", tmp_path / "authority.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(trusted)
    (upstream := Upstream()).say(CALL)
    with serving(upstream, ssl_certfile=pem) as origin:
        address = origin.replace("http", "https")
        with proxy(address) as (url, _):
            error = post(url).json()["error"]
        with proxy(address, env=os.environ | {"SSL_CERT_FILE": str(trusted)}) as (url, _):
            assert post(url).is_success
    assert (error["code"], "certificate" in error["message"]) == ("upstream_tls", True)


def test_its_own_errors_have_the_upstreams_cors_headers_for_that_origin(upstream, url):
    allowed = {"access-control-allow-origin": "http://a.example"}
    upstream.send(b"{", DIE, headers=JSON | allowed)
    for origin, expected in (("http://a.example", "http://a.example"), ("http://b.example", None)):
        response = httpx.post(f"{url}/chat/completions", json=REQUEST, headers={"origin": origin})
        assert (response.status_code, response.headers.get(*allowed)) == (502, expected)
        upstream.send(b"{", DIE, headers=JSON)


@pytest.mark.parametrize(
    ("location", "relayed"),
    [
        ("{}/api/v1/models?a=1", "/v1/models?a=1"),
        ("{}//other.example/x", "/other.example/x"),
        ("https://other.example/api/v1/x", "https://other.example/api/v1/x"),
    ],
)
def test_no_redirect_leads_the_client_around_it(upstream, url, location, relayed):
    upstream.send(status=307, headers={"location": location.format(upstream.origin)})
    response = httpx.get(f"{url}/models", headers={"proxy-connection": "keep-alive"})
    assert response.headers["location"] == relayed
    assert "proxy-connection" not in upstream.requests[-1][0].headers


def test_a_header_that_is_meant_for_one_hop_goes_no_further(upstream, url):
    headers = {"connection": "keep-alive, X-Hop", "x-hop": "1", "te": "trailers", "x-end": "2"}
    upstream.send(b"ok", headers=headers)
    response = httpx.get(f"{url}/models", headers=headers)
    for arrived in (upstream.requests[-1][0].headers, response.headers):
        assert [name for name in ("x-hop", "te", "x-end") if name in arrived] == ["x-end"]


def test_paths_outside_v1_are_served_only_if_asked_for(upstream, url):
    upstream.send(b"ok", headers={})
    refused = httpx.post(url.removesuffix("/v1") + "/api/chat", json={})
    assert (refused.status_code, "--all-paths" in refused.json()["error"]) == (404, True)
    with proxy(upstream.url, "--all-paths") as (url, _):
        for path, reached in (("/health", "/health"), ("/v1/models", "/api/v1/models")):
            assert httpx.get(url.removesuffix("/v1") + path).text == "ok"
            assert upstream.requests[-1][0].url.path == reached


def test_the_reasoning_key(upstream):
    with proxy(upstream.url, "--reasoning-key", "thought") as (url, _):
        upstream.say(LEAKY)
        assert post(url).json()["choices"][0]["message"].keys() == {
            "role",
            "content",
            "thought",
            "tool_calls",
        }
        upstream.send(*frames_of([chunk({"reasoning": "Hm."}), chunk({}, "stop")]))
        message = assemble(ask(url, stream=True))["message"]
    assert (message["thought"], message["reasoning"]) == ("Hm.", "Hm.")


@EITHER_WAY
@pytest.mark.parametrize("size", [LITTLE * 2, 3 << 20], ids=["in-a-thread", "huge"])
def test_a_large_reply_is_repaired_and_counted_like_any(upstream, url, size, stream):
    def counted():
        lines = httpx.get(url.removesuffix("/v1") + "/metrics").text.splitlines()
        return sum(
            float(line.split()[-1])
            for line in lines
            if line.startswith("callsift_") and "_total" in line
        )

    text, before = "é" + "x" * size, counted()
    whole = text + CALL.replace("40", '"40"')
    if stream:
        upstream.send(*frames_of(chunks_of(whole, size=size * 2)))
    else:
        upstream.send(json.dumps(completion_of(whole)).encode(), headers=JSON)
    reply = ask(url, stream=stream)
    assert summary(assemble(reply) if stream else reply.choices[0].model_dump())[1:3] == (
        text,
        [DIM],
    )
    assert counted() == before + 3


def test_a_large_reply_that_is_garbage_is_refused_like_any(upstream, url):
    upstream.send(b"{" * (3 << 20), headers=JSON)
    assert post(url).json()["error"]["code"] == "upstream_invalid"


def test_a_looping_reply_does_not_hold_up_its_neighbour(upstream, url):
    """The loop takes minutes to read, so a test that waited for it would fail by its timeout."""
    loop = frames_of([chunk({"content": "```\n" + "[dim(" * 3_000_000})])
    upstream.respond = lambda body: (200, EVENTS, STREAM if b"neighbour" in body else loop)
    with (
        proxy(upstream.url) as (url, _),
        httpx.stream("POST", f"{url}/chat/completions", json=REQUEST),
    ):
        for _ in range(20):
            assert summary(assemble(ask(url, stream=True, user="neighbour")))[2] == [DIM]
