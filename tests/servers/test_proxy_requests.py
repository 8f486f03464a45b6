"""The requests that reach the proxy: their paths, their bodies, and clients that leave."""

import asyncio
import gzip
import json
import re
import socket
import threading
import time
import zlib
from pathlib import Path

import aiohttp
import brotli
import httpx
import openai
import pytest
import zstandard

from callsift.servers._proxy.body import LARGEST_BODY
from tests.servers.test_proxy import EITHER_WAY, JSON, ask, post, wait_until
from tests.servers.test_repairer import CALL, DIM, REQUEST, summary
from tests.serving import assemble, proxy, serving, serving_upstream
from tests.upstream import EVENTS, STALL, chunk, chunks_of, completion_of, frames_of

BODY = json.dumps(REQUEST).encode()
WHOLE = json.dumps(completion_of(CALL)).encode()


@pytest.fixture(scope="module")
def origin(upstream, log):
    with log.open("w") as file, proxy(upstream.url, "--all-paths", log=file) as (url, _):
        yield url.removesuffix("/v1")


def calls_in(response):
    return summary(response.json()["choices"][0])[2]


@pytest.mark.parametrize(
    "start", ["/v1/deployments/d", "/openai/v1", "/api/v1", "/v1beta/openai", "/engines/v1", ""]
)
def test_a_wire_is_known_by_the_end_of_its_path(upstream, origin, start):
    upstream.say(CALL)
    assert calls_in(httpx.post(f"{origin}{start}/chat/completions/", content=BODY)) == [DIM]


def test_azures_client_is_served(upstream, origin):
    upstream.say(CALL)
    client = openai.AzureOpenAI(azure_endpoint=origin, api_key="none", api_version="2025-01-01")
    assert summary(assemble(client.chat.completions.create(**REQUEST, stream=True)))[2] == [DIM]
    assert upstream.requests[-1][0].url.query == "api-version=2025-01-01"


def test_another_api_whose_path_ends_alike_is_left_alone(upstream, origin):
    stored = json.dumps({"content": [{"type": "text", "text": {"value": CALL}}]}).encode()
    upstream.send(stored, headers=JSON)
    sent = {"role": "user", "content": CALL}
    assert httpx.post(f"{origin}/v1/threads/t/messages", json=sent).content == stored


@pytest.mark.parametrize(
    ("path", "blocks", "is_told"),
    [
        ("/v1/models/m:generateContent", [BODY], True),
        ("/v1/converse", re.split(rb"(?=ools)", BODY), True),
        ("/v1/embeddings", [json.dumps({"input": BODY.decode()}).encode()], False),
        ("/v1/messages/count_tokens", [BODY], False),
    ],
)
def test_tools_on_a_path_that_is_not_repaired_get_one_line(
    upstream, origin, log, path, blocks, is_told
):
    upstream.send(b"{}", headers=JSON)
    before = len(log.read_text())
    for _ in range(2):
        httpx.post(origin + path, content=iter(blocks), headers=JSON).raise_for_status()
    assert log.read_text()[before:].count("not repaired") == is_told


COMPRESSORS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstandard.compress,
    "identity": bytes,
}


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_compressed_request_is_read_and_goes_on_as_it_came(upstream, origin, encoding):
    upstream.send(WHOLE, headers=JSON)
    sent, headers = COMPRESSORS[encoding](BODY), {"content-encoding": encoding}
    response = httpx.post(f"{origin}/v1/chat/completions", content=sent, headers=headers)
    request, body = upstream.requests[-1]
    assert (calls_in(response), body, request.headers["content-encoding"]) == (
        [DIM],
        sent,
        encoding,
    )


@pytest.mark.parametrize("encoding", ["gzip", "br", "zstd"])
def test_its_limit_holds_once_it_is_expanded(origin, encoding):
    sent, headers = COMPRESSORS[encoding](bytes(LARGEST_BODY + 1)), {"content-encoding": encoding}
    response = httpx.post(f"{origin}/v1/chat/completions", content=sent, headers=headers)
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")


@pytest.mark.parametrize("encoding", ["gzip", "lz4"])
def test_one_that_cannot_be_expanded_gets_a_line(upstream, origin, log, encoding):
    upstream.send(WHOLE, headers=JSON)
    before, headers = len(log.read_text()), {"content-encoding": encoding}
    response = httpx.post(f"{origin}/v1/chat/completions", content=b"\x04\x22", headers=headers)
    assert (response.content, log.read_text()[before:].count("not repaired")) == (WHOLE, 1)


def test_a_reply_that_is_compressed_all_the_same_is_repaired(upstream, origin):
    upstream.send(gzip.compress(WHOLE), headers=JSON | {"content-encoding": "gzip"})
    assert calls_in(post(f"{origin}/v1")) == [DIM]


def test_a_request_that_offers_http2_keeps_its_body(upstream, origin):
    upstream.say(CALL)
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAEA"}
    with httpx.Client(headers=offer) as client:
        for _ in range(2):
            assert calls_in(client.post(f"{origin}/v1/chat/completions", content=BODY)) == [DIM]


