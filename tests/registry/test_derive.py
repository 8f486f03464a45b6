"""Deriving parsers for formats that no declaration covers."""

import pickle
import sys
from functools import cache
from runpy import run_path

import pytest

import callsift
from callsift import CallArguments, Parser
from callsift._text.patterns import trusted_patterns
from callsift.testing import Case, check_case, check_round_trips
from tests.chat_templates import (
    ID,
    INSTRUCTED_AGAIN,
    JSON,
    NAME,
    NEW_FORMATS,
    ROUTED,
    each,
    replaced,
    template,
)
from tests.support import calls_of, run, tool

derive = cache(callsift.derive)
TOOLS = [tool("dim", room="string"), tool("mcp:dim", room="string")]
DIM = {"name": "dim", "arguments": {"room": "den"}}
TAGGED = NEW_FORMATS["a name in the opening tag"][0]
every_format = pytest.mark.parametrize(("text", "call"), NEW_FORMATS.values(), ids=NEW_FORMATS)


@every_format
@pytest.mark.sweep(2)
def test_it_reads_and_writes(text, call):
    parser = derive(text).parser
    expected = {"reasoning": "Hm", "tool_calls": [DIM], "problems": []}
    check_case(Case("call", f"<plan>Hm</plan>{call}<|over|>", expected, tools=TOOLS), parser)
    check_round_trips(parser, count=15)


@every_format
@pytest.mark.sweep(2)
def test_a_call_that_is_quoted_or_cut_off_is_none(text, call):
    parser = derive(text).parser
    for fence in ("```", "````", "~~~"):
        example = f"Do not run this:\n{fence}\n{call}\n{fence}\nSee?"
        assert parser.parse(example, tools=TOOLS).content == example
    cut = parser.parse(call.partition("en")[0], tools=TOOLS, finish_reason="length")
    assert cut.tool_calls == []


@every_format
def test_the_source_declares_the_same(tmp_path, text, call):
    found = derive(text)
    (file := tmp_path / "derived.py").write_text(found.source, encoding="utf-8")
    from_source = Parser(*run_path(str(file))["callsift_parsers"]())
    message = {"reasoning": "Hm", "tool_calls": [{"id": "a1", "function": DIM}]}
    assert calls_of(from_source.parse(call, tools=TOOLS)) == [("dim", {"room": "den"})]
    assert from_source.write(message) == found.parser.write(message)
    assert found.source.replace("\n", "").isprintable()


@every_format
def test_code_before_and_after_a_call_stays_whole(text, call):
    code = '```json\n{"a": 1}\n```'
    message = derive(text).parser.parse(f"{code}\n{call}\n{code}", tools=TOOLS)
    assert (calls_of(message), message.content.count(code)) == ([("dim", {"room": "den"})], 2)


@every_format
def test_arguments_stream(text, call):
    begun = call[: call.index("den") + 2]
    events = derive(text).parser.stream(tools=TOOLS).feed(begun)
    assert "".join(e.text for e in events if isinstance(e, CallArguments)).endswith('"de')


def test_another_process_opens_its_pickle(tmp_path):
    parser = callsift.derive(TAGGED, vocab={"<plan>": 7}).parser
    (file := tmp_path / "parser.pickle").write_bytes(pickle.dumps(parser))
    code = (
        "import pickle, sys; parser = pickle.load(open(sys.argv[1], 'rb'));"
        "print(parser.vocab['<plan>'], parser.parse(sys.argv[2]).tool_calls[0].name)"
    )
    assert run(sys.executable, "-c", code, file, '<call name="dim">{}</call>').stdout == "7 dim\n"


def test_its_patterns_run_under_the_time_limit():
    assert derive(TAGGED).tool.name_pattern not in trusted_patterns


def test_an_id_takes_no_part_of_the_name():
    colon, space = (derive(template(f"<call>{ID}{gap}{NAME}{JSON}</call>")).parser for gap in ": ")
    (call,) = colon.parse("<call>a1:mcp:dim{}</call>").tool_calls
    assert (call.id, call.name) == ("a1", "mcp:dim")
    assert space.parse("<call>dim{}</call>").tool_calls == []


