import gc
import json
import pickle
import re
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

import callsift
from callsift import (
    CallAbort,
    CallArguments,
    CallEnd,
    CallStart,
    Content,
    Finish,
    Parser,
    Reasoning,
)
from callsift._text.cut_json import read_cut_json
from callsift.parsers.hermes import HermesParser
from callsift.parsers.think import ThinkParser
from callsift.testing._messages import MessageMaker
from tests.samples import FORMATS
from tests.support import ONE_OF_EACH, calls_of, codes_of, load, streamed, tool, written

CALL = written("hermes", "dim", {"room": "den", "pct": 40})


def test_events_come_in_the_models_order():
    stream = load("hermes", "qwen3").stream()
    events = stream.feed(f"<think>Hm</think>A{CALL}B") + stream.finish()
    kinds = [Reasoning, Content, CallStart, CallArguments, CallArguments, CallEnd, Content, Finish]
    assert [type(event) for event in events] == kinds


def test_a_call_ends_as_soon_as_its_closer_arrives():
    assert load("hermes").stream().feed(CALL)[-1] == CallEnd(0)


def test_whole_calls_hold_a_call_until_it_is_complete():
    stream = load("hermes").stream(whole_calls=True)
    assert stream.feed(CALL[:-1]) == []
    assert stream.partial_arguments(0) == {"room": "den", "pct": 40}
    assert stream.feed(">")[-1] == CallEnd(0)


def test_json_is_forwarded_as_written():
    arguments = '{ "a":1.50,\n"b" : "\\u00e9", "a": 1e999 }'
    text = f'<tool_call>{{"name": "f", "arguments": {arguments}}}</tool_call>'
    assert load("hermes").parse(text).tool_calls[0].arguments == arguments


@pytest.mark.parametrize("reason", ["stop", "length", "abort", "error"])
def test_an_unfinished_call_is_aborted_whatever_the_reason(reason):
    stream = load("hermes").stream()
    stream.feed(CALL[:-20])
    abort, problem, finish = stream.finish(reason)
    assert (abort, problem.text, finish) == (CallAbort(0), CALL[:-20], Finish(reason))


def test_the_finish_reason_is_tool_calls_only_after_stop():
    reasons = [
        load("hermes").parse(CALL, finish_reason=r).finish_reason for r in ("stop", "length")
    ]
    assert reasons == ["tool_calls", "length"]


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_tool_choice_none_leaves_the_markup(name):
    text = written(name, "dim", {"room": "den"})
    assert streamed(load(name), text, tool_choice="none").content == text


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_partial_arguments(name):
    stream = load(name).stream(tools=[tool("dim", pct="integer", room="string")])
    assert stream.partial_arguments(0) == {}
    stream.feed(written(name, "dim", {"pct": 40, "room": "denXX"}).partition("XX")[0])
    assert stream.partial_arguments(0) == {"pct": 40, "room": "den"}


def test_a_bare_answer_is_released_as_soon_as_that_is_known():
    stream = load("llama3_json").stream(tools=[tool("dim")])
    assert stream.feed('{"name": "Fe') == []
    assert stream.feed('rn"') == [Content('{"name": "Fern"')]


@pytest.mark.parametrize(
    ("reasoning", "options", "field"),
    [
        ("qwen3", {}, "content"),
        ("qwen3", {"thinking": True}, "reasoning"),
        ("qwen3", {"thinking": True, "prompt": "<|im_start|>assistant\n"}, "content"),
        ("qwen3", {"prompt": "User: what is <think>?\nAssistant:"}, "content"),
        ("ergo", {"prompt": "what is <ctrl1> for?<ctrl100>\n"}, "content"),
        ("minimax_m3", {"prompt": "<mm:think>?[e~[\n]~b]ai\nSo"}, "content"),
        ("qwen3", {"prompt": "[INST]What is <think>?[/INST]"}, "content"),
        ("qwen3", {"prompt": "<think>?<end_of_turn>\n<start_of_turn>model\n"}, "content"),
        ("qwen3", {"prompt": "<|assistant|><think>I need a <div>"}, "reasoning"),
        ("kimi_k2", {"prompt": "<think>Try <|tool_call_begin|>"}, "reasoning"),
        ("glm47", {}, "reasoning"),
        ("glm47", {"thinking": False}, "content"),
        ("deepseek_r1", {"prompt": "<think>\n\n</think>"}, "content"),
    ],
)
def test_the_starting_state(reasoning, options, field):
    assert getattr(load(None, reasoning).parse("Text", **options), field) == "Text"


