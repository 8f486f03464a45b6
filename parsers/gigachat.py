"""GigaChat 3 and 3.1, with one JSON object, and 3.5 and 4, with DeepSeek's tags under another name.

<|function_call|>{"name": "dim", "arguments": {"pct": 40}}
"""

from callsift.grammars import JsonParser
from callsift.parsers.deepseek import DeepSeekV4Parser
from callsift.parsers.think import ThinkParser

_STOP_TOKENS = ("<|message_sep|>", "</s>")


class GigaChat3Parser(JsonParser):
    name = "gigachat3"

    call_start = (
        "<|function_call|>",
        "<|message_sep|>\n\nfunction call<|role_sep|>",
        "function call<|role_sep|>",
    )
    stop_tokens = _STOP_TOKENS


class GigaChat35Parser(DeepSeekV4Parser):
    name = "gigachat35"
    aliases = ("gigachat4",)

    section_start = "<｜GCML｜tool_calls>"
    section_end = "</｜GCML｜tool_calls>"
    call_start = "<｜GCML｜invoke "
    call_end = "</｜GCML｜invoke>"
    key_start = "<｜GCML｜parameter "
    value_end = "</｜GCML｜parameter>"
    stop_tokens = _STOP_TOKENS


class GigaChat4ReasoningParser(ThinkParser):
    name = "gigachat4"

    stop_tokens = _STOP_TOKENS