@pytest.mark.parametrize(
    ("call", "reason", "sample"),
    [
        ("", "renders no tool calls", "Dimming"),
        (f"<call>{NAME}</call>", "no notation", "<call>dim_lamp</call>"),
        (f"<call>{NAME}\n" + each("KEY: RAW\n") + "</call>", "no grammar reads", "room: 007"),
        (f"<call>{JSON}<to>{NAME}</call>", "does not come back", "<to>dim_lamp"),
        (f"<call>{NAME[:-2]}| upper }}}}{JSON}</call>", "renders no tool calls", "Dimming"),
        (f"<call>{NAME}{JSON[:-2]}| replace('<', '&lt;') }}}}</call>", "not come back", "&lt;"),
        (
            f"<call>{NAME}" + each("<k>KEY<v>{{ v | trim | truncate(30) }}</v>") + "</call>",
            "come",
            "...",
        ),
        ("{{ c.arguments.clear() }}", "may not change a list", "Dimming"),
    ],
)
def test_nothing_is_guessed(call, reason, sample):
    with pytest.raises(ValueError, match=reason) as raised:
        callsift.derive(template(call))
    assert sample in str(raised.value)


@pytest.mark.parametrize("condition", ["m.reasoning_content and m.tool_calls", "m.tool_calls"])
def test_reasoning_may_be_printed_only_beside_calls(condition):
    text = replaced(TAGGED, "if m.reasoning_content", f"if {condition}")
    message = derive(text).parser.parse('<plan>Hm</plan><call name="dim">{}</call>')
    assert (message.reasoning, message.content, len(message.tool_calls)) == ("Hm", None, 1)


@pytest.mark.parametrize("condition", ["m.reasoning", "m.reasoning and m.tool_calls"])
@pytest.mark.sweep(1)
def test_calls_may_share_a_message_of_their_own(condition):
    parser = derive(replaced(ROUTED, "if m.reasoning", f"if {condition}")).parser
    call = '<|tool_call:begin|>a%d<|tool_call:name|>dim<|tool_call:args|>{"room": "den"}'
    call += "<|tool_call:end|>"
    messages = ["<|think|>Hm", "<|content|>On it.", f"<|tool_calls|>{call % 1}{call % 2}<|calls|>"]
    text = "<|end|><|begin|>assistant".join(messages)
    expected = {"reasoning": "Hm", "content": "On it.", "tool_calls": [DIM, DIM], "problems": []}
    check_case(Case("calls", text, expected, tools=TOOLS), parser)
    assert parser.write(parser.parse(text)) + "<|calls|>" == text
    assert parser.parse(f"<|content|>Never `{call % 1}`.", tools=TOOLS).tool_calls == []
    check_round_trips(parser, count=15)


@pytest.mark.parametrize("text", INSTRUCTED_AGAIN.values(), ids=INSTRUCTED_AGAIN)
@pytest.mark.sweep(1)
def test_a_system_turn_before_the_calls_is_not_the_models(text):
    found, call = derive(text), NEW_FORMATS["a word before a fenced array"][1]
    message = found.parser.parse(f"On it.\n{call}", tools=TOOLS)
    assert (message.content, calls_of(message)) == ("On it.", [("dim", {"room": "den"})])
    assert "system" not in found.source


def test_what_the_template_drops_is_said():
    (_, text), first_only = NEW_FORMATS["a name in the opening tag"], "t in m.tool_calls[:1]"
    found = derive(replaced(TAGGED, "t in m.tool_calls", first_only))
    assert found.parser.parse(text).tool_calls
    assert found.warnings[0].startswith("Calls are dropped, 2 of 3")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("</plan>", "", "end of reasoning; the turn with reasoning and content is rendered as"),
        (
            JSON,
            JSON[:-2] + "| replace('true', 'false') }}",
            'its calls come back as .*"soft": false',
        ),
    ],
)
@pytest.mark.sweep(1)
def test_an_error_names_the_turn_that_failed(old, new, named):
    with pytest.raises(ValueError, match=named):
        callsift.derive(replaced(TAGGED, old, new))


def test_a_template_that_does_not_render_says_so():
    with pytest.raises(ValueError, match="does not render: TemplateSyntaxError"):
        callsift.derive("{% broken")
