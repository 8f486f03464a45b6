"""Phi-4-mini, xLAM, Nemotron Nano v2 and MiniMax M1: a JSON array, or objects, after an opener.

functools[{"name": "dim", "arguments": {"pct": 40}}]
"""

from callsift.grammars import JsonParser


class Phi4MiniParser(JsonParser):
    name = "phi4_mini_json"

    call_start = "functools"
    opener_is_a_word = True
    stop_tokens = "<|end|>"


class XlamParser(JsonParser):
    name = "xlam"

    call_start = ("[TOOL_CALLS]", "<tool_call>")
    call_end = "</tool_call>"
    writes_fences = True
    closer_optional = True
    opener_is_a_word = True
    bare_start = ("[{", "[ ", "[\n")
    stop_tokens = "<|im_end|>"


class NemotronNanoParser(JsonParser):
    name = "nemotron_json"

    call_start = "<TOOLCALL>"
    call_end = "</TOOLCALL>"
    stop_tokens = "<SPECIAL_12>"
    turn_tokens = ("<SPECIAL_10>", "<SPECIAL_11>")


class MiniMaxM1Parser(JsonParser):
    name = "minimax_m1"

    call_start = "<tool_calls>"
    call_end = "</tool_calls>"
    stop_tokens = "<end_of_sentence>"
