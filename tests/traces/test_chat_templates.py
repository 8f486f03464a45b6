"""A message goes back through its model's chat template, and comes out as the model wrote it."""

import pytest
from transformers.utils.chat_template_utils import render_jinja_template

from tests.conversations import _STRING_ARGUMENTS, ORACLES
from tests.support import calls_of, load, templates_folder, tool

ARGUMENTS = {"room": 'the "den"', "pct": 40}
TOOL = tool(
    "dim",
    room={"type": "string", "description": "Where"},
    pct={"type": "integer", "description": "How"},
)
TOOL["function"]["description"] = "Dim a lamp."
CALL = {"id": "a1B2c3D4e", "function": {"name": "dim", "arguments": ARGUMENTS}}


def test_the_shape():
    parser = load("hermes", "qwen3")
    message = parser.parse(parser.write({"reasoning": "Hm", "tool_calls": [CALL]}))
    call = {"id": message.tool_calls[0].id, "type": "function", "function": CALL["function"]}
    assert message.for_chat_template(reasoning_key="thinking") == {
        "role": "assistant",
        "content": "",
        "thinking": "Hm",
        "tool_calls": [call],
    }


@pytest.mark.parametrize("name", sorted(ORACLES))
@pytest.mark.sweep(3)
def test_each_reference_template_prints_the_call(name):
    template = (templates_folder() / f"{name}.jinja").read_text(encoding="utf-8")
    parser = load(ORACLES[name][0])
    message = parser.parse(parser.write({"tool_calls": [CALL]}), tools=[TOOL], thinking=False)
    turn = message.for_chat_template(arguments_as_text=name in _STRING_ARGUMENTS)
    turn |= {"reasoning_content": ""} if name == "k2_horizon" else {}
    (text,), _ = render_jinja_template(
        [[{"role": "user", "content": "Dim it?"}, turn]],
        [TOOL],
        chat_template=template,
        bos_token="",
        eos_token="",
    )
    read = parser.parse(text.rpartition("Dim it?")[2], tools=[TOOL], thinking=False)
    assert calls_of(read) == [("dim", ARGUMENTS)]
