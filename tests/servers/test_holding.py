"""What reaches a wire: a call only once it is whole, signs of life meanwhile, or an error."""

import json
import time

import anthropic
import openai
import pytest

import callsift
from callsift import Finish, Limits
from callsift.servers._wires.gate import PULSE_SECONDS
from callsift.servers.anthropic import MessageEncoder
from callsift.servers.openai import (
    BrokenCallError,
    ChunkEncoder,
    Repairer,
    ResponseEncoder,
    repair,
    sse,
)
from tests.servers.test_own_calls import TOOLS
from tests.serving import proxy
from tests.support import load, written
from tests.upstream import USAGE, Pause
from tests.wires import CHAT, MESSAGES, OLLAMA, RESPONSES, WIRES, answer, summary

PATH = "/data" * 80
ARGUMENTS = json.dumps({"path": PATH})
LEAKED = written("hermes", "remove", {"path": PATH})
REMOVE = ("remove", {"path": PATH})
WHOLE = {"leaked": ("text", LEAKED), "own": ("call", "remove", ARGUMENTS)}
BROKEN = {
    "leaked and malformed": (("text", LEAKED.replace('a"}', 'a print("hi")"}')), False),
    "leaked and cut": (("text", LEAKED[:-30]), True),
    "own and malformed": (("call", "remove", ARGUMENTS + ', "dry": true}'), False),
    "own and cut": (("call", "remove", ARGUMENTS[:-9]), True),
}
STREAMING = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES}
ENCODERS = {ChunkEncoder: CHAT, ResponseEncoder: RESPONSES, MessageEncoder: MESSAGES}
# What tells a client that a call, or the reply, is done.
DONE = ('"finish_reason": "', ".done", "response.completed", "content_block_stop", "message_stop")


def each(name, cases):
    return pytest.mark.parametrize(name, cases.values(), ids=cases)


def repaired(wire, *blocks, is_cut=False, **options):
    return list(repair(iter(wire.stream(blocks, 4, is_cut)), request=wire.body(TOOLS), **options))


def has_call(events):
    text = json.dumps(events)
    return (
        any(f'"{key}"' in text for key in ("tool_use", "function_call"))
        or '"tool_calls": [' in text
    )


