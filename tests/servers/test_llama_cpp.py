"""The proxy in front of a real llama.cpp server, which `make test-llama` installs."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import openai
import pytest
from huggingface_hub import hf_hub_download
from langchain_openai import ChatOpenAI

from examples.llama_cpp import MODEL, QUESTION, REQUEST, TOOLS, servers, weights
from tests.manual import commands
from tests.serving import assemble, proxy
from tests.wires import MESSAGES, RESPONSES, as_dict, summary

EITHER_WAY = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def start():
    if not (program := os.environ.get("LLAMA_SERVER")):
        pytest.skip("set LLAMA_SERVER to llama.cpp's llama-server")

    @contextmanager
    def clients(*flags):
        with servers(program, model, *flags) as urls:
            yield [openai.OpenAI(base_url=url, api_key="none", max_retries=0) for url in urls]

    with weights() as model:
        yield clients


@pytest.fixture(scope="module")
def clients(start):
    """The manual's recipe, with another model and other ports."""
    llama_server, callsift = commands("llama.cpp")
    assert callsift == ["callsift", "proxy", "http://127.0.0.1:8080/v1"]  # as `servers` runs it
    with start(*llama_server[llama_server.index("8080") + 1 :]) as both:
        yield both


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
def test_read_logprobs_does_no_harm_where_they_are_refused(clients, stream):
    with proxy(str(clients[0].base_url), "--read-logprobs") as (url, _):
        proxied = ask(openai.OpenAI(base_url=url, api_key="none", max_retries=0), stream=stream)
    assert (len(proxied["message"]["tool_calls"]), proxied["logprobs"]) == (1, None)


@EITHER_WAY
def test_a_call_that_is_cut_is_not(clients, stream):
    cut = ask(clients[1], stream=stream, max_tokens=16)
    assert (cut["message"]["tool_calls"], cut["finish_reason"]) == (None, "length")


@EITHER_WAY
@pytest.mark.parametrize("wire", [RESPONSES, MESSAGES], ids=["responses", "messages"])
def test_so_it_is_on_its_other_wires(clients, wire, stream):
    asked = {
        "input" if wire is RESPONSES else "messages": QUESTION,
        "extra_body": {"temperature": 0},
    }
    reply = wire.ask(str(clients[1].base_url).rstrip("/"), wire.body(TOOLS, **asked), stream)
    pieces = [*map(as_dict, reply)] if stream else [as_dict(reply)]
    if wire is RESPONSES:  # llama.cpp leaves out much of what describes a response
        for piece in pieces:
            response = piece.get("response", {} if stream else piece)
            response |= RESPONSES.whole([]) | response | {"usage": None}
    blocks = wire.read(pieces) if stream else wire.blocks(pieces[0])
    assert summary(blocks) == (None, None, [("get_weather", {"city": "Paris"})])


def test_a_call_that_it_cuts_on_responses_and_says_is_completed_is_not(clients):
    body = RESPONSES.body(TOOLS, input=QUESTION, temperature=0, max_output_tokens=16)
    direct, proxied = (client.responses.create(**body) for client in clients)
    assert (direct.status, proxied.status, proxied.output) == ("completed", "incomplete", [])


def test_other_paths_pass(clients):
    direct, proxied = ([model.id for model in client.models.list()] for client in clients)
    assert direct == proxied != []


def test_its_own_call_that_a_stop_string_cuts_does_not_run(start):
    def calls_to_run(client, stream):
        url = str(client.base_url)
        model = ChatOpenAI(model="m", base_url=url, api_key="none", temperature=0, streaming=stream)
        return model.bind_tools(TOOLS).invoke(QUESTION, stop=["ris"]).tool_calls

    with start() as (direct, proxied):
        assert [call["args"] for call in calls_to_run(direct, True)] == [{"city": "Pa"}]
        assert [calls_to_run(proxied, stream) for stream in (False, True)] == [[], []]


def test_a_call_that_it_takes_for_reasoning_is_delivered(start, tmp_path):
    """This template opens a block of reasoning, which Granite knows nothing of and never closes."""
    turn = "'<|start_of_role|>' + message.role + '<|end_of_role|>' + content.val }}"
    thought = "'<|unused_1|>' + message.reasoning_content + '</think>'"
    thought = f"({thought} if message.reasoning_content else '')"
    template = Path(hf_hub_download(MODEL, "chat_template.jinja")).read_text(encoding="utf-8")
    template = template.replace(turn, turn.replace("content.val", f"{thought} + content.val"))
    template = template.replace(
        "assistant<|end_of_role|>' }}", "assistant<|end_of_role|><|unused_1|>' }}"
    )
    (file := tmp_path / "thinking.jinja").write_text(template, encoding="utf-8")
    # A nudge, or it would take that opener for its call's own.
    nudge = {"extra_body": {"logit_bias": [["<tool_call>", 7]]}, "max_tokens": 40}
    with start("--chat-template-file", file) as (direct, proxied):
        message = ask(direct, stream=False, **nudge)["message"]
        assert "get_weather" in message["reasoning_content"]
        assert not message["tool_calls"]
        for stream in (False, True):
            message = ask(proxied, stream=stream, **nudge)["message"]
            assert [call["function"]["name"] for call in message["tool_calls"]] == ["get_weather"]
            assert "get_weather" not in (message.get("reasoning_content") or "")
