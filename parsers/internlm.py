"""InternLM2 and Intern-S1.

<|action_start|><|plugin|>
{"name": "dim", "parameters": {"pct": 40}}<|action_end|>
"""

from callsift import Form
from callsift.grammars import JsonParser


class InternLmParser(JsonParser):
    name = "internlm"
    aliases = ("interns1",)

    form = Form(
        '<|action_start|><|plugin|>\n{"name": "$name", "arguments": $arguments}<|action_end|>'
    )
    call_start = "<|action_start|> <|plugin|>"
    stop_tokens = "<|im_end|>"
    result_starts = ("<|im_start|>environment",)
