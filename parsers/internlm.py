"""InternLM2 and Intern-S1.

<|action_start|><|plugin|>
{"name": "dim", "parameters": {"pct": 40}}<|action_end|>
"""

from callsift.grammars import JsonParser


class InternLmParser(JsonParser):
    name = "internlm"
    aliases = ("interns1",)

    call_start = ("<|action_start|><|plugin|>", "<|action_start|> <|plugin|>")
    call_end = "<|action_end|>"
    stop_tokens = "<|im_end|>"
