"""HyperCLOVAX Think 14B: the calls are a turn of their own, whose header names its recipient.

<|im_start|>assistant -> tool/function_call
[{"name": "dim", "arguments": {"pct": 40}}]
"""

from callsift import Form
from callsift.grammars import JsonParser

_RECIPIENT = "-> tool/function_call\n"
_HEADER = f"<|im_start|>assistant {_RECIPIENT}"


class HyperClovaXParser(JsonParser):
    name = "hyperclovax"

    form = Form(
        '{"name": "$name", "arguments": $arguments}', section=_HEADER + "[$calls]", between=", "
    )
    # After the end of a turn of content, or where the prompt has begun the header.
    call_start = (f"<|im_end|>\n{_HEADER}", _RECIPIENT)
    stop_tokens = ("<|im_end|>", "<|endofturn|>", "<|stop|>")
