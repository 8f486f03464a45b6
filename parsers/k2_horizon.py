"""K2 Horizon: GLM's tags with a prefix, in a section, and optionally with types.

<ifm|tool_calls><ifm|tool_call>dim
<ifm|arg_key>pct</ifm|arg_key><ifm|arg_type>integer</ifm|arg_type><ifm|arg_value>40</ifm|arg_value>
</ifm|tool_call></ifm|tool_calls>
"""

import regex

from callsift import ReasoningParser
from callsift.parsers.glm import Glm45Parser

_EFFORTS = ("think", "think_fast", "think_faster")


class K2HorizonParser(Glm45Parser):
    name = "k2_horizon"

    section_start = "<ifm|tool_calls>"
    section_end = "</ifm|tool_calls>"
    call_start = "<ifm|tool_call>"
    call_end = "</ifm|tool_call>"
    key_start = "<ifm|arg_key>"
    key_closer = "</ifm|arg_key>"
    key_end = "<ifm|arg_value>"
    value_end = "</ifm|arg_value>"
    accepts_objects = True
    stop_tokens = "<|ifm|im_end|>"

    key_pattern = regex.compile(
        r"\s*+(?P<key>[^\n]*\S)\s*+</ifm\|arg_key>\s*"
        r"(?:<ifm\|arg_type>(?:(?P<text>string)|[ -;=-~]*)</ifm\|arg_type>\s*)?"
    )


class K2HorizonReasoningParser(ReasoningParser):
    name = "k2_horizon"

    start = tuple(f"<ifm|{effort}>" for effort in _EFFORTS)
    end = tuple(f"</ifm|{effort}>" for effort in _EFFORTS)
    starts_inside = "by_default"
