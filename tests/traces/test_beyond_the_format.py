"""Rollouts that parse cleanly, and that a reward must not teach all the same."""

import pytest
from transformers import AutoTokenizer

import callsift
from tests.support import GRANITE, SMOL, load, written

CALL = written("hermes", "dim", {"pct": 40})
USER = "<|start_of_role|>user<|end_of_role|>Thanks"
END = "<|end_of_text|>"


def codes(trace):
    return [deviation.code for deviation in trace.deviations]


@pytest.mark.parametrize(
    ("model", "text", "is_invented"),
    [
        (GRANITE, f"Hi.{USER}{END}", True),
        (GRANITE, f"Hi.{END}\n{USER}{END}", True),
        (GRANITE, f"{CALL}{END}\n{USER}", True),
        (GRANITE, written("hermes", "dim", {"room": USER}) + END, True),
        (SMOL, "Hi.<|im_start|>user\nThanks<|im_end|>", True),
        (SMOL, "Hi.<|im_end|>\n<|im_start|>user\nThanks<|im_end|>", True),
        (GRANITE, f"{CALL}{END}\n", False),
        (GRANITE, f"{CALL}{END}{END}<|pad|><|pad|>", False),
        (GRANITE, f"{CALL}{END}\n<|pad|><|pad|>", False),
        (SMOL, "Hi.<|im_end|><|endoftext|><|endoftext|>", False),
    ],
)
def test_the_users_next_turn_in_real_control_tokens(model, text, is_invented):
    tokenizer = AutoTokenizer.from_pretrained(model)
    parser = callsift.for_model(tokenizer, "hermes", None)
    assert codes(parser.trace(token_ids=tokenizer.encode(text))) == ["invented_turn"] * is_invented


def test_one_that_is_only_spelled_out_is_text_and_so_is_any_padding():
    tokenizer = AutoTokenizer.from_pretrained(GRANITE)
    parser = callsift.for_model(tokenizer, "hermes", None)
    spelled = [
        one for piece in ("It is <|start", "_of_role|>.", END) for one in tokenizer.encode(piece)
    ]
    for padding in (0, -100, 10**6):
        assert parser.trace(token_ids=spelled + [padding] * 3).is_exact


ROOM = {"type": "object", "properties": {"name": {"type": "string"}}}


@pytest.mark.parametrize(
    ("more", "arguments", "expected"),
    [
        ({}, {"room": {"name": "den"}}, []),
        ({}, {"force": True}, ["undeclared_key"]),
        ({}, {"room": {"floor": 1}}, ["undeclared_key"]),
        ({}, {"rooms": [{"name": "den"}, {"floor": 1}]}, ["undeclared_key"]),
        ({}, {"extras": {"floor": 1}}, []),
        ({"additionalProperties": True}, {"force": True}, []),
        ({"patternProperties": {"^x_": {}}}, {"x_force": True}, []),
        ({"additionalProperties": False}, {"force": True}, ["invalid_arguments"]),
    ],
)
def test_a_key_that_the_strict_grammar_refuses(more, arguments, expected):
    properties = {
        "room": ROOM,
        "rooms": {"type": "array", "items": ROOM},
        "extras": {"type": "object"},
    }
    tools = [{"name": "dim", "parameters": {"type": "object", "properties": properties, **more}}]
    assert codes(load("hermes").trace(written("hermes", "dim", arguments), tools=tools)) == expected
