"""GigaChat 3 and 3.1, with one JSON object, and 3.5 and 4, with DeepSeek's tags under another name.

<|function_call|>{"name": "dim", "arguments": {"pct": 40}}
"""

from callsift import Form
from callsift.grammars import JsonParser
from callsift.parsers.deepseek import DeepSeekV4Parser, dsml_form
from callsift.parsers.think import PROMPTED_THINKING, ThinkParser

_STOP_TOKENS = ("<|message_sep|>", "</s>")
_NEW_MESSAGE = "<|message_sep|>\n\nfunction call<|role_sep|>"
_RESULTS = ("<|message_sep|>\n\nfunction result<|role_sep|>",)
_OBJECT = '{"name": "$name", "arguments": $arguments}'


class GigaChat3Parser(JsonParser):
    name = "gigachat3"

    form = Form(f"<|function_call|>{_OBJECT}")
    other_forms = (Form(f"{_NEW_MESSAGE}\n{_OBJECT}"),)
    call_start = (_NEW_MESSAGE, "function call<|role_sep|>")
    stop_tokens = _STOP_TOKENS
    result_starts = _RESULTS


class GigaChat35Parser(DeepSeekV4Parser):
    name = "gigachat35"
    aliases = ("gigachat4",)

    form = dsml_form("｜GCML｜", "tool_calls")
    stop_tokens = _STOP_TOKENS
    result_starts = _RESULTS


class GigaChat4ReasoningParser(ThinkParser):
    name = "gigachat4"

    form = PROMPTED_THINKING
    stop_tokens = _STOP_TOKENS
