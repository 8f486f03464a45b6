"""`repair` around the official clients, and the proxy between them or an agent and each wire."""

import asyncio
from contextlib import suppress

import agents
import anthropic
import httpx
import ollama
import openai
import pydantic_ai
import pytest
from openai.types.chat import ChatCompletionChunk

from callsift.servers.openai import repair
from tests.servers.test_own_calls import TOOLS
from tests.servers.test_repairer import CALL, DIM, LEAKY, LONG, REQUEST
from tests.servers.test_wires import EACH_WIRE
from tests.serving import assemble, proxy
from tests.upstream import DIE, chunks_of
from tests.wires import MESSAGES, QUESTION, RESPONSES, answer, as_dict, summary

EITHER_WAY = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
REPAIRED = ("Too bright.", "On it.", [DIM])
FAILURES = (openai.APIError, anthropic.APIError, ollama.ResponseError)


@pytest.fixture(scope="module")
def url(upstream):
    with proxy(upstream.url, "--all-paths") as (url, _):
        yield url


def read(wire, reply, stream):
    return summary(wire.read([*map(as_dict, reply)]) if stream else wire.blocks(as_dict(reply)))


@EACH_WIRE
@EITHER_WAY
def test_the_clients_objects_come_back_as_its_own(upstream, wire, stream):
    answer(upstream, wire, [("text", LEAKY)])
    body = wire.body(TOOLS)
    given = wire.ask(upstream.url, body, stream)
    reply = repair(given, request=body)
    reply = list(reply) if stream else reply
    assert read(wire, reply, stream) == REPAIRED
    for one in reply if stream else [reply]:
        validated = type(one).model_validate(as_dict(one))
        assert one.model_dump(warnings="error") == validated.model_dump()


@EACH_WIRE
@EITHER_WAY
def test_through_the_proxy(upstream, url, wire, stream):
    answer(upstream, wire, [("text", LEAKY)])
    assert read(wire, wire.ask(url, wire.body(TOOLS), stream), stream) == REPAIRED
    assert upstream.requests[-1][0].url.path == wire.path


