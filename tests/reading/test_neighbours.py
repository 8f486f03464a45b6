"""A call neither swallows the next one nor costs it."""

import pytest

from tests.reading.support import read
from tests.reading.test_tags_in_values import RAW_FORMATS
from tests.samples import CHANNEL_FORMATS, FORMATS, TOOLS, call, meant
from tests.support import calls_of, codes_of, load, written


def first_and_body(name):
    """A call that ends with its last value's closer, and a call from its name on."""
    first, second = (written(name, "dim", {"room": room}) for room in ("hall", "den"))
    marks = load(name).tool_format.compiled
    closers = getattr(marks, "value_ends", None) or getattr(marks, "delimiters", ["</room>"])
    closer = max((one for one in closers if one in first), key=len)
    return first[: first.rindex(closer) + len(closer)], second[second.index("dim") :]


@pytest.mark.parametrize("name", ["gemma4", "functiongemma"])
@pytest.mark.parametrize("between", ["", "\n", ", "])
@pytest.mark.parametrize("tools", [TOOLS, None])
def test_two_gemma_calls_in_one_block(name, between, tools):
    first, body = first_and_body(name)
    message = read(name, f"{first}}}{between}call:{body}", tools=tools)
    assert calls_of(message) == [("dim", {"room": "hall"}), ("dim", {"room": "den"})]
    assert codes_of(message) == ["repaired"]


@pytest.mark.parametrize("name", ["glm47", "glm45", "xing4_0", "hy_v3", "k2_horizon"])
def test_two_calls_in_one_block_of_tags(name):
    message = read(name, "".join(first_and_body(name)))
    assert calls_of(message) == [("dim", {"room": "hall"}), ("dim", {"room": "den"})]
    assert codes_of(message) == ["repaired"]


@pytest.mark.parametrize("name", RAW_FORMATS)
@pytest.mark.parametrize("tools", [TOOLS, None])
def test_whatever_is_left_of_the_tags_between_two_calls_they_never_merge(name, tools):
    first, body = first_and_body(name)
    whole, second = (written(name, "dim", {"room": room}) for room in ("hall", "den"))
    closers, openers = whole.removeprefix(first), second.removesuffix(body)
    is_gemma = "gemma" in name
    for between in ("}call:" if is_gemma else "", closers, openers, closers + openers[:-2]):
        message = load(name).parse(first + between + body, tools=tools, thinking=False)
        rooms = [arguments["room"] for _, arguments in calls_of(message)]
        assert set(rooms) <= {"hall", "den"}, between


@pytest.mark.parametrize("name", ["pythonic", "lfm2", "olmo3"])
@pytest.mark.parametrize("between", [") ", ")", ", "])
def test_nor_do_two_python_calls(name, between):
    text = written(name, "dim", {"room": "hall"}).replace("'", '"')
    message = read(name, text.replace('")', f'"{between}dim(room="den")'))
    assert {arguments["room"] for _, arguments in calls_of(message)} <= {"hall", "den"}


@pytest.mark.parametrize("name", ["gemma4", "glm47"])
def test_a_word_after_a_closer_in_a_value_is_no_call(name):
    first, _ = first_and_body(name)
    room = f"a{first.partition('hall')[2]}}} dim it"
    assert calls_of(read(name, call(name, room))) == meant(room)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("between", ["", "\n", "\nSorry, `again`.\n"])
@pytest.mark.sweep(15)
def test_a_broken_call_that_is_closed_does_not_cost_the_next(name, between):
    damages = [
        ("40", "4 0 oops"),
        ("40", "[40"),
        ("40", "`40"),
        ("hall", 'ha"ll'),
        ("pct", "p\n<t"),
    ]
    if name in ("pythonic", "lfm2", "olmo3", "beam"):  # there it is a value that never ends
        damages.pop()
    for old, new in damages:
        broken = call(name, "hall").replace(old, new)
        text = broken + (between if name not in CHANNEL_FORMATS else "") + call(name)
        assert calls_of(read(name, text))[-1:] == meant(), text


def test_nor_does_it_within_a_section():
    both = load("deepseek_v3").write(
        {"tool_calls": [{"function": {"name": "dim", "arguments": a}} for _, a in meant() * 2]}
    )
    message = read("deepseek_v3", both.replace("40", "oops", 1))
    assert (calls_of(message), codes_of(message)[0]) == (meant(), "malformed_call")
