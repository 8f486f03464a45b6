"""K2 Horizon: GLM's tags with a prefix, in a section, and optionally with types.

<ifm|tool_calls><ifm|tool_call>dim
<ifm|arg_key>pct</ifm|arg_key><ifm|arg_type>integer</ifm|arg_type><ifm|arg_value>40</ifm|arg_value>
</ifm|tool_call></ifm|tool_calls>
"""

import regex

from callsift import Form, ReasoningParser
from callsift.parsers.glm import Glm45Parser

_LOWER_EFFORTS = ("think_fast", "think_faster")


class K2HorizonParser(Glm45Parser):
    name = "k2_horizon"

    form = Form(
        "<ifm|tool_call>$name\n$arguments</ifm|tool_call>",
        section="<ifm|tool_calls>\n$calls\n</ifm|tool_calls>",
        between="\n",
        argument="<ifm|arg_key>$key</ifm|arg_key>\n<ifm|arg_value>$value</ifm|arg_value>\n",
    )
    accepts_objects = True
    stop_tokens = "<|ifm|im_end|>"
    usual_reasoning = "callsift.parsers.k2_horizon:K2HorizonReasoningParser"

    key_pattern = regex.compile(
        r"\s*+(?P<key>[^\n]*\S)\s*+</ifm\|arg_key>\s*"
        r"(?:<ifm\|arg_type>(?:(?P<text>string)|[ -;=-~]*)</ifm\|arg_type>\s*)?"
    )


class K2HorizonReasoningParser(ReasoningParser):
    name = "k2_horizon"

    form = Form(reasoning="<ifm|think>\n$reasoning</ifm|think>")
    start = tuple(f"<ifm|{effort}>" for effort in _LOWER_EFFORTS)
    end = tuple(f"</ifm|{effort}>" for effort in _LOWER_EFFORTS)
    starts_inside = "by_default"
