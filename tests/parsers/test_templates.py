"""Round trips through the official chat templates."""

import random

import pytest

import callsift
from callsift.testing import check_output
from tests.conversations import ORACLES, Oracle
from tests.support import calls_of, random_chunks, templates_folder


@pytest.mark.parametrize("template", ORACLES)
@pytest.mark.sweep(1)
def test_generated_turns_come_back(template):
    oracle = Oracle(templates_folder(), template)
    for seed in range(150):
        chooser = random.Random(seed)
        case = oracle.case(chooser, seed)
        chunks = random_chunks(case["text"], chooser)
        message = check_output(
            oracle.parser, chunks, tools=case["tools"], prompt_tail=case["prompt_tail"]
        )
        assert {
            "content": message.content,
            "reasoning": message.reasoning,
            "tool_calls": [{"name": name, "arguments": given} for name, given in calls_of(message)],
            "problems": message.problems,
        } == case["expected"], case["text"]


def detect(template):
    return callsift.detect((templates_folder() / f"{template}.jinja").read_text(encoding="utf-8"))


@pytest.mark.parametrize("template", ORACLES)
@pytest.mark.sweep(2)
def test_detection_picks_the_familys_own_parsers(template):
    found = detect(template)
    assert (found.parser, found.reasoning) == ORACLES[template]


@pytest.mark.parametrize(
    "template", ["granite3_3", "olmo3_think", "phi4_mini", "llama3_2_pythonic.vllm"]
)
def test_detection_does_not_guess(template):
    assert detect(template).parser is None
