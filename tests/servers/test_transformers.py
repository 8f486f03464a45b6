"""A tokenizer from `use_callsift` has transformers' whole interface for parsing."""

import pytest
from transformers import AutoTokenizer
from transformers.cli.serving.utils import response_events_to_chunks

from callsift.servers.transformers import use_callsift
from callsift.testing import forbid_tokenizers
from tests.support import GRANITE, tool, written

CALL = written("hermes", "dim", {"pct": "40"})
TEXT = f"<think>Too bright.</think>On it.\n{CALL}"
TOOLS = [tool("dim", pct="integer")]


@pytest.fixture(scope="module")
def tokenizer():
    return use_callsift(AutoTokenizer.from_pretrained(GRANITE), "hermes", "qwen3")


def summary(message):
    calls = [call["function"] for call in message.get("tool_calls", ())]
    return message.get("reasoning_content"), message["content"], calls


EXPECTED = ("Too bright.", "On it.", [{"name": "dim", "arguments": {"pct": 40}}])


def test_each_way_in_which_transformers_calls_parse_response(tokenizer):
    ids, prefix = [*tokenizer.encode(TEXT), tokenizer.eos_token_id], tokenizer.encode("Hi")
    own, parse = tokenizer.response_template, tokenizer.parse_response
    with forbid_tokenizers():
        messages = [
            parse(ids, None, prefix=prefix, tools=TOOLS),
            parse(ids, own, prefix=[prefix], tools=TOOLS),
            parse(response=TEXT, schema=None, prefix="", tools=TOOLS),
            *parse([ids, ids], prefix=[prefix, []], tools=TOOLS),
        ]
    assert [summary(message) for message in messages] == [EXPECTED] * 5


def test_another_template_is_transformers_own_matter(tokenizer):
    other = {"start_anchor": "A:", "fields": {"content": {"open": "<b>", "close": "</b>"}}}
    assert tokenizer.parse_response("<b>Hi</b>", other, prefix="")["content"] == "Hi"
    assert type(tokenizer.get_response_parser(other, prefix="")).__name__ == "ResponseParser"


@pytest.mark.parametrize("by_ids", [False, True])
def test_a_stream_gives_regions_that_the_server_reads(tokenizer, by_ids):
    chunks = (
        [[one] for one in (*tokenizer.encode(TEXT), tokenizer.eos_token_id)] if by_ids else TEXT
    )
    with forbid_tokenizers():
        stream = tokenizer.get_response_parser(prefix="", tools=TOOLS, token_ids=by_ids)
        events = stream.initial_events + [one for chunk in chunks for one in stream.feed(chunk)]
        message, last = stream.finalize()
    closed = {one["field"]: one["value"] for one in events + last if one["type"] == "region_close"}
    assert summary(message) == EXPECTED
    assert summary(closed | {"tool_calls": [closed["tool_calls"]]}) == EXPECTED
    *texts, call = response_events_to_chunks(events + last)
    assert ("".join(texts), call.arguments) == ("Too bright.On it.", '{"pct": 40}')


def test_a_stream_of_ids_that_is_cut_makes_no_call(tokenizer):
    stream = tokenizer.get_response_parser(prefix=[], tools=TOOLS, token_ids=True)
    stream.feed(tokenizer.encode("```\n" + CALL))
    assert "tool_calls" not in stream.finalize()[0]
