"""Hermes 2 Pro and 3, Qwen2.5, QwQ and Qwen3.

<tool_call>
{"name": "dim", "arguments": {"room": "den", "pct": 40}}
</tool_call>
"""

from dataclasses import replace

import regex

from callsift import Form
from callsift.grammars import JsonParser

_OBJECT = '{"name": "$name", "arguments": $arguments}'


class HermesParser(JsonParser):
    name = "hermes"
    aliases = ("qwen3_json", "qwen", "ripple")

    form = Form(f"<tool_call>\n{_OBJECT}\n</tool_call>", between="\n", preamble="$content\n")
    call_start = "<tool_call>"
    call_end = "</tool_call>"
    stop_tokens = ("<|im_end|>", "<|endoftext|>")
    usual_tokens = ("<tool_call>", "</tool_call>", "<think>", "</think>")
    result_starts = ("<|im_start|>tool",)
    sibling_formats = (  # by name, so that they are imported only when a reply needs them
        "callsift.parsers.qwen:Qwen3CoderParser",
        "callsift.parsers.glm:Glm47Parser",
        "callsift.parsers.invoke:InvokeParser",
        "callsift.parsers.invoke:NamedCallParser",
    )

    name_keys = ("name",)
    argument_keys = ("arguments", "parameters")
    name_pattern = regex.compile(r"(?P<name>\S.*)")


class TrinityParser(HermesParser):
    name = "trinity"

    calls_in_reasoning = True


class LongCatParser(HermesParser):
    name = "longcat"

    form = replace(HermesParser.form, call=f"<longcat_tool_call>\n{_OBJECT}\n</longcat_tool_call>")
    stop_tokens = ()
    sibling_formats = ("callsift.parsers.glm:LongCatTags", *HermesParser.sibling_formats)