def test_a_body_that_is_only_passed_on_streams_and_has_no_limit():
    has_begun, block = threading.Event(), bytes(1 << 20)

    async def counting(scope, receive, send):
        size, message = 0, {"more_body": True}
        while message.get("more_body"):
            message = await receive()
            size += len(message["body"])
            has_begun.set()
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"%d" % size})

    def blocks():
        yield block
        assert has_begun.wait(60)
        yield from [block] * (LARGEST_BODY >> 20)

    with serving(counting) as upstream, proxy(f"{upstream}/v1") as (url, _):
        response = httpx.post(f"{url}/files", content=blocks(), timeout=60)
    assert int(response.text) == LARGEST_BODY + len(block)


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="it reads Linux's /proc")
def test_an_open_stream_does_not_keep_its_request():
    size, count = 40 << 20, 6  # so large that the memory of each goes back to the system
    body = json.dumps(REQUEST | {"stream": True, "user": "x" * size}).encode()
    with serving_upstream() as upstream, proxy(upstream.url) as (url, process):

        def resident():
            status = Path(f"/proc/{process.pid}/status").read_text()
            return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10

        upstream.send(*frames_of([chunk({"content": "Hi"})]), STALL)
        with httpx.Client(timeout=60) as client:
            request, sizes = (
                client.build_request("POST", f"{url}/chat/completions", content=body),
                [],
            )
            streams = []
            for _ in range(count):
                streams.append(client.send(request, stream=True))
                upstream.requests.clear()
                sizes.append(resident())
    assert sizes[-1] - sizes[0] < 2 * size


def test_clients_that_leave_200_fast_streams_cancel_them_all():
    (block,), running = frames_of([chunk({"content": "word "})]), set()

    async def endless(scope, receive, send):
        while (await receive()).get("more_body"):
            pass
        running.add(leaving := asyncio.create_task(receive()))
        await send({"type": "http.response.start", "status": 200})
        while not leaving.done():
            await send({"type": "http.response.body", "body": block, "more_body": True})
            await asyncio.sleep(0.005)
        running.remove(leaving)

    async def read_and_leave(url, count):
        everyone = asyncio.Barrier(count)

        async def one(session):
            async with session.post(f"{url}/chat/completions", data=BODY) as response:
                await everyone.wait()
                await response.content.readexactly(len(block) * 100)
                assert len(running) == count
                await everyone.wait()

        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            await asyncio.gather(*(one(session) for _ in range(count)))

    with serving(endless) as upstream, proxy(f"{upstream}/v1") as (url, _):
        for count in (200, 1):
            asyncio.run(read_and_leave(url, count))
            wait_until(lambda: not running)


def test_a_client_that_leaves_in_an_upload_leaves_nothing_in_the_log(upstream, origin, log):
    before, address = log.read_text(), ("127.0.0.1", httpx.URL(origin).port)
    upstream.say(CALL)
    for path in ("/v1/files", "/v1/chat/completions"):
        with socket.create_connection(address) as connection:
            connection.sendall(f"POST {path} HTTP/1.1\r\ncontent-length: 99\r\n\r\n{{".encode())
    httpx.get(f"{origin}/metrics")
    assert log.read_text() == before


def test_what_an_upstream_sent_just_before_it_hung_up_is_not_lost():
    frames = [*frames_of(chunks_of(CALL, size=1)), b"data: [DONE]\n\n"]
    head = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def answer():
            with listener.accept()[0] as connection:
                received = b""
                while not received.endswith(b"}"):
                    received += connection.recv(1 << 16)
                for block in (head, *(b"%x\r\n%b\r\n" % (len(one), one) for one in frames)):
                    connection.sendall(block)
                    time.sleep(0.001)

        threading.Thread(target=answer, daemon=True).start()
        with proxy(f"http://127.0.0.1:{listener.getsockname()[1]}/v1") as (url, _):
            assert summary(assemble(ask(url, stream=True)))[2] == [DIM]


@EITHER_WAY
@pytest.mark.parametrize("served", ["/v1", ""])
def test_an_upstream_that_is_given_without_v1_works_either_way(upstream, served, stream):
    upstream.say(CALL)
    respond = upstream.respond

    def under_one_path(body):
        is_known = upstream.requests[-1][0].url.path == f"{served}/chat/completions"
        return respond(body) if is_known else (404, {}, [b"page not found"])

    upstream.respond, count = under_one_path, len(upstream.requests)
    with proxy(upstream.origin) as (url, _):
        assert ["tool_calls" in post(url, stream=stream).text for _ in range(3)] == [True] * 3
    assert len(upstream.requests) - count == 3 + bool(served)


def test_an_upload_to_it_says_what_to_type(upstream):
    upstream.send(b"page not found", status=404, headers={})
    with proxy(upstream.origin) as (url, _):
        response = httpx.post(f"{url}/files", content=iter([bytes(1 << 20)] * 2))
    assert (response.status_code, upstream.url in response.json()["error"]["message"]) == (
        404,
        True,
    )


def test_json_that_is_not_strict_is_kept_and_what_is_written_is_ascii(upstream, origin):
    piece = chunk({"content": f"\u2028\ud83d{CALL}"}, "stop") | {"score": float("-inf")}
    upstream.send(*frames_of([piece]), headers=EVENTS)
    text = post(f"{origin}/v1", stream=True).text
    assert (text.isascii(), "-Infinity" in text, "\\u2028\\ud83d" in text) == (True, True, True)
