"""A form gives a class its markers, and a class's markers give it a form."""

import inspect
import pickle
from dataclasses import replace

import pytest
import regex

import callsift
from callsift import Form, Parser, ReasoningParser, ToolParser
from callsift.grammars import (
    ElementParser,
    GemmaParser,
    HeaderParser,
    JsonParser,
    PythonCallParser,
    TagParser,
)
from callsift.parsers.gemma import FunctionGemmaParser
from callsift.parsers.glm import Glm47Parser
from callsift.parsers.harmony import HarmonyParser
from callsift.parsers.hermes import HermesParser
from callsift.parsers.invoke import InvokeParser
from callsift.parsers.llama import Llama3JsonParser
from callsift.parsers.qwen import Qwen3CoderParser
from callsift.parsers.think import OpenThinkParser
from callsift.testing import check_round_trips
from tests.support import built_in, calls_of, load
from tests.writing.test_round_trips import message

DIM = message(("dim", {"pct": 40}))
OBJECT = '{"name": "dim", "arguments": {"pct": 40}}'


def declare(base, **attributes):
    return type("Acme", (base,), {"name": "acme", **attributes})


@pytest.mark.parametrize(
    ("base", "form"),
    [
        (JsonParser, Form('<a>{"args": $arguments, "tool": "$name"}</a>')),
        (JsonParser, Form('{"$name": $arguments}', section="CALLS [$calls]", between=",")),
        (JsonParser, Form('{"name": "$name", "input": $arguments}', between="\n")),
        (HeaderParser, Form("<a>$name<b>$arguments</a>", section="<all>$calls</all>")),
        (HeaderParser, Form('<a name="$name">\n$arguments\n</a>')),
        (HeaderParser, Form("@@$name #$id: $arguments$$")),
        (TagParser, Form("<a><n>$name</n>$arguments</a>", argument="<k>$key</k><v>$value</v>")),
        (TagParser, Form("<a>\n<f=$name>$arguments</f>\n</a>", argument="<p=$key>\n$value\n</p>")),
        (
            TagParser,
            Form('<f n="$name">$arguments</f>', argument='<p k="$key" t="$type">$value</p>'),
        ),
        (PythonCallParser, Form("<a>$name($arguments)</a>", values="python", string="'$value'")),
        (GemmaParser, Form("<a>use $name$arguments</a>", string="<q>$value<q>")),
        (ElementParser, Form('§<f n="$name">$arguments§</f>', argument="§<$key>$value§</$key>")),
    ],
    ids=lambda value: getattr(value, "call", ""),
)
def test_a_form_is_a_whole_declaration(base, form):
    check_round_trips(Parser(declare(base, form=form)), count=20)


def test_every_built_in_parser_has_a_form():
    declarations = [
        c for c in built_in("tool") + built_in("reasoning") if not getattr(c, "framing", None)
    ]
    assert [c.name for c in declarations if not isinstance(c.form, Form)] == []


@pytest.mark.parametrize(
    "parser", [c for c in built_in("tool") if c.other_forms], ids=lambda c: c.name
)
def test_a_familys_other_forms_are_read(parser):
    reader = Parser(parser)
    for form in parser().candidate_forms():
        writer = Parser(parser)
        writer._writer.forms = reader._writer.forms._replace(tool=form)
        assert calls_of(reader.parse(writer.write(DIM))) == calls_of(DIM)


@pytest.mark.parametrize("parser", [HermesParser, Llama3JsonParser, FunctionGemmaParser])
def test_the_first_three_still_show_their_tokens_and_patterns(parser):
    source = inspect.getsource(parser)
    assert f'call_start = "{parser.call_start}"' in source
    assert "name_pattern = regex.compile(" in source


def test_derived_attributes_are_on_the_class_and_stated_ones_are_accepted_too():
    acme = declare(
        HermesParser, form=Form('<a>{"tool": "$name", "args": $arguments}</a>'), call_start="<b>"
    )
    assert (acme.call_start, acme.call_end, acme.name_keys) == (("<a>", "<b>"), "</a>", ("tool",))
    assert calls_of(Parser(acme).parse('<b>{"tool": "ping", "args": {}}</a>')) == [("ping", {})]


def test_what_a_new_form_leaves_alone_is_still_accepted():
    acme = declare(Qwen3CoderParser, form=replace(Qwen3CoderParser.form, between=""))
    assert (acme.call_start, acme.name_pattern) == (
        Qwen3CoderParser.call_start,
        Qwen3CoderParser.name_pattern,
    )


def test_an_id_in_the_form_is_kept():
    parser = Parser(
        declare(
            TagParser, form=Form("<a>$name#$id>$arguments</a>", argument="<k>$key<v>$value</v>")
        )
    )
    text = parser.write(message(("dim", {}), ids=["x7"]))
    assert (text, parser.parse(text).tool_calls[0].id) == ("<a>dim#x7></a>", "x7")


