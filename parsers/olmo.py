"""Olmo 3.

<function_calls>dim(room="den", pct=40)
ping()</function_calls>
"""

from callsift.grammars import PythonCallParser
from callsift.parsers.think import OpenThinkParser


class Olmo3Parser(PythonCallParser):
    name = "olmo3"

    call_start = "<function_calls>"
    call_end = "</function_calls>"
    bracketed = False
    stop_tokens = ("<|endoftext|>", "<|im_end|>")


class Olmo3ReasoningParser(OpenThinkParser):
    name = "olmo3"
