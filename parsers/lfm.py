"""LFM2 and LFM2.5.

<|tool_call_start|>[dim(room='den', pct=40), ping()]<|tool_call_end|>
"""

from callsift.grammars import PythonCallParser


class Lfm2Parser(PythonCallParser):
    name = "lfm2"

    call_start = "<|tool_call_start|>"
    call_end = "<|tool_call_end|>"
    accepts_objects = True
    stop_tokens = "<|im_end|>"
