"""Where the tags in a value allow several readings, each cost decides some text."""

import pytest

from callsift.grammars._values import readings
from tests.support import calls_of, codes_of, load, tool

WRITE = tool("f", a="string", b="string", c="string")
WRITE["function"]["parameters"]["required"] = ["a", "b"]

BLOCK, END_BLOCK = "<tool_call>\n", "</tool_call>"
CALL, END_CALL = "<function=f>\n", "</function>\n"
A, B, C, UNKNOWN = (f"<parameter={key}>\n" for key in "abcx")
NAMELESS, END = "<parameter>", "\n</parameter>\n"

# Each text stands between the start of a value, `1`, and the closers of the call and its block.
DECIDED_BY = {
    "_UNMATCHED": (END + END, {"a": "1"}),
    "_REPAIR": (END_BLOCK + B, None),
    "_STRAY": (END + END_BLOCK + END, {"a": "1\n</parameter>\n</tool_call>"}),
    "_GLUED_STRAY": (END + END + END, {"a": "1"}),
    "_OUT_OF_PLACE": ("</parameter>" + END, {"a": "1</parameter>"}),
    "_SWALLOWED_ARGUMENT": (END + UNKNOWN + C + "1" + END, {"a": "1", "x": "", "c": "1"}),
    "_ODD_KEY": (NAMELESS + END + A + END, None),
    "_LOOKS_REAL": (END + NAMELESS + END, None),
    "_LOOSE_PAIR": (NAMELESS + END + END_CALL + END + B + "1" + END, {"a": "1<parameter>"}),
    "_PROSE_AFTER_CALL": (END_CALL + " so ", None),
    "_MISSING_ARGUMENT": (END + BLOCK + B + END, None),
    "_UNCLEAN": ("1", {"a": "11"}),
    "_UNFINISHED": ("1", {"a": "11"}),
    "_STOLEN_CLOSER": (CALL + A + END, None),
}


def read(middle):
    text = BLOCK + CALL + A + "1" + middle + END_CALL + END_BLOCK
    message = load("qwen3_coder").parse(text, tools=[WRITE])
    return calls_of(message), codes_of(message)


@pytest.mark.parametrize("cost", DECIDED_BY)
def test_a_cost_decides_its_text(cost, monkeypatch):
    middle, arguments = DECIDED_BY[cost]
    calls, codes = read(middle)
    assert calls == ([("f", arguments)] if arguments else [])
    monkeypatch.setattr(readings, cost, 0)
    monkeypatch.setattr(readings, "_cost_of", readings._cost_of.__wrapped__)
    assert read(middle) != (calls, codes)


def test_every_cost_has_a_text():
    numbers = {name for name, value in vars(readings).items() if type(value) is int}
    assert {name for name in numbers if not name.startswith("_MOST")} == DECIDED_BY.keys()
