"""Long text is searched in windows, which must change nothing."""

import pytest

from callsift import Message
from callsift._text.markers import WINDOW
from tests.support import load, tool, written

CALL = written("hermes", "dim", {"pct": 4})


@pytest.mark.parametrize("windows", [1, 3])
@pytest.mark.parametrize(("before", "calls"), [("\n", 1), ("\n<pre>\n", 0)])
def test_a_marker_or_a_quote_may_span_two_windows(windows, before, calls):
    parser, tools = load("hermes"), [tool("dim", pct="integer")]
    for size in range(WINDOW * windows - 30, WINDOW * windows + 30):
        text = "a" * size + before + CALL + "\n</pre>" + "b" * WINDOW * 2
        assert len(parser.parse(text, tools=tools).tool_calls) == calls


@pytest.mark.parametrize("lines", [10, 100, 3000])
@pytest.mark.parametrize(("opener", "calls"), [("", 1), ("```\n", 0)])
def test_a_quote_that_opened_long_before_a_call_still_counts(lines, opener, calls):
    text = f"See:\n{opener}" + "- `a`: one (1)\n" * lines + f"{CALL}\n```"
    stream = load("hermes").stream()
    events = [event for at in range(0, len(text), 3) for event in stream.feed(text[at : at + 3])]
    assert len(Message.from_events(events + stream.finish()).tool_calls) == calls
