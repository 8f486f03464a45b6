"""With ids, a control token counts only where it was produced."""

import json
import re
from random import Random

import pytest
from transformers import AutoTokenizer

import callsift
from callsift import CallArguments, Message, Vocab
from callsift.parsers.harmony import HarmonyParser
from tests.samples import FORMATS
from tests.support import FIXTURES, GRANITE, SMOL, built_in, calls_of, tool, written

CONTROL = "<tool_call> </tool_call> <think> </think> <arg_key> </arg_key> <arg_value> </arg_value>"
CONTROL += " [TOOL_CALLS] [ARGS]"
CALL = written("hermes", "ping", {})


@pytest.fixture(scope="module")
def tokenizer():
    loaded = AutoTokenizer.from_pretrained(SMOL)
    loaded.add_tokens(CONTROL.split())
    return loaded


@pytest.fixture(params=["feed_ids", "all ids at once", "in step", "lagging", "mapping only"])
def read(request, tokenizer):
    """Read parts that alternate between text as the tokenizer encodes it and text spelled out."""

    def run(names, *parts, **options):
        pieces = [p for n, part in enumerate(parts) for p in (part if n % 2 else [part])]
        ids = [i for piece in pieces for i in tokenizer.encode(piece)] + [tokenizer.eos_token_id]
        texts = [tokenizer.decode(token) for token in ids[:-1]] + [""]
        plain = request.param == "mapping only"
        vocab = Vocab(tokenizer.get_vocab()) if plain else Vocab.from_tokenizer(tokenizer)
        stream = callsift.load(*names, vocab=vocab).stream(**options)
        if request.param == "feed_ids":
            batches = [stream.feed_ids([token]) for token in ids]
        elif request.param == "all ids at once":
            batches = [stream.feed("".join(texts), ids)]
        else:
            if request.param == "lagging":
                texts = ["", "", "", *texts[:-4], "".join(texts[-4:])]
            batches = [stream.feed(text, [token]) for text, token in zip(texts, ids, strict=True)]
        return Message.from_events([e for batch in (*batches, stream.finish()) for e in batch])

    return run


def test_a_spelled_out_call_is_text(read):
    message = read(["hermes"], "Like ", CALL, CALL)
    assert (message.content, calls_of(message)) == (f"Like {CALL}", [("ping", {})])


def test_a_spelled_out_opener_is_no_wrapper_either(read):
    assert read(["hermes"], "", CALL, tools=[tool("ping")]).content == CALL


def test_a_call_without_its_opener_needs_its_headers_tokens_to_be_real(read):
    tools = [tool("ping")]
    assert calls_of(read(["mistral"], "ping[ARGS]{}", tools=tools)) == [("ping", {})]
    assert read(["mistral"], "ping", "[ARGS]", "{}", tools=tools).content == "ping[ARGS]{}"


@pytest.mark.parametrize("name", FORMATS)
def test_every_tag_that_a_format_writes_is_known_as_a_control_token(name):
    tags = set(re.findall(r"<[^<>\s=]+>|\[[A-Z_]+\]", written(name, "dim", {"pct": "40"})))
    tags -= {"<pct>", "</pct>", "<|constrain|>"}  # a key, and a field that routes nothing
    parser = callsift.load(name, vocab={tag: n for n, tag in enumerate([*tags, "<|python_tag|>"])})
    assert tags - set(parser._reader.id_tables.control.values()) == set()


def test_a_channel_format_may_have_one_end_marker():
    class Single(HarmonyParser):
        message_end = "<|end|>"

    assert callsift.Parser(Single, vocab={"e": 0, "n": 1, "<|end|>": 2}).stop_ids == {2}


def test_a_spelled_out_closer_does_not_end_reasoning(read):
    message = read([None, "qwen3"], "<think>a", "</think>", "b</think>c")
    assert (message.reasoning, message.content) == ("a</think>b", "c")


def test_ids_settle_what_the_text_leaves_ambiguous(read):
    value = "a</arg_value></tool_call>b"
    before, after = written("glm47", "f", {"v": "HOLE"}).split("HOLE")
    assert calls_of(read(["glm47"], before, value, after, tools=[tool("f", v="string")])) == [
        ("f", {"v": value})
    ]


def test_markers_outside_the_vocabulary_still_count(read):
    assert calls_of(read(["longcat"], CALL.replace("tool_call", "longcat_tool_call"))) == [
        ("ping", {})
    ]


EARLIER = "<think>Old</think>Hi<|im_end|>\n<|im_start|>assistant\n"


@pytest.mark.parametrize(
    ("prompt", "output", "ended", "counted"),
    [
        (EARLIER, "", False, ""),
        (EARLIER, "<think>one two", False, "one two"),
        (EARLIER, "<think>one two</think>three", True, "one two"),
        (EARLIER, "<think>漢字 🙂</think>", True, "漢字 🙂"),
        (EARLIER, "Hello", True, ""),
        (EARLIER + "<think>\n", "one <b> two</think>", True, "one <b> two"),
        (EARLIER + "<think>\n\n</think>\n\n", "", True, ""),
    ],
)
def test_reasoning_from_ids_alone(tokenizer, prompt, output, ended, counted):
    parser = callsift.load("hermes", "qwen3", vocab=Vocab.from_tokenizer(tokenizer))
    ids = tokenizer.encode(prompt), tokenizer.encode(output)
    assert parser.reasoning_ended(*ids) is ended
    assert parser.count_reasoning_tokens(*ids) == len(tokenizer.encode(counted))


