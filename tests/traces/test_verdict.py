"""What is exact, and the code of each way not to be."""

import ast
import re
from random import Random
from string import Template

import pytest

import callsift
from callsift._text.repairs import CODES
from callsift._tracing.verdict import MESSAGES
from callsift.grammars import JsonParser
from tests.chat_templates import NEW_FORMATS
from tests.conversations import ORACLES, Oracle
from tests.mutations import TOOLS
from tests.support import ROOT, load, templates_folder, tool, written

ARGUMENTS = {"room": "den", "pct": 40, "on": True, "tags": [1, 2]}
CALL = written("hermes", "dim", ARGUMENTS)
BODY = CALL.split("\n")[1]


def changed(name, old, new):
    call = {"function": {"name": "dim", "arguments": ARGUMENTS}}
    text = load(name).write({"tool_calls": [call, call]})
    assert old in text
    return name, text.replace(old, new, 1)


def codes(names, text, **request):
    trace = load(*names.split()).trace(text, tools=TOOLS, **request)
    assert trace.is_exact == (not trace.deviations)
    return {deviation.code for deviation in trace.deviations}


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (
            "hermes",
            '<tool_call>\n{"arguments":{"pct":4,\n"room":"\\u00e9"},"name":"dim"}\n</tool_call>',
        ),
        ("hermes", f"On it.{CALL}{CALL}\n<|im_end|>"),
        ("hermes", '{"name": "Fern", "arguments": 3}'),
        ("hermes qwen3", "<think>\n\n</think>\n\nHi"),
        ("hermes qwen3", "No reasoning at all."),
        ("hermes deepseek_r1", "<think>Hm</think>Hi"),
        ("trinity qwen3", f"<think>Hm{CALL}"),
        ("llama3_json", '{"name": "Fern", "age": 3}'),
        ("llama3_json", '<|python_tag|>{"name": "ping", "parameters": {}}<|eom_id|>'),
        ("mistral", '[TOOL_CALLS][ {"name": "ping", "arguments": {}, "id": "a1B2c3D4e"} ]'),
        ("pythonic", "[dim(room='den',tags=[1,2])]"),
        ("gemma4", written("gemma4", "ping", {}) + "Done."),
        (
            "openai",
            "<|channel|>commentary to=functions.ping <|constrain|>json<|message|>{}<|call|>",
        ),
        ("any", changed("glm47", "den", "hall")[1]),
        changed("qwen3_coder", "True", "true"),
        changed("qwen3_coder", "[1, 2]", "[1,\n 2]"),
        changed("minicpm5", "den", "<![CDATA[den]]>"),
        changed("kimi_k2", ":0", ":17"),
    ],
)
def test_what_is_exact(names, text):
    assert codes(names, text) == set()


