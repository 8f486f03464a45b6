"""The repairer, on dicts and around the real `openai` client."""

import asyncio
import copy
import json

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from callsift.servers.openai import Repairer, repair
from tests.clients import would_run
from tests.serving import assemble, serving_upstream
from tests.support import tool, written
from tests.upstream import ENVELOPE, USAGE, chunk, chunks_of, completion_of

TOOLS = [tool("dim", pct="integer"), tool("remove", path="string")]
CALL = written("hermes", "dim", {"pct": 40})
LEAKY = f"<think>Too bright.</think>On it.{CALL}"
LONG = written("hermes", "remove", {"path": "/data" * 80})
REQUEST = {"model": "m", "messages": [], "tools": TOOLS}
DIM, REMOVE = ("dim", {"pct": 40}), ("remove", {"path": "/"})


def parsed(name, arguments, **more):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"own_{name}", "type": "function", "function": function, **more}


def summary(choice):
    message = choice["message"]
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    calls = [(one["name"], json.loads(one["arguments"])) for one in functions]
    text = message.get("content") or None
    return message.get("reasoning_content"), text, calls, choice["finish_reason"]


def joined(chunks, choice=0, **options):
    repaired = repair(iter(chunks), **{"tools": TOOLS} | options)
    return assemble((ChatCompletionChunk.construct(**one) for one in repaired), choice)


@pytest.fixture(scope="module")
def upstream():
    with serving_upstream() as server:
        server.say(LEAKY)
        yield server


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_around_the_client(upstream, stream):
    client = openai.OpenAI(base_url=upstream.url, api_key="none")
    reply = repair(client.chat.completions.create(**REQUEST, stream=stream), tools=TOOLS)
    if not stream:
        assert isinstance(reply, ChatCompletion)
        assert reply.choices[0].message.tool_calls[0].function.name == "dim"
    choice = assemble(reply) if stream else reply.choices[0].model_dump()
    assert summary(choice) == ("Too bright.", "On it.", [DIM], "tool_calls")


def test_around_the_async_client(upstream):
    async def ask():
        async with openai.AsyncOpenAI(base_url=upstream.url, api_key="none") as client:
            chunks = await client.chat.completions.create(**REQUEST, stream=True)
            return [one async for one in repair(chunks, tools=TOOLS)]

    assert summary(assemble(asyncio.run(ask()))) == ("Too bright.", "On it.", [DIM], "tool_calls")


def test_all_else_is_kept_and_the_input_is_not_changed():
    whole = completion_of(CALL, logprobs={"content": [{"token": "a"}]}, novel=1) | {"timings": {}}
    whole["choices"][0]["message"]["audio"] = {"id": "a"}
    given, pieces = copy.deepcopy(whole), [one | {"timings": {}} for one in chunks_of(CALL)]
    repaired = repair(given, tools=TOOLS)
    (choice,) = repaired["choices"]
    assert given == whole
    assert repaired | {"choices": []} == whole | {"choices": []}
    assert (choice["logprobs"], choice["novel"]) == ({"content": [{"token": "a"}]}, 1)
    assert choice["message"]["audio"] == {"id": "a"}
    streamed = list(repair(iter(pieces), tools=TOOLS))
    del streamed[-3]  # which brings the call
    assert [one | {"choices": []} for one in streamed] == [one | {"choices": []} for one in pieces]
    assert streamed[-1]["usage"] == USAGE


def test_a_reply_that_needs_nothing_comes_back_as_it_is():
    whole, pieces = completion_of("It is 14 degrees."), chunks_of("Mild, and dry.", size=6)
    assert repair(whole, tools=TOOLS) is whole
    assert list(repair(iter(pieces), tools=TOOLS)) == pieces


def test_choices_are_read_apart():
    texts = (LEAKY, written("glm47", *REMOVE))
    pieces = [chunk({"role": "assistant"}, index=index) for index in (0, 1)]
    for at in range(len(LEAKY)):
        pieces += [chunk({"content": text[at : at + 1]}, index=n) for n, text in enumerate(texts)]
    pieces += [chunk({}, "stop", index=index) for index in (1, 0)]
    assert summary(joined(pieces)) == ("Too bright.", "On it.", [DIM], "tool_calls")
    assert summary(joined(pieces, 1)) == (None, None, [REMOVE], "tool_calls")


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("index", [0, 7, None])
def test_the_back_ends_own_calls_keep_their_ids_and_none_runs_twice(is_first, index):
    own = [chunk({"tool_calls": [parsed(*call, index=index)]}) for call in (REMOVE, DIM)]
    leaked = [chunk({"content": CALL + written("hermes", "dim", {"pct": 1})})]
    choice = joined([*(own + leaked if is_first else leaked + own), chunk({}, "tool_calls")])
    calls = choice["message"]["tool_calls"]
    assert sorted(summary(choice)[2], key=str) == [("dim", {"pct": 1}), DIM, REMOVE]
    assert [call["index"] for call in calls] == [0, 1, 2]
    assert "own_remove" in [call["id"] for call in calls]


