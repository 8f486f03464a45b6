"""Calls as public reports show them, each with the look-alikes that must stay text."""

import json

import pytest

from callsift.grammars import HeaderParser, JsonParser
from tests.reading.support import read
from tests.samples import FORMATS, NOT_IN_ANY, answer, call, meant
from tests.support import calls_of, codes_of, load, tool, written

JSON_FORMATS = [
    name for name in FORMATS if isinstance(load(name)._layout.body, JsonParser | HeaderParser)
]
TOOLS = [tool("dim", room="string", on="boolean", fade_ms="integer"), tool("ping")]
PING = ("ping", {})


def hermes(arguments):
    return f'<tool_call>{{"name": "dim", "arguments": {arguments}}}</tool_call>'


@pytest.mark.parametrize("name", JSON_FORMATS)
@pytest.mark.sweep(8)
def test_pythons_literals_are_repaired_in_every_json_format(name):
    arguments = {"room": "True, None", "on": True, "scene": None}
    text = written(name, "dim", arguments).replace("true", "True").replace("null", "None")
    for spelled in (text, text.replace('"', "'")):
        for reader in (name, name if name in NOT_IN_ANY else "any"):
            message = read(reader, spelled, tools=TOOLS)
            assert calls_of(message) == [("dim", arguments)], (reader, spelled)
            assert set(codes_of(message)) == {"repaired"}


@pytest.mark.parametrize(
    ("arguments", "meaning"),
    [
        ("""{"room": 'den', 'on': False}""", {"room": "den", "on": False}),
        (
            """{"a": [1, None, ('x', 2)], "b": {'c': 1},}""",
            {"a": [1, None, ["x", 2]], "b": {"c": 1}},
        ),
        ("""{'room': "it's \\x41", 'a': 'say "hi"'}""", {"room": "it's A", "a": 'say "hi"'}),
        ("""{"room": "{'a': True}", "on": True}""", {"room": "{'a': True}", "on": True}),
        ("None", {}),
        ('{"on": Truely}', None),
        ('{"on": TRUE}', None),
        ('{"pct": NaN}', None),
        ('{True: "den"}', None),
        ("""{"room": 'a' + b}""", None),
        ("""{"room": 'hall, "mode": 'eco'}""", None),
        ('{"pct": (1 + 2)}', None),
    ],
)
def test_only_a_literal_is_and_nothing_inside_a_string(arguments, meaning):
    message = read("hermes", hermes(arguments), tools=TOOLS)
    assert calls_of(message) == ([] if meaning is None else [("dim", meaning)])
    assert set(codes_of(message)) == {"malformed_call" if meaning is None else "repaired"}


@pytest.mark.parametrize("name", ["hermes", "llama3_json", "any"])
@pytest.mark.parametrize(
    "text",
    [
        "{'name': 'Fern', 'arguments': {}}",
        "{'name': 'dim', 'age': 3}",
        "{'name': 'dim', 'parameters': {'type': 'object', 'properties': {}}}",
        "call = {'name': 'dim', 'arguments': {}}",
    ],
)
def test_a_dict_that_is_no_call_is_an_answer(name, text):
    message = read(name, text)
    assert (message.content, message.tool_calls, message.problems) == (text, [], [])


def spaced(name, prefix):
    return call(name).replace("｜DSML｜ ", prefix).replace("｜DSML｜", prefix)


SPELLINGS = [
    ("deepseek_v4", spaced("deepseek_v4", " | DSML | ")),
    ("deepseek_v4", spaced("deepseek_v4", " | DSML | ").replace("tool_calls", "tool_use")),
    ("deepseek_v32", spaced("deepseek_v32", " ｜ DSML ｜ ")),
    ("deepseek_v41", spaced("deepseek_v41", " | | DSML | | ")),
    ("openai", 'commentary to=functions.dim json{"room":"den","pct":40}'),
    ("openai", 'assistantcommentary to=functions.dim json {"room":"den","pct":40}'),
    ("openai", 'analysis to=functions.dim code{"room":"den","pct":40}'),
    ("openai", 'commentary to=functions.dim{"room":"den","pct":40}'),
    ("hermes", '<tool_call name="dim">{"room": "den", "pct": 40}</tool_call>'),
    ("glm47", '<tool_call name="dim" id="c1">\n{"room": "den", "pct": 40}\n</tool_call>'),
    ("deepseek_v4", '<tool_call id="c1" name="dim">\n{"room": "den", "pct": 40}\n</tool_call>'),
    ("muse", call("muse").partition("<|message|>")[2].removesuffix("<|eom|>")),
]


@pytest.mark.parametrize(("name", "text"), SPELLINGS)
def test_a_spelling_is_read_by_its_format_and_by_any(name, text):
    for reader, before in ((name, ""), ("any", ""), ("any", "On it.\n")):
        message = read(reader, before + text)
        assert (message.content, calls_of(message)) == (before.strip() or None, meant()), reader


