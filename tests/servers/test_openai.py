import asyncio
import json

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from callsift import CallAbort, CallArguments, CallStart, Finish
from callsift.servers.openai import ChunkEncoder, async_sse, completion, sse
from tests.support import all_cases, load, tool, written


def accumulate(chunks, **options):
    state = ChatCompletionStreamState(**options)
    for chunk in chunks:
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk))
    return state.current_completion_snapshot.choices[0]


def chunks_of(frames):
    assert frames[-1] == "data: [DONE]\n\n"
    return [json.loads(frame.encode().removeprefix(b"data: ")) for frame in frames[:-1]]


def runnable(choice):
    for call in choice.message.tool_calls or ():
        try:
            yield {
                "name": call.function.name,
                "arguments": json.loads(call.function.arguments or "{}"),
            }
        except ValueError:
            continue


def test_the_client_assembles_every_fixture():
    for case in all_cases():
        parser, request = (
            load(case.parser, case.reasoning),
            {"tools": case.tools, "prompt": case.prompt_tail},
        )
        deltas = [
            *(case.text[at : at + 9] for at in range(0, len(case.text), 9)),
            Finish(case.finish),
        ]
        frames = list(sse(parser.stream(**request), deltas, ChunkEncoder("m")))
        whole = completion(parser.parse(case.text, finish_reason=case.finish, **request), "m")
        for choice in (
            accumulate(chunks_of(frames)),
            ChatCompletion.model_validate(whole).choices[0],
        ):
            message, expected = choice.message, case.expected
            assert (message.role, message.content) == ("assistant", expected["content"]), case
            assert getattr(message, "reasoning", None) == expected["reasoning"], case
            assert list(runnable(choice)) == expected["tool_calls"], case


def test_strict_tools_accept_calls_without_arguments():
    strict = tool("ping")
    strict["function"]["strict"] = True
    text = '<tool_call>{"name": "ping", "arguments": { }}</tool_call>' * 2
    frames = list(sse(load("hermes").stream(), text, ChunkEncoder("m")))
    choice = accumulate(chunks_of(frames), input_tools=[strict])
    assert [call.function.parsed_arguments for call in choice.message.tool_calls] == [{}, {}]


@pytest.mark.parametrize("sent", [[], [CallArguments(0, '{"a": 1}')]])
def test_an_aborted_call_is_never_runnable_whoever_made_the_events(sent):
    events = [CallStart(0, "id", "f"), *sent, CallAbort(0), Finish("abort")]
    choice = accumulate(ChunkEncoder("m").encode(events))
    assert (list(runnable(choice)), choice.finish_reason) == ([], "length")


def test_the_async_helper_and_the_reasoning_key():
    async def deltas():
        yield "<think>Hm\ud800</think>"
        yield written("hermes", "f", {})

    async def collect():
        encoder = ChunkEncoder("m", reasoning_key="reasoning_content")
        return [
            frame async for frame in async_sse(load("hermes", "qwen3").stream(), deltas(), encoder)
        ]

    chunks = chunks_of(asyncio.run(collect()))
    assert chunks[0]["choices"][0]["delta"] == {
        "role": "assistant",
        "reasoning_content": "Hm\ud800",
    }
    assert chunks[-1]["choices"][0]["finish_reason"] == "tool_calls"


def test_closing_the_response_closes_the_generation():
    deltas = (char for char in "Hello")
    frames = sse(load("hermes").stream(), deltas, ChunkEncoder("m"))
    next(frames)
    frames.close()
    assert list(deltas) == []
