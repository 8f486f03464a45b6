"""Traces of token ids, and where the ids of an output end."""

import pickle
import shutil
import sys
from importlib.resources import files
from random import Random

import numpy
import pytest
from transformers import AutoTokenizer, LlamaTokenizer

import callsift
from callsift import Message, Vocab
from callsift.testing._traces import broken_invariant
from tests.mutations import TOOLS, mutated, sample_message
from tests.support import GRANITE, SMOL, calls_of, run, written

CALL = written("hermes", "ping", {})
SENTENCEPIECE = files("mistral_common") / "data" / "mistral_instruct_tokenizer_240323.model.v3"
RARE = "🧿\U000e0001𠮷"  # no vocabulary here has one of these as a token


@pytest.fixture(scope="module", params=["markers as tokens", "markers in pieces", "byte fallback"])
def tokenizer(request, tmp_path_factory):
    if request.param == "byte fallback":
        shutil.copy(SENTENCEPIECE, (folder := tmp_path_factory.mktemp("llama")) / "tokenizer.model")
        return LlamaTokenizer.from_pretrained(folder)
    loaded = AutoTokenizer.from_pretrained(SMOL)
    if request.param == "markers as tokens":
        loaded.add_tokens(["<tool_call>", "</tool_call>", "<think>", "</think>"])
    return loaded


@pytest.fixture(scope="module")
def parser(tokenizer):
    return callsift.load("hermes", "qwen3", vocab=Vocab.from_tokenizer(tokenizer))


def encode(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False)


def test_spans_agree_with_the_tokenizers_own_offsets(tokenizer, parser):
    random = Random(0)
    for _ in range(100):
        text = parser.write(sample_message(random, True))
        text = mutated(text, random, [RARE]).replace("Hm", RARE).replace("den", RARE).strip()
        encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        trace = parser.trace(token_ids=encoded["input_ids"], tools=TOOLS)
        assert trace.text == text
        assert not broken_invariant(trace, parser.parse(text, tools=TOOLS, schemas="check"))
        assert not text or trace.spans[-1].tokens[1] == len(encoded["input_ids"])
        for span in trace.spans:
            start, end = span.chars
            offsets = list(enumerate(encoded["offset_mapping"]))
            touching = [n for n, (a, b) in offsets if a < end and b > start]
            inside = [n for n, (a, b) in offsets if start <= a < b <= end]
            assert set(inside) <= set(range(*span.tokens)) <= set(touching), (text, span)
            for attempt in (one for one in trace.attempts if one.chars == span.chars):
                assert list(range(*attempt.tokens)) == touching


def test_any_ids_at_all_keep_the_laws(tokenizer, parser):
    random = Random(0)
    for _ in range(300):
        ids = random.choices(range(1100), k=random.randrange(9)) + encode(tokenizer, CALL)
        ids = ids[: random.choice((len(ids), random.randrange(len(ids))))]
        trace = parser.trace(token_ids=ids)
        assert not broken_invariant(trace, parser.parse(token_ids=ids, schemas="check"))
        assert trace.text == tokenizer.decode(ids, clean_up_tokenization_spaces=False)


def test_a_token_that_two_spans_share_goes_to_the_one_that_is_no_markup():
    tokenizer = AutoTokenizer.from_pretrained(GRANITE)
    parser = callsift.load("granite4", vocab=Vocab.from_tokenizer(tokenizer))
    ids = encode(tokenizer, f"On it.\n{CALL}")
    spans = parser.trace(token_ids=ids).spans
    assert [tokenizer.decode(ids[slice(*span.tokens)]) for span in spans] == ["On it.\n", "", CALL]


@pytest.mark.parametrize("text", [None, "with specials", "without specials", "up to the end"])
@pytest.mark.parametrize("after", ["nothing", "padding", "a call"])
def test_the_end_token_and_all_after_it_is_markup(tokenizer, parser, text, after):
    own = encode(tokenizer, "Hello there.")
    rest = {"nothing": [], "padding": [1] * 3, "a call": encode(tokenizer, "\n" + CALL)}[after]
    ids = [*own, tokenizer.eos_token_id, *rest]
    given = text and tokenizer.decode(
        own if text == "up to the end" else ids, skip_special_tokens=text == "without specials"
    )
    trace = parser.trace(given or "", ids)
    assert trace.message == Message("Hello there.", None, [], "stop", [])
    assert [(span.kind, span.tokens) for span in trace.spans] == [
        ("content", (0, len(own))),
        ("markup", (len(own), len(ids))),
    ]
    assert trace.is_exact
    assert not broken_invariant(trace, parser.parse(given or "", token_ids=ids))


