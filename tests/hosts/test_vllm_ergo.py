"""Ergo, whose tokenizer hides its control tokens' spellings from xgrammar."""

import json

import pytest
import sentencepiece
from transformers import AutoConfig

from tests.hosts.scenarios import DIM, INVALID, STRICT
from tests.hosts.support import EITHER_WAY, Script, reply_of
from tests.hosts.vllm_server import Server, vllm_server
from tests.support import ROOT, SMOL

pytest.importorskip("vllm.tokenizers.ergo")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ergo")
    sentencepiece.SentencePieceTrainer.train(
        input=ROOT / "docs" / "api.md",
        model_prefix=folder / "tokenizer",
        vocab_size=900,
        byte_fallback=True,
        add_dummy_prefix=False,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        control_symbols=[f"<ctrl{number}>" for number in (0, 1, 2, 3, 4, 100)],
        minloglevel=2,
    )
    AutoConfig.from_pretrained(SMOL, vocab_size=900).save_pretrained(folder)
    flags = ("callsift_auto", "callsift_auto", "--tokenizer-mode", "ergo")
    with vllm_server(folder, *flags) as started:
        yield Server(*started)


def ask(server, stream, choice, before, call, separators=(",", ":")):
    """Have the model write one call. Return whether the grammar let it, and the calls."""
    tokenizer = server.engine.tokenizer
    parts = [*before, "<ctrl3>", json.dumps(call, separators=separators), "<ctrl4>"]
    control = tokenizer.control_ids
    ids = [
        n
        for part in parts
        for n in ([control[part]] if part in control else tokenizer.encode(part))
    ]
    script = Script(ids=ids, is_enforced=True)
    tools = [{"type": "function", "function": one} for one in STRICT]
    reply = server.ask(script, stream, "Hi", tools=tools, tool_choice=choice)
    return not script.is_refused, reply_of(reply["message"])["tool_calls"]


@EITHER_WAY
@pytest.mark.parametrize(
    ("choice", "before"),
    [
        ("auto", ["Hm", "<ctrl2>"]),
        ("auto", ["Hm", "<ctrl2>", "On it <b>."]),
        ("auto", ["Hm\n"]),
        ("required", ["Hm", "<ctrl2>"]),
        ("required", ["Hm\nSo: "]),
    ],
)
def test_a_strict_tool_is_enforced(server, stream, choice, before):
    assert ask(server, stream, choice, before, DIM) == (True, [DIM])
    assert ask(server, stream, choice, before, DIM, (", ", ": ")) == (True, [DIM])
    for call in (INVALID, {"name": "erase", "arguments": {}}):
        assert ask(server, stream, choice, before, call) == (False, [])
