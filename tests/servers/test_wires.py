"""Responses, Messages and Ollama's chat, repaired as dicts. Each stream is read by its client."""

import copy
import json
import re
from random import Random

import pytest

from callsift import Finish
from callsift.servers.anthropic import MessageEncoder
from callsift.servers.openai import Repairer, ResponseEncoder, repair, sse
from tests.servers.test_own_calls import DIM_5, EXAMPLES, PING, TOOLS
from tests.servers.test_repairer import CALL, DIM, LEAKY, LONG
from tests.support import all_cases, load, written
from tests.upstream import chunks_of, completion_of
from tests.wires import MESSAGES, RESPONSES, WIRES, summary

EACH_WIRE = pytest.mark.parametrize("wire", WIRES.values(), ids=WIRES)
WITH_BLOCKS = pytest.mark.parametrize("wire", [RESPONSES, MESSAGES], ids=["responses", "messages"])
OWN = ("call", "dim", '{"pct": 40}')


def results(wire, blocks, *, is_cut=False, body=None, **options):
    """Return the blocks that the client gets: whole, and streamed in pieces of three sizes."""
    options |= {"request": body or wire.body(TOOLS)}
    found = [wire.blocks(repair(wire.whole(blocks, is_cut), **options))]
    for size in (1, 7, 9999):
        given = wire.stream(blocks, size, is_cut)
        before = copy.deepcopy(given)
        found.append(wire.read(list(repair(iter(given), **options))))
        assert given == before
    return found


def outcome(wire, *blocks, **options):
    first, *others = map(summary, results(wire, blocks, **options))
    assert others == [first] * len(others)
    return first


@EACH_WIRE
@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        ([("text", LEAKY)], ("Too bright.", "On it.", [DIM])),
        ([("text", f"{CALL}\n{written('glm47', *DIM_5)}\n")], (None, None, [DIM, DIM_5])),
        ([("text", f"A{CALL} B\n")], (None, "A B\n", [DIM])),
        ([("text", 'On it.\n{"name": "ping", "arguments": {}}')], (None, "On it.", [PING])),
        ([("text", f"Not `{CALL}`.")], (None, f"Not `{CALL}`.", [])),
        ([("reasoning", f"Hm.\n{CALL}")], ("Hm.", None, [DIM])),
        ([("reasoning", f"Hm.\n{CALL}\n"), ("text", "No.")], (f"Hm.\n{CALL}\n", "No.", [])),
        ([("reasoning", "Hm.\n"), ("text", f"\n\n{CALL}")], ("Hm.\n", None, [DIM])),
        ([("text", CALL), OWN], (None, None, [DIM])),
        ([OWN, ("text", CALL)], (None, None, [DIM])),
        ([("call", "dim", "{}"), ("text", CALL)], (None, None, [DIM])),
        ([("call", "Dim", '{"pct": "40"}'), ("call", "ping", "")], (None, None, [DIM, PING])),
        ([("call", "dim", ""), ("text", "Hi"), OWN], (None, "Hi", [("dim", {}), DIM])),
    ],
    ids=lambda value: "",
)
def test_each_wire_has_chats_rules(wire, blocks, expected):
    assert outcome(wire, *blocks) == expected


@EACH_WIRE
@pytest.mark.parametrize(
    "case", [case for case in all_cases() if case.tools and not case.prompt_tail], ids=str
)
@pytest.mark.sweep(30)
def test_a_fixture_gives_what_it_gives_on_chat(wire, case):
    is_cut, options = (
        case.finish != "stop",
        {"parser": load(case.parser, case.reasoning), "thinking": case.thinking},
    )
    body = {"tools": case.tools}
    message = repair(
        completion_of(case.text, "length" if is_cut else "stop"), request=body, **options
    )["choices"][0]["message"]
    calls = [
        (c["function"]["name"], json.loads(c["function"]["arguments"]))
        for c in message.get("tool_calls", ())
    ]
    found = outcome(
        wire, ("text", case.text), is_cut=is_cut, body=body, whole_calls=True, **options
    )
    texts = (message.get("reasoning_content"), message["content"])
    assert [[(text or "").strip() for text in each] for each in (found[:2], texts)] == [
        [(text or "").strip() for text in texts]
    ] * 2
    assert found[2] == calls


@EACH_WIRE
def test_a_reply_that_needs_no_repair_is_returned_as_it_came(wire):
    blocks = [
        ("reasoning", "Hm.\n"),
        ("text", "One.\n\n"),
        ("other", wire.other),
        ("text", " Two <b"),
        OWN,
    ]
    blocks = [block for block in blocks if block[1]]
    whole = wire.whole(blocks)
    assert repair(whole, request=wire.body(TOOLS)) is whole
    assert outcome(wire, *blocks) == summary(wire.blocks(whole))
    blocks[-2] = "text", "Two."  # so that no piece ends in what must be held
    events = wire.stream(
        [
            (kind, text.strip() if isinstance(text, str) else text, *more)
            for kind, text, *more in blocks
        ]
    )
    assert list(repair(iter(events), request=wire.body(TOOLS), whole_calls=False)) == events


