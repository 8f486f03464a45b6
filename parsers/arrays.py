"""Phi-4-mini, xLAM, Nemotron Nano v2 and MiniMax M1: a JSON array, or objects, after an opener.

functools[{"name": "dim", "arguments": {"pct": 40}}]
"""

from callsift import Form
from callsift.grammars import JsonParser

_OBJECT = '{"name": "$name", "arguments": $arguments}'


class Phi4MiniParser(JsonParser):
    name = "phi4_mini_json"

    form = Form(_OBJECT, section="functools[$calls]", between=", ", preamble="$content\n")
    opener_is_a_word = True
    stop_tokens = "<|end|>"
    result_starts = ("<|tool|>", "<|tool_response|>")


class XlamParser(JsonParser):
    name = "xlam"

    form = Form(_OBJECT, section="[$calls]", between=", ", preamble="$content\n")
    call_start = ("[TOOL_CALLS]", "<tool_call>")
    call_end = "</tool_call>"
    writes_fences = True
    closer_optional = True
    opener_is_a_word = True
    stop_tokens = "<|im_end|>"
    result_starts = ("<|im_start|>tool",)


class NemotronNanoParser(JsonParser):
    name = "nemotron_json"

    form = Form(_OBJECT, section="<TOOLCALL>[$calls]</TOOLCALL>", between=", ")
    stop_tokens = "<SPECIAL_12>"
    result_starts = ("<TOOL_RESPONSE>",)
    turn_tokens = ("<SPECIAL_10>", "<SPECIAL_11>")


class MiniMaxM1Parser(JsonParser):
    name = "minimax_m1"

    form = Form(_OBJECT, section="<tool_calls>\n$calls\n</tool_calls>", between="\n")
    stop_tokens = "<end_of_sentence>"
    result_starts = ("<beginning_of_sentence>tool",)
