"""Which parsers `auto` comes to."""

import pytest

from callsift.registry._selection import choose
from tests.chat_templates import NEW_FORMATS, template
from tests.response_templates import TEMPLATES, named
from tests.response_templates import template as response_template

KNOWN = template("<tool_call>{{ c | tojson }}</tool_call>")
UNKNOWN = NEW_FORMATS["other keys"][0]
INSTRUCTED = template("", system='Say <tool_call>{"name": <name>, "arguments": <it>}</tool_call>')
DESCRIBED = TEMPLATES["mistral", "mistral"]
UNUSABLE = response_template(named(r"(?P<name>\w+)", "!"))


@pytest.mark.parametrize(
    ("chat", "response", "tool", "reasoning"),
    [
        (KNOWN.replace("plan>", "think>"), DESCRIBED, "hermes", "qwen3"),
        (KNOWN, None, "hermes", "derived"),
        (UNKNOWN, DESCRIBED, "response_template", "response_template"),
        (UNKNOWN, UNUSABLE, "derived", "derived"),
        (UNKNOWN, response_template(), "derived", "derived"),
        (None, DESCRIBED, "response_template", "response_template"),
        (INSTRUCTED, DESCRIBED, "response_template", "response_template"),
        (INSTRUCTED.replace("plan>", "think>"), None, "hermes", "qwen3"),
    ],
)
@pytest.mark.sweep(2)
def test_the_best_evidence_counts(chat, response, tool, reasoning):
    parser = choose(chat, response).load(None)
    assert (parser.tool_format.name, parser.reasoning_style.name) == (tool, reasoning)


def test_without_a_tool_format_each_reason_is_given():
    choice = choose(template(""), UNUSABLE)
    reasons = "renders no tool calls", "must begin with a literal"
    assert (choice.tool, [choice.note.count(reason) for reason in reasons]) == (None, [1, 1])
