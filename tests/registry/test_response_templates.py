"""Response templates on our engine, beside transformers' own parser."""

import json
import pickle
from functools import cache

import pytest
from transformers.utils.chat_parsing import parse_response

import callsift
from callsift import CallArguments
from callsift.testing import check_output, check_round_trips
from tests.response_templates import FUNCTION, NAMED, TEMPLATES, THINK, listed, named, template
from tests.support import calls_of, codes_of, load, tool

STEPS = {"type": "array", "items": {"type": "object"}}
TOOLS = [tool("dim", room="string", pct="integer", on="boolean", steps=STEPS), tool("ping")]
DIM = {"name": "dim", "arguments": {"room": 'the "007"\nden, é', "pct": 40, "on": True}}
NESTED = {"name": "dim", "arguments": {"room": "007", "steps": [{"at": 1.5}, {"at": [None]}]}}
PING = {"name": "ping", "arguments": {}}
REPLIES = [
    ("Hm.", "Done.", []),
    ("Hm.", None, [DIM]),
    ("Hm.", "On it.", [NESTED, PING]),
    ("a < b", None, [PING, DIM, PING]),
]
ARGUMENT = r"<arg=(?P<key>\w+)>(?P<value>.*?)</arg>"
CALL = r"<call=(?P<name>\w+)>"
every_family = pytest.mark.parametrize("family", TEMPLATES, ids=lambda family: family[0])


@cache
def ours(family):
    return callsift.from_response_template(TEMPLATES[family])


def outputs(family):
    """What the family's models write, by its own declaration."""
    for reasoning, content, calls in REPLIES:
        message = {"reasoning": reasoning, "content": content}
        message["tool_calls"] = [{"function": call} for call in calls]
        if family[0] == "openai":  # the template describes the model's order of the fields
            yield (
                ours(family).write(message, prompt="").replace("<|message|>{", " json<|message|>{")
            )
        else:
            yield load(*family).write(message, prompt="<think>" * (family[0] == "glm47"))


def compare(response_template, text):
    """Check that both parsers give one message, however the text is cut. Return our calls."""
    theirs = parse_response(text, response_template, prefix="", tools=TOOLS)
    parser = callsift.from_response_template(response_template)
    message = check_output(parser, text, tools=TOOLS, prompt_tail="")
    calls = [tuple(call["function"][key] for key in DIM) for call in theirs.get("tool_calls", ())]
    assert (message.reasoning, message.content, calls_of(message), message.problems) == (
        *(theirs.get("reasoning_content"), theirs.get("content"), calls, []),
    )
    return calls


@every_family
def test_it_reads_as_transformers_does(family):
    for text, (_, _, calls) in zip(outputs(family), REPLIES, strict=True):
        assert compare(TEMPLATES[family], text) == [tuple(call.values()) for call in calls]


@every_family
def test_arguments_stream_and_a_cut_call_raises_nothing(family):
    text = list(outputs(family))[1].partition("den")[0]
    stream = ours(family).stream(tools=TOOLS, prompt="")
    sent = "".join(e.text for e in stream.feed(text) if isinstance(e, CallArguments))
    cut = ours(family).parse(text, tools=TOOLS, prompt="", finish_reason="length")
    assert ('the \\"007' in sent, cut.tool_calls, codes_of(cut)) == (True, [], ["truncated_call"])


def test_bad_json_raises_only_in_transformers():
    text, family = '<tool_call>{"name": "dim", oops}</tool_call>', ("hermes", "qwen3")
    with pytest.raises(ValueError, match="JSON"):
        parse_response(text, TEMPLATES[family], prefix="")
    message = ours(family).parse(text)
    assert (message.content, codes_of(message)) == (text, ["malformed_call"])


@every_family
def test_it_pickles_and_reads_back(family):
    check_round_trips(pickle.loads(pickle.dumps(ours(family))), count=15)


def function(**members):
    return {"type": "function", "function": members}


