"""LFM2 and LFM2.5.

<|tool_call_start|>[dim(room='den', pct=40), ping()]<|tool_call_end|>
"""

from callsift import Form
from callsift.grammars import PythonCallParser


class Lfm2Parser(PythonCallParser):
    name = "lfm2"

    form = Form(
        "$name($arguments)",
        section="<|tool_call_start|>[$calls]<|tool_call_end|>",
        between=", ",
        string="'$value'",
        values="python_scalars",
    )
    accepts_objects = True
    stop_tokens = "<|im_end|>"
    result_starts = ("<|tool_response_start|>", "<|im_start|>tool")
