"""`callsift run`, with Granite 4.0 350M in each real server, and the official client."""

import json
import sys

import openai
import pytest
from huggingface_hub import snapshot_download

from tests.adapters.running import listening
from tests.serving import assemble, free_port
from tests.support import GRANITE, tool

TOOLS = [tool("get_weather", city="string")]
TOOLS[0]["function"]["description"] = "Get the weather in a city."
QUESTION = [{"role": "user", "content": "What is the weather in Paris?"}]
EITHER_WAY = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
SERVERS = {
    "transformers": ["transformers", "serve", "MODEL", "--device", "cpu", "--dtype", "float32"],
    "mlx": ["mlx_lm.server", "--model", "MODEL"],
}
SERVERS["two transformers"] = [*SERVERS["transformers"], "--api-server-count", "2"]
WITH_A_QUICK_PULSE = """
from callsift.cli import main
from callsift.servers._wires import gate

gate.PULSE_SECONDS = 0.05
main()
"""


class Served:
    def __init__(self, url, model, folder):
        self.client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)
        self.model, self.log, self.capture = model, folder / "log", folder / "capture"

    def ask(self, messages, stream, **more):
        body = {"model": self.model, "messages": messages, "temperature": 0, "max_tokens": 40}
        reply = self.client.chat.completions.create(**body | more, stream=stream)
        return assemble(reply) if stream else reply.choices[0].model_dump()


def serve(name, tmp_path_factory, program=("-m", "callsift.cli")):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    model = snapshot_download(GRANITE, allow_patterns=["*.json", "*.jinja", "*.safetensors"])
    arguments = [model if one == "MODEL" else one for one in SERVERS[name]]
    command = [sys.executable, *program, "run", *arguments]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with listening(command, port, folder / "log", CALLSIFT_CAPTURE=f"{folder}/capture") as url:
        yield Served(url, model, folder)


@pytest.fixture(scope="module", params=["transformers", "mlx"])
def served(request, tmp_path_factory):
    yield from serve(request.param, tmp_path_factory, ("-c", WITH_A_QUICK_PULSE))


@EITHER_WAY
def test_a_loop_of_two_turns(served, stream):
    first = served.ask(QUESTION, stream, tools=TOOLS)
    (call,) = first["message"]["tool_calls"]
    function = {key: call["function"][key] for key in ("name", "arguments")}
    assert json.loads(function["arguments"])["city"].lower() == "paris"
    assert (first["finish_reason"], first["message"]["content"] or "") == ("tool_calls", "")
    made = {"id": call["id"], "type": "function", "function": function}
    turns = [
        {"role": "assistant", "content": "", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": call["id"], "content": "It is snowing."},
    ]
    second = served.ask([*QUESTION, *turns], stream, tools=TOOLS)["message"]
    assert ("snow" in second["content"], second["role"]) == (True, "assistant")
    assert ("<|" in second["content"], second["tool_calls"]) == (False, None)
    assert "chose tool parser granite4" in served.log.read_text()


@EITHER_WAY
def test_a_call_that_is_cut_is_logged_and_captured_and_not_made(served, stream):
    before = served.log.read_text().count("truncated_call")
    cut = served.ask(QUESTION, stream, tools=TOOLS, max_tokens=14)
    assert (cut["message"]["tool_calls"], cut["finish_reason"]) == (None, "length")
    assert served.log.read_text().count("truncated_call") == before + 1
    assert "get_weather" in json.loads(served.capture.read_text().splitlines()[-1])["text"]


@EITHER_WAY
def test_a_call_that_the_choice_rules_out_is_not_made(served, stream):
    other = {"type": "function", "function": {"name": "ping"}}
    for choice in ("none", other):
        reply = served.ask(QUESTION, stream, tools=[*TOOLS, tool("ping")], tool_choice=choice)
        assert reply["message"]["tool_calls"] is None


def test_a_held_call_shows_life(served):
    body = {"model": served.model, "messages": QUESTION, "tools": TOOLS, "temperature": 0}
    chunks = list(served.client.chat.completions.create(**body, max_tokens=40, stream=True))
    assert sum(chunk.choices[0].delta.to_dict() == {} for chunk in chunks) > 2
    assert len(assemble(chunks)["message"]["tool_calls"]) == 1


def test_usage_stop_strings_and_logprobs_are_kept(served, request):
    counting = [{"role": "user", "content": "Count from 1 to 9, with commas."}]
    body = {"model": served.model, "messages": counting, "temperature": 0, "max_tokens": 12}
    create = served.client.chat.completions.create
    whole = create(**body, logprobs=True)
    *_, last = create(**body, stream=True, stream_options={"include_usage": True})
    counts = [one.usage.completion_tokens for one in (last, whole, create(**body))]
    assert counts == [12] * 3
    if "mlx" in request.node.name:  # transformers has no logprobs, and keeps the stop string
        assert len(whole.choices[0].logprobs.content) == 12
        text = whole.choices[0].message.content
        for stream, more in ((False, {"seed": 1}), (True, {})):  # a seed takes it out of the batch
            stopped = served.ask(counting, stream, stop=[" the count"], **more)
            assert stopped["message"]["content"] == text.partition(" the count")[0] != text
            assert stopped["finish_reason"] == "stop"


@EITHER_WAY
def test_responses(served, request, stream):
    if "mlx" in request.node.name:
        pytest.skip("mlx-lm has no Responses")
    tools = [{"type": "function", **TOOLS[0]["function"]}]
    body = {"model": served.model, "input": QUESTION, "tools": tools, "max_output_tokens": 40}
    reply = served.client.responses.create(**body, temperature=0, stream=stream)
    output = list(reply)[-1].response.output if stream else reply.output
    assert [item.name for item in output if item.type == "function_call"] == ["get_weather"]


def test_each_of_several_api_servers_parses(tmp_path_factory):
    for served in serve("two transformers", tmp_path_factory):
        assert served.ask(QUESTION, True, tools=TOOLS)["finish_reason"] == "tool_calls"