_DEVIATIONS = [
    ("whitespace", "hermes", f"<tool_call>{BODY}</tool_call>"),
    ("whitespace", *changed("qwen3_coder", "<function=", "<function =")),
    ("whitespace", *changed("qwen3_coder", "\n40\n", "40")),
    ("whitespace", *changed("gemma4", "pct:", "pct: ")),
    ("whitespace", *changed("olmo3", ")\n", ") ")),
    ("whitespace", *changed("openai", "assistant to", "assistantto")),
    ("wrong_key", *changed("hermes", "arguments", "parameters")),
    ("wrong_key", *changed("llama3_json", "parameters", "arguments")),
    ("wrong_key", *changed("hermes", '{"name"', '{"type": "function", "name"')),
    ("wrong_key", *changed("cohere_command3", '"0"', '"first"')),
    ("wrong_key", "hermes", '<tool_call>\n{"name": "ping"}\n</tool_call>'),
    ("shared_block", *changed("hermes", "</tool_call>\n<tool_call>\n", "")),
    ("shared_block", *changed("qwen3_coder", "</tool_call>\n<tool_call>\n", "")),
    ("shared_block", *changed("gemma4", "<tool_call|><|tool_call>", "")),
    ("wrong_markup", "hermes", f"<tool_call>\n[{BODY}]\n</tool_call>"),
    ("wrong_markup", *changed("kimi_k2", "functions.", "")),
    ("wrong_markup", *changed("kimi_k2", "calls_section_begin", "call_section_begin")),
    ("wrong_markup", *changed("llama3_json", "; ", "\n")),
    ("wrong_markup", *changed("mistral", "[ARGS]", "")),
    ("wrong_markup", "kimi_k2", written("kimi_k2", "ping", {}) * 2),
    ("wrong_markup", "openai", "No header."),
    ("wrong_markup", "openai", "<|channel|>analysis<|message|>Hm<|channel|>final<|message|>Hi"),
    ("wrong_markup", "gemma4 gemma4", "<|channel>Hm<channel|>Hi"),
    ("wrong_notation", *changed("pythonic", "True", "true")),
    ("wrong_notation", *changed("pythonic", "[1, 2]", "(1, 2)")),
    ("wrong_notation", *changed("pythonic", "den", "d\nen")),
    ("wrong_notation", *changed("glm47", "true", "True")),
    ("wrong_notation", *changed("gemma4", "40", '<|"|>40<|"|>')),
    ("wrong_notation", *changed("deepseek_v32", ' string="true"', "")),
    ("encoded_arguments", "granite4", CALL.replace(BODY, '{"name": "ping", "arguments": "{}"}')),
    ("encoded_arguments", "hermes", CALL.replace(BODY, '{"name": "ping", "arguments": "{}"}')),
    ("repeated_key", *changed("hermes", '"pct": 40', '"pct": 4, "pct": 40')),
    ("repeated_key", *changed("pythonic", "pct=40", "pct=4, pct=40")),
    ("missing_marker", "hermes", CALL.removesuffix("</tool_call>")),
    ("missing_marker", "llama3_json", 'On it.\n{"name": "ping", "parameters": {}}'),
    ("stray_marker", "hermes", CALL + "</tool_call>"),
    ("stray_marker", "hermes", "<tool_call>" + CALL),
    ("stray_marker", "hermes qwen3", "<think>Hm</think></think>Hi"),
    ("punctuation", *changed("hermes", "2]", "2,]")),
    ("quoting", *changed("hermes", "den", "d\nen")),
    ("other_format", "llama3_json", "{'name': 'ping', 'parameters': {}}"),
    ("fenced_call", "hermes", f"```\n{CALL}\n```"),
    ("text_after_calls", "hermes", CALL + "\nDone."),
    ("text_after_calls", "gemma4", "And".join([written("gemma4", "ping", {})] * 2)),
    ("marker_in_text", "hermes", f"Never `{CALL}`."),
    ("marker_in_text", "hermes qwen3", "<think>a<think>b</think>Hi"),
    ("marker_in_text", "hermes qwen3", "Hm</think>Hi"),
    ("marker_in_text", "llama3_json", '{"name": "dom", "parameters": {}}'),
    ("marker_in_text", "pythonic", "[dim(pct=4), ()]"),
    ("call_in_reasoning", "hermes qwen3", f"<think>{CALL}</think>"),
    ("unclosed_reasoning", "hermes qwen3", "<think>Hm"),
    ("unclosed_reasoning", "openai", "<|channel|>analysis<|message|>Hm"),
    ("unopened_reasoning", "hermes qwen3", "</think>Hi"),
    ("repeated_reasoning", "hermes qwen3", "<think><think>Hm</think>Hi"),
    ("repeated_reasoning", "hermes qwen3", "<think>a</think><think>b</think>Hi"),
    ("repeated_reasoning", "gemma4 gemma4", "Hi\n<|channel>thought\nHm<channel|>"),
    ("invalid_arguments", *changed("hermes", "40", '"40"')),
    ("unknown_tool", *changed("hermes", "dim", "dom")),
    ("malformed_call", *changed("hermes", "40", "4O")),
    ("truncated_call", "hermes", CALL[:40]),
]


