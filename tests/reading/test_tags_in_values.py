"""A value may hold the format's own tags."""

import pytest

from callsift import CallArguments
from callsift.grammars import ElementParser, GemmaParser, TagParser
from tests.reading.real_files import FILE_FORMATS, check_files, own_files
from tests.reading.support import read
from tests.samples import FORMATS, TEXT_FORMATS, TOOLS, call, meant
from tests.support import calls_of, codes_of, load, written

RAW_FORMATS = [
    name
    for name in FORMATS
    if isinstance(load(name)._layout.tool, TagParser | GemmaParser | ElementParser)
]


@pytest.mark.parametrize("name", [*RAW_FORMATS, "muse"])
def test_a_file_may_show_calls(name):
    one, two = call(name, "hall"), call(name, "attic")
    for file in (one, f"Do:\n{one}\nNever:\n{two}\nEnd.", f"{one}\n{two}", call(name, one) + "."):
        message = read(name, call(name, file) + "\n" + call(name))
        assert (calls_of(message), message.problems) == (meant(file) + meant(), [])


@pytest.mark.parametrize("name", RAW_FORMATS)
@pytest.mark.parametrize("finish", ["stop", "length"])
@pytest.mark.sweep(3)
def test_a_file_that_is_cut_off_runs_neither_itself_nor_its_contents(name, finish):
    file = f"Do:\n{call(name, 'hall')}\nNever:\n{call(name, 'attic')}\nEnd."
    text = call(name, file)
    for size in range(text.index("Do:"), text.index("End.") + 4):
        message = load(name).parse(text[:size], tools=TOOLS, finish_reason=finish, thinking=False)
        assert (message.tool_calls, bool(message.problems)) == ([], True), text[:size]


@pytest.mark.parametrize("name", RAW_FORMATS)
def test_a_call_that_was_given_up_does_not_merge_with_the_next(name):
    message = read(name, call(name, "hall").partition("hall")[0] + "ha\nNo.\n" + call(name))
    assert (message.tool_calls, bool(message.problems)) == ([], True)


@pytest.mark.parametrize("name", ["qwen3_coder", "glm47", "deepseek_v32", "minimax_m2"])
def test_a_file_may_show_the_end_of_a_call_however_far_from_its_own(name):
    ending = call(name).partition("40")[2]
    file = f"It ends{ending}\n{'words ' * 400}\n{call(name, 'hall')}\nEnd."
    message = read(name, call(name, file))
    assert (calls_of(message), codes_of(message)) == (meant(file), ["repaired"])


@pytest.mark.parametrize(
    "file",
    [
        '<c>\n<parameter name="pct">1</parameter>\n<parameter name="b">2</parameter>\n</c>',
        '<parameter name="room">1</parameter>',
        "<params>\n<parameter>1</parameter>\n</params>\n",
        '<invoke name="x">\n<parameter name="a" type="b">1</parameter>\n</invoke>\n',
    ],
)
def test_plain_xml(file):
    message = read("minimax_m2", call("minimax_m2", file))
    assert (calls_of(message), message.problems) == (meant(file), [])


def test_unknown_keys_stay_arguments():
    text = call("glm47").replace(
        "</tool_call>", "<arg_key>{}</arg_key><arg_value>1</arg_value>" * 3
    )
    message = read("glm47", text.format(*"abc") + "</tool_call>")
    assert calls_of(message) == [("dim", {"room": "den", "pct": 40, "a": 1, "b": 1, "c": 1})]


def test_text_between_two_arguments_does_not_merge_them():
    message = read("qwen3_coder", call("qwen3_coder").replace("</parameter>", "</parameter> so", 1))
    assert (message.tool_calls, codes_of(message)) == ([], ["malformed_call"])


@pytest.mark.parametrize("name", [name for name in TEXT_FORMATS if name not in RAW_FORMATS])
def test_calls_in_the_remains_of_a_broken_call_are_its_data(name):
    example = call(name, "hall").replace("'", '"')
    broken = call(name, "HOLE").replace("'", '"').replace("HOLE", f"Do: {example} Not: {example}.")
    message = read(name, f"{broken}\n{call(name)}")
    assert (message.content, calls_of(message)) == (broken, meant())


@pytest.mark.parametrize("name", FILE_FORMATS)
def test_a_value_streams_on_once_its_tags_can_only_be_data(name):
    before, _, after = call(name).partition("den")
    stream = load(name).stream(tools=TOOLS)
    stream.feed(f"{before}a{after.lstrip().partition('>')[0]}> is the closer. {'x ' * 600}")
    assert stream.feed("more") == [CallArguments(0, "more")]


def test_real_files_pass_through():
    check_files(own_files())


@pytest.mark.parametrize("name", FILE_FORMATS)
@pytest.mark.parametrize("ending", ["", "<tool_call> <|tool_call> </parameter> x"])
def test_many_long_calls_with_prose_between_them(name, ending):
    file = "x = 1\n" * 1000 + ending
    message = load(name).parse(f"{call(name, file)}\nAnd the next.\n" * 60, tools=TOOLS)
    assert (calls_of(message), message.problems) == (meant(file) * 60, [])


def test_many_unknown_keys_before_a_long_value():
    arguments = {f"k{n}": "x" for n in range(50)} | {"room": "x" * 100_000}
    message = load("glm47").parse(written("glm47", "dim", arguments), tools=TOOLS)
    assert calls_of(message) == [("dim", arguments)]


@pytest.mark.parametrize("name", ["qwen3_coder", "glm47", "deepseek_v32", "minimax_m2"])
@pytest.mark.parametrize("tools", [TOOLS, None])
def test_damage_between_two_arguments_never_merges_them_silently(name, tools):
    tool, text = load(name)._layout.tool, call(name)
    closer = next(end for end in sorted(tool.compiled.value_ends) if end in text)
    unclosed = read(name, text.replace(closer, "", 1), tools=tools)
    assert ([*calls_of(unclosed)[0][1]], codes_of(unclosed)) == (["room", "pct"], ["repaired"])
    garbled = read(name, text.replace("pct", "p\n<ct"), tools=tools)
    assert (garbled.tool_calls, codes_of(garbled)) == ([], ["malformed_call"])


def test_a_closer_of_another_formats_call_does_not_end_a_file():
    text = call("glm47", f"Do: {call('hermes')}").partition("</arg_value>")[0]
    assert not read("glm47", text).tool_calls


def test_many_calls_that_each_lack_their_closer():
    message = load("glm47").parse(call("glm47").removesuffix("</tool_call>") * 200, tools=TOOLS)
    assert (calls_of(message), set(codes_of(message))) == (meant() * 200, {"repaired"})
