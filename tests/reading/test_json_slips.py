"""Slips in JSON that have one reading, and arguments that are encoded as a string."""

import json
from random import Random

import pytest

from callsift import CallArguments, Limits, load
from callsift.testing import check_output
from tests.reading.support import read
from tests.samples import FORMATS, TOOLS, call, meant
from tests.support import calls_of, codes_of, random_chunks

JSON_FORMATS = [name for name in FORMATS if '"den"' in call(name) and '"pct":' in call(name)]


def hermes(arguments):
    return f'<tool_call>{{"name": "dim", "arguments": {arguments}}}</tool_call>'


@pytest.mark.parametrize("name", JSON_FORMATS)
def test_every_json_format_mends_them(name):
    message = read(name, call(name, r"\d+\.txt"))
    assert (calls_of(message), codes_of(message)) == (meant(r"\d+\.txt"), ["repaired"])
    before, _, after = call(name).partition("}")
    message = read(name, f"{before},}}{after}")
    assert (calls_of(message), codes_of(message)) == (meant(), ["repaired"])


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        ('{"a": [1, {"b": 2 ,\n},], }', '{"a": [1, {"b": 2 \n}] }'),
        ('{"a": 1,' + " " * 900 + "}", '{"a": 1' + " " * 900 + "}"),
        (r'{"a": "\d\"\\\/\e", "b": "\n"}', r'{"a": "\\d\"\\\/\\e", "b": "\n"}'),
        (r'{"a": "\t", "b": "\\n\d", "c": "\s"}', r'{"a": "\t", "b": "\\n\\d", "c": "\\s"}'),
        ('{"a": "x \\\ny"}', r'{"a": "x \\\ny"}'),
    ],
)
def test_all_else_is_forwarded_as_written(written, mended):
    message = read("hermes", hermes(written))
    assert (message.tool_calls[0].arguments, codes_of(message)) == (mended, ["repaired"])


@pytest.mark.parametrize(
    "arguments",
    [
        *(rf'{{"a": "\d\{letter}"}}' for letter in ("n", "t", "r", "b", "f", "u0041")),
        *(r'{"a": "\n\d"}', r'{"a": "\u0041\"\d"}', r'{"a": "C:\users"}'),
        *("{,}", '{"a": [,]}', '{"a": [1,,]}', '{"a": 1,]', '{"a": [1,}}', '{"a":,}'),
    ],
)
def test_what_has_no_reading_or_two_stays_malformed(arguments):
    message = read("hermes", text := hermes(arguments))
    assert (message.content, message.tool_calls) == (text, [])
    assert codes_of(message)[0] == "malformed_call"


def test_a_comma_may_also_trail_in_the_calls_own_object_and_list():
    message = read("granite", '<|tool_call|>[{"name": "ping", "arguments": {},},]')
    assert (calls_of(message), set(codes_of(message))) == ([("ping", {})], {"repaired"})


def test_a_comma_in_a_string_and_in_an_answer_stays():
    assert calls_of(read("hermes", hermes('{"a": "1,}"}'))) == [("dim", {"a": "1,}"})]
    assert read("hermes", text := r'{"a": [1, 2,], "b": "\d"}').content == text


@pytest.mark.parametrize(("name", "codes"), [("granite4", []), ("hermes", ["repaired"])])
def test_encoded_arguments_stream(name, codes):
    text = hermes(json.dumps(json.dumps(meant()[0][1])))
    events = load(name).stream(tools=TOOLS).feed(text[: text.index("den") + 2])
    assert "".join(e.text for e in events if type(e) is CallArguments) == '{"room": "de'
    message = read(name, text)
    assert (calls_of(message), codes_of(message)) == (meant(), codes)


def test_encoded_arguments_are_what_json_makes_of_them():
    random, parser = Random(0), load("granite4")
    pieces = ['"', "\\", "\n", "é", "😀", "\ud800", "}", ",", "a", " ", "</tool_call>", "\\u"]
    for _ in range(300):
        arguments = {key: "".join(random.choices(pieces, k=4)) for key in "ab"} | {"c": [1, {}]}
        inner = json.dumps(arguments, ensure_ascii=True, indent=random.choice((None, 2)))
        text = hermes(json.dumps(f" {inner}\n", ensure_ascii=random.random() < 0.5))
        message = check_output(parser, random_chunks(text, random))
        assert (message.tool_calls[0].arguments, message.problems) == (inner, [])


@pytest.mark.parametrize("inner", ["den", "[1]", '{"a": 1', '{"a": 1} x', '{"a": 1}{}', '"{}"'])
def test_a_string_that_spells_no_object_is_malformed(inner):
    message = read("granite4", text := hermes(json.dumps(inner)))
    assert (message.content, codes_of(message)) == (text, ["malformed_call"])


def test_the_limits_hold_inside_the_string():
    parser = load("granite4", limits=Limits(depth=2))
    message = check_output(parser, hermes(json.dumps('{"a": [[1]]}')))
    assert (message.tool_calls, codes_of(message)) == ([], ["limit_exceeded"])
