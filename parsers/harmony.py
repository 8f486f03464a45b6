"""gpt-oss, and Beam, which takes its framing. The prompt ends inside the first header.

<|channel|>analysis<|message|>Too bright.<|end|>
<|start|>assistant<|channel|>commentary to=functions.dim <|constrain|>json<|message|>{"pct": 40}
"""

import regex

from callsift import ReasoningParser
from callsift.grammars import ChannelParser, HeaderParser
from callsift.parsers.invoke import InvokeParser

_MESSAGE_END = ("<|end|>", "<|call|>", "<|return|>")


class _JsonBody(HeaderParser):
    call_end = _MESSAGE_END
    closer_optional = True  # it is also the stop token


class _BeamBody(InvokeParser):
    call_start = ()
    call_end = _MESSAGE_END
    key_start = "<rfl:parameter "
    value_end = "</rfl:parameter>"
    newline_padding = True


class HarmonyParser(ChannelParser):
    name = "openai"
    aliases = ("gpt-oss",)

    header_start = ("<|start|>", "<|channel|>")
    header_lead = "to="
    message_start = "<|message|>"
    message_end = _MESSAGE_END
    body = _JsonBody

    header_field = regex.compile(
        r"<\|channel\|> *(?P<channel>analysis|commentary|final)?|to=(?P<recipient>[^\s<{]+)"
        r"|<\|start\|>|<\|constrain\|>|<\|message\|>|assistant|(?:json|code|xml)\b"
    )
    reasoning_routes = ("analysis",)
    plain_recipients = ("assistant", "user", "all")
    tool_prefix = "functions."


class BeamParser(HarmonyParser):
    name = "beam"

    body = _BeamBody
    tool_prefix = ()


class HarmonyReasoningParser(ReasoningParser):
    name = "openai_gptoss"
    aliases = ("gpt-oss",)

    framing = HarmonyParser


class BeamReasoningParser(ReasoningParser):
    name = "beam"

    framing = BeamParser
