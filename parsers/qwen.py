"""Qwen3-Coder, Qwen3.5 and later, and the families that took their format.

<tool_call>
<function=dim>
<parameter=room>
den
</parameter>
</function>
</tool_call>
"""

from dataclasses import replace
from itertools import product

import regex

from callsift import Form
from callsift.grammars import TagParser
from callsift.parsers.invoke import InvokeParser, NamedCallParser
from callsift.parsers.think import SPACED_THINKING, ThinkParser


def _spaced(*parts: str) -> tuple[str, ...]:
    """Every spelling of a tag with or without a space between its parts."""
    choices = [(part, " " + part) for part in parts[1:]]
    return tuple(parts[0] + "".join(rest) for rest in product(*choices))


class Qwen3CoderParser(TagParser):
    name = "qwen3_coder"
    aliases = ("qwen3_xml", "step3p5", "step5", "granite_toolcall_parser", "nanbeige", "qwen4")

    form = Form(
        "<tool_call>\n<function=$name>\n$arguments</function>\n</tool_call>",
        between="\n",
        argument="<parameter=$key>\n$value\n</parameter>\n",
        values="python_scalars",
        preamble="$content\n\n",
    )
    call_start = _spaced("<", "function", "=")
    call_end = _spaced("</", "function", ">")
    stop_tokens = ("<|im_end|>", "<|endoftext|>")
    usual_tokens = ("<tool_call>", "</tool_call>", "<think>", "</think>")

    name_pattern = regex.compile(r"""["']?(?P<name>[\w:/@$-][\w.:/@$-]*)["']?\s*""")
    name_end = "\n"
    key_start = _spaced("<", "parameter", "=")
    value_end = _spaced("</", "parameter", ">")
    sibling_formats = (InvokeParser, NamedCallParser, "callsift.parsers.glm:Glm47Parser")


class MiMoParser(Qwen3CoderParser):
    name = "mimo"

    form = replace(
        Qwen3CoderParser.form, argument="<parameter=$key>$value</parameter>\n", values="json"
    )


class ZayaParser(Qwen3CoderParser):
    name = "zaya"
    aliases = ("zaya_xml", "zyphra_xml")

    form = replace(
        Qwen3CoderParser.form,
        call="<zyphra_tool_call>\n<function=$name>\n$arguments</function>\n</zyphra_tool_call>",
    )


class Qwen3ReasoningParser(ThinkParser):
    name = "qwen3"
    aliases = (
        "zaya",
        "holo2",
        "mimo",
        "dots",
        "nanbeige",
        "interns1",
        "iquest_q1",
        "xing4_0",
        "ripple",
        "flint",
        "minicpmv",
    )

    form = SPACED_THINKING
    stop_tokens = ("<|im_end|>", "<|endoftext|>")
