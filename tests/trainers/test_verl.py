"""Importing verl loads our entry point, which is all that these tests do to register."""

import asyncio

import pytest
from verl.experimental.agent_loop.tool_parser import FunctionCall, ToolParser
from verl.tools.schemas import OpenAIFunctionToolSchema

import callsift
from callsift.testing import forbid_tokenizers
from callsift.trainers.verl import register
from tests.support import tool, written

CALL = written("hermes", "dim", {"pct": 40})
DIM = tool("dim", pct="integer")["function"] | {"description": "Dim a lamp."}
DIM["parameters"]["required"] = ["pct"]
TOOLS = [OpenAIFunctionToolSchema(type="function", function=DIM)]


def extract(name, tokenizer, text):
    ids = [*tokenizer.encode(text), tokenizer.eos_token_id]
    ToolParser.get_tool_parser(name, tokenizer)  # the first one takes the snapshot
    with forbid_tokenizers():
        parser = ToolParser.get_tool_parser(name, tokenizer)
        content, calls = asyncio.run(parser.extract_tool_calls(ids, TOOLS))
    assert all(isinstance(call, FunctionCall) for call in calls)
    return content, [(call.name, call.arguments) for call in calls]


def test_every_name_is_there():
    assert {f"callsift_{name}" for name in callsift.available()} <= set(ToolParser._registry)


@pytest.mark.parametrize("name", ["callsift_auto", "callsift_hermes"])
def test_a_call_is_read_and_fitted(tokenizer, name):
    text = "On it.\n" + CALL.replace("40", '"40"')
    assert extract(name, tokenizer, text) == ("On it.", [("dim", '{"pct": 40}')])
    assert tokenizer.eos_token_id in ToolParser.get_tool_parser(name, tokenizer).stop_token_ids


def test_a_cut_call_does_not_run(tokenizer):
    parser = ToolParser.get_tool_parser("callsift_hermes", tokenizer)
    assert asyncio.run(parser.extract_tool_calls(tokenizer.encode(CALL)[:-2]))[1] == []


DRAFTED = f"{CALL} No.</think>Hi"


@pytest.mark.parametrize("text", [DRAFTED, f"Perhaps {DRAFTED}"])
def test_a_call_before_a_lone_closer_is_a_draft(tokenizer, text):
    assert extract("callsift_hermes", tokenizer, text) == (text, [])


def test_the_environment_says_that_reasoning_is_open(tokenizer, monkeypatch):
    monkeypatch.setenv("CALLSIFT_REASONING", "qwen3")
    monkeypatch.setenv("CALLSIFT_THINKING", "1")
    assert extract("callsift_hermes", tokenizer, DRAFTED) == ("Hi", [])


def test_or_a_name_of_ones_own(tokenizer):
    register("mine", "hermes", "qwen3", thinking=True)
    assert extract("mine", tokenizer, DRAFTED) == ("Hi", [])
