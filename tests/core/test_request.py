"""One request, which parsing, grammars and the repairer read alike."""

import pickle
import warnings
from dataclasses import FrozenInstanceError, replace

import openai
import pytest
from pydantic import BaseModel

from callsift import CallEnd, CallStart, Request
from callsift.servers.openai import Repairer, repair
from tests.ebnf import Recognizer
from tests.support import (
    ONE_OF_EACH,
    all_cases,
    calls_of,
    codes_of,
    load,
    streamed,
    tool,
    written,
)
from tests.upstream import completion_of

TOOLS = [tool("dim", pct="integer"), tool("ping")]
DIM, PING = ("dim", {"pct": 40}), ("ping", {})
CALLS = {name: written("hermes", name, arguments) for name, arguments in (DIM, PING)}
BOTH = "\n".join(CALLS.values())
ONLY_PING = {"type": "function", "function": {"name": "ping"}}
JSON = {"type": "json_object"}
# For each meaning, its shapes, and the calls that it leaves of `dim` and then `ping`.
CHOICES = {
    ("auto", "dim ping"): [
        *("auto", None, openai.NOT_GIVEN, {"type": "auto"}, {"auto": {}}, {"mode": "AUTO"}),
        {"type": "web_search_preview"},
    ],
    ("none", ""): [
        *("none", {"type": "none"}, {"functionCallingConfig": {"mode": "NONE"}}),
        {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "web_search"}]},
    ],
    ("required", "dim ping"): [
        *("required", "any", True, {"type": "any"}, {"type": "required"}, {"any": {}}),
        {"function_calling_config": {"mode": "ANY"}},
    ],
    ("auto", "dim"): [{"type": "auto", "disable_parallel_tool_use": True}],
    ("required", "ping"): [
        *("ping", ONLY_PING, {"type": "function", "name": "ping"}, {"name": "ping"}),
        *({"type": "tool", "name": "ping"}, {"tool": {"name": "ping"}}),
        {"mode": "ANY", "allowed_function_names": ["ping"]},
    ],
    ("auto", "ping"): [
        {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "ping"}]},
        {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [ONLY_PING]}},
    ],
}


def repaired_names(text, **options):
    message = repair(completion_of(text), **options)["choices"][0]["message"]
    return [call["function"]["name"] for call in message.get("tool_calls", ())]


@pytest.mark.parametrize(
    ("choice", "mode", "left"),
    [(choice, *meaning) for meaning, shapes in CHOICES.items() for choice in shapes],
    ids=str,
)
def test_every_reader_agrees_on_a_choice(choice, mode, left):
    parser, request, names = load("hermes"), Request(TOOLS, choice), left.split()
    assert request.mode == mode
    assert [call.name for call in parser.parse(BOTH, request=request).tool_calls] == names
    assert [call.name for call in streamed(parser, BOTH, request=request).tool_calls] == names
    assert repaired_names(BOTH, request=request) == names
    assert repaired_names(BOTH, request={"tools": TOOLS, "tool_choice": choice}) == names
    if names:
        grammar = Recognizer(parser.structural_tag(request=request, always=True))
        assert grammar.accepts("\n".join(CALLS[name] for name in names))
        assert (grammar.accepts(BOTH), grammar.accepts("Hi")) == (len(names) == 2, mode == "auto")


@pytest.mark.parametrize(
    "choice", ["pong", 5, {}.fromkeys("ab"), {"type": "allowed_tools", "mode": "x"}]
)
def test_what_is_no_choice_is_refused(choice):
    with pytest.raises(ValueError, match=r"tool_choice|mode of allowed_tools"):
        Request(TOOLS, choice)


@pytest.mark.parametrize(
    ("tools", "choice", "calls"),
    [
        (TOOLS, ONLY_PING, [PING]),
        (TOOLS, "ping", [PING]),
        (TOOLS, "any", [DIM, PING]),
        (None, {"type": "none"}, []),
        ([], "auto", []),
        ([{"type": "web_search"}, *TOOLS], ONLY_PING, [PING]),
    ],
)
def test_keywords_mean_what_a_request_does(tools, choice, calls):
    parser = load("hermes")
    for given in ({"tools": tools, "tool_choice": choice}, {"request": Request(tools, choice)}):
        assert calls_of(parser.parse(BOTH, **given)) == calls
        assert calls_of(parser.trace(BOTH, **given).message) == calls
        assert calls_of(streamed(parser, BOTH, **given)) == calls
        assert repaired_names(BOTH, **given) == [name for name, _ in calls]


