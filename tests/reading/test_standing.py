"""A call without a marker stands alone, an answer is an answer, and a result ends the calls."""

import pytest

from callsift import CallAbort, CallArguments, CallEnd, CallStart, Content, Form, Parser
from callsift.grammars import HeaderParser, JsonParser
from tests.reading.support import read
from tests.samples import CHANNEL_FORMATS, FORMATS, TEXT_FORMATS, TOOLS, answer, call, meant
from tests.support import calls_of, codes_of, load

OBJECT = '{"name": "dim", "arguments": {"room": "den", "pct": 40}}'
PYTHON = 'dim(room="den", pct=40)'
ENVELOPE = f'{{"tool_calls": [{{"id": "a1", "type": "function", "function": {OBJECT}}}]}}'
UNMARKED = [
    *(("any", text) for text in (OBJECT, f"[{OBJECT}]", f"[{PYTHON}]", ENVELOPE)),
    *((name, call(name)) for name in ("llama3_json", "llama4_json", "pythonic", "xlam")),
    ("minimax_m2", call("minimax_m2").partition("\n")[2].rpartition("\n")[0]),
]
ONLY_AT_THE_START = [
    *(("any", text) for text in (PYTHON, 'dim{"room": "den", "pct": 40}')),
    *(("hermes", text) for text in (OBJECT, ENVELOPE, f"<tools>{OBJECT}</tools>")),
    ("gemma4", 'call:dim{room:<|"|>den<|"|>,pct:40}'),
    ("mistral", f"[{OBJECT}]"),
]


def meaning(message):
    return message.content, calls_of(message)


@pytest.mark.parametrize(("name", "text"), UNMARKED + ONLY_AT_THE_START)
def test_a_call_that_opens_the_reply_needs_its_line_to_end(name, text):
    assert meaning(read(name, f"{text}\nDone.")) == ("\nDone.", meant())
    assert meaning(read(name, f"{text}\n{text}")) == (None, meant() * 2)
    assert meaning(read(name, f"{text}\n{text} is it.")) == (f"\n{text} is it.", meant())
    for sentence in (f"{text} failed.", f"{text}, I said.", f"{text} {text} failed.", f"{text}."):
        for finish in ("stop", "length"):
            assert meaning(read(name, sentence, finish=finish)) == (sentence, [])


@pytest.mark.parametrize(("name", "text"), UNMARKED)
def test_after_prose_only_calls_may_follow(name, text):
    assert meaning(read(name, f"On it.\n{text}\n\n{text}\n")) == ("On it.", meant() * 2)
    for reply in (f"On it.\n{text}\nDone.", f"On it: {text}", f"So:\n\n    {text}", f"> {text}"):
        message = read(name, reply)
        assert (*meaning(message), message.problems) == (reply, [], [])


@pytest.mark.parametrize(("name", "text"), UNMARKED)
def test_after_prose_it_waits_for_the_end_of_the_turn(name, text):
    reply = f"On it.\n{text}\n"
    stream = load(name).stream(tools=TOOLS)
    assert stream.feed(reply) == [Content("On it.")]
    assert CallEnd(0) in stream.finish()
    cut = read(name, reply, finish="length")
    assert (*meaning(cut), codes_of(cut)) == (reply, [], ["truncated_call"])


@pytest.mark.parametrize(("name", "text"), ONLY_AT_THE_START)
def test_other_slips_count_after_a_call_but_not_after_prose(name, text):
    first = call("hermes" if name == "any" else name)
    assert meaning(read(name, f"On it.\n{first}\n{text}")) == ("On it.", meant() * 2)
    assert meaning(read(name, f"On it.\n{text}")) == (f"On it.\n{text}", [])


def test_a_call_that_was_given_back_leaves_nothing_open():
    body = UNMARKED[-1][1]
    for name, reply in [
        ("minimax_m2", f"Like so:\n{body}\nOr as in {body} here."),
        ("any", f"Either:\n```\n{OBJECT}\n{call('hermes')}\n```"),
    ]:
        assert meaning(read(name, reply)) == (reply, [])


