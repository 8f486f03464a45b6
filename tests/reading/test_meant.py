"""No call is invented and none is lost, on a sample of what `make bench-meant` counts."""

from itertools import islice
from random import Random

import pytest

from callsift.testing import check_output
from tests import meant, real_prose
from tests.samples import FORMATS, NOT_IN_ANY, TOOLS, call
from tests.support import calls_of, codes_of, load, random_chunks

SAMPLED = 40  # of each format's outputs with a real call


def check(sample, name, random):
    name = sample.format if sample.format in NOT_IN_ANY else name
    chunks = random_chunks(sample.text, random)
    message = check_output(load(name), chunks, tools=sample.tools, prompt_tail=sample.prompt)
    about = f"{sample.label}, read by {name}: {sample.text[:400]!r}"
    assert calls_of(message) == sample.calls, about
    if not sample.calls:
        assert set(codes_of(message)) <= {"quoted_call"}, about
    if sample.content is not None:
        assert message.content == sample.content, about


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(4)
def test_a_call_in_a_quote_or_in_a_sentence_is_text(name):
    random = Random(name)
    for sample in (*meant.quoted(name), *meant.in_sentences(name)):
        check(sample, name, random)
        if not random.randrange(3):
            check(sample, "any", random)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(4)
def test_a_call_after_prose_is_real(name):
    random, samples = Random(name), list(meant.after_prose(name))
    for sample in random.sample(samples, min(SAMPLED, len(samples))):
        check(sample, random.choice((name, "any")), random)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(4)
def test_a_marker_that_a_sentence_mentions_is_text_and_costs_no_call(name):
    random, samples = Random(name), list(meant.mentions(name))
    for sample in random.sample(samples, min(SAMPLED, len(samples))):
        check(sample, random.choice((name, "any")), random)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(4)
def test_a_call_after_a_readme_is_made_unless_it_stands_in_code(name):
    random = Random(name)
    for sample, _ in islice(real_prose.joined(name, random), SAMPLED // 2):
        check(sample, name, random)


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "mistral", "kimi_k2"])
@pytest.mark.parametrize(
    "prose",
    [
        "It lacks [TOOL_CALLS]",
        "It lacks <tool_call>",
        "它不支持<tool_call>标签和[TOOL_CALLS]标签。",
        "### <tool_response>",
        "Use <|python_start|>code<|python_end|> there.",
        "[TOOL_CALLS] is Mistral's token.",
    ],
)
def test_nor_does_one_with_no_sentence_around_it(name, prose):
    message = check_output(load("any"), f"{prose}\n\n{call(name)}", tools=TOOLS)
    assert calls_of(message) == [("dim", {"room": "den", "pct": 40})]


def test_under_any_a_line_that_only_began_like_a_call_does_not_choose_the_format():
    text = f"<|python_start|>So:\n[wipe(1)] is none<|python_end|>{call('llama4_json')}"
    message = check_output(load("any"), text, tools=TOOLS)
    assert (len(message.tool_calls), message.problems) == (1, [])


@pytest.mark.parametrize("name", ["any", "pythonic", "llama3_json"])
@pytest.mark.sweep(1)
def test_source_files_and_readmes_are_answers(name):
    random = Random(name)
    files = map(meant.source_file, random.sample(meant.source_paths(), 60))
    for sample in (*files, *random.sample(list(meant.readmes()), 30)):
        message = sample.parse(name)
        assert (message.content, message.tool_calls) == (sample.content, []), sample.label


@pytest.mark.parametrize(
    ("name", "opener"), [("inkling", "<|content_text|>"), ("solar_open", "<|content|>")]
)
def test_the_opener_of_a_text_is_mentioned_before_any_word(name, opener):
    parser, mention = load(name), f"Then {opener} is {{x}} or (y)."
    written_out = parser.write({"reasoning": "HOLE", "content": "Hi"})
    assert parser.parse(written_out.replace("HOLE", mention)).reasoning == mention
    unclosed = parser.parse(written_out.partition("HOLE")[0] + f"Hm. {opener}It is {{x}}.")
    assert unclosed.content == "It is {x}."
