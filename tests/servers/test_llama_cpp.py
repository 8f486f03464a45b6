"""The proxy in front of a real llama.cpp server, which `make test-llama` installs."""

import json
import os

import openai
import pytest

from examples.llama_cpp import REQUEST, servers
from tests.serving import assemble

EITHER_WAY = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def clients():
    if not (program := os.environ.get("LLAMA_SERVER")):
        pytest.skip("set LLAMA_SERVER to llama.cpp's llama-server")
    with servers(program) as urls:
        yield [openai.OpenAI(base_url=url, api_key="none", max_retries=0) for url in urls]


def ask(client, **more):
    reply = client.chat.completions.create(**REQUEST | more)
    return assemble(reply) if more["stream"] else reply.choices[0].model_dump()


@EITHER_WAY
def test_the_call_that_leaks_is_delivered(clients, stream):
    direct, proxied = (ask(client, stream=stream) for client in clients)
    assert "<tool_call>" in direct["message"]["content"]
    assert not direct["message"]["tool_calls"]
    (call,) = proxied["message"]["tool_calls"]
    assert (call["function"]["name"], proxied["finish_reason"]) == ("get_weather", "tool_calls")
    assert json.loads(call["function"]["arguments"])["city"].lower() == "paris"
    assert not proxied["message"]["content"]


@EITHER_WAY
def test_a_call_that_is_cut_is_not(clients, stream):
    cut = ask(clients[1], stream=stream, max_tokens=20)
    assert (cut["message"]["tool_calls"], cut["finish_reason"]) == (None, "length")


def test_other_paths_pass(clients):
    direct, proxied = ([model.id for model in client.models.list()] for client in clients)
    assert direct == proxied != []