@pytest.fixture
def clock(monkeypatch):
    """A list whose one item is the time."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


@each("wire", WIRES | STREAMING)
@each("block", WHOLE)
def test_a_call_goes_out_in_few_events(wire, block):
    given = [{k: v for k, v in one.items() if k != "novel"} for one in wire.stream([block])]
    events = list(repair(given, tools=TOOLS))
    assert summary(wire.read(events))[2] == [REMOVE]
    assert len(events) < 9


@each("wire", STREAMING)
@pytest.mark.parametrize(("block", "is_cut"), BROKEN.values(), ids=BROKEN)
def test_no_byte_of_a_broken_call_leaves(wire, block, is_cut):
    events = repaired(wire, block, is_cut=is_cut)
    assert summary(wire.read(events))[2] == []
    assert not has_call(events)


@each("wire", STREAMING)
@pytest.mark.parametrize(("block", "is_cut"), BROKEN.values(), ids=BROKEN)
@pytest.mark.parametrize("whole_calls", [False, "short"])
def test_a_call_that_breaks_while_it_streams_ends_the_reply(wire, block, is_cut, whole_calls):
    events = repaired(wire, block, is_cut=is_cut, whole_calls=whole_calls)
    assert has_call(events)
    assert [word for word in DONE if word in json.dumps(events)] == []
    with pytest.raises((openai.APIError, anthropic.APIError), match="must not be run"):
        wire.through_client(events)


@each("wire", STREAMING)
def test_so_does_one_whose_stream_just_ends(wire):
    events = wire.stream([WHOLE["own"]], 4)[:-9]
    assert not has_call(list(repair(iter(events), tools=TOOLS)))
    with pytest.raises((openai.APIError, anthropic.APIError), match="must not be run"):
        wire.through_client(list(repair(iter(events), tools=TOOLS, whole_calls=False)))


def test_the_environment_asks_for_streaming_too(monkeypatch):
    monkeypatch.setenv("CALLSIFT_WHOLE_CALLS", "short")
    assert len(repaired(CHAT, WHOLE["leaked"])) > 30
    assert len(list(sse(load("hermes").stream(), LEAKED, ChunkEncoder()))) > 30
    assert len(repaired(CHAT, WHOLE["leaked"], whole_calls=True)) < 9


def test_feed_gives_the_error_in_its_one_chunk():
    repairer = Repairer(tools=TOOLS, whole_calls=False)
    *_, last, after = map(repairer.feed, CHAT.stream([BROKEN["leaked and cut"][0]], 4, True))
    assert (last["error"]["code"], after["choices"], repairer.finish()) == ("broken_call", [], None)


def test_a_call_of_the_back_ends_is_bounded():
    repairer = Repairer(callsift.load("any", limits=Limits(call_size=200)), tools=TOOLS)
    events = [one for piece in CHAT.stream([WHOLE["own"]]) for one in repairer.feed_all(piece)]
    (problem,) = repairer.problems
    assert (has_call(events), problem.code, len(problem.text) < 220) == (
        False,
        "limit_exceeded",
        True,
    )


@each("wire", WIRES | STREAMING)
@each("block", WHOLE)
def test_the_stream_shows_life_meanwhile(clock, wire, block):
    repairer, events, times = Repairer(request=wire.body(TOOLS)), [], [0]
    for piece in wire.stream([block], 4):
        clock[0] += 0.5
        events += (sent := repairer.feed_all(piece))
        times += [clock[0]] * len(sent)
    assert max(map(float.__sub__, times[1:], map(float, times))) <= PULSE_SECONDS < 5
    assert summary(wire.read(events)) == (None, None, [REMOVE])


# The token limit

AT_THE_LIMIT = {
    CHAT: {"max_tokens": 2},
    RESPONSES: {"max_output_tokens": 2},
    MESSAGES: {"max_tokens": 2},
    OLLAMA: {"options": {"num_predict": 2}},
}
SAYS_CUT = ('"length"', '"incomplete"', '"max_tokens"')


@each("wire", WIRES | STREAMING)
@pytest.mark.parametrize("case", ["leaked and cut", "own and cut"])
def test_a_call_cut_at_the_token_limit_says_so_whatever_the_back_end_says(wire, case):
    blocks = [BROKEN[case][0]]
    if wire is OLLAMA and case == "own and cut":
        pytest.skip("its arguments are an object")
    body = wire.body(TOOLS, **AT_THE_LIMIT[wire])
    for reply in (
        repair(wire.whole(blocks), request=body),
        [*repair(wire.stream(blocks), request=body)],
    ):
        assert not has_call(reply)
        assert any(word in json.dumps(reply) for word in SAYS_CUT)


@pytest.mark.parametrize(("limit", "usage", "reason"), [(9, USAGE, "stop"), (9, None, "length")])
def test_on_chat_the_reason_waits_for_the_usage(limit, usage, reason):
    pieces = CHAT.stream([BROKEN["own and cut"][0]])[: None if usage else -1]
    events = repair(pieces, request=CHAT.body(TOOLS, max_completion_tokens=limit))
    reasons = [choice["finish_reason"] for one in events for choice in one["choices"]]
    assert [*filter(None, reasons)] == [reason]


# The public encoders


def encoded(encoder, deltas):
    frames = sse(load("hermes").stream(), deltas, encoder)
    return [json.loads(frame.partition("data: ")[2]) for frame in frames if "[DONE]" not in frame]


@pytest.mark.parametrize(("encoder", "wire"), ENCODERS.items(), ids=STREAMING)
def test_an_encoder_holds_a_call_and_shows_life(clock, encoder, wire):
    def slowly():
        for char in LEAKED:
            clock[0] += 0.1
            yield char

    assert len(encoded(encoder("m"), LEAKED)) < 9
    events = encoded(encoder("m"), slowly())
    assert len(events) > len(LEAKED) * 0.1 / 5
    assert summary(wire.read(events)) == (None, None, [REMOVE])


@pytest.mark.parametrize(("encoder", "wire"), ENCODERS.items(), ids=STREAMING)
def test_on_request_it_streams_and_fails_at_a_broken_call(encoder, wire):
    deltas = [*LEAKED[:-30], Finish("length")]
    assert not has_call(encoded(encoder("m"), deltas))
    events = encoded(encoder("m", whole_calls="short"), deltas)
    assert has_call(events)
    assert [word for word in DONE if word in json.dumps(events)] == []
    with pytest.raises((openai.APIError, anthropic.APIError), match="must not be run"):
        wire.through_client(events)


# Over HTTP


@each("wire", STREAMING)
def test_around_a_client_the_error_is_raised(upstream, wire):
    answer(upstream, wire, [BROKEN["leaked and malformed"][0]])
    with pytest.raises(BrokenCallError):
        list(repair(wire.ask(upstream.url, wire.body(TOOLS), True), tools=TOOLS, whole_calls=False))


def test_the_proxy_shows_life_while_the_upstream_is_silent_in_a_call(upstream):
    frames = RESPONSES.frames(RESPONSES.stream([WHOLE["leaked"]], 99))
    upstream.send(*frames[:5], Pause(PULSE_SECONDS * 2), *frames[5:])
    with proxy(upstream.url) as (url, _):
        events = [one.to_dict() for one in RESPONSES.ask(url, RESPONSES.body(TOOLS), True)]
    assert "response.in_progress" in [event["type"] for event in events]
    assert summary(RESPONSES.read(events))[2] == [REMOVE]
