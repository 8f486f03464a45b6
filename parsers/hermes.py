"""Hermes 2 Pro and 3, Qwen2.5, QwQ and Qwen3.

<tool_call>
{"name": "dim", "arguments": {"room": "den", "pct": 40}}
</tool_call>
"""

import regex

from callsift.grammars import JsonParser
from callsift.parsers.glm import Glm47Parser
from callsift.parsers.invoke import InvokeParser
from callsift.parsers.qwen import Qwen3CoderParser


class HermesParser(JsonParser):
    name = "hermes"
    aliases = ("qwen3_json", "qwen", "ripple")

    call_start = "<tool_call>"
    call_end = "</tool_call>"
    stop_tokens = ("<|im_end|>", "<|endoftext|>")
    sibling_formats = (Qwen3CoderParser, Glm47Parser, InvokeParser)

    name_keys = ("name",)
    argument_keys = ("arguments", "parameters")
    name_pattern = regex.compile(r"(?P<name>\S.*)")


class TrinityParser(HermesParser):
    name = "trinity"

    calls_in_reasoning = True


class LongCatParser(HermesParser):
    name = "longcat"

    call_start = "<longcat_tool_call>"
    call_end = "</longcat_tool_call>"
    stop_tokens = ()
