"""Llama 3 and 4, whose calls need no marker.

<|python_tag|>{"name": "dim", "parameters": {"pct": 40}}; {"name": "ping", "parameters": {}}

[dim(room="den", pct=40), ping()]
"""

from dataclasses import replace

import regex

from callsift import Form
from callsift.grammars import JsonParser, PythonCallParser
from callsift.parsers.qwen import Qwen3CoderParser

_LLAMA3_ENDS = ("<|eot_id|>", "<|eom_id|>")
_LLAMA4_ENDS = ("<|eot|>", "<|eom|>")
_RESULTS = ("<|start_header_id|>ipython", "<|header_start|>ipython")


class Llama3JsonParser(JsonParser):
    name = "llama3_json"
    aliases = ("llama3",)

    form = Form(
        '{"name": "$name", "parameters": $arguments}',
        between="; ",
        preamble="$content<|python_tag|>",
    )
    other_forms = (replace(form, section="<|python_tag|>$calls", preamble=""),)
    call_start = "<|python_tag|>"
    required_tokens = ("<|python_tag|>",)
    bare_start = ('{"', "{'", "{ ", "{\n", "{\r", "{\t", "[{")
    stop_tokens = _LLAMA3_ENDS
    result_starts = _RESULTS

    name_pattern = regex.compile(r"(?P<name>\S.*)")
    argument_keys = ("parameters", "arguments")
    separators = (";", ",")
    sibling_formats = (f"{__name__}:PythonicParser", Qwen3CoderParser)  # `<function=dim>{...}`


class Llama4JsonParser(Llama3JsonParser):
    name = "llama4_json"

    form = replace(
        Llama3JsonParser.form, between="", preamble="<|python_start|>$content<|python_end|>"
    )
    other_forms = (replace(form, preamble=""),)  # in vLLM's template
    required_tokens = ()
    content_wrappers = ("<|python_start|>", "<|python_end|>")
    stop_tokens = _LLAMA4_ENDS


class PythonicParser(PythonCallParser):
    name = "pythonic"
    aliases = ("llama4_pythonic",)

    form = Form(
        "$name($arguments)",
        section="[$calls]",
        between=", ",
        values="python",
        preamble="$content\n",
    )
    other_forms = (
        replace(form, section="<|python_start|>[$calls]<|python_end|>"),
        replace(form, section="<|python_tag|>[$calls]"),
    )
    call_start = ("<|python_start|>", "<|python_tag|>")
    call_end = "<|python_end|>"
    closer_optional = True
    stop_tokens = _LLAMA3_ENDS + _LLAMA4_ENDS
    result_starts = _RESULTS
