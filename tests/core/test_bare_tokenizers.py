"""Run on each supported release of tokenizers, so nothing here may import transformers."""

import pickle
import random
import sys

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import callsift
from callsift import Message, Vocab
from tests.support import SMOL


def bare(name):
    return Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))


@pytest.mark.parametrize("name", [SMOL, "google-t5/t5-small"])
def test_ids_decode_as_the_tokenizer_does(name):
    source = bare(name)
    ready = source.compile() if hasattr(source, "compile") else source
    for tokenizer in (source, ready):
        vocab = Vocab.from_tokenizer(tokenizer)
        assert (dict(vocab), Vocab.from_tokenizer(tokenizer) is vocab) == (ready.get_vocab(), True)
        ids = random.Random(0).choices(range(20, 32000), k=2000)
        stream = callsift.load(vocab=vocab).stream()
        message = Message.from_events(stream.feed_ids(ids) + stream.finish())
        assert message.content == ready.decode(ids, skip_special_tokens=False)


def test_a_vocab_keeps_no_reference_to_its_source():
    tokenizer = bare(SMOL)
    references = sys.getrefcount(tokenizer)
    vocab = Vocab.from_tokenizer(tokenizer)
    assert sys.getrefcount(tokenizer) == references
    copy = pickle.loads(pickle.dumps(vocab))
    assert (dict(copy), copy._details) == (dict(vocab), vocab._details)


def test_an_unsupported_decoder_is_refused_by_name():
    with pytest.raises(ValueError, match="WordPiece"):
        Vocab.from_tokenizer(bare("google-bert/bert-base-uncased"))
