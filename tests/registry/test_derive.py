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
from tests.chat_templates import ID, JSON, NAME, NEW_FORMATS, each, template
from tests.support import calls_of, run, tool

derive = cache(callsift.derive)
TOOLS = [tool("dim", room="string"), tool("mcp:dim", room="string")]
DIM = {"name": "dim", "arguments": {"room": "den"}}
TAGGED = NEW_FORMATS["a name in the opening tag"][0]
every_format = pytest.mark.parametrize(("text", "call"), NEW_FORMATS.values(), ids=NEW_FORMATS)


@every_format
@pytest.mark.sweep(4)
def test_it_reads_and_writes(text, call):
    parser = derive(text).parser
    expected = {"reasoning": "Hm", "tool_calls": [DIM], "problems": []}
    check_case(Case("call", f"<plan>Hm</plan>{call}<|over|>", expected, tools=TOOLS), parser)
    check_round_trips(parser, count=15)


@every_format
@pytest.mark.sweep(4)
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


def test_a_template_that_does_not_render_says_so():
    with pytest.raises(ValueError, match="does not render: TemplateSyntaxError"):
        callsift.derive("{% broken")
