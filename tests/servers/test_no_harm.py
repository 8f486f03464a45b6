"""What no repair has touched goes on as it came, whichever way the back end spells it."""

import copy
import json
import lzma
import os

import httpx
import openai
import pytest

from callsift.servers.openai import repair
from tests.servers.test_own_calls import TOOLS
from tests.servers.test_repairer import CALL, DIM
from tests.serving import proxy, serving_upstream
from tests.sums import sum_of
from tests.upstream import Pause, chunk
from tests.wires import CHAT, MESSAGES, RESPONSES, sse, summary

OWN = ("call", "dim", '{"pct": 40}')
HEALTHY = [("reasoning", "Hm <"), ("text", "On it. `<tool_call>"), OWN]
LOGPROB = {"token": "x", "logprob": -1.0, "bytes": [120], "top_logprobs": []}


def test_no_real_providers_healthy_reply_is_changed():
    path = os.environ.get("CALLSIFT_REPLIES")
    if not path:
        pytest.skip("CALLSIFT_REPLIES names no file of recorded replies")
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["healthy"]]
    changed = [row["path"] for row in rows if is_changed(row["wire"], row["reply"], row["request"])]
    assert (changed, len(rows) > 0) == ([], True)


def is_changed(wire, reply, request):
    if isinstance(reply, dict):
        return repair(reply, request=request) is not reply
    expected = sum_of(wire, copy.deepcopy(reply))
    return sum_of(wire, list(repair(reply, request=request))) != expected


# The ways of Responses' back ends. Each changes a stream in place.


def of_type(events, ending):
    return [event for event in events if event["type"].endswith(ending)]


def with_logprobs(events):
    for event in of_type(events, ("output_text.delta", "output_text.done")):
        event["logprobs"] = [LOGPROB]
    events[-1]["response"]["output"][1]["content"][0]["logprobs"] = [LOGPROB]


def without_logprobs_or_annotations(events):
    for event in events:
        event.pop("logprobs", None)
        event.get("part", {}).pop("annotations", None)


def with_reasoning_parts(events):
    for event in events:
        if event.get("part", {}).get("type") == "reasoning_text":
            event["type"] = event["type"].replace("content_part", "reasoning_part")


def as_open_responses(events):
    for event in events:
        event["type"] = event["type"].replace("reasoning_text", "reasoning")


def encrypted_anew_each_time(events):
    items = [event["item"] for event in events if event.get("item", {}).get("type") == "reasoning"]
    for number, item in enumerate([*items, events[-1]["response"]["output"][0]]):
        item["encrypted_content"] = f"secret {number}"


def with_other_ids_at_the_end(events):
    for item in events[-1]["response"]["output"]:
        item |= {key: f"last_{item[key]}" for key in ("id", "call_id") if key in item}


def with_no_output_at_the_end(events):
    events[-1]["response"]["output"] = []


def ending_all_items_last(events):
    events.sort(key=lambda event: event["type"].endswith((".done", ".completed")))
    for event in of_type(events, ".done"):
        event["novel"] = "late"


def with_text_between_reasoning(events):
    ending_all_items_last(events)
    last = of_type(events, "reasoning_text.delta")[-1]
    events.remove(last)
    events.insert(events.index(of_type(events, "output_text.delta")[1]), last)


def with_a_call_that_stays_in_progress(events):
    of_type(events, "item.done")[-1]["item"]["status"] = "in_progress"


def with_an_unknown_event_of_a_call(events):
    delta = of_type(events, "arguments.delta")[0]
    events.insert(events.index(delta), delta | {"type": "response.novel", "delta": None})


def with_text_only_in_finished_items(events):
    events[:] = [event for event in events if "content_index" not in event]


WAYS = [
    with_logprobs,
    without_logprobs_or_annotations,
    with_reasoning_parts,
    as_open_responses,
    encrypted_anew_each_time,
    with_other_ids_at_the_end,
    with_no_output_at_the_end,
    ending_all_items_last,
    with_text_between_reasoning,
    with_a_call_that_stays_in_progress,
    with_an_unknown_event_of_a_call,
    with_text_only_in_finished_items,
]


def stream_in(way, blocks):
    events = json.loads(json.dumps(RESPONSES.stream(blocks)))  # so that no two share an object
    way(events)
    return events


@pytest.mark.parametrize("way", WAYS)
def test_a_healthy_response_adds_up_to_the_same(way):
    events = stream_in(way, HEALTHY)
    assert not is_changed("responses", events, {"tools": TOOLS})
    assert not is_changed("responses", events[-1]["response"], {"tools": TOOLS})


@pytest.mark.parametrize("way", WAYS)
def test_a_repair_changes_only_its_own_item(way):
    events = stream_in(
        way, [("reasoning", "Hm, so."), ("text", f"On it.{CALL}"), ("call", "ping", "{}")]
    )
    sent = list(repair(events, tools=TOOLS))
    RESPONSES.through_client(sent)
    before, after = sum_of("responses", events), sum_of("responses", sent)
    assert after["item_0"] == before["item_0"]
    assert (
        after["item_1"]["response.output_item.done", None]["item"]["content"][0]["text"] == "On it."
    )
    output, given = sent[-1]["response"]["output"], events[-1]["response"]["output"]
    assert [item.get("name") for item in output] == [None, None, "dim", "ping"]
    assert [item for item in given[::2] if item not in output] == []


def test_a_call_that_only_the_finished_response_has_is_kept_and_checked():
    events = RESPONSES.stream([("text", "On it.")])
    events[-1]["response"] = RESPONSES.whole([("text", "On it."), ("call", "dim", '{"pct": 40,}')])
    assert RESPONSES.read(list(repair(events, tools=TOOLS))) == [("text", "On it."), ("call", *DIM)]


