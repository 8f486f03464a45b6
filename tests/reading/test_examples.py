"""A quoted call is text."""

import pytest

from callsift import CallStart, Content
from tests.reading.support import read
from tests.samples import FORMATS, TEXT_FORMATS, TOOLS, answer, call, meant
from tests.support import ROOT, calls_of, codes_of, load

QUOTES = {
    "inline": "It would send `{}` if asked.",
    "inline at the start": "`{}` is the form.",
    "double backticks": "It would send `` {} `` if asked.",
    "after a stray backtick": "The ` key is fine; so is `{}`.",
    "inline over two lines": "It would send `this\nand {} too` if asked.",
    "fence": "Do not run this:\n```\n{}\n```",
    "fence at the start": "```xml\n{}\n```\nThat is the form.",
    "tildes": "Do not run this:\n~~~\n{}\n~~~\nThanks.",
    "fence in a list": "1. Like so:\n\n   ````xml\n   {}\n   ````\n2. Done.",
    "fence in a sentence": "Like so: ```xml\n{}```\nDone.",
    "fence with a comment": "```\n# first\n{0}\n# second\n{0}\n```",
    "fence in a fence": "See:\n```markdown\n```sh\nls\n```\n{0}\n```xml\n{0}\n```\n{0}\n```\nBye.",
    "fence with backticks in it": '```\n{0}\nprint("```")\nuse ``` here\n{0}\n```',
    "fence that touches a word": "See:\n```\n{}\n```Done",
    "two fences": "```\n{0}\n```\n```\n{0}\n```",
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(8)
def test_a_quoted_call_is_text(name):
    for label, quote in QUOTES.items():
        text = quote.format(call(name))
        message = read(name, answer(name, text))
        assert (message.content, message.tool_calls, message.problems) == (text, [], []), label


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(5)
def test_an_unfinished_example_costs_neither_the_answer_nor_the_call_after_it(name):
    parser, example = load(name), call(name, "hall").replace("```", "")
    for size in range(1, len(example)):
        text = f"It starts:\n```\n{example[:size]}...\n```\nNow for real."
        whole = answer(name, text) + "\n" * (name in TEXT_FORMATS) + call(name)
        message = parser.parse(whole, tools=TOOLS, thinking=False)
        assert (message.content, calls_of(message)) == (text, meant()), whole


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize(
    "before", ["Run:\n```sh\nls", "Press ` then", "Run:\n```sh\nls\n```", "Use `ls`", '5" of rain']
)
@pytest.mark.sweep(20)
def test_a_call_outside_a_quote_or_in_one_that_never_closes_is_real(name, before):
    message = read(name, f"{before}\n{call(name, '``` `a` ```')}")
    assert (message.content, calls_of(message)) == (before, meant("``` `a` ```"))


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_fence_that_was_cut_off_might_have_closed(name):
    text = f"Never:\n```\n{call(name)}\n"
    message = read(name, text, finish="length")
    assert (message.content, message.tool_calls) == (text, [])
    assert codes_of(message) == ["truncated_call"]


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_reply_that_is_one_fence_of_calls_makes_them(name):
    message = read(name, f"\n```xml\n{call(name)}\n{call(name, 'hall')}\n```\n")
    assert (message.content, calls_of(message)) == (None, meant() + meant("hall"))
    assert codes_of(message) == ([] if name == "xlam" else ["repaired"])


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_our_own_manual_is_an_answer(name):
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text(encoding="utf-8")
        message = load(name).parse(text, thinking=False, tools=TOOLS)
        assert (message.content, message.tool_calls) == (text, []), page.name


@pytest.mark.parametrize("name", ["hermes", "llama3_json", "pythonic", "qwen3_coder"])
def test_ordinary_code_streams_at_once(name):
    stream = load(name).stream(tools=TOOLS)
    stream.feed("```python\nimport json")
    for line in ('; a = {"key": [b, c]}  # ok', "; `d` < 1"):
        assert "".join(event.text for event in stream.feed(line)) == line
    assert stream.feed("!") == [Content("!")]


@pytest.mark.parametrize(
    "text", ["See [ping()](a.md).", "[ping()](a.md)", "See [dim(room='den')](a.md)."]
)
def test_a_link_is_no_call(text):
    message = read("pythonic", text)
    assert (message.content, message.tool_calls, message.problems) == (text, [], [])


def test_a_call_in_reasoning_that_is_real_by_design_can_be_quoted():
    thought = f"Not `{call('trinity')}` but"
    message = read("trinity", f"<think>{thought}\n{call('trinity', 'hall')}</think>", "qwen3")
    assert (message.reasoning, calls_of(message)) == (thought, meant("hall"))


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "gemma4"])
def test_a_draft_on_a_quoted_line_stays_reasoning(name):
    thought = f"It says:\n> {call(name)}"
    message = read(name, f"<think>{thought}\n</think>", "qwen3")
    assert (message.reasoning, message.tool_calls) == (thought, [])


