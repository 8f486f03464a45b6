import pytest

import callsift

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