def test_a_marked_call_behind_one_that_waits_is_real_whatever_follows():
    reply = f"Look.\n{OBJECT}\n{call('hermes', 'hall')}"
    assert meaning(read("any", reply)) == ("Look.", meant() + meant("hall"))
    assert meaning(read("any", f"{reply}\nDone.")) == (f"Look.\n{OBJECT}\nDone.", meant("hall"))


@pytest.mark.parametrize(
    "text",
    [
        f"[{PYTHON}, {PYTHON}] is the form",
        f"[{OBJECT}, {OBJECT}] is the form",
        f'[{OBJECT}, {{"note": 1}}]',
        OBJECT[:-1] + ', "why": "a proposal"}',
        f'```json\n{OBJECT[:-1]}, "why": "a proposal"}}\n```',
        ENVELOPE[:-1] + ', "role": "assistant"}',
        '{"tool_calls": []}',
        f'```python\n{PYTHON}\nprint(end="")\n```',
        f"x = cache[{PYTHON}]",
    ],
)
def test_what_holds_more_than_calls_is_text(text):
    message = read("any", text)
    assert (*meaning(message), message.problems) == (text, [], [])


def test_text_comes_back_as_soon_as_it_is_known_to_be_none():
    stream = load("any").stream(tools=TOOLS, whole_calls="short")
    assert stream.feed(PYTHON) == []
    assert "".join(event.text for event in stream.feed(" failed,")) == f"{PYTHON} failed,"
    assert stream.feed(" so") == [Content(" so")]


def test_a_call_that_opens_the_reply_streams_but_for_its_last_brace():
    stream = load("llama3_json").stream(tools=TOOLS)
    events = [event for char in OBJECT for event in stream.feed(char)]
    assert {type(event) for event in events} == {CallStart, CallArguments}
    assert "".join(event.text for event in events[1:]) == '{"room": "den", "pct": 40'
    assert stream.feed(" failed")[0] == CallAbort(0)


@pytest.mark.parametrize(
    ("text", "finish"),
    [('dim(room="den failed, so\n\nI looked', "stop"), ('dim(room="den" failed, so', "length")],
)
def test_prose_that_a_value_has_swallowed_is_content(text, finish):
    assert meaning(read("any", text, finish=finish)) == (text, [])


def test_where_a_cut_falls_just_after_it_only_the_models_own_format_makes_it_a_call():
    assert meaning(read("llama3_json", OBJECT, finish="length")) == (None, meant())
    assert meaning(read("any", OBJECT, finish="length")) == (OBJECT, [])
    assert calls_of(read("any", f"{OBJECT}; {OBJECT[:-9]}", finish="length")) == meant()


def test_a_real_closer_is_as_good_as_the_end_of_the_line():
    body = call("gemma4").removeprefix("<|tool_call>")
    assert meaning(read("gemma4", f"{body}On it.")) == ("On it.", meant())


def test_a_call_runs_on_from_a_sentence_only_where_a_form_has_it_so():
    assert meaning(read("llama4_json", f"Well then.{OBJECT}")) == ("Well then.", meant())
    for name, text in [("llama4_json", f"x = y{OBJECT}"), ("llama3_json", f"Well then.{OBJECT}")]:
        assert meaning(read(name, text)) == (text, [])

    class Plain(JsonParser):
        form = Form('{"name": "$name", "arguments": $arguments}')

    calls = [{"function": {"name": "dim", "arguments": {"room": "den", "pct": 40}}}]
    assert Parser(Plain).write({"content": "So.", "tool_calls": calls}) == f"So.{OBJECT}"
    assert Parser(Plain).write({"content": "So", "tool_calls": calls}) == f"So\n{OBJECT}"


