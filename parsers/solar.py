"""Solar Open: a token names each message's kind. The prompt ends inside the first header.

<|think|>Too bright.<|end|><|begin|>assistant<|tool_calls|>
<|tool_call:begin|>k3j9d0a1zq<|tool_call:name|>dim<|tool_call:args|>{"pct": 40}<|tool_call:end|>
"""

import os

import regex

from callsift import Form, ReasoningParser
from callsift.grammars import ChannelParser, HeaderParser

_NEXT_MESSAGE = "<|end|><|begin|>assistant"


class _SolarBody(HeaderParser):
    form = Form(
        "<|tool_call:begin|>$id<|tool_call:name|>$name<|tool_call:args|>$arguments<|tool_call:end|>"
    )

    def make_id(self, name: str, index: int, written: str | None) -> str:
        """The template tells the model that an id is ten small letters or digits."""
        return written or os.urandom(5).hex()


class SolarOpenParser(ChannelParser):
    name = "solar_open"

    form = Form(
        "$body",
        section="<|tool_calls|>$calls",
        reasoning="<|think|>$reasoning" + _NEXT_MESSAGE,
        preamble="<|content|>$content" + _NEXT_MESSAGE,
        answer="<|content|>$content",
    )
    call_start = "<|tool_call:begin|>"
    header_start = ("<|begin|>", "<|think|>", "<|content|>", "<|tool_calls|>", call_start)
    message_start = ("<|think|>", "<|content|>", "<|tool_response|>")
    message_end = ("<|end|>", "<|calls|>", "<|flush|>")
    body = _SolarBody

    header_field = regex.compile(
        r"<\|begin\|>(?P<author>tool)<\|tool_response\|>"
        r"|<\|(?P<channel>think|content)\|>|<\|begin\|>|assistant|<\|tool_calls\|>"
    )
    reasoning_routes = ("think",)


class SolarOpenReasoningParser(ReasoningParser):
    name = "solar_open"

    framing = SolarOpenParser