def test_a_stream_of_ids_ends_there_too(tokenizer, parser):
    stream = parser.stream()
    ids = [*encode(tokenizer, "Hi"), tokenizer.eos_token_id, *encode(tokenizer, "More" + CALL)]
    events = [event for one in ids for event in stream.feed_ids([one])] + stream.finish()
    assert Message.from_events(events) == Message("Hi", None, [], "stop", [])


def test_another_familys_end_that_is_an_ordinary_token_ends_nothing():
    class Ordinary(type(callsift.load("hermes").tool_format)):
        stop_tokens = ("END",)

    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    parser = callsift.Parser(Ordinary, vocab=Vocab.from_tokenizer(tokenizer))
    ids = [parser.vocab["END"], *encode(tokenizer, " of it")]
    assert parser.parse(token_ids=ids).content == "END of it"


def test_a_spelled_out_marker_is_content_with_its_tokens():
    tokenizer = AutoTokenizer.from_pretrained(GRANITE)
    parser = callsift.load("granite4", vocab=Vocab.from_tokenizer(tokenizer))
    spelled = [one for char in CALL for one in encode(tokenizer, char)]
    trace = parser.trace(token_ids=spelled + encode(tokenizer, CALL))
    assert (trace.message.content, calls_of(trace.message)) == (CALL, [("ping", {})])
    assert trace.spans[0].tokens == (0, len(spelled))


@pytest.mark.parametrize("convert", [numpy.array, tuple, lambda ids: list(numpy.array(ids))])
def test_arrays_work_as_lists_do(tokenizer, parser, convert):
    ids = [*encode(tokenizer, "<think>Hm</think>Hi"), tokenizer.eos_token_id, -100]
    assert parser.trace(token_ids=convert(ids)) == parser.trace(token_ids=ids)
    assert parser.parse(token_ids=convert(ids)) == parser.parse("<think>Hm</think>Hi")


@pytest.mark.parametrize(
    ("text", "ids", "error", "match"),
    [
        ("", [400, 10**7], ValueError, r"token_ids\[1\] is 10000000, which is not in"),
        ("", [-100, 400], ValueError, r"token_ids\[0\] is -100"),
        ("", numpy.array([[400, 401]]), TypeError, "ids of one output"),
        ("Another text", [1400, 1401], ValueError, "do not spell the text"),
        ([400], None, TypeError, "takes text"),
    ],
)
def test_misuse_says_what_is_wrong(parser, text, ids, error, match):
    with pytest.raises(error, match=match):
        parser.trace(text, ids)


def test_ids_need_a_vocab():
    with pytest.raises(ValueError, match="pass vocab="):
        callsift.load("hermes").trace("Hi", [1])


@pytest.mark.sweep(0)
def test_parsers_pickle_alike_in_every_process():
    code = f"""if True:
        import callsift, hashlib, pickle, tokenizers
        from tests.chat_templates import NEW_FORMATS
        tokenizer = tokenizers.Tokenizer.from_pretrained({SMOL!r})
        vocabs = callsift.Vocab.from_tokenizer(tokenizer), callsift.Vocab(tokenizer.get_vocab())
        parsers = [callsift.load(name, vocab=one) for one in vocabs for name in ("hermes", "any")]
        parsers += [callsift.derive(one).parser for one, _ in list(NEW_FORMATS.values())[::4]]
        print(hashlib.sha256(pickle.dumps(parsers)).hexdigest())
    """
    outputs = {
        run(sys.executable, "-c", code, env={"PYTHONHASHSEED": seed}).stdout for seed in "12"
    }
    assert len(outputs) == 1


def test_and_whatever_they_have_been_through(parser):
    first = pickle.dumps(parser)
    parser.trace(token_ids=[400, 401])
    assert pickle.dumps(parser) == first == pickle.dumps(pickle.loads(first))
