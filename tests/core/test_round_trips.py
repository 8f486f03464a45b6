"""Arbitrary arguments through every grammar."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callsift import CallArguments
from callsift.testing import check_output
from tests.conversations import schema_of
from tests.support import ONE_OF_EACH, calls_of, load, random_chunks, tool, written

ESCAPING = ("hermes", "llama3_json", "kimi_k2", "openai", "pythonic")


def arguments(keys):
    numbers = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    leaves = st.none() | st.booleans() | numbers | st.text()
    values = st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8
    )
    return st.dictionaries(keys, values, max_size=4)


@pytest.mark.parametrize("name", ONE_OF_EACH)
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(data=st.data(), random=st.randoms(use_true_random=True))
@pytest.mark.sweep(1)
def test_arguments_come_back(name, data, random):
    words = st.from_regex(r"[a-zé_]([\w .-]{0,6}\w)?", fullmatch=True)
    sent = data.draw(arguments(st.text() if name in ESCAPING[:4] else words))
    tools = [tool("f", **schema_of(sent)["properties"])]
    message = check_output(load(name), random_chunks(written(name, "f", sent), random), tools=tools)
    assert json.dumps(calls_of(message), sort_keys=True) == json.dumps(
        [("f", sent)], sort_keys=True
    )
    assert (message.content, message.problems) == (None, [])


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize(
    "value",
    ['x = "a" < b\n' * 9000, [{"id": n, "tags": ["a"]} for n in range(1000)]],
    ids=["100 KB string", "1,000 rows"],
)
def test_long_arguments_never_go_quiet(name, value):
    schema = "string" if isinstance(value, str) else {"type": "array", "items": schema_of(value[0])}
    stream, text = load(name).stream(tools=[tool("f", v=schema)]), written(name, "f", {"v": value})
    pieces, quiet = [], 0
    for at in range(0, len(text), 5):
        new = [e.text for e in stream.feed(text[at : at + 5]) if isinstance(e, CallArguments)]
        pieces += new
        quiet = 0 if new else quiet + 5
        assert quiet < 300
    pieces += [e.text for e in stream.finish() if isinstance(e, CallArguments)]
    assert json.loads("".join(pieces)) == {"v": value}