@pytest.mark.parametrize(
    "before",
    ['You said "dim"', "Use `dim`", "It's 5\" wide.", "> dim\n", "<code>a</code>", "| a |\n|-|\n"],
)
def test_a_call_with_no_quote_open_before_it_streams(before):
    events = load("hermes").stream(tools=TOOLS).feed(before + call("hermes").partition("pct")[0])
    assert CallStart in map(type, events)


@pytest.mark.parametrize("quote", ['"{}"', "<pre>{}</pre>", "> {}\n", "`{}`"])
def test_text_flows_again_once_the_quote_has_closed(quote):
    text = f"{quote.format(call('hermes'))} So"
    assert "".join(event.text for event in load("hermes").stream().feed(text)) == text


@pytest.mark.parametrize("opener", ['It says "', "It says “", "<pre>", "<!-- ", "| a | "])
def test_any_quote_that_was_cut_off_might_have_closed(opener):
    message = read("hermes", text := opener + call("hermes"), finish="length")
    assert (message.content, codes_of(message)) == (text, ["truncated_call"])


@pytest.mark.parametrize("prose", ["> dim", "| a |", 'So "dim', "<pre>", "A\n\n    b"])
def test_a_message_ends_though_a_quote_is_open(prose):
    text = f"<|channel|>analysis<|message|>{prose}<|end|>{call('openai')}"
    message = read("openai", text)
    assert (message.reasoning, calls_of(message)) == (prose, meant())


def test_a_message_ends_though_its_code_was_left_open():
    text = "<|channel|>analysis<|message|>```\nhm<|end|>"
    message = read("openai", text + "<|start|>assistant<|channel|>final<|message|>```\nok\n```")
    assert (message.reasoning, message.content) == ("```\nhm", "```\nok\n```")


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (("hermes", "qwen3"), '{"tag": "a</think>b", "call": "<tool_call>"}'),
        (("glm47", "qwen3"), f'["{call("glm47")}"]'),
        (("hermes", "qwen3"), 'It gives {"tag": "a</think>b"}.'),
        (("hermes", "qwen3"), "Split it:\n```\ntext.split(a</think>b)\n</think>\n```"),
        (("mistral", "mistral"), "a[THINK]b[/THINK]c"),
        (("gemma4", "gemma4"), "It is\n```\n<|channel>thought\nhm<channel|>\n```"),
        (("hunyuan_a13b", "hunyuan_a13b"), "It is\n```\n<answer>\n1\n</answer>\n```"),
    ],
)
def test_markers_in_an_answers_code_and_strings_are_text(names, text):
    style = load(*names)._layout.reasoning
    message = read(names[0], f"{style._starts[0]}Hm.{style._ends[0]}{text}", names[1])
    assert (message.reasoning, message.content, message.problems) == ("Hm.", text, [])


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_fence_after_a_call_is_not_the_whole_reply(name):
    example = f"\n```\n{call(name, 'hall')}\n```"
    message = read(name, call(name) + example)
    assert (message.content.lstrip(), calls_of(message)) == (example.lstrip(), meant())


def test_an_example_may_go_on_after_its_fence():
    start, _, end = call("qwen3_coder").partition("den")
    text = f"It begins:\n```\n{start}```\nand ends:{end}"
    message = read("qwen3_coder", text)
    assert (message.content, message.tool_calls) == (text, [])
