"""Families that no host names, against small templates that print their calls."""

import os
from pathlib import Path

import pytest

import callsift
from tests.support import calls_of, codes_of, load, tool

TEMPLATE = """
{%- for m in messages %}{{ '<|turn|>' + m.role + '\\n' }}
  {%- if m.role == 'assistant' %}
    {%- if m.content %}{{ ANSWER }}{% endif %}
    {%- for c in m.tool_calls or [] %}
      {%- set name, arguments = c.function.name, c.function.arguments | tojson %}{{ CALL }}
    {%- endfor %}
  {%- else %}{{ m.content }}{% endif %}{{ '<|eot_id|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|turn|>assistant\\n' + PROMPTED }}{% endif %}"""
HEADER = "<|im_start|>assistant -> tool/function_call\\n["
OBJECT = """'{"name": "' + name + '", "arguments": ' + arguments + '}'"""


def template(call, answer="m.content", prompted=""):
    text = TEMPLATE.replace("CALL", call).replace("ANSWER", answer)
    return text.replace("PROMPTED", repr(prompted))


def addressed(opener, everyone):
    call = f"'{opener}' + name + '\\n' + arguments"
    return template(call, f"'{opener}{everyone}\\n' + m.content", opener)


TEMPLATES = {
    "functionary_v31": template("'<function=' + name + '>' + arguments + '</function>'"),
    "functionary_v32": addressed(">>>", "all"),
    "mirothinker": template(
        "'<use_mcp_tool>\\n<server_name>home</server_name>\\n<tool_name>' + name"
        " + '</tool_name>\\n<arguments>\\n' + arguments + '\\n</arguments>\\n</use_mcp_tool>'"
    ),
    "hyperclovax": template(
        f"('{HEADER}' if loop.first else ', ') + {OBJECT} + (']' if loop.last else '')"
    ),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_its_template_is_detected(name):
    assert callsift.detect(TEMPLATES[name]).parser == name


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("upstage-Solar-Open-100B", "solar_open"),
        ("meetkai-functionary-medium-v3.1", "functionary_v31"),
        ("CohereForAI-c4ai-command-r-plus-tool_use", "cohere_command_r"),
    ],
)
def test_so_is_the_makers_own(file, name):
    if not (folder := os.environ.get("CALLSIFT_LLAMA_TEMPLATES")):
        pytest.skip("CALLSIFT_LLAMA_TEMPLATES does not name llama.cpp's folder of templates")
    text = Path(folder, f"{file}.jinja").read_text(encoding="utf-8")
    assert callsift.detect(text).parser == name


def test_apriel_is_known_by_the_sentence_that_ends_its_prompt():
    text = template("''", prompted="Here are my reasoning steps:\n")
    assert callsift.detect(text).reasoning == "apriel"


def test_medgemma_is_known_by_a_template_that_prints_its_block():
    block = "'<unused94>thought\\n' + m.reasoning_content + '<unused95>'"
    text = template("''", f"({block} if m.reasoning_content else '') + m.content")
    assert callsift.detect(text).reasoning == "medgemma"


@pytest.mark.parametrize(("opener", "everyone"), [(">>>", "all"), ("<|to|>", "user")])
def test_a_parser_is_derived_though_the_prompt_ends_in_the_opener(opener, everyone):
    parser, tools = callsift.derive(addressed(opener, everyone)).parser, [tool("ping")]
    message = parser.parse(f"ping\n{{}}{opener}ping\n{{}}", tools=tools)
    assert (calls_of(message), message.problems) == ([("ping", {})] * 2, [])
    message = parser.parse(f"{everyone}\nOn it.{opener}ping\n{{}}", tools=tools)
    assert (message.content, calls_of(message)) == ("On it.", [("ping", {})])


@pytest.mark.parametrize(
    "text",
    [
        "So:\n>>>ping\n{}",
        'Action:\n```json\n[{"tool_name": "ping", "parameters": {}}]\n```',
        "Here are my reasoning steps:\nNone.\n[BEGIN FINAL RESPONSE]\nHi",
    ],
)
def test_any_leaves_out_a_marker_that_could_be_prose(text):
    message = load("any").parse(text, tools=[tool("ping")])
    assert (message.content, message.tool_calls, codes_of(message)) == (text, [], [])
