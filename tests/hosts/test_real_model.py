import json
import sys
import time

import openai
import pytest
from transformers import AutoTokenizer

import callsift
from callsift.servers.transformers import EventStreamer
from examples.hermes_prompt import with_tools
from examples.server import MODEL, make_app
from fixtures.record import WEATHER
from tests.hosts.support import assemble, serving
from tests.support import ROOT, run
from tests.test_docs import blocks

QUESTION = [{"role": "user", "content": "What is the weather in Paris?"}]


@pytest.fixture(scope="module")
def app():
    return make_app()


@pytest.fixture(scope="module")
def client(app):
    with serving(app) as url:
        yield openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_the_model_calls_through_the_example_server(client, stream):
    reply = client.chat.completions.create(
        model="m", messages=QUESTION, tools=[WEATHER], stream=stream
    )
    choice = assemble(reply) if stream else reply.choices[0].model_dump()
    (call,) = choice["message"]["tool_calls"]
    assert (call["function"]["name"], choice["finish_reason"]) == ("get_weather", "tool_calls")
    assert json.loads(call["function"]["arguments"])["city"].lower() == "paris"


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_client_that_leaves_stops_its_generation(app, client, stream):
    steps = []

    def never_end(module, inputs, output):
        steps.append(None)
        output.logits[..., 2] = -1e9  # the end of turn

    with app.state.model.register_forward_hook(never_end):
        request = {"model": "m", "messages": QUESTION, "max_tokens": 4000, "stream": stream}
        if stream:
            with client.chat.completions.create(**request) as chunks:
                next(chunks)
        else:
            with pytest.raises(openai.APITimeoutError):
                client.chat.completions.create(**request, timeout=3)
        seen = None
        while seen != len(steps) and len(steps) < 200:
            seen = len(steps)
            time.sleep(2)
    assert 0 < len(steps) < 200


@pytest.mark.parametrize(("limit", "reason", "calls"), [(80, "tool_calls", 1), (12, "length", 0)])
def test_the_generate_streamer(app, limit, reason, calls):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    parser = callsift.load("hermes", vocab=callsift.Vocab.from_tokenizer(tokenizer))
    prompt = tokenizer.apply_chat_template(
        with_tools(QUESTION, [WEATHER]), add_generation_prompt=True, return_tensors="pt"
    )
    streamer = EventStreamer(parser, tools=[WEATHER], timeout=1)
    app.state.model.generate(**prompt, streamer=streamer, max_new_tokens=limit, do_sample=False)
    message = callsift.Message.from_events(streamer)
    assert (message.content, message.finish_reason, len(message.tool_calls)) == (
        None,
        reason,
        calls,
    )


def test_the_example_in_the_docs():
    (example,) = [b for b in blocks(ROOT / "docs" / "servers.md", "python") if "Needs torch" in b]
    assert "Finish(reason=" in run(sys.executable, "-c", example).stdout