@EACH_WIRE
@EITHER_WAY
def test_problems_are_told_and_counted(upstream, url, wire, stream):
    def counted():
        lines = httpx.get(url.removesuffix("/v1") + "/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if '_total{code="invalid_arg' in line)

    before = counted()
    answer(upstream, wire, [("text", CALL.replace("40", '"dim"'))])
    text = httpx.post(
        url.removesuffix("/v1") + wire.path, json=wire.body(TOOLS, stream=stream)
    ).text
    assert (text.count('"callsift": {"problems": [{"code": "invalid_arguments"'), counted()) == (
        1,
        before + 1,
    )


@EACH_WIRE
@EITHER_WAY
def test_a_failure_comes_in_the_wires_own_shape(upstream, url, wire, stream):
    begun = wire.frames(wire.stream([("text", LONG[:-30])])[:-6]) if stream else [b"{"]
    upstream.send(
        *begun, DIE, headers={"content-type": wire.label if stream else "application/json"}
    )
    with pytest.raises(FAILURES, match="closed the connection"):
        list(wire.ask(url, wire.body(TOOLS), stream))


def test_the_stream_helpers_give_repaired_events_and_final_replies(upstream):
    options = {"base_url": upstream.url, "api_key": "none"}
    upstream.say(LEAKY)
    with repair(
        openai.OpenAI(**options).chat.completions.stream(model="m", messages=[]), tools=TOOLS
    ) as stream:
        assert "tool_calls.function.arguments.done" in [event.type for event in stream]
        assert stream.get_final_completion().choices[0].message.content == "On it."
    answer(upstream, RESPONSES, [("text", LEAKY)])
    with openai.OpenAI(**options).responses.stream(model="m", input="") as stream:
        assert repair(stream, tools=TOOLS).get_final_response().output[-1].name == "dim"

    async def ask():
        client = anthropic.AsyncAnthropic(base_url=upstream.url.removesuffix("/v1"), api_key="none")
        async with (
            client,
            repair(client.messages.stream(**MESSAGES.body(TOOLS)), tools=TOOLS) as stream,
        ):
            return await stream.get_final_message()

    answer(upstream, MESSAGES, [("text", LEAKY)])
    assert summary(MESSAGES.blocks(asyncio.run(ask()).to_dict())) == REPAIRED


def test_with_closes_the_clients_stream_even_if_nothing_was_read(upstream):
    upstream.say(LEAKY)
    given = openai.OpenAI(base_url=upstream.url, api_key="none").chat.completions.create(
        **REQUEST, stream=True
    )
    with repair(given, tools=TOOLS) as stream:
        assert not stream.response.is_closed
    assert given.response.is_closed


def test_a_stream_that_is_both_sync_and_async_stays_both():
    """As LiteLLM's is."""

    class Either:
        def __iter__(self):
            return (ChatCompletionChunk.construct(**one) for one in chunks_of(CALL))

        async def __aiter__(self):
            for one in self:
                yield one

    async def read_async():
        return [one async for one in repair(Either(), tools=TOOLS)]

    for chunks in (repair(Either(), tools=TOOLS), asyncio.run(read_async())):
        assert assemble(chunks)["finish_reason"] == "tool_calls"


def test_around_litellm(upstream, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or it would fetch its prices
    litellm = pytest.importorskip("litellm", reason="`make test-litellm` installs it")
    monkeypatch.setattr(litellm, "telemetry", False, raising=False)
    request = {"model": "openai/m", "messages": QUESTION, "tools": TOOLS}
    request |= {"api_base": upstream.url, "api_key": "none"}

    async def read_async():
        chunks = await litellm.acompletion(**request, stream=True)
        return [one async for one in repair(chunks, request=request)]

    upstream.say(LEAKY)
    streams = (
        [*repair(litellm.completion(**request, stream=True), request=request)],
        asyncio.run(read_async()),
    )
    whole = repair(litellm.completion(**request), request=request)
    for reply in (whole, *map(litellm.stream_chunk_builder, streams)):
        (call,) = reply.choices[0].message.tool_calls
        assert (call.function.arguments, reply.choices[0].message.content) == (
            '{"pct": 40}',
            "On it.",
        )


# Agents, on their defaults


def run_agents_sdk(url, wire, function, stream):
    agents.set_tracing_disabled(True)

    async def run():
        async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
            agent = agents.Agent(name="a", tools=[agents.function_tool(function)])
            config = agents.RunConfig(model_provider=agents.OpenAIProvider(openai_client=client))
            if not stream:
                return (await agents.Runner.run(agent, "Dim them.", run_config=config)).final_output
            result = agents.Runner.run_streamed(agent, "Dim them.", run_config=config)
            async for _ in result.stream_events():
                pass
            return result.final_output

    return asyncio.run(run())


def run_pydantic_ai(url, wire, function, stream):
    async def follow(context, events):
        async for _ in events:
            pass

    async def run():
        async with pydantic_ai.Agent(
            "openai:m" if wire is RESPONSES else "anthropic:m", tools=[function]
        ) as agent:
            return (
                await agent.run("Dim them.", event_stream_handler=follow if stream else None)
            ).output

    return asyncio.run(run())


AGENTS = pytest.mark.parametrize(
    ("run", "wire"),
    [(run_agents_sdk, RESPONSES), (run_pydantic_ai, RESPONSES), (run_pydantic_ai, MESSAGES)],
    ids=["agents-sdk", "pydantic-ai", "pydantic-ai-on-messages"],
)


@pytest.fixture
def pointed_at_the_proxy(monkeypatch, url):
    for name, base in (("OPENAI", url), ("ANTHROPIC", url.removesuffix("/v1"))):
        monkeypatch.setenv(f"{name}_BASE_URL", base)
        monkeypatch.setenv(f"{name}_API_KEY", "none")
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
    return url


@AGENTS
@EITHER_WAY
def test_an_agent_runs_the_leaked_call_and_sends_its_result(
    upstream, pointed_at_the_proxy, run, wire, stream
):
    dimmed = []

    def dim(pct: int) -> str:
        """Dim the lights."""
        dimmed.append(pct)
        return "dimmed"

    answer(upstream, wire, [("text", LEAKY)], [("text", "Done.")])
    assert (run(pointed_at_the_proxy, wire, dim, stream), dimmed) == ("Done.", [40])
    request, body = upstream.requests[-1]
    assert (request.url.path, b"dimmed" in body, b"<tool_call>" in body) == (wire.path, True, False)


@AGENTS
@EITHER_WAY
@pytest.mark.parametrize(
    "block", [("text", LONG[:-30]), ("call", "remove", '{"path": "/data/b')], ids=["leaked", "own"]
)
def test_an_agent_does_not_run_a_cut_one(upstream, pointed_at_the_proxy, run, wire, stream, block):
    removed = []

    def remove(path: str) -> str:
        """Remove a folder."""
        removed.append(path)
        return "removed"

    if (wire, stream, block[0]) == (MESSAGES, False, "call"):
        block = ("text", LONG[:40])  # there the back end would close it, and nothing shows the cut
    count = len(upstream.requests)
    answer(upstream, wire, [block], [("text", "Done.")])
    with suppress(ValueError):  # Anthropic's SDK refuses the broken arguments
        run(pointed_at_the_proxy, wire, remove, stream)
    assert (removed, len(upstream.requests) > count) == ([], True)