@WITH_BLOCKS
def test_text_stays_in_its_block_and_what_is_not_known_keeps_its_place(wire):
    other = ("other", wire.other)
    blocks = [("reasoning", "Hm.\n"), ("text", "One.\n"), other, ("text", f"Two.\n{CALL} Three.")]
    expected = [*blocks[:3], ("text", "Two."), ("call", *DIM), ("text", " Three.")]
    assert results(wire, blocks) == [expected] * 4


@WITH_BLOCKS
@pytest.mark.parametrize("batch", range(10))
@pytest.mark.sweep(2)
def test_any_order_of_blocks_gives_events_that_agree(wire, batch):
    texts = [
        "Hi",
        "Hi\n",
        "\n",
        "",
        CALL,
        f"A{CALL}B",
        "<think>Hm",
        "</think>",
        "`",
        "<tool",
    ]
    calls = [OWN, ("call", "dim", "{}"), ("call", "ping", ""), ("call", "dim", '{"pct": "5"}')]
    choices = [*((kind, text) for kind in ("text", "reasoning") for text in texts), *calls]
    for seed in range(batch * 30, (batch + 1) * 30):
        random = Random(seed)
        blocks = random.choices(choices, k=random.randint(0, 5))
        blocks.insert(random.randint(0, len(blocks)), ("other", wire.other))
        first, *others = results(wire, blocks)
        assert [summary(one)[2] for one in others] == [summary(first)[2]] * 3, blocks
        assert all(one.count(("other", wire.other)) == 1 for one in (first, *others)), blocks
        # A block of another kind ends the line of the text before it.
        text = "".join(block[1] if block[0] == "text" else "\n" for block in blocks)
        message = repair(chunks_of(text), tools=TOOLS)
        said = "".join(c["delta"].get("content") or "" for one in message for c in one["choices"])
        assert {"".join((summary(one)[1] or "").split()) for one in (first, *others)} == {
            "".join(said.split())
        }, blocks


@EACH_WIRE
@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_beside_an_own_call_stays_in_its_place(wire, example):
    assert outcome(wire, ("text", example), OWN) == (None, example, [DIM])
    if wire.other:
        assert results(wire, [("text", example), OWN]) == [[("text", example), ("call", *DIM)]] * 4


def test_a_signature_and_citations_stay_with_their_text():
    events = MESSAGES.stream([("reasoning", "Hm.\n"), ("text", f"See.\n{CALL}")])
    cited = {"type": "citations_delta", "citation": {"type": "char_location", "cited_text": "a"}}
    at = next(n for n, event in enumerate(events) if event.get("index") == 1)
    events.insert(at + 1, {"type": "content_block_delta", "index": 1, "delta": cited})
    deltas = [
        (e["index"], e["delta"]["type"])
        for e in repair(iter(events), tools=TOOLS)
        if "index" in e and "delta" in e
    ]
    assert [*dict.fromkeys(deltas)] == [
        *((0, "thinking_delta"), (0, "signature_delta"), (1, "text_delta"), (1, "citations_delta")),
        (2, "input_json_delta"),
    ]


@pytest.mark.parametrize(
    ("wire", "more", "calls"),
    [
        (RESPONSES, {"tool_choice": {"type": "function", "name": "ping"}}, [PING]),
        (RESPONSES, {"parallel_tool_calls": False}, [DIM]),
        (MESSAGES, {"tool_choice": {"type": "tool", "name": "ping"}}, [PING]),
        (MESSAGES, {"tool_choice": {"type": "any", "disable_parallel_tool_use": True}}, [DIM]),
        (MESSAGES, {"tool_choice": {"type": "none"}}, []),
    ],
)
def test_the_request_is_read_in_its_wires_words(wire, more, calls):
    assert outcome(wire, OWN, ("call", "ping", "{}"), body=wire.body(TOOLS, **more))[2] == calls


# Cut calls


@EACH_WIRE
@pytest.mark.sweep(1)
def test_a_leaked_call_that_is_cut_anywhere_cannot_run(wire):
    for size in (*range(60), *range(len(LONG) - 40, LONG.rindex('"'))):
        for is_cut in (True, False):
            found = results(wire, [("text", LONG[:size])], is_cut=is_cut)
            assert [summary(one)[2] for one in found] == [[]] * 4, size


@WITH_BLOCKS
def test_nor_can_one_of_the_back_ends(wire):
    arguments = '{"path": "/data/b\\u00e9", "n": [1]}'
    for size in range(len(arguments)):
        found = results(wire, [("call", "remove", arguments[:size])], is_cut=True)
        assert [summary(one)[2] for one in found] == [[]] * 4, size


def test_completed_at_the_token_limit_is_a_cut():
    text, body = f"So:\n```\n{CALL}", RESPONSES.body(TOOLS, max_output_tokens=2)
    assert outcome(RESPONSES, ("text", text), body=body) == (None, text, [])
    *_, last = repair(RESPONSES.stream([("text", CALL[:-20])]), request=body)
    assert (last["type"], last["response"]["status"]) == ("response.incomplete", "incomplete")