@pytest.mark.parametrize(
    ("calls", "text"),
    [
        (
            named(
                "<c(?:all)?>",
                "</c(?:all)?>",
                transform=function(name="{content.f}", arguments="{content.a}"),
            ),
            '<call>{"a": {"room": "den"}, "f": "dim"}</c>',
        ),
        (
            {"open": "<calls>", "close": "</calls>", "content": "json"},
            '<calls>[{"type": "function", "function": {"name": "dim", "arguments": '
            '{"room": "den"}}}]</calls>',
        ),
        (
            listed("<calls>", "</calls>", "json", "{call.name}", "{call.input}"),
            '<calls>[{"call": {"name": "dim", "input": {"room": "den"}}}]</calls>',
        ),
        (
            named(
                r'<call id="(?P<id>\w+)" name="(?P<name>\w+)">',
                "</call>",
                transform={**NAMED, "id": "{id}"},
            ),
            '<call id="a1" name="dim">{"room": "den"}</call>',
        ),
        (
            named(
                CALL, "</call>", "xml-inline", tag_pattern=ARGUMENT, value_parser={"name": "json"}
            ),
            '<call=dim><arg=room>"d\\u0065n"</arg></call>',
        ),
        (
            named(
                CALL,
                "</call>",
                "xml-inline",
                tag_pattern=r"<(?P<key>\w+)>(?P<value>.*?)</(?P=key)>",
            ),
            "<call=dim>\n<room>den</room>\n</call>",
        ),
        (
            named(
                *(CALL, "</call>", "xml-inline"),
                tag_pattern=r'<arg k="(?P<key>\w+)" text="(?P<is>true|false)">(?P<value>.*?)</arg>',
                value_parser_by={"group": "is", "parsers": {"false": {"name": "json"}}},
            ),
            '<call=dim><arg k="room" text="true">den</arg></call>',
        ),
        (
            named(
                CALL, "</call>", "text", function(name="{name}", arguments={"room": "{content}"})
            ),
            "<call=dim>\nden\n</call>",
        ),
    ],
    ids=["keys", "no transform", "nested", "id", "JSON values", "elements", "types", "raw body"],
)
def test_other_shapes(calls, text):
    assert compare(template(calls), text) == [("dim", {"room": "den"})]


def test_reasoning_alone():
    assert compare(template(), "<think>Hm.</think>Done.<|im_end|>") == []


@pytest.mark.parametrize(
    ("given", "named_in_error"),
    [
        (template(named(r"(?P<name>\w+)\(", r"\)")), "'open_pattern' must begin with a literal"),
        (template(named(r".*<call>", "</call>", transform=FUNCTION)), "must begin with a literal"),
        (template(named(r"<call[^>]*>", "</call>", transform=FUNCTION)), "wildcard inside"),
        (template(named("(?<!`)" + CALL, "</call>")), "'open_pattern' uses a look-behind"),
        (template(named("(?i)" + CALL, "</call>")), "'open_pattern' ignores case"),
        (template(named("<" + "(a|b|)" * 99 + CALL, "</call>")), "alternatives"),
        (template(named("(" * 499 + ")" * 499, "</call>")), "'open_pattern'"),
        (template(named("<call(", "</call>")), "'open_pattern' is no regex"),
        (template(named(CALL, "</call>", "kv-lines")), "'content' is 'kv-lines'"),
        (template(named(CALL, "</call>", "xml-inline")), "'tag_pattern' must be a regex"),
        (template(named(CALL, "</call>", transform=function(name="dim"))), "'transform'"),
        (template(named(CALL, "</call>", unquoted_keys=True)), "'content_args'"),
        (template({"open": 7}), "'open' has the wrong type"),
        (template(reasoning={"open_pattern": r"<t\d+>", "close": "</t>"}), "must be a literal"),
        (template(reasoning=None), "neither tool calls nor reasoning"),
        ({"fields": {"thinking": THINK, "score": {}}}, "'score'"),
        ({"version": 2, "fields": {}}, "version 2"),
    ],
)
def test_what_no_declaration_can_say_is_refused_by_name(given, named_in_error):
    with pytest.raises(ValueError, match=named_in_error):
        callsift.from_response_template(json.loads(json.dumps(given)))


def test_a_pattern_that_would_backtrack_is_never_run():
    calls = named(r"<call=(?P<name>(?:\w+)+)(?:a*)*b>", "</call>")
    message = callsift.from_response_template(template(calls)).parse(
        f"<call={'a' * 200}>{{}}</call>"
    )
    assert codes_of(message) == ["malformed_call"]