@pytest.mark.parametrize(("code", "names", "text"), _DEVIATIONS)
def test_one_slip_is_one_kind_of_deviation(code, names, text):
    assert codes(names, text) == {code}


@pytest.mark.parametrize(("stated", "other"), [("$number", '"7"'), ('"$number"', "7")])
def test_a_value_of_another_type_than_in_the_form_is_a_wrong_key(stated, other):
    call = '<call>{"at": %s, "name": "$name", "arguments": $arguments}</call>'

    class Numbered(JsonParser):
        name = "numbered"
        form = callsift.Form(call % stated)

    def codes_with(value):
        text = Template(call % value).substitute(name="ping", arguments="{}", number=7)
        return [one.code for one in callsift.Parser(Numbered).trace(text, tools=TOOLS).deviations]

    assert (codes_with(stated), codes_with(other)) == ([], ["wrong_key"])


def test_a_deviation_has_its_place():
    text = f"<think>a<think>b</think>{CALL}\n{CALL.replace('arguments', 'parameters')}Done."
    trace = load("hermes", "qwen3").trace(text)
    assert [text[slice(*one.chars)][:43] for one in trace.deviations] == [
        "<think>",
        '<tool_call>\n{"name": "dim", "parameters": {',
        "Done.",
    ]


@pytest.mark.parametrize(
    ("prompt", "text", "expected"),
    [
        ("assistant\n<think>\n", "Hm</think>Hi", set()),
        ("assistant\n<think>\n", "<think>Hm</think>Hi", {"repeated_reasoning"}),
        ("assistant\n<think></think>", "<think>Hm</think>Hi", {"repeated_reasoning"}),
        ("assistant\n<tool_call>\n", CALL.removeprefix("<tool_call>\n"), set()),
        ("assistant\n<tool_call>", CALL.removeprefix("<tool_call>"), set()),
        ("assistant\n<tool_call>", CALL.removeprefix("<tool_call>\n"), {"whitespace"}),
    ],
)
def test_what_the_prompt_has_written_counts(prompt, text, expected):
    assert codes("hermes qwen3", text, prompt=prompt) == expected


@pytest.mark.parametrize("name", sorted(set(NEW_FORMATS) - {"OpenAI's own object"}))  # lacks its id
@pytest.mark.sweep(1)
def test_a_derived_parser_holds_its_model_to_the_template(name):
    template, text = NEW_FORMATS[name]
    parser, tools = callsift.derive(template).parser, [tool("dim", room="string")]
    assert parser.trace(text, tools=tools).deviations == ()
    assert not parser.trace(text + "\nDone.", tools=tools).is_exact


@pytest.mark.parametrize(
    "template", sorted(set(ORACLES) - {"functiongemma.litert", "functiongemma.vllm"})
)
@pytest.mark.sweep(1)
def test_the_calls_that_a_template_prints_are_exact(template):
    oracle = Oracle(templates_folder(), template)
    for seed in range(20):
        case = oracle.case(Random(seed), seed)
        trace = oracle.parser.trace(case["text"], tools=case["tools"], prompt=case["prompt_tail"])
        of_text = {"marker_in_text", "unopened_reasoning"}  # these samples' texts have markers
        assert [one for one in trace.deviations if one.code not in of_text] == [], case["text"]


def test_every_code_is_documented_and_shown_here():
    page = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    own = {*CODES.values(), *MESSAGES}
    assert own - set(re.findall(r"`(\w+)`", page)) == set()
    shown_elsewhere = {"marker_in_value", "invented_turn", "undeclared_key"}
    assert own - {code for code, _, _ in _DEVIATIONS} == shown_elsewhere


def test_no_built_in_repair_lacks_a_code():
    for file in (ROOT / "core").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "repair":
                assert not isinstance(node.args[0], ast.Constant), f"{file}:{node.lineno}"
