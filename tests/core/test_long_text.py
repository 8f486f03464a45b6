"""Long text is searched in windows, which must change nothing."""

import pytest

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
