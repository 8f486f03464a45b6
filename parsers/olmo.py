"""Olmo 3.

<function_calls>dim(room="den", pct=40)
ping()</function_calls>
"""

from callsift import Form
from callsift.grammars import PythonCallParser
from callsift.parsers.think import OpenThinkParser


class Olmo3Parser(PythonCallParser):
    name = "olmo3"

    form = Form(
        "$name($arguments)", section="<function_calls>$calls</function_calls>", between="\n"
    )
    stop_tokens = ("<|endoftext|>", "<|im_end|>")
    result_starts = ("<|im_start|>environment",)


class Olmo3ReasoningParser(OpenThinkParser):
    name = "olmo3"