@pytest.mark.parametrize(("name", "text"), SPELLINGS)
@pytest.mark.parametrize("around", ["Never `{}`.", "So:\n```\n{}\n```\nNot that.", "> Run {}"])
def test_and_is_text_in_a_quote(name, text, around):
    for reader in (name, "any"):
        message = read(reader, quoted := around.format(text))
        assert (message.content, message.tool_calls) == (quoted, []), reader


@pytest.mark.parametrize("name", ["openai", "any"])
@pytest.mark.parametrize(
    "text",
    [
        'commentary to=functions.wipe json{"path": "/"}',
        "commentary to=functions.ping json{} is how it looks.",
        "What I will not send is commentary to=functions.ping json{}",
        "commentary to=functions.ping is a header.",
        "analysis shows that it sends commentary to=functions.ping json{}",
        'analysis shows this:{"name": "ping", "arguments": {}}',
    ],
)
def test_stripped_harmony_must_stand_alone(name, text):
    message = read(name, text)
    assert (message.content, message.tool_calls) == (text, [])


@pytest.mark.parametrize(
    ("sequel", "calls"), [("", [PING]), (" would do it.assistantfinalI will not.", [])]
)
def test_under_any_it_may_run_on_from_stripped_reasoning(sequel, calls):
    text = "analysisWe need a ping.assistantcommentary to=functions.ping json{}" + sequel
    message = read("any", text)
    assert (message.content, calls_of(message)) == (text if sequel else text[:23], calls)


def test_its_own_format_also_reads_it_with_the_recipient_first():
    text = ' to=functions.dim commentary json{"room":"den","pct":40}'
    assert calls_of(read("openai", text)) == meant()


def test_a_call_without_its_header_is_reported_and_a_draft_is_not_made():
    body = SPELLINGS[-1][1]
    assert codes_of(read("muse", answer("muse", f"On it.\n{body}"))) == ["repaired"]
    assert not read("muse", f" to=self<|message|>Perhaps {body} No.").tool_calls
    assert not read("any", f"> Run {call('muse').removesuffix('<|eom|>')}").tool_calls


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(10)
def test_markdowns_escape_is_mended_in_a_declared_key(name):
    text = written(name, "dim", {"room": "a\\_b", "fade_ms": 4}).replace("fade_ms", "fade\\_ms")
    message = read(name, text, tools=TOOLS)
    assert calls_of(message) == [("dim", {"room": "a\\_b", "fade_ms": 4})]
    assert codes_of(message) == ["repaired"]


@pytest.mark.parametrize("name", ["hermes", "glm47"])
@pytest.mark.parametrize("keys", [["fade\\_ms", "fade_ms"], ["room"]])
def test_and_in_no_other(name, keys):
    text = written(name, "dim", {"fade_ms": 4}).replace("fade_ms", "fade\\_ms")
    message = read(name, text, tools=[tool("dim", **dict.fromkeys(keys, "integer"))])
    assert calls_of(message) == [("dim", {"fade\\_ms": 4})]


@pytest.mark.parametrize("name", ["qwen3_coder", "seed_oss", "any"])
@pytest.mark.parametrize("keys", [("file", "text"), ("text", "file"), ("text",)])
@pytest.mark.parametrize(
    "text",
    [
        "End with </parameter> and open with <parameter=file> again.",
        "Open with <parameter=file> and never close.",
        "First </parameter>, then </function> and <parameter=text> too.",
    ],
)
def test_a_value_may_mention_the_tags_in_mid_line(name, keys, text):
    arguments = {key: text if key == "text" else "a.md" for key in keys}
    tools = [tool("note", file="string", text="string")]
    output = written("qwen3_coder" if name == "any" else name, "note", arguments)
    assert calls_of(read(name, output, tools=tools)) == [("note", arguments)]


def test_but_a_key_with_its_newline_is_no_mention():
    text = call("qwen3_coder").replace("\n</parameter>\n<", "</parameter> and <", 1)
    message = read("qwen3_coder", text)
    assert (message.tool_calls, codes_of(message)) == ([], ["malformed_call"])


def listed(name, *calls):
    message = {"tool_calls": [{"function": {"name": n, "arguments": a}} for n, a in calls]}
    return load(name).write(message)


@pytest.mark.parametrize("name", ["granite", "hunyuan_a13b", "cohere_command3", "lfm2", "apertus"])
@pytest.mark.parametrize("reader", ["its own", "any"])
def test_a_good_call_after_a_broken_one_in_a_list_is_kept(name, reader):
    text = listed(name, PING, ("dim", {"room": "a]}", "pct": 40}), PING).replace("40", "4O")
    message = read("any" if reader == "any" else name, text)
    assert (calls_of(message), codes_of(message)) == ([PING, PING], ["malformed_call"])
    assert "4O" in message.content


@pytest.mark.parametrize(
    "broken",
    ['{"room": "a "b" c"}', '{"room": "den}', '{"pct": [4O}', '{"pct": 4O', '{"room": "a\nb" 4}'],
)
def test_unless_the_broken_ones_end_is_in_doubt(broken):
    good = json.dumps({"name": "ping", "arguments": {}})
    message = read("granite", f'<|tool_call|>[{{"name": "dim", "arguments": {broken}}}, {good}]')
    assert message.tool_calls == []
