"""The public encoders give what their wires require, as llm-comply and the clients check it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from callsift import Content, Finish, Request
from callsift.servers.anthropic import MessageEncoder
from callsift.servers.openai import ChunkEncoder, ResponseEncoder, completion, sse
from tests.serving import assemble, proxy, serving
from tests.support import load, written

ENCODERS = {"completions": ChunkEncoder, "responses": ResponseEncoder, "messages": MessageEncoder}
CHAT_USAGE = {"prompt_tokens": 3, "completion_tokens": 2}
USAGE = {"input_tokens": 3, "output_tokens": 2}
CALL = written("hermes", "get_weather", {"location": "Rome"})
# Open Responses calls these `response.reasoning.*`, which neither OpenAI's client nor Codex reads.
OPENAIS_NAMES = {
    f"unknown SSE event type: response.reasoning_text.{step}" for step in ("delta", "done")
}


def small_server(parser):
    """Its model calls the tool if there is one, and reasons first if its name says so."""

    async def answer(request):
        body, kind = await request.json(), ENCODERS.get(request.url.path.rpartition("/")[2])
        if "model" not in body or kind is None:
            error = {"type": "invalid_request_error", "message": "no model, or no such path"}
            return JSONResponse({"type": "error", "error": error}, 400 if kind else 404)
        text = "<think>Hm.</think>" * (body["model"] == "thinker") + "On it."
        text += CALL * bool(body.get("tools"))
        asked, encoder = Request.from_body(body), kind(body["model"], request=body)
        encoder.usage = CHAT_USAGE if kind is ChunkEncoder else USAGE
        frames = list(sse(parser.stream(request=asked), text, encoder))
        if body.get("stream"):
            return StreamingResponse(iter(frames), media_type="text/event-stream")
        if kind is ChunkEncoder:
            message = parser.parse(text, request=asked)
            return JSONResponse(completion(message, body["model"], request=body, usage=CHAT_USAGE))
        return JSONResponse(encoder.response if kind is ResponseEncoder else encoder.message)

    return Starlette(routes=[Route("/v1/{path:path}", answer, methods=["POST"])])


@pytest.fixture(scope="module")
def urls():
    """Behind the proxy, the server parses no calls."""
    with (
        serving(small_server(load("hermes", "qwen3"))) as own,
        serving(small_server(load(None, "qwen3"))) as leaky,
        proxy(f"{leaky}/v1") as (repaired, _),
    ):
        yield {"encoders": f"{own}/v1", "proxy": repaired}


@pytest.mark.parametrize("model", ["m", "thinker"])
@pytest.mark.parametrize("wire", ["open-responses", "openai-chat", "anthropic"])
@pytest.mark.parametrize("server", ["encoders", "proxy"])
def test_llm_comply(urls, server, wire, model):
    command = [Path(sys.executable).with_name("llm-comply"), "--json", "--format", wire]
    command += ["--base-url", urls[server], "--api-key", "none", "--model", model]
    report = subprocess.run(command, env={}, capture_output=True, text=True)
    results = [one for one in json.loads(report.stdout)["results"] if one["status"] != "skipped"]
    errors = {error for result in results for error in result.get("errors", ())}
    is_named_otherwise = (wire, model) == ("open-responses", "thinker")
    assert errors == (OPENAIS_NAMES if is_named_otherwise else set())
    assert len(results) >= 8


LOGPROBS = [{"token": token, "logprob": -0.5} for token in ("On it.", "<tool_call>", "...")]


def test_chunks_have_a_choices_index_every_logprob_and_the_usage():
    chunks = []
    for index in (0, 1):
        encoder, stream = ChunkEncoder("m", id="one", index=index), load("hermes").stream()
        for piece, logprob in zip(("On it.", CALL[:11], CALL[11:]), LOGPROBS, strict=True):
            encoder.add_logprobs([logprob])
            chunks += encoder.encode(stream.feed(piece))
        encoder.usage = CHAT_USAGE if index else None
        chunks += encoder.encode(stream.finish())
    chunks = [ChatCompletionChunk.model_validate(chunk) for chunk in chunks]
    assert [chunk.usage.total_tokens for chunk in chunks if chunk.usage] == [5]
    for index in (0, 1):
        choice = assemble(chunks, index)
        assert len(choice["message"]["tool_calls"]) == 1
        assert [one["token"] for one in choice["logprobs"]["content"]] == [
            one["token"] for one in LOGPROBS
        ]


def test_so_has_a_whole_completion():
    whole = completion(load("hermes").parse(CALL), index=1, usage=CHAT_USAGE, logprobs=LOGPROBS)
    read = ChatCompletion.model_validate(whole)
    (choice,) = read.choices
    assert (choice.index, len(choice.logprobs.content), read.usage.total_tokens) == (1, 3, 5)


def test_a_call_to_a_custom_tool_has_that_shape_on_chat():
    body = {"tools": [{"type": "custom", "custom": {"name": "get_weather"}}]}
    events = load("hermes").stream().feed(CALL)
    (chunk,) = ChunkEncoder(request=body, whole_calls=False).encode(events)
    whole = completion(load("hermes").parse(CALL), request=body)["choices"][0]["message"]
    for holder in (chunk["choices"][0]["delta"], whole):
        assert holder["tool_calls"][0]["custom"] == {"name": "get_weather", "input": "Rome"}


def test_a_response_repeats_its_requests_settings():
    response = ResponseEncoder(request={"top_p": 0.5, "reasoning": {"effort": "low"}}).response
    assert (response["top_p"], response["reasoning"]) == (0.5, {"effort": "low", "summary": None})


@pytest.mark.parametrize("kind", ENCODERS.values())
def test_what_an_encoder_would_ignore_raises(kind):
    encoder = kind()
    own, other = (CHAT_USAGE, USAGE) if kind is ChunkEncoder else (USAGE, CHAT_USAGE)
    for name in ("model", "logprobs", "index", "useage"):
        with pytest.raises(AttributeError):
            setattr(encoder, name, 1)
    with pytest.raises(ValueError, match="on this wire, a usage has"):
        encoder.usage = other
    encoder.encode([Content("Hi"), Finish("stop")])
    with pytest.raises(RuntimeError, match="the reply has ended"):
        encoder.usage = own
