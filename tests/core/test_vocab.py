import pickle
import random
import shutil
from functools import cache
from importlib.resources import files

import pytest
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from transformers import AutoTokenizer, LlamaTokenizer
from transformers.tokenization_mistral_common import MistralCommonBackend
from transformers.tokenization_utils_sentencepiece import SentencePieceBackend

import callsift
from callsift import Message, Vocab
from tests.support import FIXTURES, SMOL

MISTRAL_DATA = files("mistral_common") / "data"
SENTENCEPIECE = MISTRAL_DATA / "mistral_instruct_tokenizer_240323.model.v3"
PIECES = ("Hello", " world", "  ", "\n", "漢字", "🙂", "👩‍🚀", "é", "\U000e0001", "<tool", "{}")
pretrained = cache(AutoTokenizer.from_pretrained)


def text_of(vocab, ids):
    stream = callsift.load(vocab=vocab).stream()
    events = [event for token in ids for event in stream.feed_ids([token])]
    return Message.from_events(events + stream.finish()).content or ""


@pytest.fixture(params=[SMOL, "openai-community/gpt2", "google-t5/t5-small", "byte fallback"])
def tokenizer(request, tmp_path):
    if request.param != "byte fallback":
        return pretrained(request.param)
    shutil.copy(SENTENCEPIECE, tmp_path / "tokenizer.model")
    return LlamaTokenizer.from_pretrained(tmp_path)


@pytest.mark.sweep(1)
def test_ids_decode_as_the_tokenizer_does(tokenizer):
    vocab, chooser = Vocab.from_tokenizer(tokenizer), random.Random(0)
    ends = callsift.load(vocab=vocab)._reader.id_tables.ends
    for _ in range(300):
        text = "".join(chooser.choices(PIECES, k=6))
        ids = tokenizer.encode(text, add_special_tokens=False)
        noise = chooser.choices(range(chooser.choice((1100, len(vocab)))), k=8)
        for sequence in (ids, ids[:-1], [token for token in noise if token not in ends]):
            expected = tokenizer.decode(sequence, clean_up_tokenization_spaces=False)
            assert text_of(vocab, sequence) == expected


def test_the_end_of_turn_does_not_reach_the_content(tokenizer):
    ids = tokenizer.encode("Hello", add_special_tokens=False)
    assert text_of(Vocab.from_tokenizer(tokenizer), [*ids, tokenizer.eos_token_id]) == "Hello"


@pytest.mark.parametrize(
    "load",
    [
        lambda: SentencePieceBackend(vocab_file=str(SENTENCEPIECE)),
        lambda: MistralCommonBackend(str(MISTRAL_DATA / "tekken_240911.json")),
    ],
    ids=["sentencepiece", "tekken"],
)
def test_slow_tokenizers(load):
    tokenizer, text = load(), "Hello 漢字 👩‍🚀\n{}"
    assert (
        text_of(Vocab.from_tokenizer(tokenizer), tokenizer.encode(text, add_special_tokens=False))
        == text
    )


@pytest.mark.parametrize("file", [SENTENCEPIECE, MISTRAL_DATA / "tekken_240911.json"])
def test_mistral_commons_own_tokenizers(file):
    whole, text = MistralTokenizer.from_file(str(file)), "Hello 漢字 👩‍🚀\n{}"
    bare = whole.instruct_tokenizer.tokenizer
    for tokenizer in (whole, whole.instruct_tokenizer, bare):
        vocab = Vocab.from_tokenizer(tokenizer)
        assert text_of(vocab, bare.encode(text, bos=False, eos=True)) == text
    call = bare.encode('[{"name": "ping", "arguments": {}}]', bos=False, eos=True)
    parser = callsift.load("mistral", vocab=vocab)
    real, spelled = [vocab["[TOOL_CALLS]"]], bare.encode("[TOOL_CALLS]", bos=False, eos=False)
    counts = [len(parser.parse("", token_ids=ids + call).tool_calls) for ids in (real, spelled)]
    assert counts == [1, 0]


def test_from_pretrained_takes_a_name_a_folder_or_a_file(tmp_path):
    pretrained(SMOL).save_pretrained(tmp_path)
    expected = Vocab.from_tokenizer(pretrained(SMOL)).__reduce__()
    for source in (SMOL, tmp_path, tmp_path / "tokenizer.json"):
        assert Vocab.from_pretrained(source).__reduce__() == expected
    with pytest.raises(ValueError, match=r"is not a tokenizer\.json"):
        Vocab.from_pretrained(tmp_path / "tokenizer_config.json")


def test_a_snapshot_is_taken_again_only_after_tokens_are_added():
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    before = Vocab.from_tokenizer(tokenizer)
    assert Vocab.from_tokenizer(tokenizer) is before
    tokenizer.add_tokens(["<new>"])
    assert ("<new>" in before, "<new>" in Vocab.from_tokenizer(tokenizer)) == (False, True)


def test_a_vocab_cannot_be_changed():
    source = {"a": 1}
    vocab = Vocab(source)
    source["b"] = 2
    assert vocab == {"a": 1}
    with pytest.raises(TypeError):
        vocab["b"] = 2
    with pytest.raises(AttributeError):
        vocab._ids = source


def test_a_vocab_saved_in_format_1_opens():
    vocab = pickle.loads((FIXTURES / "vocab-v1.pickle").read_bytes())
    assert text_of(vocab, [vocab["▁a"], vocab["<0xC3>"], vocab["<0xA9>"], vocab["</s>"]]) == "aé"
