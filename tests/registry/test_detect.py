import re
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

import callsift
from tests.chat_templates import JSON, NAME, each, template

TEMPLATE = """{% for m in messages %}<|turn_{{ m.role }}|>
{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}
{%- for c in m.tool_calls or [] %}CALL{% endfor %}<|never_seen_before|>
{% endfor %}{% if add_generation_prompt %}<|turn_assistant|>
{% endif %}"""
HERMES = "<tool_call>{{ c.function | tojson }}</tool_call>"


def detect(call):
    return callsift.detect(TEMPLATE.replace("CALL", call))


@pytest.mark.parametrize(
    ("call", "parser"),
    [
        (HERMES, "hermes"),
        (
            '<tool_call>{"name": "{{ c.function.name }}", '
            '"arguments": {{ c.function.arguments + "" }}}</tool_call>',
            "hermes",
        ),
        ("{% if not loop.first %}{{ raise_exception('one only') }}{% endif %}" + HERMES, "hermes"),
        ("[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ c.function.arguments | tojson }}", "mistral"),
    ],
)
@pytest.mark.sweep(1)
def test_an_unseen_template_is_detected(call, parser):
    found = detect(call)
    assert (found.parser, found.reasoning) == (
        parser,
        "mistral" if parser == "mistral" else "qwen3",
    )


@pytest.mark.parametrize(
    ("call", "reason", "sample"),
    [
        ("", "renders no tool calls", "never_seen_before"),
        ("<odd>{{ c.function | tojson }}</odd>", "no parser reads", "<odd>"),
        (
            HERMES.replace("tojson", "tojson | replace('007', '7')"),
            "no parser reads",
            "<tool_call>",
        ),
    ],
)
@pytest.mark.sweep(1)
def test_nothing_is_guessed(call, reason, sample):
    found = detect(call)
    assert (found.parser, reason in found.reason, sample in found.sample) == (None, True, True)


def test_a_template_that_does_not_render_has_no_sample():
    found = detect("{% broken")
    assert (found.parser, "does not render" in found.reason, found.sample) == (None, True, "")


def test_a_template_cannot_reach_into_python(tmp_path):
    trace = tmp_path / "reached"
    found = detect(f"{{{{ cycler.__init__.__globals__.os.mkdir({str(trace)!r}) }}}}" + HERMES)
    assert (found.parser, trace.exists()) == (None, False)


OBJECT = '{"name": <function-name>, "arguments": <args-json-object>}'


def instructed(example):
    """A template that tells its model how to call, and drops calls from history."""
    system = (
        "{% if tools %}Tools:\n{{ tools | tojson }}\n{% raw %}"
        + example
        + "{% endraw %}{% endif %}"
    )
    return callsift.detect(template("", system=system))


@pytest.mark.parametrize(
    ("example", "parser"),
    [
        (
            f"Call within <tool_call></tool_call> tags:\n<tool_call>\n{OBJECT}\n</tool_call>",
            "hermes",
        ),
        ('Use <tool_call>{"arguments": {"a": 1}, "name": "f"}</tool_call>, and wait.', "hermes"),
        ('As functools[{"name": [function name], "arguments": [as JSON]}, ...]', "phi4_mini_json"),
        ('Respond as {"name": function name, "parameters": dictionary of values}.', "llama3_json"),
        (
            "<tool_call>\n<function=some_name>\n<parameter=a>\nvalue\n</parameter>\n</function>\n"
            "</tool_call>",
            "qwen3_coder",
        ),
        (f"<odd>\n{OBJECT}\n</odd>", None),
        (f"<odd><tool_call>{OBJECT}</tool_call></odd>", None),
        ("Put each call within <tool_call></tool_call> tags.", None),
    ],
)
def test_an_example_in_the_instructions_is_weaker_evidence(example, parser):
    found = instructed(example)
    is_labelled = found.reason.startswith("weaker evidence")
    assert (found.parser, found.weak, is_labelled) == (parser, bool(parser), bool(parser))


def test_smollm3_is_detected():
    file = hf_hub_download("HuggingFaceTB/SmolLM3-3B", "chat_template.jinja")
    found = callsift.detect(Path(file).read_text(encoding="utf-8"))
    assert (found.parser, found.reasoning, found.weak) == ("hermes", "qwen3", True)


@pytest.mark.parametrize(
    ("call", "parser"),
    [
        (
            f'<tool_call>{{"name": "{NAME}", "arguments": {{ '
            + each('"KEY": {% if v is string %}"{{ v }}"{% else %}RAW{% endif %}COMMA')
            + "}}</tool_call>",
            "hermes",
        ),
        (f"<function_calls>{NAME}(" + each('KEY="{{ v }}"COMMA') + ")</function_calls>", "olmo3"),
    ],
)
def test_a_template_need_not_escape_values(call, parser):
    found = callsift.detect(template(call.replace("COMMA", "{{ ', ' if not loop.last }}")))
    assert (found.parser, found.weak, "does not escape" in found.reason) == (parser, False, True)


@pytest.mark.parametrize(
    "after",
    ["<|over|>\n<|turn|>assistant\n", "<|eom|>", "<|over|><|observation|>", "{{ eos_token }}<|x|>"],
)
@pytest.mark.parametrize(
    ("call", "parser"),
    [
        (HERMES.replace("c.function", "c"), "hermes"),
        (
            f"<|tool_call_begin|>functions.{NAME}:0<|tool_call_argument_begin|>{JSON}<|tool_call_end|>",
            "kimi_k2",
        ),
    ],
)
def test_turn_markers_after_the_calls_do_not_count(call, parser, after):
    ends = (
        ("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>")
        if parser == "kimi_k2"
        else ("", "")
    )
    assert callsift.detect(template(call, ends[0], "", ends[1] + after)).parser == parser


def test_a_template_may_print_the_name_only_inside_the_id():
    call = f"<|tool_call_begin|>{{{{ t.id }}}}<|tool_call_argument_begin|>{JSON}<|tool_call_end|>"
    text = template(call, "<|tool_calls_section_begin|>", "", "<|tool_calls_section_end|>")
    assert callsift.detect(text).parser == "kimi_k2"


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("{% set seen = [] %}{{ seen.append(c) }}", "may not change a list.*'append'"),
        (
            "{{ raise_exception('no calls here') }}",
            "fails on a turn with tool calls.*no calls here",
        ),
    ],
)
def test_a_failure_on_calls_gives_its_real_reason(call, reason):
    assert re.search(reason, detect(call).reason)
