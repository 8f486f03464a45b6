"""IBM Granite: an array in 3.x, Hermes blocks in 4, and one object on a line in the 20B model.

<|tool_call|>[{"name": "dim", "arguments": {"pct": 40}}]

<function_call> {"name": "dim", "arguments": {"pct": 40}}
"""

from callsift import ReasoningParser
from callsift.grammars import JsonParser
from callsift.parsers.hermes import HermesParser


class GraniteParser(JsonParser):
    name = "granite"

    call_start = ("<|tool_call|>", "<tool_call>")
    stop_tokens = "<|end_of_text|>"


class Granite4Parser(HermesParser):
    name = "granite4"

    stop_tokens = "<|end_of_text|>"


class Granite20BParser(JsonParser):
    name = "granite-20b-fc"

    call_start = "<function_call>"
    stop_tokens = "<|endoftext|>"


class GraniteReasoningParser(ReasoningParser):
    name = "granite"

    start = ("Here is my thought process:", "Here's my thought process:")
    end = ("Here is my response:", "Here's my response:")
    opens = "once"