def test_a_choice_in_no_known_shape_is_refused_as_a_keyword_too():
    for read in (load("hermes").stream, load("hermes").structural_tag, Repairer):
        with pytest.raises(ValueError, match="no known shape"):
            read(tools=TOOLS, tool_choice={"novel": 1})


def test_a_grammars_prompt_means_what_a_requests_does():
    parser, prompt = load("hermes", "qwen3"), "<|im_start|>assistant\n<think>\n"
    for build in (parser.structural_tag, parser.gbnf):
        grammar = build(TOOLS, "required", prompt=prompt)
        assert grammar == build(request=Request(TOOLS, "required", prompt=prompt))
        assert grammar != build(TOOLS, "required", prompt=prompt, thinking=False)


def test_tools_are_read_only_when_a_reply_needs_them():
    request = Request([{"description": "It has no name."}])
    with warnings.catch_warnings(action="error"):
        load("hermes").stream(request=request)
    with pytest.warns(UserWarning, match="names no tool"):
        load("hermes").parse(BOTH, request=request)


def test_a_request_is_immutable_and_pickles():
    request = Request(tools := list(TOOLS), "ping", prompt="Hi")
    tools.clear()
    with pytest.raises(FrozenInstanceError):
        request.prompt = ""
    assert pickle.loads(pickle.dumps(request)) == request == Request(TOOLS, "ping", prompt="Hi")
    assert (request.allowed, replace(request, tool_choice="dim").allowed) == (("ping",), ("dim",))


def test_tools_are_read_once():
    reads = []

    class Counted(BaseModel):
        pct: int

        @classmethod
        def model_json_schema(cls):
            reads.append(cls)
            return super().model_json_schema()

    request, text = Request(iter([Counted])), written("qwen3_coder", "Counted", {"pct": 4})
    for one in (text, "Hi", text):
        streamed(load("qwen3_coder"), one, request=request)
    assert len(reads) == 1


def test_anthropics_schema_gives_the_types():
    tools = [{"name": "dim", "input_schema": {"properties": {"pct": {"type": "string"}}}}]
    request = Request(tools, {"type": "any"})
    assert request.functions == [
        {"name": "dim", "parameters": tools[0]["input_schema"], "strict": None}
    ]
    message = load("qwen3_coder").parse(written("qwen3_coder", *DIM), request=request)
    assert calls_of(message) == [("dim", {"pct": "40"})]


def test_a_choice_may_name_a_namespace_or_its_tool():
    space = {"type": "namespace", "name": "home", "tools": [{"name": "dim"}, {"name": "ping"}]}
    named = Request([space], {"type": "function", "name": "dim"})
    assert [*map(named.allows, ("dim", "home.dim", "home__dim", "ping"))] == [True] * 3 + [False]
    assert Request(["home__dim", "ping"], {"name": "home"}).allowed == ("home__dim",)


def test_a_grammar_leaves_out_an_allowed_tool_that_is_the_providers():
    parser, choice = load("hermes"), {"type": "allowed_tools", "tools": ["ping", "search"]}
    only_ping = parser.structural_tag(TOOLS, choice | {"tools": ["ping"]})
    assert parser.structural_tag(request=Request(TOOLS, choice)) == only_ping
    with pytest.raises(ValueError, match="'search', which is not one of the tools"):
        parser.structural_tag(request=Request(TOOLS, choice | {"tools": ["search"]}))


def test_keywords_beside_a_request():
    parser, request = load("hermes", "qwen3"), Request(TOOLS)
    assert parser.parse("Hm", request=request, prompt="<think>").reasoning == "Hm"
    assert request.prompt is None
    for misuse in ({"tools": TOOLS}, {"tool_choice": "none"}, {"request": {}}):
        with pytest.raises(TypeError, match="request"):
            parser.parse("Hi", **{"request": request} | misuse)
    with pytest.raises(TypeError, match="none beside it"):
        Repairer(tools=TOOLS, request=request)


# Refused calls


@pytest.mark.parametrize("whole_calls", [False, "short", True])
def test_a_refused_call_goes_on_a_problem_and_the_rest_are_numbered_anew(whole_calls):
    stream = load("hermes").stream(request=Request(TOOLS, "ping"), whole_calls=whole_calls)
    events = [event for char in f"Hi{BOTH}" for event in stream.feed(char)] + stream.finish()
    assert [e.index for e in events if isinstance(e, CallStart | CallEnd)] == [0, 0]
    assert [(e.code, e.text) for e in events if hasattr(e, "code")] == [
        ("refused_call", CALLS["dim"])
    ]


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_reply_that_would_be_empty_gets_its_text_back(name):
    text = written(name, *DIM)
    for message in (
        load(name).parse(text, request=Request(TOOLS, "ping")),
        streamed(load(name), text, request=Request(TOOLS, "ping")),
    ):
        assert (codes_of(message), message.finish_reason) == (["refused_call"], "stop")
        assert message.content == text