def test_a_whole_reply_keeps_what_the_back_end_parsed():
    whole = completion_of(CALL + written("hermes", *REMOVE), "tool_calls")
    whole["choices"][0]["message"] |= {"reasoning_content": "Hm.", "tool_calls": [parsed(*DIM)]}
    (choice,) = repair(whole, tools=TOOLS, thinking=True)["choices"]
    assert summary(choice) == ("Hm.", None, [DIM, REMOVE], "tool_calls")
    assert choice["message"]["tool_calls"][0] == parsed(*DIM)


@pytest.mark.parametrize(
    ("text", "given", "corrected"),
    [
        *[(CALL, word, "tool_calls") for word in ("stop", "eos_token", "STOP", None)],
        (CALL, "novel", "novel"),
        (CALL, "length", "length"),
        (CALL, "content_filter", "content_filter"),
        ("Hi", "tool_calls", "stop"),
        ("Hi", "novel", "novel"),
    ],
)
def test_finish_reasons(text, given, corrected):
    assert repair(completion_of(text, given))["choices"][0]["finish_reason"] == corrected
    assert joined(chunks_of(text, given))["finish_reason"] == corrected


@pytest.mark.parametrize("tools", [openai.NOT_GIVEN, openai.omit, None, iter(TOOLS)])
def test_what_the_wire_really_sends(tools):
    odd = [chunk(None), chunk({"content": None, "tool_calls": None}), ENVELOPE | {"choices": None}]
    repairer = Repairer(tools=tools, tool_choice=openai.NOT_GIVEN)
    assert [repairer.feed(one) for one in odd] == odd
    (choice,) = repairer.feed(chunk({"content": CALL}, "stop"))["choices"]
    assert choice["delta"]["tool_calls"][0]["function"]["arguments"] == '{"pct": 40}'
    assert (repairer.is_finished, repairer.finish()) == (True, None)


@pytest.mark.parametrize(
    "options",
    [
        {"tools": []},
        {"tool_choice": "none"},
        {"tool_choice": {"type": "function", "function": {"name": "remove"}}},
    ],
)
def test_no_call_that_the_request_rules_out(options):
    assert summary(joined(chunks_of(CALL), **options))[2:] == ([], "stop")


@pytest.mark.parametrize("reason", ["length", "novel", None])
def test_a_call_that_is_cut_while_it_streams_cannot_run(reason):
    own = parsed("remove", {}, index=0) | {"function": {"name": "remove", "arguments": '{"a": "/d'}}
    for pieces in (
        chunks_of(LONG[:-30], reason),
        [chunk({"tool_calls": [own]}), chunk({}, reason)],
    ):
        repaired = repair(iter(pieces), tools=TOOLS, whole_calls=False)
        frames = [f"data: {json.dumps(one)}\n\n" for one in repaired]
        assert "remove" in "".join(frames)
        assert would_run(frames) == ([], [])


def test_a_stream_that_fails_breaks_its_open_call():
    def failing():
        yield chunk({"role": "assistant", "content": LONG[:-30]})
        raise OSError("the connection broke")

    frames = []
    with pytest.raises(OSError, match="broke"):
        for one in repair(failing(), tools=TOOLS, whole_calls="short"):
            frames.append(f"data: {json.dumps(one)}\n\n")
    assert "/data/data" in "".join(frames)
    assert would_run(frames) == ([], [])


def test_problems_are_listed_and_misuse_is_explained():
    repairer = Repairer("hermes", tools=TOOLS)
    repairer.completion(completion_of(written("hermes", "other", {})))
    assert [problem.code for problem in repairer.problems] == ["unknown_tool"]
    with pytest.raises(TypeError, match="expected a completion or its chunks, not str"):
        repair("text")
