"""A draft is a draft even if nobody has named the reasoning."""

import pytest

import callsift
from callsift import CallEnd, CallStart, Content, Limits
from callsift.registry._discovery import catalog
from tests.reading.support import read
from tests.samples import TEXT_FORMATS, TOOLS, call, meant
from tests.support import calls_of, codes_of, load

DRAFT, REAL = call("hermes", "hall"), call("hermes")
WITHOUT_A_STYLE = [name for name in TEXT_FORMATS if not load(name).reasoning_style]
CLOSERS = ["</think>", "</seed:think>", "[/THINK]", "◁/think▷", "<|END_THINKING|>", "</mm:think>"]


def thinking_about(name):
    return f"Perhaps\n{call(name, 'hall')}\nNo, too risky.\n"


@pytest.mark.parametrize("name", WITHOUT_A_STYLE)
@pytest.mark.sweep(12)
def test_a_block_stays_in_the_content_and_so_do_its_calls(name):
    block = f"<think>{thinking_about(name)}</think>"
    message = read(name, f"{block}\n{call(name)}")
    assert (message.content, calls_of(message), message.problems) == (block, meant(), [])


@pytest.mark.parametrize(
    "name", [name for name in WITHOUT_A_STYLE if name in callsift.available_reasoning()]
)
def test_so_does_one_in_the_familys_own_style(name):
    style = catalog().find("reasoning", name)()
    if style.compiled.starts[0][0].isalnum():
        pytest.skip("its markers are sentences")
    block = style.compiled.starts[0] + thinking_about(name) + style.compiled.ends[0]
    assert calls_of(load(name).parse(f"{block}\n{call(name)}", tools=TOOLS)) == meant()


@pytest.mark.parametrize("start", [{"thinking": True}, {"prompt_tail": "<think>\n"}], ids=str)
@pytest.mark.parametrize("thought", [thinking_about("hermes"), f"{DRAFT} No."])
def test_and_one_that_the_prompt_has_opened(start, thought):
    message = read("hermes", f"{thought}</think>{REAL}", **start)
    assert (message.content, calls_of(message)) == (f"{thought}</think>", meant())


@pytest.mark.parametrize("name", WITHOUT_A_STYLE)
@pytest.mark.sweep(12)
def test_under_any_a_lone_closer_shows_the_calls_before_it_to_be_drafts(name):
    text = f"{thinking_about(name)}</think>\n\nI will not."
    assert not read("any", text).tool_calls


@pytest.mark.parametrize("closer", CLOSERS)
@pytest.mark.parametrize("after", ["I will not.", "\n\nI will not.", " I will not.", ""])
def test_whatever_the_style_and_the_text_stays_where_it_was(closer, after):
    text = f"{thinking_about('hermes')}{closer}{after}"
    message = read("any", text)
    assert (message.content, message.tool_calls, message.problems) == (text, [], [])


@pytest.mark.parametrize(
    ("text", "rooms"),
    [
        (f"Perhaps {DRAFT} No. </think> I will not.", []),
        (f"Perhaps {DRAFT}</think>I will not.", []),
        (f"Perhaps {DRAFT}\n</think>\n{REAL}", ["den"]),
        (f"Perhaps {DRAFT} No, rather {REAL}\n</think>\n", ["den"]),
        (f"Perhaps {DRAFT} {DRAFT} No.</think>{REAL} Done.", ["den"]),
        (f'Perhaps {DRAFT} He said "no.</think>I will not.', []),
        (f"Perhaps {DRAFT} Or:\n```py\nx = 1\n</think>I will not.", []),
        (f"Perhaps {DRAFT} Or {DRAFT[:-25]}</think>I will not.", []),
        (f"Perhaps {DRAFT}<tool_response>ok</tool_response> Good.</think>{REAL}", ["den"]),
        (f"So. <b>A</b><think>Perhaps {DRAFT} No.</think> I will not.", []),
        (f"<think>Hm.</think>So.<think>Perhaps {DRAFT} No.</think> I will not.", []),
        # Look-alikes, in which the call was meant.
        (f"On it.{REAL} Done.", ["den"]),
        (f"On it.{REAL} The tag </think> ends the block.", ["den"]),
        (f"On it.{REAL} The tag is `</think>` there.", ["den"]),
        (f"On it.{REAL} It ends in </think>", ["den"]),
        (f'On it.{REAL} It has "a</think>b" in it.', ["den"]),
        (f"On it.{REAL} So:\n```\n</think>\n```\nThat is all.", ["den"]),
        (f"On it.{REAL}<think>Was that right?</think>Yes.", ["den"]),
        (f"Hm.</think>On it.{REAL} Then</think>again.", ["den"]),
        (f"On it.{call('hermes', 'a</think>b')} Done.", ["a</think>b"]),
    ],
    ids=lambda value: "",
)
def test_which_calls_are_made(text, rooms):
    assert [arguments["room"] for _, arguments in calls_of(read("any", text))] == rooms


@pytest.mark.parametrize("start", [{"thinking": False}, {"prompt_tail": "assistant\n"}], ids=str)
def test_the_prompt_or_the_switch_settles_it(start):
    assert calls_of(read("any", f"On it.{REAL} So</think>on.", **start)) == meant()


@pytest.mark.parametrize(
    ("name", "text", "calls", "codes"),
    [
        ("any", f"Perhaps {DRAFT} No, let me think some", [], ["truncated_call"]),
        ("any", f"Perhaps {DRAFT}", [], ["truncated_call"]),
        ("any", f"Hm.</think>On it.{REAL}{DRAFT[:-20]}", meant(), ["truncated_call"]),
        ("any", f"{REAL} And now some", meant(), []),
        ("hermes", f"<think>Perhaps {DRAFT}", [], []),
    ],
)
def test_at_the_token_limit(name, text, calls, codes):
    message = read(name, text, finish="length")
    assert (calls_of(message), codes_of(message)) == (calls, codes)


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "glm47"])
def test_a_draft_that_runs_over_the_closer_does_not_cost_the_real_call(name):
    block = f"<think>Perhaps {call(name, 'hall').partition('hall')[0]}ha</think>"
    message = read(name, block + call(name))
    assert (message.content, calls_of(message)) == (block, meant())


@pytest.mark.parametrize("whole_calls", [False, True])
def test_only_a_call_after_prose_waits(whole_calls):
    def kinds(text):
        stream = load("any").stream(tools=TOOLS, whole_calls=whole_calls)
        return {type(event) for char in text for event in stream.feed(char)}, stream

    assert CallEnd in kinds(REAL)[0]
    assert CallEnd in kinds(f"Hm.</think>On it.{REAL}")[0]
    early, stream = kinds(f"On it.{REAL}")
    assert (early, stream.settled) == ({Content}, False)
    assert stream.partial_arguments(0) == {"room": "den", "pct": 40}
    assert CallStart in map(type, stream.finish())


def test_what_waits_is_bounded():
    parser, text = callsift.load("any", limits=Limits(call_size=300)), f"So.{REAL}{' x' * 200}"
    stream = parser.stream(tools=TOOLS)
    message = callsift.Message.from_events(event for char in text for event in stream.feed(char))
    assert (message.content, codes_of(message)) == (text, ["limit_exceeded"])