def test_a_word_is_a_marker_unless_a_sentence_goes_on_around_it():
    class Worded(HeaderParser):
        form = Form("CALL $name $arguments")
        opener_is_a_word = True

    parser, text = Parser(Worded), 'CALL dim {"room": "den", "pct": 40}'
    for reply in (f"Hm.\n{text}\nDone.", f"On it. {text}"):
        assert calls_of(parser.parse(reply, tools=TOOLS)) == meant()
    for reply in (f"I will not {text}\nfor you.", f"{text} is the form."):
        assert meaning(parser.parse(reply, tools=TOOLS)) == (reply, [])


def test_many_lines_of_data_cost_no_call_but_a_loop_meets_a_limit():
    rows = '{"name": "Fern", "age": 3}\n' * 3000
    assert meaning(load("any").parse(f"So:\n{rows}{OBJECT}", tools=TOOLS))[1] == meant()
    loop = "So:\n" + "[{\n" * 3000
    message = load("any").parse(loop + call("hermes"), tools=TOOLS)
    assert (*meaning(message), codes_of(message)) == (loop[:-1], meant(), ["limit_exceeded"])


@pytest.mark.parametrize("name", CHANNEL_FORMATS)
@pytest.mark.parametrize("text", [OBJECT, f"<tools>{OBJECT}</tools>", f"```json\n{OBJECT}\n```"])
def test_a_message_to_the_user_is_an_answer(name, text):
    for reader in (name, "any"):
        assert meaning(read(reader, answer(name, text))) == (text, [])


def test_so_is_what_an_answers_own_tags_hold():
    text = f"<|START_RESPONSE|>{OBJECT}<|END_RESPONSE|>"
    assert meaning(read("cohere_command3", text)) == meaning(read("any", text)) == (OBJECT, [])


@pytest.mark.parametrize("header", ["", "<|channel|>commentary<|message|>"])
def test_a_message_that_is_not_routed_to_the_user_may_be_a_call(header):
    assert meaning(read("openai", header + OBJECT)) == (None, meant())


def results(name):
    own = load(name).tool_format.result_starts
    by_header = {
        "openai": "<|start|>functions.dim to=assistant<|channel|>commentary<|message|>",
        "beam": "<|start|>dim to=assistant<|channel|>analysis<|message|>",
        "muse": "<|start|>tool dim<|message|>",
        "inkling": "<|message_tool|>dim<|content_text|>",
    }
    return ["<tool_response>", *own, *filter(None, [by_header.get(name)])]


@pytest.mark.parametrize("name", FORMATS)
def test_an_invented_result_ends_the_calls(name):
    for start in results(name):
        rest = f'{start}\n{{"done": true}}\nGood.\n{call(name, "hall")}'
        message = read(name, call(name) + rest)
        assert (calls_of(message), codes_of(message)) == (meant(), ["invented_result"]), start
        assert "hall" in message.content


@pytest.mark.parametrize("name", ["hermes", "llama3_json", "any"])
@pytest.mark.parametrize("before", ["<tool_response>\n", 'It gave <tool_response>{"a": 1}\n'])
def test_a_result_needs_no_call_before_it(name, before):
    text = before + call("hermes" if name == "any" else name)
    message = read(name, text)
    assert (*meaning(message), codes_of(message)) == (text, [], ["invented_result"])


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_result_that_is_only_mentioned_or_quoted_ends_nothing(name):
    for before in (
        "It comes in <tool_response></tool_response> tags.",
        "<tool_response> is the tag.",
        "Like so:\n```\n<tool_response>\n{}\n```",
        "Like so:\n\n> <tool_response>{}\n\nRight.",
    ):
        message = read(name, f"{before}\n{call(name)}")
        assert (*meaning(message), message.problems) == (before, meant(), [])


def test_a_result_that_is_imagined_in_reasoning_ends_nothing():
    thought = f"{call('hermes', 'hall')}<tool_response>1</tool_response>"
    message = read("hermes", f"<think>{thought}</think>{call('hermes')}", "qwen3")
    assert (message.reasoning, calls_of(message), message.problems) == (thought, meant(), [])
