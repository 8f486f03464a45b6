"""The tolerant cursor, and what is built on it and on `loads`."""

import json
from random import Random

import pytest

from callsift._text.json_cursor import KEY, OPEN, SCALAR, STRING, JsonCursor
from callsift.servers.openai import repair
from tests.support import load, random_chunks, tool
from tests.upstream import completion_of

HUGE = "9" * 5000


def random_value(random, depth):
    if depth == 0 or random.random() < 0.2:
        return random.choice([1, -2.5e-9, True, None, "", 'a"\\', "é🙂", "}],:"])
    if random.random() < 0.5:
        return [random_value(random, depth - 1) for _ in range(random.randrange(4))]
    keys = random.sample(["a", "", 'b"', "\\", "é{"], random.randrange(4))
    return {key: random_value(random, depth - 1) for key in keys}


def places_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places_in(inner, (*path, step))


@pytest.mark.parametrize("seed", range(4))
def test_the_cursor_knows_each_place_however_the_text_is_cut(seed):
    random = Random(seed)
    for _ in range(100):
        value = [random_value(random, 4)]
        text = json.dumps(
            value, indent=random.choice([None, 1]), ensure_ascii=random.random() < 0.5
        )
        cursor, parts, places = JsonCursor(), [], []
        for piece in random_chunks(text, random, random.choice([1, 5, 1000])):
            for token, part, is_over in cursor.read(piece):
                parts.append(part)
                if is_over and token in (OPEN, STRING, SCALAR):
                    places.append(tuple(cursor.path))
        assert ("".join(parts), places, cursor.path) == (text, list(places_in(value)), [])


def test_the_cursor_follows_any_text_alike_however_it_is_cut():
    random = Random(0)
    for _ in range(500):
        text = "".join(random.choices('{}[]",:\\u1a \n', k=20))
        whole, cut = JsonCursor(), JsonCursor()
        assert "".join(part for _, part, _ in whole.read(text)) == text
        for char in text:
            cut.skip(char)
        assert (cut.path, cut.unfinished) == (whole.path, whole.unfinished), text
    (cursor := JsonCursor()).skip('{"a": [{"b')
    assert (cursor.path, cursor.unfinished) == (["a", 0, None], KEY)


@pytest.mark.parametrize("number", [HUGE, f"-{HUGE}", "1e999"], ids=lambda text: text[:5])
@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "pythonic", "gemma4"])
def test_a_number_that_python_cannot_hold_stays_its_text(name, number):
    parser, tools = load(name), [tool("f", n="number", m="integer")]
    text = parser.write({"tool_calls": [{"function": {"name": "f", "arguments": '{"n": 777}'}}]})
    text = text.replace("777", number)
    for schemas in ("ignore", "fit"):
        trace = parser.trace(text, tools=tools, schemas=schemas)
        (call,) = trace.message.for_chat_template()["tool_calls"]
        assert call["function"]["arguments"] == trace.attempts[0].arguments == {"n": number}
    assert json.loads(json.dumps(call, allow_nan=False)) == call
    assert parser.write(trace.message) == text
    cut = parser.trace(
        text[: text.index(number) + len(number)], finish_reason="length", tools=tools
    )
    assert cut.attempts[0].arguments in ({}, {"n": number})


def test_the_back_ends_own_huge_number_passes():
    whole = completion_of(None, "tool_calls")
    function = {"name": "f", "arguments": f'{{"n": {HUGE}}}'}
    whole["choices"][0]["message"]["tool_calls"] = [{"id": "a", "function": function}]
    assert repair(whole, tools=[tool("f", n="integer")]) is whole