def test_a_plugin_declares_its_own_turn_boundary():
    class Acme(ThinkParser):
        turn_tokens = ("%%bot",)

    prompt = "%%user What is <think>?\n%%bot "
    assert Parser(None, Acme).parse("Text", prompt=prompt).content == "Text"
    assert Parser(None, ThinkParser).parse("Text", prompt=prompt).reasoning == "Text"


@pytest.mark.parametrize("name", FORMATS)
def test_each_call_of_a_turn_has_its_own_id(name):
    text = load(name).write({"tool_calls": [{"function": {"name": "ping"}}] * 3})
    unnumbered = re.sub(r'"tool_call_id": "\d", |(?<=ping):\d', "", text)
    for variant in {text, unnumbered}:
        calls = load(name).parse(variant, tools=[tool("ping")], thinking=False).tool_calls
        assert len({call.id for call in calls}) == 3


@pytest.mark.parametrize("name", FORMATS)
def test_an_argument_that_is_given_twice_is_never_dropped_silently(name):
    text = written(name, "dim", {"pct": 1, "pcu": 2}).replace("pcu", "pct")
    message = load(name).parse(text, tools=[tool("dim", pct="integer")], thinking=False)
    assert message.tool_calls[0].arguments.replace(" ", "").replace("\n", "") == '{"pct":1,"pct":2}'
    is_forwarded_as_written = '"pct":' in text
    assert codes_of(message) == ([] if is_forwarded_as_written else ["repaired"])


def test_call_ids_have_the_shape_that_the_model_takes_back():
    mistral = load("mistral").parse("[TOOL_CALLS]a[CALL_ID]a1B2c3D4e[ARGS]{}[TOOL_CALLS]b[ARGS]{}")
    given, made = (call.id for call in mistral.tool_calls)
    assert (given, len(made), made.isalnum()) == ("a1B2c3D4e", 9, True)
    kimi = written("kimi_k2", "a.b-c", {}).replace("functions.a.b-c:0", "a.b-c:7")
    assert load("kimi_k2").parse(kimi).tool_calls[0].id == "functions.a.b-c:7"


@pytest.mark.parametrize(
    ("misuse", "error", "advice"),
    [
        (lambda s: (s.finish(), s.feed("x")), RuntimeError, "open another"),
        (lambda s: (s.feed("x"), s.finish(), s.finish()), RuntimeError, "open another"),
        (lambda s: s.finish("done"), ValueError, "must be one of"),
        (lambda s: (s.feed("x"), s.feed(b"x")), TypeError, "takes text"),
        (lambda s: s.feed_ids([1]), ValueError, "pass vocab="),
        (lambda s: load("hermes").stream(tools=tool("f")), TypeError, "list of tools"),
        (lambda s: load("hermes").stream(prompt=[1]), TypeError, "rendered text"),
        (lambda s: load("hermes").stream(tool_choice="dim"), ValueError, "not one of the tools"),
        (lambda s: load("hermes").stream(whole_calls="long"), ValueError, "or 'short'"),
        (lambda s: callsift.load("hermse"), ValueError, "did you mean 'hermes'"),
        (lambda s: callsift.load("hermes", "openai_gptoss"), ValueError, "cannot be combined"),
    ],
)
def test_misuse_says_what_to_do(misuse, error, advice):
    with pytest.raises(error, match=advice):
        misuse(load("hermes").stream())


def test_a_parser_is_immutable_and_pickles():
    parser = load("hermes", "qwen3")
    for shared in (parser, parser._layout.tool):
        with pytest.raises(AttributeError, match="threads share"):
            shared.vocab = {}
    assert pickle.loads(pickle.dumps(parser)).parse("<think>Hm</think>").reasoning == "Hm"


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.sweep(1)
def test_a_dropped_stream_is_freed_without_the_collector(name):
    text = written(name, "dim", {"room": "den", "list": [1, {"a": "b"}]})
    streamed(load(name), text)
    gc.collect()
    gc.disable()
    try:
        for size in range(len(text)):
            stream = load(name).stream()
            for char in text[:size]:
                stream.feed(char)
            reference = weakref.ref(stream)
            del stream
            assert reference() is None
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_threads_share_one_parser():
    parser, interval = callsift.load("qwen3_coder"), sys.getswitchinterval()

    def request(number):
        text = written("qwen3_coder", "dim", {"pct": number})
        return calls_of(streamed(parser, text))

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(32) as threads:
            results = list(threads.map(request, range(600)))
    finally:
        sys.setswitchinterval(interval)
    assert results == [[("dim", {"pct": number})] for number in range(600)]