@pytest.mark.parametrize(
    ("base", "attributes", "text"),
    [
        (HermesParser, {"call_start": "<acme>"}, f"<acme>\n{OBJECT}\n</tool_call>"),
        (HermesParser, {"call_start": "$go", "call_end": "$end"}, f"$go\n{OBJECT}\n$end"),
        (
            HermesParser,
            {"section_start": "<s>", "section_end": "</s>"},
            f"<s><tool_call>{OBJECT}</tool_call></s>",
        ),
        (
            HermesParser,
            {"argument_keys": ("args",)},
            '<tool_call>{"name": "dim", "args": {"pct": 40}}</tool_call>',
        ),
        (
            Llama3JsonParser,
            {"call_start": "<go>", "required_tokens": ()},
            '<go>{"name": "dim", "parameters": {"pct": 40}}',
        ),
        (
            Glm47Parser,
            {"value_end": "</v>", "key_end": "<v>"},
            "<tool_call>dim<arg_key>pct</arg_key><v>40</v></tool_call>",
        ),
        (
            InvokeParser,
            {"call_start": "<do ", "call_end": "</do>"},
            '<do name="dim">\n<parameter name="pct">40</parameter>\n</do>',
        ),
        (
            FunctionGemmaParser,
            {"call_start": "<a>", "string_delimiter": "<q>"},
            "<a>call:dim{pct:40}<end_function_call>",
        ),
        (JsonParser, {"call_start": "<a>", "call_end": "</a>"}, f"<a>{OBJECT}</a>"),
        (JsonParser, {"bare_start": "[{"}, f"[{OBJECT}]"),
        (PythonCallParser, {"call_start": "<a>", "call_end": "</a>"}, "<a>[dim(pct=40)]</a>"),
        (
            HeaderParser,
            {
                "call_start": "<a>",
                "header_tokens": "<b>",
                "name_pattern": regex.compile(r"(?P<name>[\w.-]+)<b>"),
            },
            '<a>dim<b>{"pct": 40}',
        ),
        (
            TagParser,
            {
                "call_start": "<f=",
                "name_end": ">",
                "call_end": "</f>",
                "key_start": "<p=",
                "key_end": ">",
                "value_end": "</p>",
            },
            "<f=dim><p=pct>40</p></f>",
        ),
    ],
)
def test_a_class_without_a_form_writes_with_its_own_markers(base, attributes, text):
    parser = Parser(declare(base, **attributes))
    assert parser.write(DIM) == text
    check_round_trips(parser, count=10)


@pytest.mark.parametrize(
    ("base", "text"), [(ReasoningParser, "<a>Hm.</a>Hi"), (OpenThinkParser, "Hm.</a>Hi")]
)
def test_so_does_a_reasoning_style(base, text):
    parser = Parser(None, declare(base, start="<a>", end="</a>"))
    assert parser.write(message(content="Hi", reasoning="Hm.")) == text


def test_where_no_form_reads_back_reading_is_unchanged_and_writing_names_the_attribute():
    pattern = regex.compile(r"to (?P<name>\w+) with ")
    parser = Parser(declare(HeaderParser, call_start="<a>", name_pattern=pattern))
    assert calls_of(parser.parse('<a>to dim with {"pct": 40}')) == calls_of(DIM)
    assert parser.write({"content": "Hi"}) == "Hi"
    with pytest.raises(ValueError, match=r"^Acme\.form must be set"):
        parser.write(DIM)


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        ({"form": "xml"}, "must be a Form"),
        ({"turn_token": "<a>"}, "did you mean 'turn_tokens'"),
        ({"compiled": regex.compile("a")}, "is a name that callsift uses"),
    ],
)
def test_every_attribute_is_checked_in_a_class_that_states_no_form(attributes, said):
    with pytest.raises(TypeError, match=said):
        declare(HermesParser, call_start="<acme>", **attributes)


def test_the_vocabulary_says_how_a_tag_is_spelled():
    for tokens, opener in (
        ([], "<tool_calls:opensource>"),
        (["<tool_calls:x9>"], "<tool_calls:x9>"),
        (["<tool_calls>"], "<tool_calls>"),
    ):
        parser = callsift.load("hy_v3", vocab=dict.fromkeys(tokens, 0))
        assert parser.write(DIM).startswith(opener)


def test_a_parser_that_has_written_still_pickles():
    text = load("hermes").write(DIM)
    assert pickle.loads(pickle.dumps(load("hermes"))).write(DIM) == text


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"call": "$nme $arguments"}, r"Form.call cannot have the hole \$nme"),
        ({"call": "$name costs 5$"}, "Form.call has a"),
        ({"section": "<a></a>"}, r"Form.section must have the hole \$calls"),
        ({"argument": "<a>$key</a>"}, r"Form.argument must have the hole \$value"),
        ({"values": "yaml"}, "Form.values must be one of"),
    ],
)
def test_a_bad_form_names_its_field(fields, error):
    with pytest.raises(ValueError, match=error):
        Form(**fields)


@pytest.mark.parametrize(
    ("base", "form"),
    [
        (JsonParser, Form("<a>$name $arguments</a>")),
        (HeaderParser, Form("<a>$name</a>")),
        (TagParser, Form("<a>$name>$arguments</a>")),
        (PythonCallParser, Form("$name[$arguments]")),
        (GemmaParser, Form("<a>$name$arguments</a>")),
        (ElementParser, Form("<$name>$arguments</$name>", argument="<a $key>$value</a>")),
        (HarmonyParser, Form("$name $arguments")),
        (ToolParser, Form(reasoning="<a>$reasoning</a>")),
        (ReasoningParser, Form("<a>$name</a>")),
    ],
)
def test_a_form_that_does_not_fit_its_grammar_is_refused(base, form):
    with pytest.raises(TypeError, match=r"^Acme\.form must "):
        declare(base, form=form)
