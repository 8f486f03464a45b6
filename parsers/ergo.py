"""Ergo, whose markers are control pieces. Feed it ids, so that their look-alikes stay text.

<ctrl1>Too bright.<ctrl2><ctrl3>{"name":"dim","arguments":{"pct":40}}<ctrl4>
"""

from callsift import Form, ReasoningParser
from callsift.grammars import JsonParser


class ErgoParser(JsonParser):
    name = "ergo"

    form = Form('<ctrl3>{"name":"$name","arguments":$arguments}<ctrl4>', compact=True)
    other_forms = (Form('<ctrl3>{"name": "$name", "arguments": $arguments}<ctrl4>'),)
    stop_tokens = "<ctrl100>"
    usual_reasoning = "callsift.parsers.ergo:ErgoReasoningParser"


class ErgoReasoningParser(ReasoningParser):
    name = "ergo"

    form = Form(reasoning="<ctrl1>$reasoning<ctrl2>")
    stop_tokens = "<ctrl100>"
