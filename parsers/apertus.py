"""Apertus, whose call has its name as the only key.

<|tools_prefix|>[{"dim": {"pct": 40}}, {"ping": {}}]<|tools_suffix|>
"""

from callsift import Form, ReasoningParser
from callsift.grammars import JsonParser


class ApertusParser(JsonParser):
    name = "apertus"
    aliases = ("apertus2509",)

    form = Form(
        '{"$name": $arguments}', section="<|tools_prefix|>[$calls]<|tools_suffix|>", between=", "
    )
    calls_in_reasoning = True
    stop_tokens = "<|assistant_end|>"
    usual_reasoning = "callsift.parsers.apertus:ApertusReasoningParser"


class ApertusReasoningParser(ReasoningParser):
    name = "apertus2509"

    form = Form(reasoning="<|inner_prefix|>$reasoning<|inner_suffix|>")
    opens = "anywhere"