def test_a_long_answer_after_an_unwrapped_call_does_not_swallow_it():
    call = written("qwen3_coder", "dim", {"room": "den"}).removesuffix("</tool_call>")
    message = load("qwen3_coder").parse(call + "word " * 400)
    assert (calls_of(message), message.content) == (
        [("dim", {"room": "den"})],
        "\n" + "word " * 400,
    )


def test_a_stream_that_an_exception_interrupted_says_so_and_still_ends():
    class Interrupted(HermesParser):
        def close_call(self, source, call):
            raise KeyboardInterrupt

    text = written("hermes", "dim", {"pct": 40})
    stream = callsift.Parser(Interrupted).stream()
    events = stream.feed(text[:-16])
    with pytest.raises(KeyboardInterrupt):
        stream.feed(text[-16:])
    with pytest.raises(RuntimeError, match="interrupted"):
        stream.feed("more")
    *_, abort, problem, last = events + stream.finish()
    assert (abort, problem.text, last) == (CallAbort(0), text, Finish("error"))


def test_partial_arguments_always_encode():
    stream, seen = load("hermes").stream(), []
    for char in r'<tool_call>{"name": "f", "arguments": {"a": "\ud83d\ude00 \\ud83d \ud83d!':
        stream.feed(char)
        seen.append(stream.partial_arguments(0).get("a", "").encode().decode())
    assert seen[-1] == "😀 \\ud83d \ufffd!"
    assert "\ufffd" not in "".join(seen[:-1])


@pytest.mark.parametrize(
    ("text", "guess"),
    [
        ('{"ro', {}),
        ('{"room": ', {}),
        ('{"room": "the ', {"room": "the "}),
        ('{"room": "a\\', {"room": "a"}),
        ('{"on": tr', {"on": True}),
        ('{"pct": -', {}),
        ('{"pct": 1.5e-', {"pct": 1.5}),
        ('{"a": [1, {"b": [', {"a": [1, {"b": []}]}),
        ('{"a": {"b": null}, "a": 2', {"a": 2}),
        ('{"a": ' + "9" * 5000 + ', "b": 1', {"a": "9" * 5000, "b": 1}),
    ],
)
def test_a_guess_goes_as_far_as_the_text(text, guess):
    stream = load("hermes").stream()
    stream.feed('<tool_call>{"name": "f", "arguments": ' + text)
    assert stream.partial_arguments(0) == guess


def test_guesses_do_not_depend_on_earlier_ones():
    arguments = {"a": [1, -2.5e-10, True, None, {"x": 'a \n"é😀', "": []}, [[], {}]], "z": 10}
    text = f'<tool_call>{{"name": "f", "arguments": {json.dumps(arguments, indent=1)}}}'
    followed, guesses = load("hermes").stream(), []
    for char in text:
        followed.feed(char)
        guesses.append(followed.partial_arguments(0))
    for size, guess in enumerate(guesses, 1):
        (fresh := load("hermes").stream()).feed(text[:size])
        assert guess == fresh.partial_arguments(0)
    assert guesses[-1] == arguments


def test_the_growing_guess_agrees_with_reading_the_cut_text_in_one_go():
    maker = MessageMaker(Random(0), ())
    calls = [
        call for _ in range(40) for call in maker.message(calls=True, reasoning=False).tool_calls
    ]
    for call in calls:
        stream = load("hermes").stream()
        stream.feed('<tool_call>{"name": "f", "arguments": ')
        for size, char in enumerate(call.arguments, 1):
            stream.feed(char)
            # The library trims the text first, and keeps half of a surrogate pair.
            if not re.search(r"(\s|\\ud[89ab]\w\w(\\u?\w{0,3})?)$", cut := call.arguments[:size]):
                assert stream.partial_arguments(0) == read_cut_json(cut), cut
    assert len(calls) > 20