def test_events_without_indexes_whose_items_all_end_last():
    """As llama.cpp sends them."""
    events = RESPONSES.stream([("reasoning", "Hm.\n"), ("text", "On it.\n"), OWN])
    left_out = ("sequence_number", "output_index", "content_index", "logprobs")
    events = [{key: value for key, value in one.items() if key not in left_out} for one in events]
    events.sort(key=lambda one: one["type"].endswith((".done", ".completed")))
    found = RESPONSES.read(list(repair(iter(events), tools=TOOLS)))
    assert found == [("reasoning", "Hm.\n"), ("text", "On it.\n"), ("call", *DIM)]


# Tools of other shapes

SHAPED = [
    {"type": "custom", "name": "sql"},
    {"type": "namespace", "name": "home", "tools": [{"type": "function", **TOOLS[0]["function"]}]},
    {"type": "tool_search", "execution": "client"},
]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        (
            "sql",
            {"input": "SELECT 1"},
            {"type": "custom_tool_call", "name": "sql", "input": "SELECT 1"},
        ),
        *[
            (name, {"pct": "4"}, {"name": "dim", "namespace": "home", "arguments": '{"pct": 4}'})
            for name in ("dim", "home.dim", "home__dim")
        ],
        ("tool_search", {"q": "a"}, {"type": "tool_search_call", "arguments": {"q": "a"}}),
    ],
)
def test_a_call_goes_out_in_its_tools_shape(name, arguments, expected):
    for block in (
        ("text", written("hermes", name, arguments)),
        ("call", name, json.dumps(arguments)),
    ):
        events = list(repair(RESPONSES.stream([block]), request={"tools": SHAPED}))
        RESPONSES.read(events)
        for response in (events[-1]["response"], repair(RESPONSES.whole([block]), tools=SHAPED)):
            (item,) = response["output"]
            assert expected.items() <= item.items()


@pytest.mark.parametrize(
    ("status", "is_cut", "count"),
    [("completed", False, 1), (None, False, 1), ("incomplete", True, 0), (None, True, 0)],
)
def test_a_custom_call_passes_only_whole(status, is_cut, count):
    item = {
        "id": "c",
        "type": "custom_tool_call",
        "call_id": "a",
        "name": "sql",
        "input": "DROP",
    } | ({"status": status} if status else {})
    whole = RESPONSES.whole([("other", item)], is_cut)
    events = [
        {"type": "response.output_item.added", "item": item | {"input": ""}},
        {"type": "response.custom_tool_call_input.delta", "item_id": "c", "delta": "DROP"},
        {"type": "response.output_item.done", "item": item},
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    *before, last = repair(iter(events), tools=SHAPED, whole_calls=False)
    assert repair(whole, tools=SHAPED)["output"] == last["response"]["output"] == [item] * count
    assert bool(before) == bool(count)
    followed = RESPONSES.whole([("other", item), ("text", "And th")], is_cut=True)
    assert len(repair(followed, tools=SHAPED)["output"]) == 1 + (status != "incomplete")
    cut = RESPONSES.stream(
        [("text", written("hermes", "sql", {"input": "x" * 400})[:-20])], is_cut=True
    )
    assert RESPONSES.read(list(repair(cut, tools=SHAPED))) == []


def test_so_does_one_on_chat():
    tools, text = (
        [{"type": "custom", "custom": {"name": "sql"}}],
        written("hermes", "sql", {"input": "x" * 400}),
    )
    whole = repair(completion_of(text), tools=tools)["choices"][0]["message"]["tool_calls"]
    streamed = [
        call
        for one in repair(chunks_of(text), tools=tools)
        for c in one["choices"]
        for call in c["delta"].get("tool_calls", ())
    ]
    assert [(c["type"], c["custom"]) for c in whole + streamed] == [
        ("custom", {"name": "sql", "input": "x" * 400})
    ] * 2


def test_feed_says_that_it_cannot_serve_these():
    with pytest.warns(UserWarning, match="use feed_all"):
        Repairer().feed(MESSAGES.stream([])[0])


# For a server of one's own


@pytest.mark.parametrize(
    ("wire", "encoder", "whole"),
    [(RESPONSES, ResponseEncoder, "response"), (MESSAGES, MessageEncoder, "message")],
)
@pytest.mark.parametrize(
    ("text", "reason", "expected"),
    [
        (f"{LEAKY} So.", "stop", ("Too bright.", "On it. So.", [DIM])),
        ("Hi", "length", (None, "Hi", [])),
        (LONG[:-30], "length", (None, None, [])),
    ],
)
def test_the_public_encoders(wire, encoder, whole, text, reason, expected):
    encoder = encoder("m")
    frames = list(sse(load("hermes", "qwen3").stream(), [*text, Finish(reason)], encoder))
    events = [json.loads(frame.partition("data: ")[2]) for frame in frames]
    assert [frame.encode() for frame in frames] == wire.frames(events)
    assert summary(wire.read(events)) == summary(wire.blocks(getattr(encoder, whole))) == expected
    is_cut = re.search(r'reason": "max_', frames[-2] + frames[-1]) is not None
    assert is_cut == (reason == "length")
