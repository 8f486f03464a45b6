"""IBM Granite: an array in 3.x, Hermes blocks in 4, and one object on a line in the 20B model.

<|tool_call|>[{"name": "dim", "arguments": {"pct": 40}}]

<function_call> {"name": "dim", "arguments": {"pct": 40}}
"""

from callsift import Form, ReasoningParser
from callsift.grammars import JsonParser
from callsift.parsers.hermes import HermesParser

_OBJECT = '{"name": "$name", "arguments": $arguments}'


class GraniteParser(JsonParser):
    name = "granite"

    form = Form(
        '    {\n        "name": "$name",\n        "arguments": $arguments\n    }',
        section="<|tool_call|>[\n$calls\n]",
        between=",\n",
        indent=4,
    )
    other_forms = (Form(_OBJECT, section="<tool_call>[$calls]", between=", "),)
    call_start = "<tool_call>"
    stop_tokens = "<|end_of_text|>"
    result_starts = ("<|start_of_role|>tool",)


class Granite4Parser(HermesParser):
    name = "granite4"

    string_arguments = True
    stop_tokens = "<|end_of_text|>"


class Granite20BParser(JsonParser):
    name = "granite-20b-fc"

    form = Form(f"<function_call> {_OBJECT}\n")
    stop_tokens = "<|endoftext|>"


class GraniteReasoningParser(ReasoningParser):
    name = "granite"

    form = Form(reasoning="Here is my thought process:\n$reasoning\n\nHere is my response:\n")
    start = "Here's my thought process:"
    end = "Here's my response:"
    opens = "once"
