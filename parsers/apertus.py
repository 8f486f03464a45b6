"""Apertus, whose call has its name as the only key.

<|tools_prefix|>[{"dim": {"pct": 40}}, {"ping": {}}]<|tools_suffix|>
"""

from callsift import ReasoningParser
from callsift.grammars import JsonParser


class ApertusParser(JsonParser):
    name = "apertus"
    aliases = ("apertus2509",)

    call_start = "<|tools_prefix|>"
    call_end = "<|tools_suffix|>"
    name_keys = ()
    calls_in_reasoning = True
    stop_tokens = "<|assistant_end|>"


class ApertusReasoningParser(ReasoningParser):
    name = "apertus2509"

    start = "<|inner_prefix|>"
    end = "<|inner_suffix|>"
    opens = "anywhere"