# Reasoning that ends in a call


def reasoning_stream(item):
    """Stream an item's summary if it has one, as Ollama and SGLang do, and else its content."""
    name, index, parts = "reasoning_summary_text", "summary_index", item["summary"]
    if not parts:
        name, index, parts = "reasoning_text", "content_index", item["content"]
    created, added, *_, done, last = RESPONSES.stream([("other", item)])
    added["item"] = {"id": item["id"], "type": "reasoning", "summary": []}
    place, text = {"item_id": item["id"], "output_index": 0, index: 0}, parts[0]["text"]
    deltas = [{"type": f"response.{name}.delta", "delta": char, **place} for char in text]
    ending = {"type": f"response.{name}.done", "text": text, **place}
    return [created, added, *deltas, ending, done, last]


def reasoning_item(text, holders, encrypted):
    item = {"id": "rs_1", "type": "reasoning", "summary": [], "encrypted_content": encrypted}
    kinds = {"summary": "summary_text", "content": "reasoning_text"}
    return item | {holder: [{"type": kinds[holder], "text": text}] for holder in holders}


@pytest.mark.parametrize(
    ("holders", "is_plain"),
    [(["summary"], True), (["content"], False), (["summary", "content"], False)],
    ids=["ollama", "sglang", "sglang-with-a-summary"],
)
def test_a_call_that_ends_the_reasoning_is_found_wherever_that_stands(holders, is_plain):
    def item(text):
        return reasoning_item(text, holders, text if is_plain else "opaque")

    events = reasoning_stream(item(f"Hm.\n{CALL}"))
    sent = list(repair(events, tools=TOOLS))
    assert summary(RESPONSES.read(sent))[2] == [DIM]
    for response in (sent[-1]["response"], repair(events[-1]["response"], tools=TOOLS)):
        assert response["output"][0] == item("Hm.")
        assert summary(RESPONSES.blocks(response))[2] == [DIM]


def test_but_not_in_a_summary_of_reasoning_that_is_hidden():
    events = reasoning_stream(reasoning_item(f"It tried\n{CALL}", ["summary"], "opaque"))
    assert not is_changed("responses", events, {"tools": TOOLS})
    assert not is_changed("responses", events[-1]["response"], {"tools": TOOLS})


# What does not belong where it stands


@pytest.mark.parametrize("whole_calls", [True, False])
def test_a_null_among_the_calls_fails_no_stream(whole_calls):
    chunks = CHAT.stream([("text", "On it."), OWN])
    chunks[-4]["choices"][0]["delta"]["tool_calls"].insert(0, None)
    chunks[2:2] = [chunk({"tool_calls": [None]}), chunk({"content": "!", "tool_calls": [None]})]
    sent = list(repair(chunks, tools=TOOLS, whole_calls=whole_calls))
    assert CHAT.read(sent) == [("text", "On !it."), ("call", *DIM)]


@pytest.mark.parametrize("whole_calls", [True, False])
@pytest.mark.parametrize("wire", [RESPONSES, MESSAGES])
def test_reasoning_inside_a_call_gets_a_block_of_its_own(wire, whole_calls):
    events = wire.stream([OWN])
    if wire is MESSAGES:
        stray = {"delta": {"type": "thinking_delta", "thinking": "Hm."}}
    else:
        stray = {"type": "response.reasoning_text.delta", "delta": "Hm."}
    events.insert(3, events[3] | stray)
    sent = list(repair(events, tools=TOOLS, whole_calls=whole_calls))
    assert summary(wire.read(sent)) == ("Hm.", None, [DIM])


@pytest.fixture(scope="module")
def served():
    with serving_upstream() as upstream, proxy(upstream.url) as (url, _):
        yield upstream, url


@pytest.mark.parametrize("wire", [CHAT, RESPONSES, MESSAGES])
@pytest.mark.parametrize(
    "ping",
    [
        b"event: ping\ndata: 12:00",
        b"event: ping\ndata: {",
        b"data: keep-alive",
        b"event: status\ndata: queued",
    ],
)
def test_a_ping_that_is_no_json_fails_no_stream(served, wire, ping):
    upstream, url = served
    first, *others = wire.frames(wire.stream([("text", CALL)]))
    upstream.send(*(one + b"\n\n" for one in (ping, first, ping)), *others)
    events = [one.to_dict() for one in wire.ask(url, wire.body(TOOLS), True)]
    assert summary(wire.read(events))[2] == [DIM]


@pytest.mark.parametrize(
    "garbage",
    [b'data: {"ping', b'event: chunk\ndata: {"choices', b"event: message\ndata: Hi", b"data: Hi"],
)
def test_but_what_may_be_a_part_of_the_reply_is_never_dropped(served, garbage):
    upstream, url = served
    upstream.send(garbage + b"\n\n", *CHAT.frames(CHAT.stream([("text", "Hi")])))
    with pytest.raises(openai.APIError, match="no JSON object"):
        list(CHAT.ask(url, CHAT.body(TOOLS), True))


@pytest.mark.parametrize("pause", [0, 0.05])
@pytest.mark.parametrize("ending", [b"", b"data: [DONE]\n\n"])
def test_a_response_ends_with_done_if_it_came_so(served, ending, pause):
    upstream, url = served
    frames = b"".join(sse(RESPONSES.stream([("text", "Hello")], size=9)))
    upstream.send(*([frames, Pause(pause), ending] if pause else [frames + ending]))
    body = RESPONSES.body(TOOLS, stream=True)
    sent = httpx.post(f"{url}/responses", json=body).content
    assert sent.endswith(frames.split(b"\n\n")[-2] + b"\n\n" + ending)
