"""A quoted call is text."""

from random import Random

import pytest

from callsift import CallEnd, CallStart, Content
from callsift.testing import check_output
from tests.meant import has_marker
from tests.reading.support import read
from tests.samples import FORMATS, TEXT_FORMATS, TOOLS, answer, call, meant
from tests.support import ROOT, calls_of, codes_of, load, written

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
    "fence in a sentence, with more": "Like so: ```xml title=a\n{}\n```\nDone.",
    "fence in a sentence, spaced": "Like so: ``` xml\n{}\n```\nDone.",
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
        assert (message.content, message.tool_calls) == (text, []), label
        assert set(codes_of(message)) == ({"quoted_call"} if has_marker(name) else set()), label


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


@pytest.mark.parametrize(
    ("text", "tools", "count"),
    [
        ("Never `{0}`.", TOOLS, 1),
        ("Never:\n```\n{0}\nor\n{0}\n```", TOOLS, 2),
        ("> Run {0}", TOOLS, 1),
        ("Never `{0}`.", TOOLS[1:], 0),
        ("Never `{0}`.", None, 0),
        ("<think>Never `{0}`.</think>No.", TOOLS, 0),
    ],
)
def test_a_quoted_call_to_a_declared_tool_is_reported(text, tools, count):
    message = read("hermes", text.format(call("hermes")), "qwen3", tools=tools)
    problems = [(problem.code, problem.text) for problem in message.problems]
    assert problems == [("quoted_call", call("hermes"))] * count


@pytest.mark.parametrize("name", ["qwen3_coder", "glm47", "deepseek_v32", "hermes"])
@pytest.mark.parametrize("room", ["```", "a\n```\n", "```py\na", "~~~~~~", '"', "</pre>"])
@pytest.mark.parametrize("before", ["The ``` is missing.", "```sh\nls", "a\n~~~~~~", '<pre>"'])
@pytest.mark.sweep(24)
def test_a_calls_own_marks_neither_close_a_quote_nor_open_one(name, room, before):
    first = written(name, "dim", {"room": room})
    message = read(name, f"{before}\n{first}\nAnd:\n{call(name)}\nDone.")
    assert calls_of(message) == [("dim", {"room": room}), *meant()]


@pytest.mark.parametrize("before", ["Press ` now.", "```sh\nls"])
def test_nor_do_those_of_a_call_with_a_slip(before):
    room = "Run `ls`:\n```\nls\n```\n"
    assert calls_of(read("hermes", f"{before}\n{call('hermes', room)}")) == meant(room)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("> Too bright.{0}", 1),
        ("> Too bright.{0}{0}\n", 2),
        ("So:\n\n    dim(1){0}", 1),
        ("| a | b |\n|-|-|\n| 1{0}", 1),
        ("1. Look\n\n    I will.{0}\nDone.", 1),
        ("It lacks <tool_call> tags.\n> Too bright.{0}", 1),
        ("> Too bright. {0}", 0),
        ("> Too bright.{0} Or so.", 0),
        ("> Too bright.{0}\n> Or so.", 0),
        ("So:\n\n    dim(1){0}\nDone.", 0),
        ("1. Like so:\n\n    {0}", 0),
        ("- >{0}", 0),
    ],
)
def test_a_call_that_is_glued_on_and_ends_the_turn_is_not_quoted_by_its_line(text, count):
    assert len(read("glm47", text.format(call("glm47"))).tool_calls) == count


def test_nor_is_it_made_if_the_turn_may_have_gone_on():
    message = read("glm47", text := f"> Run:{call('glm47')}", finish="length")
    assert (message.content, codes_of(message)) == (text, ["truncated_call"])


@pytest.mark.parametrize("joint", ["\n", ""])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("It is from the '90s.", "Then the users' files."),
        ("The last <td> is empty.", "It needs </td> too."),
        ('You said "dim it.', 'It is 5" wide, you said."'),
        ("It lacks a ``` there.", "So:\n```\nls\n```"),
        ("Use ```python for code.", "```\nls\n```"),
    ],
)
def test_no_inline_mark_reaches_a_call_that_stands_apart(before, after, joint):
    text = f"{before}{joint}{call('hermes')}\n{after}"
    message = read("hermes", text)
    assert (message.content, calls_of(message)) == (f"{before}\n{after}", meant())
    assert CallEnd in map(type, load("hermes").stream().feed(text))


@pytest.mark.parametrize("seed", range(4))
def test_how_marks_are_cut_into_tokens_never_matters(seed):
    marks = (
        "'",
        '"',
        "`",
        "```",
        "“",
        "”",
        "<td>",
        "</td>",
        "<pre",
        ">",
        "|",
        "- ",
        "> ",
        ":",
        "{",
    )
    words = ("Now", "typescript", "s", "the user", "90", ".", " ", " ", "    ", "\n", "\n\n")
    random, parser = Random(seed), load("glm47")
    for _ in range(150):
        pieces = random.choices([*marks, *words, *words], k=14)
        pieces.insert(random.randrange(4, 14), call("glm47"))
        check_output(parser, pieces, tools=TOOLS)


def test_a_mention_of_a_fence_does_not_turn_the_next_one_inside_out():
    text = f"It lacks a ``` there.\n```\n{call('hermes')}\n```\nThat is the form."
    assert not read("hermes", text).tool_calls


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
    message = read(
        names[0], f"{style.compiled.starts[0]}Hm.{style.compiled.ends[0]}{text}", names[1]
    )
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