def test_one_that_has_other_text_does_not():
    assert load("hermes").parse(f"Hi{BOTH}", request=Request(TOOLS, {"name": "x"})).content == "Hi"


def test_a_broken_call_is_not_the_one_that_is_allowed():
    text, request = BOTH.replace("40", "4O"), Request(TOOLS, parallel_tool_calls=False)
    assert calls_of(streamed(load("hermes"), text, request=request)) == [PING]


def test_every_fixtures_calls_can_be_refused_however_it_is_cut():
    for case in filter(lambda case: case.expected["tool_calls"], all_cases()):
        parser = load(case.parser, case.reasoning)
        request = Request(
            case.tools, {"name": "?"}, prompt=case.prompt_tail, thinking=case.thinking
        )
        message = parser.parse(case.text, request=request, finish_reason=case.finish)
        assert message == streamed(parser, case.text, case.finish, request=request), case
        assert codes_of(message).count("refused_call") == len(case.expected["tool_calls"]), case
        assert message.content, case


@pytest.mark.parametrize("whole_calls", [False, True])
def test_partial_arguments_go_by_the_new_numbers(whole_calls):
    stream = load("hermes").stream(request=Request(TOOLS, "ping"), whole_calls=whole_calls)
    stream.feed(CALLS["dim"][:-14])
    assert stream.partial_arguments(0) == {}
    stream.feed(CALLS["dim"][-14:] + '<tool_call>{"name": "ping", "arguments": {"a": 1, ')
    assert (stream.partial_arguments(0), stream.partial_arguments(1)) == ({"a": 1}, {})


# An answer with a format


@pytest.mark.parametrize("name", ["llama3_json", "hermes", "any", "openai", "xlam"])
@pytest.mark.parametrize("around", ["{}", "[{}]", "```json\n{}\n```"])
def test_an_answer_is_no_call_without_a_marker(name, around):
    text = around.format('{"name": "dim", "arguments": {"pct": 40}}')
    given = f"<|channel|>commentary<|message|>{text}" if name == "openai" else text
    request = Request(TOOLS, response_format=JSON)
    for message in (
        load(name).parse(given, request=request),
        streamed(load(name), given, request=request, whole_calls="short"),
    ):
        assert (message.content, message.tool_calls) == (text, [])


def test_but_a_marked_call_and_a_forced_one_still_count():
    bare = written("llama3_json", *DIM)
    assert calls_of(load("hermes").parse(BOTH, request=Request(TOOLS, response_format=JSON))) == [
        DIM,
        PING,
    ]
    for request in (
        Request(TOOLS, "required", True, JSON),
        Request(TOOLS, response_format={"type": "text"}),
    ):
        assert calls_of(load("llama3_json").parse(bare, request=request)) == [DIM]


def test_the_format_becomes_the_grammars_answer():
    parser, schema = load("hermes"), {"type": "object", "required": ["a"]}
    expected = parser.structural_tag(TOOLS, answer={"type": "json_schema", "json_schema": schema})
    for body in (
        {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "a", "schema": schema},
            }
        },
        {"text": {"format": {"type": "json_schema", "name": "a", "schema": schema}}},
        {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
        {"format": schema},
    ):
        assert (
            parser.structural_tag(request=Request.from_body({"tools": TOOLS, **body})) == expected
        )


# Bodies

THINKING_OFF = [
    {"reasoning_effort": "none"},
    {"enable_thinking": False},
    {"chat_template_kwargs": {"enable_thinking": False}},
    {"chat_template_kwargs": {"thinking": False}},
    {"extra_body": {"chat_template_kwargs": {"thinking": False}}},
    {"reasoning": {"effort": "none"}},
    {"thinking": {"type": "disabled"}},
    {"think": False},
]


@pytest.mark.parametrize("body", THINKING_OFF, ids=str)
def test_each_way_to_switch_thinking_off(body):
    assert Request.from_body(body, thinking=True).thinking is False


@pytest.mark.parametrize(
    "body",
    [{"reasoning_effort": "low"}, {"enable_thinking": True}, {"reasoning": "none"}, {"text": "a"}],
    ids=str,
)
def test_nothing_else_does_and_no_body_says_that_reasoning_is_open(body):
    assert [Request.from_body(body, thinking=one).thinking for one in (True, None)] == [True, None]
    assert (Request.from_body(body).mode, Request.from_body(body).has_answer_format) == (
        "none",
        False,
    )
