"""Faults that are seeded into a real template, and what the official templates are warned of."""

import re
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

import callsift
from callsift.registry._selection import choose
from callsift.servers._hosts.models import announce
from tests.chat_templates import replaced, template
from tests.support import GRANITE, templates_folder

_ARGUMENTS = "{{ c.arguments if c.arguments is string else c.arguments | tojson }}"
_CALL = f'<tool_call>{{"name": "{{{{ c.name }}}}", "arguments": {_ARGUMENTS}}}</tool_call>'
SOUND = template(_CALL, system="{{ tools | tojson }}").replace("plan>", "think>")
_CONTENT, _CALLS = "{{ m.content or '' }}", "{% if m.tool_calls %}"
_TRUTHY = _ARGUMENTS.replace("else c.arguments", "else dict(c.arguments.items() | selectattr(1))")


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("t in m.tool_calls", "t in m.tool_calls[:1]", "Calls are dropped, 2 of 3"),
        ("t in m.tool_calls", "t in m.tool_calls[-1:]", "Calls are dropped, 2 of 3"),
        ("t in m.tool_calls", "t in m.tool_calls[:2]", "Calls are dropped, 1 of 3"),
        ("t in m.tool_calls", "t in []", "Calls are dropped, so"),
        (_CALLS, "{% if m.tool_calls and not m.content %}", "that also has content"),
        (_CALLS, "{% if m.tool_calls and m.content is none %}", "unless `content` is None"),
        ("c.arguments | tojson", "'{}'", "Arguments are dropped if they are a dict"),
        ("c.arguments if", "'{}' if", "Arguments are dropped if they are JSON text"),
        (_ARGUMENTS, _TRUTHY, "Arguments such as 0 are dropped"),
        ("c.arguments | tojson", "c.arguments | tojson | tojson", "twice if they are a dict"),
        (_ARGUMENTS, "{{ c.arguments | tojson }}", "twice if they are JSON text"),
        ("c.arguments | tojson", "c.arguments", "outside their notation if they are a dict"),
        (_ARGUMENTS, "{{ c.arguments + '' }}", "A request fails if arguments are a dict"),
        (_CONTENT, "{{ m.content if m.role != 'tool' }}", "Tool results are dropped, 1 of 1"),
        (
            _CONTENT,
            "{{ m.content if m.role != 'tool' or loop.previtem.role != 'tool' }}",
            "Tool results are dropped, 1 of 2",
        ),
        (
            _CONTENT,
            "{{ raise_exception('no') if m.role == 'tool' else m.content }}",
            "tool's result",
        ),
        ("if m.reasoning_content", "if m.reasoning_content and loop.last", "Reasoning is lost"),
        ("{{ tools | tojson }}", "{{ messages | length }}", "changes the earlier prompt"),
        ("{{ tools | tojson }}", "{{ strftime_now('%S') }}", "changes the earlier prompt"),
        ("<|turn|>assistant\n{% endif", "<|turn|>assistant\n \n{% endif", "changes the earlier"),
    ],
)
@pytest.mark.sweep(3)
def test_a_seeded_fault_gives_one_warning_with_a_sample(old, new, warning):
    (found,) = callsift.detect(replaced(SOUND, old, new)).warnings
    assert warning in found
    assert re.search(r""": ['"].{1,400}['"]$""", found)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("{{ tools | tojson }}", "{{ strftime_now('%d %b') }}"),
        (_ARGUMENTS, "{{ dict(c.arguments.items()) | tojson }}"),
        (_CALLS, _CALLS + "{{ raise_exception('One only') if m.tool_calls[1:] }}"),
        (_CONTENT, "{{ m.content if not m.tool_calls }}"),
    ],
    ids=["as it is", "a date", "only dicts", "one call at a time", "no content beside calls"],
)
@pytest.mark.sweep(1)
def test_what_only_resembles_a_fault_gives_none(old, new):
    found = callsift.detect(replaced(SOUND, old, new))
    assert (found.parser, found.warnings) == ("hermes", ())


def test_the_evidence_counts_only_whole_turns_and_a_server_logs_the_warning(caplog):
    text = replaced(SOUND, "t in m.tool_calls", "t in m.tool_calls[:1]")
    found = callsift.detect(text)
    assert "gave back 2 of 3 probe turns" in found.reason
    announce(choose(text, None, found))
    assert "Calls are dropped, 2 of 3" in caplog.text


def test_a_template_in_the_manner_of_r1s_distillations():
    call = "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{{ t.function.name }}\n```json\n"
    call += "{{ t.function.arguments + '' }}\n```<｜tool▁call▁end｜>"
    text = (
        "{% for m in messages %}{% if m.role != 'assistant' %}<｜User｜>{{ m.content }}"
        "{% elif m.content is none %}<｜Assistant｜><｜tool▁calls▁begin｜>"
        "{% for t in m.tool_calls %}"
        + call
        + "{{ '<｜tool▁calls▁end｜><｜end▁of▁sentence｜>' if not loop.first }}{% endfor %}"
        "{% else %}<｜Assistant｜>{{ m.content }}<｜end▁of▁sentence｜>{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}<｜Assistant｜><think>\n{% endif %}"
    )
    found = callsift.detect(text)
    assert (found.parser, found.reasoning) == ("deepseek_v3", "deepseek_r1")
    assert "unless `content` is None" in found.warnings[0]


@pytest.mark.sweep(0)
def test_granites_own_template_has_none():
    text = Path(hf_hub_download(GRANITE, "chat_template.jinja")).read_text(encoding="utf-8")
    assert callsift.detect(text).warnings == ()


# Each of these was read beside its template. Many also encode JSON text twice, which is left out.
_WARNED = {
    "Calls are dropped": "gigachat3 gigachat3_1 gpt_oss granite3_3 phi4_mini.vllm",
    "A request fails": "deepseek_r1 deepseek_r1_0528 deepseek_v3_0324 deepseek_v3_1",
    "Arguments are dropped": "llama3_2_pythonic.vllm llama4_pythonic.vllm",
    "Arguments are printed outside": "deepseek_v4_1 functiongemma.litert phi4_mini.vllm",
    "Reasoning is lost": "apertus deepseek_r1 deepseek_r1_0528 deepseek_v3_1 hunyuan_a13b.vllm "
    "nemotron_nano_v2",
    "A step of a tool loop": "apertus deepseek_r1 deepseek_v3_2.llamacpp gemma4 "
    "granite_20b_fc.vllm hermes2_3 hunyuan_a13b.vllm",
}


@pytest.mark.sweep(0)
def test_the_official_templates_have_just_the_known_warnings():
    for file in templates_folder().glob("*.jinja"):
        found = callsift.detect(file.read_text(encoding="utf-8")).warnings
        found = [one for one in found if "twice if they are JSON text" not in one]
        expected = [start for start, names in _WARNED.items() if file.stem in names.split()]
        assert len(found) == len(expected), (file.stem, found)
        assert all(map(str.startswith, found, expected)), (file.stem, found)
