"""Deriving each official template's parser, and running its family's clean fixtures with it.

`derive` never looks at a registered parser, so each template's own format is hidden from it. It is
also tried with the family's markers renamed, in the template and in the fixtures.
"""

import json
import re
from functools import cache

import pytest

import callsift
from callsift import Parser
from tests.conversations import ORACLES
from tests.support import all_cases, calls_of, load, templates_folder

NOT_DERIVED = {"kimi_k3.llamacpp": "each of its markers is three tokens, and all begin alike"}
QWEN_XML = "nemotron_3_nano nemotron_3_super qwen3_5 qwen3_6 qwen3_8 step3_5"
MISTRAL_13 = "mistral_large_4 mistral_medium_3_5 mistral_v13 mistral_v13_reasoning"
# For each reason, the cases that are missed, with the templates that miss them.
MISSED = {
    "the model departs from the template": {
        "deepseek_v4-no-string-attribute": "deepseek_v4.llamacpp",
        "deepseek_v41-v4-section": "deepseek_v4_1",
        "dsml-ascii-bars": "deepseek_v4.llamacpp",
        "dsml-doubled-bars": "deepseek_v4.llamacpp",
        "dsml-spaced-bars": "deepseek_v4.llamacpp",
        "gemma4-no-call-word": "gemma4 gemma4_e2b",
        "glm47-backslash-n": "glm4_7 glm5_3",
        "internlm-spaced": "internlm2.vllm",
        "minicpm5-cdata-lost-space": "minicpm5",
        "minimax_m2-other-quotes": "minimax_m2",
        "mistral-no-args-marker": MISTRAL_13,
        "qwen3_coder-inline-and-spaced": QWEN_XML,
    },
    "the case has a token that the template does not print by default": {
        "functiongemma-nested": "functiongemma.vllm",
        "k2_horizon-typed-and-json": "k2_horizon",
        "llama3_json-tag-after-prose": "llama3_1 llama3_2",
        "llama4_json-wrapped-content": "llama4_json.vllm",
    },
    "the case is of a later model of the family": {
        "mistral-parallel-args-format": "mistral_v3 mistral_v3_nemo",
        "mistral-args-marker-streamed": "mistral_v3 mistral_v3_nemo",
        "mistral-brace-in-leading-text": "mistral_v3 mistral_v3_nemo",
        "qwen4-only-closer-ends": QWEN_XML,
    },
}


def excused(template):
    if template in NOT_DERIVED:
        return {case.id for case, _ in clean_cases(template)}
    listed = (pair for cases in MISSED.values() for pair in cases.items())
    return {case for case, templates in listed if template in templates.split()}


@cache
def clean_cases(template):
    """The cases of its family in which nothing is wrong, other than a relative's rendered turns."""
    tool, style = ORACLES[template]
    own, cases = load(tool, style), []
    for case in all_cases():
        if not case.parser or case.finish != "stop" or (case.reasoning and not style):
            continue
        parser = load(case.parser, case.reasoning)
        is_relatives = case.id.endswith("-rendered") and case.id != f"{template}-rendered"
        if case.id == "draft-in-unnamed-style":  # it takes the usual tags, which may be renamed
            continue
        if type(parser.tool_format) is type(own.tool_format) and not is_relatives:
            if not (message := parse(parser, case)).problems:
                cases.append((case, message))
    return cases


def parse(parser, case, rename=str):
    """Without a prompt, a derived style must be told where the fixture's own begins."""
    own = load(case.parser, case.reasoning).reasoning_style
    is_inside = bool(own) and own.starts_inside != "no"
    thinking = is_inside if case.thinking is None else case.thinking
    prompt = case.prompt_tail and rename(case.prompt_tail)
    if prompt is None and not thinking and case.thinking is None:
        prompt = ""
    return parser.parse(rename(case.text), tools=case.tools, prompt=prompt, thinking=thinking)


def renamings(template):
    """`</think>` becomes `</Qthink>`."""
    tags = (marker for marker in load(*ORACLES[template]).markers if marker[0] in "<[]")
    tags = (tag for tag in tags if " DSML " not in tag)  # which no template writes
    renamed = {tag: re.sub(r"(?=[A-Za-z]{2})", "Q", tag, count=1) for tag in tags}
    return {old: new for old, new in renamed.items() if old != new}


def renamer(pairs):
    def rename(value):
        if isinstance(value, str):
            for old, new in pairs.items():
                value = value.replace(old, new)
            return value
        if isinstance(value, dict):
            return {key: rename(item) for key, item in value.items()}
        return [rename(item) for item in value] if isinstance(value, list | tuple) else value

    return rename


def missed_by(template, pairs):
    rename = renamer(pairs)
    text = rename((templates_folder() / f"{template}.jinja").read_text(encoding="utf-8"))
    if pairs:  # some templates put a marker together from parts
        filters = "".join(f"|replace({json.dumps(a)}, {json.dumps(b)})" for a, b in pairs.items())
        text = f"{{% set all %}}{text}{{% endset %}}{{{{ all{filters} }}}}"
    found = callsift.derive(text)
    for case, meant in clean_cases(template):
        has_style = case.reasoning or load(case.parser).reasoning_style
        got = parse(Parser(found.tool, found.reasoning if has_style else None), case, rename)
        if rename([meant.content, meant.reasoning, calls_of(meant)]) != [
            *(got.content, got.reasoning, [list(call) for call in calls_of(got)])
        ] or any(problem.code != "repaired" for problem in got.problems):
            yield case.id


@pytest.mark.parametrize("is_renamed", [False, True], ids=["as it is", "renamed"])
@pytest.mark.parametrize("template", [name for name in ORACLES if name not in NOT_DERIVED])
@pytest.mark.sweep(4)
def test_the_derived_parser_reads_the_familys_fixtures(template, is_renamed):
    missed = set(missed_by(template, renamings(template) if is_renamed else {}))
    assert missed == excused(template)


@pytest.mark.parametrize("template", NOT_DERIVED)
def test_the_rest_are_refused(template):
    with pytest.raises(ValueError, match="no parser can be derived"):
        list(missed_by(template, {}))


def test_nine_in_ten_are_read():
    total = sum(len(clean_cases(template)) for template in ORACLES)
    assert sum(len(excused(template)) for template in ORACLES) <= total / 10
