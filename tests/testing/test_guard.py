"""The run-time guard, on real tokenizers."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache

import pytest
import sentencepiece
import tiktoken
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from tokenizers.decoders import DecodeStream
from transformers import AutoTokenizer, ByT5Tokenizer

from callsift import Parser, Vocab
from callsift.parsers.hermes import HermesParser
from callsift.testing import Case, check_case, check_output, check_round_trips, forbid_tokenizers
from tests.support import SMOL, written


@pytest.fixture(scope="module")
def fast():
    return AutoTokenizer.from_pretrained(SMOL)


@pytest.fixture(scope="module")
def uses(fast):
    backend, slow = fast.backend_tokenizer, ByT5Tokenizer()
    tekken = MistralTokenizer.v3(is_tekken=True).instruct_tokenizer.tokenizer
    pieces = MistralTokenizer.v3().instruct_tokenizer.tokenizer._model
    assert isinstance(pieces, sentencepiece.SentencePieceProcessor)
    ranks = {bytes([byte]): byte for byte in range(256)}
    tik = tiktoken.Encoding("bytes", pat_str=".", mergeable_ranks=ranks, special_tokens={})
    bound, cached = backend.decode, lru_cache(0)(fast.decode)
    return [
        lambda: fast.encode("a"),
        lambda: fast("a"),
        lambda: fast.batch_decode([[1]]),
        lambda: backend.encode_batch(["a"]),
        lambda: backend.no_padding(),
        lambda: DecodeStream(skip_special_tokens=False).step(backend, 100),
        lambda: slow.decode([100]),
        lambda: tekken.encode("a", bos=False, eos=False),
        lambda: pieces.EncodeAsIds("a"),
        lambda: tik.decode([97]),
        lambda: bound([1]),
        lambda: cached(1),
        lambda: ThreadPoolExecutor(1).submit(fast.decode, [1]).result(),
    ]


def test_each_use_fails_in_the_block_and_works_after_it(uses):
    for use in uses:
        with pytest.raises(AssertionError, match="no tokenizer may be used"), forbid_tokenizers():
            use()
            pytest.fail("it went on")
        use()
    assert sys.getprofile() is None


def test_the_vocabulary_may_be_read(fast):
    with forbid_tokenizers():
        ids = fast.get_vocab()["<|im_end|>"], fast.convert_tokens_to_ids("<|im_end|>")
        assert ids == (Vocab.from_tokenizer(fast)["<|im_end|>"],) * 2
        assert "a".encode().decode() == "a"  # noqa: UP012


def test_catching_the_error_does_not_hide_it(fast):
    with pytest.raises(AssertionError, match="encode"), forbid_tokenizers(), suppress(Exception):
        fast.encode("a")


def test_blocks_nest_and_a_method_bound_in_one_works_later(fast):
    with pytest.raises(AssertionError, match="decode"), forbid_tokenizers():
        with forbid_tokenizers():
            decode = fast.backend_tokenizer.decode
        fast.decode([100])
    assert decode([100]) == fast.decode([100])


@pytest.mark.parametrize(
    "check",
    [
        lambda parser, text: check_case(Case("case", text, {}), parser),
        lambda parser, text: check_output(parser, [text]),
        lambda parser, text: check_round_trips(parser, count=5),
    ],
)
def test_the_kits_checks_use_it(fast, check):
    class Counting(HermesParser):
        def read_call(self, source, call):
            with suppress(Exception):
                fast.encode("a")
            return super().read_call(source, call)

    with pytest.raises(AssertionError, match="no tokenizer may be used"):
        check(Parser(Counting), written("hermes", "ping", {}))
