"""The handler in LiteLLM's real proxy, which `LITELLM` names, before a scripted back end."""

import json
import os
import secrets

import anthropic
import openai
import pytest

from tests.adapters.running import OFFLINE, listening
from tests.serving import assemble, free_port
from tests.support import tool, written
from tests.wires import CHAT, MESSAGES, RESPONSES, as_dict, summary

KEY = f"sk-{secrets.token_hex()}"
TOOLS = [tool("dim", pct="integer")]
DIM = ("dim", {"pct": 40})
CALL = written("hermes", *DIM)
# Each client's wire, and that of the back end to which LiteLLM sends it.
ROUTES = {
    "chat": (CHAT, CHAT, "openai/m"),
    "responses": (RESPONSES, RESPONSES, "openai/m"),
    "messages": (MESSAGES, MESSAGES, "anthropic/m"),
    "responses-to-chat": (RESPONSES, CHAT, "deepseek/m"),
    "messages-to-chat": (MESSAGES, CHAT, "hosted_vllm/m"),
}


@pytest.fixture(scope="module")
def url(upstream, log):
    models = [
        {
            "model_name": name,
            "litellm_params": {"model": model, "api_base": upstream.url, "api_key": "none"},
        }
        for name, (_, _, model) in ROUTES.items()
    ]
    settings = {"callbacks": "callsift.servers.litellm.handler"}
    config, port = log.with_name("config.yaml"), free_port()
    config.write_text(json.dumps({"model_list": models, "litellm_settings": settings}))
    command = [os.environ["LITELLM"], "--config", config, "--telemetry", "False"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with listening(command, port, log, LITELLM_MASTER_KEY=KEY, **OFFLINE) as url:
        yield url


def ask(url, upstream, route, blocks, stream, is_cut=False):
    wire, behind, _ = ROUTES[route]
    if stream:
        upstream.send(*behind.frames(behind.stream(blocks, is_cut=is_cut)))
    else:
        whole = json.dumps(behind.whole(blocks, is_cut)).encode()
        upstream.send(whole, headers={"content-type": "application/json"})
    body = wire.body(TOOLS) | {"model": route, "stream": stream}
    client = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0)
    if wire is CHAT:
        reply = client.chat.completions.create(**body)
        return summary(wire.blocks({"choices": [assemble(reply)]} if stream else reply.to_dict()))
    if wire is RESPONSES:
        reply = client.responses.create(**body)
        response = as_dict(list(reply)[-1].response if stream else reply)
        return summary(wire.blocks(response | {"usage": None}))  # LiteLLM's may lack its details
    client = anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key=KEY, max_retries=0)
    reply = client.messages.create(**body)
    return summary(
        wire.read([as_dict(one) for one in reply]) if stream else wire.blocks(as_dict(reply))
    )


each_way = pytest.mark.parametrize(
    ("route", "stream"), [(route, stream) for route in ROUTES for stream in (False, True)]
)


@each_way
def test_a_leaked_call_is_rescued_and_logged(url, upstream, log, route, stream):
    before = log.read_text().count("rescued")
    assert ask(url, upstream, route, [("text", f"On it.\n{CALL}")], stream)[1:] == ("On it.", [DIM])
    assert log.read_text().count("rescued") == before + 1


@each_way
def test_a_healthy_reply_stays(url, upstream, route, stream):
    blocks = [("text", "On it."), ("call", "dim", '{"pct": 40}')]
    assert ask(url, upstream, route, blocks, stream)[1:] == ("On it.", [DIM])


@each_way
def test_a_cut_call_is_not_made(url, upstream, route, stream):
    assert ask(url, upstream, route, [("text", CALL[:-16])], stream, is_cut=True)[2] == []


def test_embeddings_pass(url, upstream):
    data = [{"object": "embedding", "index": 0, "embedding": [0.5]}]
    usage = {"prompt_tokens": 1, "total_tokens": 1}
    sent = {"object": "list", "data": data, "model": "m", "usage": usage}
    upstream.send(json.dumps(sent).encode(), headers={"content-type": "application/json"})
    client = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0)
    reply = client.embeddings.create(model="chat", input="a", encoding_format="float")
    assert reply.data[0].embedding == [0.5]
