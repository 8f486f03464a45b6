"""No client that completes partial JSON can run an aborted call."""

import json

import pytest

from callsift import CallAbort, CallArguments, CallEnd, CallStart, Finish
from callsift.servers.openai import ChunkEncoder, broken_ending, sse
from tests.clients import would_run
from tests.support import ONE_OF_EACH, load, tool, written

TOOLS = [tool("remove", path="string", rows="array", force="boolean")]
ARGUMENTS = {"path": '/data/b\\u"i]ld\1', "rows": [-1.5e9, {"k": [None]}], "force": False}


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.sweep(2)
@pytest.mark.parametrize("whole_calls", [True, False])
def test_a_call_cut_anywhere_runs_whole_or_not_at_all(name, whole_calls):
    text = written(name, "remove", ARGUMENTS)
    for size in range(len(text) + 1):
        encoder = ChunkEncoder(whole_calls=whole_calls)
        frames = sse(load(name).stream(tools=TOOLS), [text[:size], Finish("length")], encoder)
        is_whole = load(name).parse(text[:size], tools=TOOLS, finish_reason="length").tool_calls
        expected = [ARGUMENTS] if is_whole else []
        assert would_run(frames) == (expected, expected), text[:size]
    assert is_whole


def test_a_call_that_breaks_midway_does_not_run():
    text = written("hermes", "remove", {"path": "/srv/app/HOLE/cache"}).replace("HOLE", '"$BUILD"')
    assert would_run(sse(load("hermes").stream(), text, ChunkEncoder())) == ([], [])


def test_a_generation_that_fails_breaks_its_open_call():
    def deltas():
        yield written("hermes", "remove", {"path": "/data/build"}).partition("ild")[0]
        raise OSError("the engine died")

    frames = []
    with pytest.raises(OSError, match="died"):
        frames.extend(sse(load("hermes").stream(), deltas(), ChunkEncoder(whole_calls=False)))
    assert "/data/bu" in "".join(frames)
    assert would_run(frames) == ([], [])


@pytest.mark.parametrize(
    ("sent", "ending"),
    [
        ("", "{]"),
        ('{"a": [1', "}"),
        ('{"a": "[', '"]'),
        ('{"a": "\\', '\\"]'),
        ('{"a": "\\\\', '"]'),
        ('{"a": ["\\u0', '000"}'),
    ],
)
def test_the_ending_finishes_escapes_and_strings_before_the_wrong_bracket(sent, ending):
    assert broken_ending(sent) == ending


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_short_call_goes_out_whole_or_not_at_all(name):
    text = written(name, "remove", ARGUMENTS)
    stream = load(name).stream(tools=TOOLS, whole_calls="short")
    (batch,) = filter(None, [*map(stream.feed, text), stream.finish()[:-1]])
    assert [type(event) for event in batch] == [CallStart, CallArguments, CallEnd]
    stream = load(name).stream(tools=TOOLS, whole_calls="short")
    assert not any(map(stream.feed, text.partition("force")[0]))
    assert CallAbort(0) not in stream.finish("length")


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_call_streams_once_its_arguments_pass_256_characters(name):
    stream = load(name).stream(tools=TOOLS, whole_calls="short")
    events = [e for char in written(name, "remove", {"path": "x" * 300}) for e in stream.feed(char)]
    pieces = [e.text for e in events + stream.finish() if isinstance(e, CallArguments)]
    assert (len(pieces[0]), pieces[1]) == (257, "x")
    assert json.loads("".join(pieces)) == {"path": "x" * 300}
