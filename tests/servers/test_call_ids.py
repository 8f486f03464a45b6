"""Each call's id is new to its conversation, and legal on its wire."""

import json
import pickle
import re

import pytest

from callsift import Finish, Request
from callsift.servers.anthropic import MessageEncoder
from callsift.servers.openai import (
    ChunkEncoder,
    Repairer,
    ResponseEncoder,
    completion,
    repair,
    sse,
)
from tests.serving import assemble
from tests.support import load, tool, written
from tests.wires import CHAT, MESSAGES, OLLAMA, RESPONSES

TOOLS = [tool("dim", pct="integer")]
WIRES = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES}
EACH_WIRE = pytest.mark.parametrize("wire", WIRES.values(), ids=WIRES)


def kimi(*percents, name="dim"):
    return "".join(written("kimi_k2", name, {"pct": pct}) for pct in percents)


def body_after(wire, *ids):
    """Return a request whose earlier turn has calls with these ids."""
    if wire is RESPONSES:
        return wire.body(TOOLS, input=[{"type": "function_call", "call_id": one} for one in ids])
    if wire is MESSAGES:
        turn = {"content": [{"type": "tool_use", "id": one} for one in ids]}
    else:
        turn = {"tool_calls": [{"id": one} for one in ids]}
    return wire.body(TOOLS, messages=[{"role": "assistant", **turn}])


def ids_in(wire, reply):
    if wire is RESPONSES:
        return [item["call_id"] for item in reply["output"]]
    if wire is MESSAGES:
        return [block["id"] for block in reply["content"]]
    return [call["id"] for call in reply["choices"][0]["message"]["tool_calls"]]


def streamed_ids(wire, events):
    """As the official client has them."""
    wire.read(events)
    if wire is RESPONSES:
        return ids_in(wire, events[-1]["response"])
    if wire is MESSAGES:
        return ids_in(wire, wire.through_client(events).to_dict())
    return ids_in(wire, {"choices": [assemble(wire.through_client(events))]})


def all_ids(wire, blocks, body, change=lambda reply: reply):
    found = [ids_in(wire, repair(change(wire.whole(blocks)), request=body))]
    for whole_calls in (True, False):
        events = repair(change(wire.stream(blocks)), request=body, whole_calls=whole_calls)
        found.append(streamed_ids(wire, list(events)))
    return found


def on(wire, *ids):
    return [re.sub("[.:]", "_", one) if wire is MESSAGES else one for one in ids]


@EACH_WIRE
def test_kimis_ids_count_on_and_keep_their_shape(wire):
    first, second, third = on(wire, *(f"functions.dim:{number}" for number in range(3)))
    assert all_ids(wire, [("text", kimi(1, 2))], wire.body(TOOLS)) == [[first, second]] * 3
    assert all_ids(wire, [("text", kimi(1, 2))], body_after(wire, first)) == [[second, third]] * 3


@EACH_WIRE
@pytest.mark.parametrize(
    ("repeated", "shape"),
    [("call_0", r"call_\d"), ("a1B2c3D4e", "[a-zA-Z0-9]{9}"), ("toolu_abcDEF123", r"toolu_\w{9}")],
)
def test_an_id_that_the_back_end_repeats_is_replaced_by_its_like(wire, repeated, shape):
    def repeating(reply):
        return json.loads(re.sub(r"own_\d", repeated, json.dumps(reply)))

    blocks = [("call", "dim", '{"pct": 1}'), ("call", "dim", '{"pct": 2}')]
    for body, kept in ((wire.body(TOOLS), 1), (body_after(wire, repeated), 0)):
        for ids in all_ids(wire, blocks, body, repeating):
            assert (len(set(ids)), ids.count(repeated)) == (2, kept)
            assert all(re.fullmatch(shape, one) for one in ids)


def test_the_old_id_is_in_no_later_piece_of_a_call_that_streams():
    chunks = CHAT.stream([("call", "dim", '{"pct": 1}')])
    for chunk in chunks[1:-2]:
        chunk["choices"][0]["delta"]["tool_calls"][0]["id"] = "own_0"
    sent = list(repair(chunks, request=body_after(CHAT, "own_0"), whole_calls=False))
    assert (streamed_ids(CHAT, sent), "own_0" in json.dumps(sent)) == (["own_1"], False)


def test_on_ollama_too():
    whole = OLLAMA.whole([("call", "dim", '{"pct": 1}')])
    whole["message"]["tool_calls"][0]["id"] = "call_0"
    repaired = repair(whole, request=body_after(CHAT, "call_0"))
    assert repaired["message"]["tool_calls"][0]["id"] == "call_1"


def test_a_problem_names_its_call_by_the_new_id():
    repairer = Repairer(request=body_after(CHAT, "functions.dim:0"))
    repairer.completion(CHAT.whole([("text", kimi("1"))]))
    assert [problem.call_id for problem in repairer.problems] == ["functions.dim:1"]


def test_responses_takes_no_id_of_over_64_characters():
    name = "n" * 60
    for (call_id,) in all_ids(RESPONSES, [("text", kimi(1, name=name))], {"tools": [name]}):
        assert len(call_id) <= 64


@pytest.mark.parametrize(
    ("wire", "encoder"),
    [(CHAT, ChunkEncoder), (RESPONSES, ResponseEncoder), (MESSAGES, MessageEncoder)],
)
def test_the_encoders_give_such_ids(wire, encoder):
    first, *expected = on(wire, *(f"functions.dim:{number}" for number in range(3)))
    encoder = encoder("m", request=body_after(wire, first))
    frames = sse(load("kimi_k2").stream(), [kimi(1, 2), Finish("stop")], encoder)
    events = [json.loads(one.partition("data: ")[2]) for one in frames if "[DONE]" not in one]
    assert streamed_ids(wire, events) == expected


def test_and_so_does_a_whole_completion():
    request = pickle.loads(pickle.dumps(Request.from_body(body_after(CHAT, "functions.dim:0"))))
    whole = completion(load("kimi_k2").parse(kimi(1, 2)), request=request)
    assert ids_in(CHAT, whole) == ["functions.dim:1", "functions.dim:2"]
