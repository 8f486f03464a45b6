"""Ergo, whose markers are control pieces. Feed it ids, so that their look-alikes stay text.

<ctrl1>Too bright.<ctrl2><ctrl3>{"name": "dim", "arguments": {"pct": 40}}<ctrl4>
"""

from callsift import ReasoningParser
from callsift.grammars import JsonParser


class ErgoParser(JsonParser):
    name = "ergo"

    call_start = "<ctrl3>"
    call_end = "<ctrl4>"
    stop_tokens = "<ctrl100>"


class ErgoReasoningParser(ReasoningParser):
    name = "ergo"

    start = "<ctrl1>"
    end = "<ctrl2>"
    stop_tokens = "<ctrl100>"
