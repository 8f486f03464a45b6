"""Requests whose fate depends on when vLLM's real scheduler starts a grammar."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

from tests.hosts.apis import Ask, Clients
from tests.hosts.scenarios import CITY, DIM, GREET, INVALID, STRICT, TOOLS
from tests.hosts.support import EITHER_WAY, stand_in_model
from tests.hosts.vllm_engine import vllm_serve
from tests.support import SMOL, load, run, written

# The request says how the prompt ends. Gemma 4 E2B's neither opens reasoning nor closes it.
TEMPLATE = "<|im_start|>assistant\n{{ tail }}"
PARIS = '{"city": "Paris"}'


def flags(parser, reasoning=None):
    both = ["--enable-auto-tool-choice", "--tool-call-parser", f"callsift_{parser}"]
    return both + (["--reasoning-parser", f"callsift_{reasoning}"] if reasoning else [])


class Engine:
    def __init__(self, url, capture, *names):
        self.url, self.capture, self.clients = url, capture, Clients(url)
        self.name = names[0]
        self.opener, self.closer = (each[0] for each in load(*names).reasoning_markers)

    def call(self, call):
        return written(self.name, **call)

    def ask(self, ask, stream, *wishes, tail="", **switches):
        """Return the reply and the count of reasoning tokens."""
        extra = {"vllm_xargs": {"wishes": wishes}, "chat_template_kwargs": {"tail": tail}}
        extra["chat_template_kwargs"] |= switches
        reply, usage = self.clients.chat(replace(ask, extra=ask.extra | extra), stream)
        return reply, usage[1]


@pytest.fixture(scope="module", params=[("qwen3_coder", "qwen3"), ("gemma4", "gemma4")], ids=str)
def engine(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    stand_in_model(folder, *request.param, TEMPLATE)
    capture = folder / "capture.jsonl"
    with vllm_serve(folder, *flags(*request.param), env={"CALLSIFT_CAPTURE": capture}) as url:
        yield Engine(url, capture, *request.param)


def reply(content=None, reasoning=None, calls=()):
    return {"content": content, "reasoning": reasoning, "tool_calls": list(calls)}


@EITHER_WAY
@pytest.mark.parametrize("switches", [{}, {"enable_thinking": True}, {"enable_thinking": False}])
def test_an_answer_without_reasoning_is_held_from_its_first_token(engine, stream, switches):
    yes_or_no = Ask(extra={"structured_outputs": {"choice": ["yes", "no"]}})
    for ask, wishes, meant in [
        (Ask(schema=CITY), [PARIS], reply(PARIS)),
        (Ask(schema=CITY), ["Paris.", PARIS], reply(PARIS)),
        (yes_or_no, ["yes"], reply("yes")),
        (Ask(TOOLS, "required"), [engine.call(DIM)], reply(calls=[DIM])),
        (Ask(TOOLS, "required"), ["No.", engine.call(DIM)], reply(calls=[DIM])),
    ]:
        assert engine.ask(ask, stream, *wishes, **switches) == (meant, 0), wishes


@EITHER_WAY
@pytest.mark.parametrize("is_opened", [False, True], ids=["by the model", "by the prompt"])
def test_reasoning_is_free_and_what_follows_it_is_not(engine, stream, is_opened):
    tail, opener = (engine.opener, "") if is_opened else ("", engine.opener)
    for ask, wishes, meant in [
        (Ask(schema=CITY), ["Paris.", PARIS], reply(PARIS, "Hm")),
        (Ask(TOOLS, "dim"), [engine.call(GREET), engine.call(DIM)], reply(None, "Hm", [DIM])),
    ]:
        texts = [f"{opener}Hm{engine.closer}{wish}" for wish in wishes]
        found, reasoned = engine.ask(ask, stream, *texts, tail=tail, enable_thinking=True)
        assert (found, 0 < reasoned < 4) == (meant, True)


@EITHER_WAY
@pytest.mark.parametrize(
    ("ask", "forbidden"),
    [(Ask(TOOLS, "dim"), GREET), (Ask(STRICT), INVALID)],
    ids=["named", "strict"],
)
def test_a_call_that_ends_reasoning_does_not_escape_the_grammar(engine, stream, ask, forbidden):
    wishes = [f"Hm\n{engine.call(call)}" for call in (forbidden, DIM)]
    found, reasoned = engine.ask(ask, stream, *wishes, tail=engine.opener)
    assert (found["tool_calls"], 0 < reasoned < 4) == ([DIM], True)


def test_requests_in_one_batch_keep_their_own_grammars(engine):
    def called(number):
        wishes = [engine.call(call) for call in (DIM, GREET)]
        ask = Ask(TOOLS, ("dim", "greet")[number % 2])
        return engine.ask(ask, number % 3 == 0, *wishes)[0]["tool_calls"]

    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(called, range(24))) == [[DIM], [GREET]] * 12


def test_a_problem_is_counted_and_captured_for_replay(engine):
    def counted(sample):
        lines = httpx.get(f"{engine.url}/metrics", trust_env=False).text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(sample))

    calls = f'callsift_calls_total{{parser="{engine.name}"}}'
    problems = f'callsift_problems_total{{code="unknown_tool",parser="{engine.name}"}}'
    before = counted(calls)
    for stream in (False, True):
        engine.ask(Ask(TOOLS[1:]), stream, engine.call(DIM))
    assert (counted(calls) - before, counted(problems)) == (2, 2)
    replay = run(sys.executable, "-m", "callsift.cli", "parse", "--jsonl", engine.capture)
    for line in replay.stdout.splitlines()[-2:]:
        assert [problem["code"] for problem in json.loads(line)["problems"]] == ["unknown_tool"]
    assert "unknown_tool: 2" in replay.stderr


def test_the_guidance_back_end_holds_a_strict_tool_under_auto(tmp_path):
    names = "qwen3_coder", "qwen3"
    stand_in_model(tmp_path, *names, TEMPLATE)
    guidance = "--structured-outputs-config.backend=guidance"
    with vllm_serve(tmp_path, *flags(*names), guidance) as url:
        engine, undeclared = Engine(url, None, *names), {"name": "erase", "arguments": {}}
        for stream in (False, True):
            calls = map(engine.call, (INVALID, undeclared, DIM))
            wishes = [f"Hm</think>On it: a <b> c\n{call}" for call in calls]
            found, _ = engine.ask(Ask(STRICT), stream, *wishes, tail=engine.opener)
            assert found == reply("On it: a <b> c", "Hm", [DIM])
            assert engine.ask(Ask(STRICT), stream, "No <tool> needed.")[0] == reply(
                "No <tool> needed."
            )
            forced, _ = engine.ask(Ask(TOOLS, "required"), stream, "No.", engine.call(DIM))
            assert forced == reply(calls=[DIM])


def test_smollm2_answers_a_strict_named_call():
    vote = {"type": "object", "properties": {"answer": {"enum": ["yes", "no"]}}}
    tools = [
        TOOLS[0],
        {"name": "vote", "strict": True, "parameters": vote | {"required": ["answer"]}},
    ]
    with vllm_serve(SMOL, *flags("hermes")) as url:
        clients = Clients(url)
        for api in (clients.chat, clients.responses, clients.messages):
            for stream in (False, True):
                found, _ = api(Ask(tools, "vote"), stream)
                (call,) = found["tool_calls"]
                assert (found["content"], call["name"]) == (None, "vote")
                assert call["arguments"] in ({"answer": "yes"}, {"answer": "no"})
