"""A draft loses to a later call."""

import pytest

from tests.reading.support import read
from tests.samples import TEXT_FORMATS, TOOLS, call, meant
from tests.support import calls_of, codes_of, load

BY_DESIGN = ["apertus", "trinity"]


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize("between", ["", "\n\nOn it.\n"])
@pytest.mark.sweep(3)
def test_a_draft_cut_anywhere_stays_reasoning(name, between):
    parser, draft = load(name, "qwen3"), call(name, "hall")
    ends = len(draft) + 1 if name not in BY_DESIGN else draft.index("40")
    for size in range(1, ends):
        for thought in (f"Maybe {draft[:size]}", f"Maybe\n{draft[:size]}\nNo, wait."):
            text = f"<think>{thought}</think>{between}{call(name)}"
            message = parser.parse(text, tools=TOOLS, prompt="")
            assert (message.reasoning, calls_of(message)) == (thought.rstrip("\n"), meant()), text


@pytest.mark.parametrize("name", BY_DESIGN)
def test_some_families_call_from_reasoning(name):
    message = read(name, f"<think>Hm.{call(name, 'hall')}</think>{call(name)}", "qwen3")
    assert calls_of(message) == meant("hall") + meant()


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "glm47", "gemma4", "lfm2"])
def test_a_call_that_ends_the_reasoning_is_real_whatever_its_value_mentions(name):
    message = read(name, f"<think>Hm.{call(name, 'a</think>b')}</think>", "qwen3")
    assert (message.reasoning, calls_of(message)) == ("Hm.", meant("a</think>b"))


@pytest.mark.parametrize("finish", ["stop", "length"])
def test_a_draft_loses_to_a_later_call_that_is_cut_off(finish):
    draft = call("hermes", "hall")
    message = read("hermes", f"<think>{draft}</think>{draft[:-20]}", "qwen3", finish=finish)
    assert (message.reasoning, message.tool_calls) == (draft, [])


def test_a_stray_closer_is_no_thought_after_a_call_but_a_bracket_is():
    message = read("hermes", f"<think>{call('hermes')}</tool_call></think>", "qwen3")
    assert (calls_of(message), codes_of(message)) == (meant(), ["stray_marker"])
    assert not read("hermes", f"<think>[Maybe {call('hermes')}]</think>", "qwen3").tool_calls


@pytest.mark.parametrize("name", ["gemma4", "glm47"])
def test_a_call_without_its_opener_abandons_a_draft_too(name):
    draft = call(name, "hall").partition("ll<")[0]
    body = call(name).partition("tool_call>")[2]
    message = read(name, f"<think>{draft}</think>{body}", "qwen3")
    assert (message.reasoning, calls_of(message)) == (draft, meant())