@pytest.fixture(scope="module")
def spelling():
    """A tokenizer in which every marker is several tokens."""
    return AutoTokenizer.from_pretrained(SMOL)


@pytest.mark.parametrize("style", [parser.name for parser in built_in("reasoning")])
@pytest.mark.parametrize("words", [3, 300])
def test_every_style_counts_its_reasoning_while_the_output_grows(spelling, style, words):
    parser = callsift.load(None, style, vocab=Vocab.from_tokenizer(spelling))
    prompt = parser.reasoning_markers[0][0]
    text = parser.write({"reasoning": "So" + " so" * (words - 1), "content": "Hi"}, prompt=prompt)
    ids, counter = spelling.encode(text), parser.reasoning_counter(prompt=prompt)
    counts = [counter(ids[:size], size == len(ids)) for size in range(1, len(ids) + 1)]
    assert counts == sorted(counts)
    assert words <= counts[-1] <= words + 3  # the newlines inside the block count too


@pytest.mark.parametrize("names", [("hermes", "qwen3"), ("kimi_k3", "kimi_k3")], ids=str)
def test_a_call_that_ends_reasoning_is_not_counted(spelling, names):
    parser = callsift.load(*names, vocab=Vocab.from_tokenizer(spelling))
    prompt, text = parser.reasoning_markers[0][0], "So so so\n" + written(names[0], "ping", {})
    assert parser.count_reasoning_tokens(spelling.encode(prompt), spelling.encode(text)) in (3, 4)


def test_a_plain_mapping_cannot_decode():
    with pytest.raises(ValueError, match="from_tokenizer"):
        callsift.load("hermes", vocab={"a": 0}).stream().feed_ids([0])


@pytest.fixture(scope="module")
def parser(tokenizer):
    return callsift.load("hermes", vocab=Vocab.from_tokenizer(tokenizer))


@pytest.mark.parametrize("other", ["", "Other words"])
def test_ids_that_say_nothing_of_a_marker_leave_it_one(parser, tokenizer, other):
    ids = tokenizer.encode(other)
    assert calls_of(parser.parse(CALL, token_ids=ids)) == [("ping", {})]
    stream = parser.stream()
    assert Message.from_events(stream.feed(CALL, ids) + stream.finish()).tool_calls


def test_ids_of_other_text_cannot_switch_a_marker_off(parser, tokenizer):
    ids = [i for char in "<tool_call>" for i in tokenizer.encode(char)]
    with pytest.raises(ValueError, match="not the ids of this text"):
        parser.parse(CALL, token_ids=ids)


def test_ids_without_text_are_decoded(parser, tokenizer):
    ids = tokenizer.encode(CALL)
    assert calls_of(parser.parse("", token_ids=ids)) == [("ping", {})]
    with pytest.raises(ValueError, match="need a vocabulary"):
        callsift.load("hermes").parse("", token_ids=ids)


def test_whole_ids_give_what_they_give_one_at_a_time(parser, tokenizer):
    random, end = Random(0), [tokenizer.eos_token_id]
    texts = (CALL, "<tool_call>", " Hi", "漢字 🙂", "ÿ", "\n")
    parts = [*map(tokenizer.encode, texts), end, [-100], tokenizer.encode("🙂")[:1]]
    parts.append([i for char in CALL for i in tokenizer.encode(char)])
    for _ in range(300):
        ids = [i for part in random.choices(parts, k=random.randint(1, 5)) for i in part]
        stream = parser.stream()
        events = [event for token in ids for event in stream.feed_ids([token])]
        whole, streamed = parser.parse(token_ids=ids), Message.from_events(events + stream.finish())
        assert (whole.content, calls_of(whole)) == (streamed.content, calls_of(streamed)), ids


def test_a_real_models_ids_give_its_calls_and_stream_them():
    vocab = Vocab.from_tokenizer(AutoTokenizer.from_pretrained(GRANITE))
    parser = callsift.load("granite4", vocab=vocab)
    lines = (FIXTURES / "recorded_granite.jsonl").read_text(encoding="utf-8").splitlines()
    for case in map(json.loads, lines):
        stream = parser.stream(tools=case["tools"])
        events = [event for token in case["token_ids"] for event in stream.feed_ids([token])]
        message, expected = Message.from_events(events + stream.finish()), case["expected"]
        assert calls_of(message) == [(c["name"], c["arguments"]) for c in expected["tool_calls"]]
        assert (message.content, message.problems) == (expected["content"], [])
        pieces = [event for event in events if isinstance(event, CallArguments)]
        assert len(pieces) >= 4 * len(message.tool_calls)
