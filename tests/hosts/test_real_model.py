import json
import sys
import time

import openai
import pytest
import torch
from transformers import AutoTokenizer

import callsift
from callsift.servers.transformers import EventStreamer, GrammarProcessor
from examples.hermes_prompt import with_tools
from examples.server import MODEL, make_app
from fixtures import record_forced
from fixtures.record import WEATHER
from tests.manual import blocks
from tests.serving import assemble, serving
from tests.support import ROOT, calls_of, run, tool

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


@pytest.mark.parametrize(
    ("limit", "stop", "reason", "calls"),
    [
        (80, (), "tool_calls", 1),
        (12, (), "length", 0),
        (80, "</tool_call>", "tool_calls", 1),
        (12, "</tool_call>", "length", 0),
        (80, ["city"], "stop", 0),
    ],
)
def test_the_generate_streamer(app, limit, stop, reason, calls):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    parser = callsift.load("hermes", vocab=callsift.Vocab.from_tokenizer(tokenizer))
    prompt = tokenizer.apply_chat_template(
        with_tools(QUESTION, [WEATHER]), add_generation_prompt=True, return_tensors="pt"
    )
    streamer = EventStreamer(parser, tools=[WEATHER], stop_strings=stop, timeout=1)
    limits = {"max_new_tokens": limit, "stop_strings": stop or None, "tokenizer": tokenizer}
    app.state.model.generate(**prompt, streamer=streamer, do_sample=False, **limits)
    message = callsift.Message.from_events(streamer)
    assert (message.content, message.finish_reason, len(message.tool_calls)) == (
        None,
        reason,
        calls,
    )


def test_the_streamer_and_the_processor_take_a_request(app):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    parser = callsift.load("hermes", vocab=callsift.Vocab.from_tokenizer(tokenizer))
    request = callsift.Request([tool("vote", answer={"enum": ["yes"]})], "vote")
    prompt = tokenizer.apply_chat_template(
        QUESTION, add_generation_prompt=True, return_tensors="pt"
    )
    streamer = EventStreamer(parser, request=request, schemas="check", timeout=1)
    grammar = GrammarProcessor(parser, tokenizer, request=request, strict=True)
    options = {"streamer": streamer, "logits_processor": [grammar], "max_new_tokens": 40}
    app.state.model.generate(**prompt, do_sample=False, **options)
    message = callsift.Message.from_events(streamer)
    assert ([call.name for call in message.tool_calls], message.problems) == (["vote"], [])


@pytest.mark.parametrize("name", record_forced.FORMATS)
def test_the_model_makes_valid_forced_calls(app, name):
    tokenizer, parser = AutoTokenizer.from_pretrained(MODEL), callsift.load(name)
    _, choice, question = record_forced.REQUESTS[1]
    text = "".join(record_forced.forced(app.state.model, tokenizer, parser, choice, question))
    message = parser.parse(text, tools=record_forced.TOOLS)
    assert (calls_of(message), message.problems) == ([("set_timer", {"minutes": 25})], [])


@pytest.mark.parametrize(
    "decoding",
    [{"num_beams": 2, "do_sample": False}, {"num_return_sequences": 2, "do_sample": True}],
)
def test_the_processor_follows_each_row_and_can_be_used_again(app, decoding):
    tokenizer, parser = AutoTokenizer.from_pretrained(MODEL), callsift.load("pythonic")
    tools = [tool("vote", answer={"enum": ["yes", "no way"]})]
    grammar = GrammarProcessor(parser, tokenizer, tools, "vote", strict=True)
    ids = tokenizer("Hello", return_tensors="pt")["input_ids"]
    for _ in range(2):  # the second prompt goes on from the first output
        outputs = app.state.model.generate(
            ids, logits_processor=[grammar], max_new_tokens=40, **decoding
        )
        for text in tokenizer.batch_decode(outputs[:, ids.shape[1] :], skip_special_tokens=True):
            assert [call.name for call in parser.parse(text, tools=tools).tool_calls] == ["vote"]
        ids = torch.cat([outputs[:1], ids, ids], dim=1)


@pytest.mark.parametrize("page", ["servers.md", "grammars.md"])
def test_the_example_in_the_docs(page):
    (example,) = [b for b in blocks(ROOT / "docs" / page, "python") if "Needs torch" in b]
    assert "Finish(reason=" in run(sys.executable, "-c", example).stdout
