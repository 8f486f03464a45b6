"""Real agents behind the proxy, before a scripted back end that parses nothing."""

import json
import os

import pytest

from tests.agents.agents import AGENTS
from tests.serving import proxy
from tests.support import written
from tests.upstream import Pause

FILE = "".join(f'def step_{n}():\n    print("hi", {n}, "\\n", \'é\')\n\n' for n in range(12))
BOTH_MODES = pytest.mark.parametrize("mode", ["held", "streamed"])
IDLE_SECONDS = 5

pytestmark = pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)


@pytest.fixture(scope="module")
def proxies(upstream):
    streaming = {**os.environ, "CALLSIFT_WHOLE_CALLS": "0"}
    with proxy(upstream.url) as (held, _), proxy(upstream.url, env=streaming) as (streamed, _):
        yield {"held": held, "streamed": streamed}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work" / "steps.py"


@pytest.fixture
def run(agent, upstream, proxies, path, tmp_path):
    """Return a function that has the model say one thing, and gives the calls that come back."""

    def run(mode, block, *, is_cut=False, seconds=0):
        turns = []

        def respond(raw):
            body, blocks = json.loads(raw), [("text", "Done.")]
            is_turn = agent.call(path, "")[0] in names_of_tools(body)
            turns.extend([body] if is_turn else [])
            if not body.get("stream"):
                whole = json.dumps(agent.wire.whole(blocks)).encode()
                return 200, {"content-type": "application/json"}, [whole]
            frames = agent.wire.frames(agent.wire.stream(blocks))
            if is_turn and len(turns) == 1:
                frames = agent.wire.frames(agent.wire.stream([block], 8, is_cut))
                frames = [one for frame in frames for one in (frame, Pause(seconds / len(frames)))]
            return 200, {"content-type": agent.wire.label}, frames

        upstream.respond = respond
        printed = agent.run(proxies[mode], tmp_path / "home", path.parent, IDLE_SECONDS)
        assert turns, printed
        print(printed)
        return [json.loads(text) for body in turns for text in arguments_in(body)]

    return run


def names_of_tools(body):
    return [tool.get("function", tool).get("name") for tool in body.get("tools") or ()]


def arguments_in(body):
    """Those of each call in a request's history. A real back end refuses any that are no JSON."""
    for entry in body.get("messages") or body["input"]:
        yield from (call["function"]["arguments"] for call in entry.get("tool_calls") or ())
        if entry.get("type") == "function_call":
            yield entry["arguments"]


def leaked(agent, path, name="hermes"):
    return written(name, *agent.call(path, FILE))


@BOTH_MODES
def test_a_leaked_call_writes_the_exact_file(agent, run, path, mode):
    history = run(mode, ("text", leaked(agent, path, "qwen3_coder")))
    assert path.read_text(encoding="utf-8") == FILE
    assert history[0] == agent.call(path, FILE)[1]


@BOTH_MODES
def test_a_malformed_call_writes_nothing(agent, run, path, mode):
    text = leaked(agent, path).replace('print(\\"hi\\", 9', 'print("hi", 9')
    assert (run(mode, ("text", text)), path.exists()) == ([], False)


@BOTH_MODES
@pytest.mark.parametrize("whose", ["leaked", "own"])
def test_a_cut_call_writes_nothing(agent, run, path, mode, whose):
    name, arguments = agent.call(path, FILE)
    block = ("text", leaked(agent, path)[:-80])
    if whose == "own":
        block = ("call", name, json.dumps(arguments)[:-80])
    assert (run(mode, block, is_cut=True), path.exists()) == ([], False)


@BOTH_MODES
def test_the_next_request_holds_nothing_of_a_broken_call(agent, run, path, mode):
    other = path.with_name("other.py")
    broken = leaked(agent, other).replace('print(\\"hi\\", 9', 'print("hi", 9')
    history = run(mode, ("text", f"{leaked(agent, path)}\n{broken}"))
    # opencode notes a call that the stream's error has ended, without its arguments.
    allowed = [agent.call(path, FILE)[1], *([{}] if mode == "streamed" else [])]
    assert [arguments for arguments in history if arguments not in allowed] == []
    assert (path.exists() or mode == "streamed", other.exists()) == (True, False)


@BOTH_MODES
def test_a_draft_writes_nothing(agent, run, path, mode):
    text = f"Perhaps\n{leaked(agent, path)}\nNo, too risky.\n</think>\n\nI will not."
    assert (run(mode, ("text", text)), path.exists()) == ([], False)


def test_a_slow_call_outlasts_the_idle_timeout(agent, run, path):
    run("held", ("text", leaked(agent, path)), seconds=IDLE_SECONDS + 3)
    assert path.read_text(encoding="utf-8") == FILE
