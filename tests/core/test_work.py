"""How much work reading takes, counted and never timed."""

import sys
from itertools import chain

import pytest

from callsift import CallEnd, Message, Stream
from callsift._text.json_scanner import JsonScanner
from callsift.grammars._values import json as json_values
from tests.degenerate import REASONING, TOOLS
from tests.fuzz.short_calls import pair
from tests.samples import answer
from tests.support import ONE_OF_EACH, calls_of, load, written

WORDS = "So the lamp in the den is much too bright, and it should be dimmed. " * 30
ROWS = [{"id": n, "label": "lamp"} for n in range(100)]


def feed_in_tokens(stream, text):
    deltas = [text[at : at + 4] for at in range(0, len(text), 4)]
    for delta in deltas:
        stream.feed(delta)
    stream.finish()
    return len(deltas)


def count_calls(run):
    """Count the calls of Python functions, and the times that a generator is woken."""
    count = 0

    def profile(frame, event, argument):
        nonlocal count
        count += event == "call"

    sys.setprofile(profile)
    try:
        run()
    finally:
        sys.setprofile(None)
    return count


def ordinary_outputs(name):
    yield "prose", answer(name, WORDS), False
    yield "a string", written(name, "f", {"text": WORDS}), False
    if name in REASONING:
        yield "reasoning", WORDS, True
    if '"label":' in (rows := written(name, "f", {"rows": ROWS})) and name != "pythonic":
        yield "JSON rows", rows, False


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_ordinary_tokens_do_not_wake_the_readers(name, monkeypatch):
    woken, wake = [], Stream._read
    monkeypatch.setattr(Stream, "_read", lambda *given: woken.append(1) or wake(*given))
    for label, text, thinking in ordinary_outputs(name):
        woken.clear()
        stream = load(name, REASONING.get(name)).stream(tools=TOOLS, thinking=thinking)
        assert feed_in_tokens(stream, text) > 8 * len(woken), label


@pytest.mark.parametrize("name", ["hermes", "kimi_k2", "qwen3_coder"])
def test_the_c_decoder_does_not_fail_anew_for_each_call(name, monkeypatch):
    """Each failure costs as much as all the text at hand, so one for each call is quadratic."""
    tried, decode = [], json_values._decode
    monkeypatch.setattr(json_values, "_decode", lambda *given: tried.append(1) or decode(*given))
    needs_repair = written(name, "f", {"rows": ["a|b"]}).replace("a|b", "a\nb")
    assert len(load(name).parse(needs_repair * 200, tools=TOOLS).tool_calls) == 200
    assert len(tried) <= 3  # for the stencils, in `parse` and in its stream, and for the engine
    tried.clear()
    _, engine_only = pair(name)
    assert len(engine_only.parse(needs_repair * 200, tools=TOOLS).tool_calls) == 200
    assert len(tried) == 1


@pytest.mark.parametrize("name", ["hermes", "kimi_k2", "qwen3_coder"])
def test_json_that_is_all_there_skips_the_scanner(name, monkeypatch):
    monkeypatch.delattr(JsonScanner, "read")
    _, engine_only = pair(name)
    message = engine_only.parse(written(name, "f", {"rows": ROWS}), tools=TOOLS)
    assert calls_of(message) == [("f", {"rows": ROWS})]


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.sweep(1)
def test_work_grows_no_faster_than_the_output(name):
    call = written(name, "f", {"text": "a"})
    for unit in (call, call[: len(call) // 2], call[:-12], f"`{call}` "):

        def work(times, unit=unit):
            return count_calls(lambda: feed_in_tokens(load(name).stream(tools=TOOLS), unit * times))

        work(1)  # the first use compiles patterns
        assert work(400) < work(100) * 6, unit


LONG_VALUES = {"a string": {"text": WORDS * 4}, "rows": {"rows": ROWS * 3}}


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize("arguments", LONG_VALUES.values(), ids=LONG_VALUES)
def test_a_held_call_ends_at_the_same_token_as_one_that_streams(name, arguments):
    text, places = written(name, "f", arguments), []
    for whole_calls in (False, True):
        stream = load(name).stream(tools=TOOLS, whole_calls=whole_calls)
        batches = [stream.feed(text[at : at + 4]) for at in range(0, len(text), 4)]
        batches.append(stream.finish())
        assert calls_of(Message.from_events(chain(*batches))) == [("f", arguments)]
        places.append([CallEnd(0) in events for events in batches].index(True))
    assert places[0] == places[1]


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "gemma4"])
def test_a_held_string_is_read_in_batches(name):
    text = written(name, "f", LONG_VALUES["a string"])

    def work():
        return feed_in_tokens(load(name).stream(tools=TOOLS, whole_calls=True), text)

    tokens = work()
    assert count_calls(work) < 1.3 * tokens  # `feed` itself is one for each


def test_text_after_a_fault_in_a_held_call_waits_for_one_batch_at_most():
    begun = written("hermes", "f", LONG_VALUES["a string"])[:5000]
    stream = load("hermes").stream(tools=TOOLS, whole_calls=True)
    deltas = [*begun, *'"oops ', *WORDS]
    first = next(at for at, delta in enumerate(deltas) if stream.feed(delta))
    assert len(begun) < first < len(begun) + 420


def test_a_guess_sees_what_a_batch_holds():
    text = written("hermes", "f", LONG_VALUES["a string"])
    stream = load("hermes").stream(tools=TOOLS, whole_calls=True)
    for char in text[:5000]:
        stream.feed(char)
    assert stream.partial_arguments(0) == {"text": text[text.index(WORDS) : 5000]}
