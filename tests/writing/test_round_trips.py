"""Parsing what is written gives the message back."""

import json
from itertools import permutations

import pytest
from openai.types.chat import ChatCompletionMessage

from callsift import Message, Parser, ToolCall
from callsift.parsers.hermes import HermesParser
from callsift.servers.openai import assistant_message
from callsift.testing import check_round_trips
from tests.conversations import ORACLES
from tests.samples import FORMATS
from tests.support import built_in, calls_of, load, tool

STYLES = dict(ORACLES.values())


def message(*calls, content=None, reasoning=None, ids=()):
    made = [
        ToolCall(
            ids[n] if ids else "", name, given if isinstance(given, str) else json.dumps(given)
        )
        for n, (name, given) in enumerate(calls)
    ]
    return Message(content, reasoning, made, "tool_calls" if made else "stop", [])


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(4)
def test_every_tool_format(name):
    check_round_trips(load(name, STYLES.get(name)), count=40, seed=len(name))


@pytest.mark.parametrize("name", [style.name for style in built_in("reasoning")])
def test_every_reasoning_style(name):
    check_round_trips(load(None, name), count=20)


@pytest.mark.parametrize("name", FORMATS)
def test_the_requests_own_tools_read_it_back(name):
    sent = [("dim", {"room": "007", "pct": 40, "steps": [{"on": True}]}), ("ping", {})]
    step = {"type": "object", "properties": {"on": {"type": "boolean"}}}
    steps = {"type": "array", "items": step}
    tools = [tool("dim", room="string", pct="integer", steps=steps, more="string"), tool("ping")]
    text = load(name).write(message(*sent, content="On it."))
    back = load(name).parse(text, tools=tools, thinking=False)
    assert (back.content, calls_of(back), back.problems) == ("On it.", sent, [])


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "pythonic", "gemma4", "minimax_m3"])
def test_numbers_keep_their_digits(name):
    text = load(name).write(message(("f", '{"a": 1.10, "b": [1e999, 0.1000000000000000000001]}')))
    assert all(digits in text for digits in ("1.10", "1e999", "0.1000000000000000000001"))


def test_a_message_may_be_in_openais_shape():
    parser = load("hermes", "qwen3")
    given = message(("dim", {"pct": 40}), content="On it.", reasoning="Hm.", ids=["call_1"])
    text = (
        '<think>\nHm.\n</think>\n\nOn it.\n<tool_call>\n{"name": "dim", "arguments": {"pct": 40}}'
    )
    as_dict = assistant_message(given)
    loosely = {
        "content": [{"type": "text", "text": "On "}, {"type": "text", "text": "it."}],
        "reasoning_content": "Hm.",
        "tool_calls": [{"function": {"name": "dim", "arguments": {"pct": 40}}}],
    }
    for shape in (given, as_dict, ChatCompletionMessage(**as_dict), loosely):
        assert parser.write(shape) == text + "\n</tool_call>"


@pytest.mark.parametrize(
    ("name", "ids"),
    [("kimi_k2", ["functions.dim:7", "functions.ping:8"]), ("cohere_command4", ["7", "8"])],
)
def test_an_id_that_the_model_wrote_comes_back(name, ids):
    parser, calls = load(name), [("dim", {}), ("ping", {})]
    back = parser.parse(parser.write(message(*calls, ids=ids)))
    assert [call.id for call in back.tool_calls] == ids
    foreign = parser.parse(parser.write(message(*calls, ids=["call_a9", "call_b9"])))
    assert [call.id[-1] for call in foreign.tool_calls] == ["0", "1"]


@pytest.mark.parametrize(
    ("prompt", "thought", "text"),
    [
        (None, "Hm.", "<think>\nHm.\n</think>\n\nHi"),
        ("assistant\n<think>\n", "Hm.", "Hm.\n</think>\n\nHi"),
        ("assistant\n<think>", "Hm.", "\nHm.\n</think>\n\nHi"),
        ("assistant\n<think>\n", None, "\n</think>\n\nHi"),
        ("assistant\n<think>\n\n</think>\n\n", None, "Hi"),
    ],
)
def test_the_text_goes_on_from_the_prompt(prompt, thought, text):
    assert (
        load(None, "qwen3").write(message(content="Hi", reasoning=thought), prompt=prompt) == text
    )


@pytest.mark.parametrize(
    ("names", "given", "error"),
    [
        (
            ["glm47"],
            message(
                (
                    "f",
                    {"a": "1</arg_value></tool_call><tool_call>g"},
                )
            ),
            "'a' of 'f'",
        ),
        (["gemma4"], message(("f", {"a:b": 1})), "'gemma4' cannot hold"),
        (["hermes", "qwen3"], {"reasoning": "Hm", "content": "\nDone."}, "whitespace at an end"),
        (["hermes"], message(("f", {}), content="On it.\n"), "end of the content is framing"),
        (["hermes"], {"content": "<tool_call>{oops}"}, "holds the marker '<tool_call>'"),
        (["glm47"], message(("f", {}), content="> Go "), "read as a quotation"),
        (["hermes"], {"thinking": "Hm", "content": "Done."}, "no reasoning style"),
        (["qwen3_coder"], message(("two words", {})), "the call to 'two words'"),
        (["hermes"], message(content='<tool_call>{"name": "f"}</tool_call>'), "the content"),
        (["hermes"], message(("f", {}), content="Hi\n"), "the content"),
        (["hermes", "qwen3"], message(reasoning="a</think>b"), "the reasoning"),
        (["hermes"], message(reasoning="Hm."), "no reasoning style"),
        ([None, "qwen3"], message(("f", {})), "no tool format"),
        ([None, "openai_gptoss"], message(("f", {})), "no tool format"),
        (["hermes"], message(("f", '{"a": NaN}')), "not JSON"),
        (["hermes"], message(("f", "[1]")), "must be a JSON object"),
        (["hermes"], message(("f", '{"a": ' + "[" * 9999 + "]" * 9999 + "}")), "too deeply"),
        (["hermes"], {"role": "user", "content": "Hi"}, "assistant"),
        (["hermes"], {"content": [{"type": "image_url"}]}, "text parts"),
        (["hermes"], {"tool_calls": [{"name": "f"}]}, "'function'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_held_is_refused(names, given, error):
    with pytest.raises(ValueError, match=error):
        load(*names).write(given)


@pytest.mark.parametrize(("given", "written"), [*permutations(["1", "1.0", "true", '"1"'], 2)])
@pytest.mark.parametrize("around", ['{"a": %s}', '{"a": [{"b": %s}]}'])
def test_a_value_that_comes_back_as_another_type_fails_the_round_trip(given, written, around):
    class Careless(HermesParser):
        def write_arguments(self, arguments, form):
            text = super().write_arguments(arguments, form)
            return around % written if text == around % given else text

    assert Parser(Careless).write(message(("f", around % written)))
    with pytest.raises(ValueError, match="the argument 'a' of 'f'"):
        Parser(Careless).write(message(("f", around % given)))


@pytest.mark.parametrize(
    "given",
    [
        *({key: "Hm", "content": "Hi"} for key in ("reasoning_content", "thinking", "tool_plan")),
        {"thinking_blocks": [{"type": "thinking", "thinking": "Hm"}], "content": "Hi"},
        {"reasoning_details": [{"type": "reasoning.text", "text": "Hm"}], "content": "Hi"},
        {"content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Hi"}]},
    ],
)
def test_reasoning_is_written_under_any_of_its_names(given):
    assert load("hermes", "qwen3").write(given) == "<think>\nHm\n</think>\n\nHi"
