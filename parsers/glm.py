"""GLM-4.5 and later, and the families that took their format. Newlines between tags are optional.

<tool_call>dim<arg_key>room</arg_key><arg_value>den</arg_value></tool_call>
"""

from dataclasses import replace

import regex

from callsift import Form
from callsift.grammars import TagParser
from callsift.parsers.invoke import InvokeParser, NamedCallParser
from callsift.parsers.qwen import Qwen3CoderParser
from callsift.parsers.think import OpenThinkParser, ThinkParser

_STOP_TOKENS = ("<|observation|>", "<|user|>", "<|endoftext|>")


class Glm47Parser(TagParser):
    name = "glm47"
    aliases = ("flint",)

    form = Form(
        "<tool_call>$name$arguments</tool_call>",
        argument="<arg_key>$key</arg_key><arg_value>$value</arg_value>",
    )
    filler = "\\n"  # a backslash and an n, written where a newline was meant
    stop_tokens = _STOP_TOKENS
    usual_tokens = ("<tool_call>", "</tool_call>", "<think>", "</think>")
    result_starts = ("<|observation|>",)
    sibling_formats = (Qwen3CoderParser, InvokeParser, NamedCallParser)

    name_pattern = regex.compile(r"(?P<name>[\w.:/@$-]+)(?:\s|\\n)*")
    key_pattern = regex.compile(r"\s*+(?P<key>[^\n]*\S)\s*+</arg_key>(?:\s|\\n)*")


class Glm45Parser(Glm47Parser):
    name = "glm45"
    aliases = ("glm",)

    form = Form(
        "<tool_call>$name\n$arguments</tool_call>",
        between="\n",
        argument="<arg_key>$key</arg_key>\n<arg_value>$value</arg_value>\n",
        preamble="$content\n",
    )


class Spark25Parser(Glm47Parser):
    name = "spark25"

    stop_tokens = "<｜end▁of▁sentence｜>"


class Ling3Parser(Glm45Parser):
    name = "ling3"

    form = replace(
        Glm45Parser.form,
        call="<tool_call>$name\n$arguments\n</tool_call>",
        argument="<arg_key>$key</arg_key>\n<arg_value>$value</arg_value>",
    )
    stop_tokens = "<|role_end|>"


class LagunaParser(Glm45Parser):
    name = "poolside_v1"

    stop_tokens = "</assistant>"


class IQuestParser(Glm47Parser):
    name = "iquest_q1"

    form = replace(Glm47Parser.form, call="<iquest_tool_call>$name$arguments</iquest_tool_call>")


class XingParser(Glm47Parser):
    name = "xing4_0"

    form = replace(
        Glm47Parser.form, argument="<param_key>$key</param_key><param_value>$value</param_value>"
    )
    accepts_objects = True


class LongCatTags(Glm45Parser):
    """What LongCat's models also write, in place of their JSON object."""

    form = replace(
        Glm45Parser.form,
        call="<longcat_tool_call>$name\n$arguments</longcat_tool_call>",
        argument="<longcat_arg_key>$key</longcat_arg_key>\n"
        "<longcat_arg_value>$value</longcat_arg_value>\n",
    )


class Glm45ReasoningParser(ThinkParser):
    name = "glm45"

    form = Form(reasoning="\n<think>$reasoning</think>\n", skipped="\n")
    stop_tokens = _STOP_TOKENS


class Glm47ReasoningParser(OpenThinkParser):
    name = "glm47"

    stop_tokens = _STOP_TOKENS


class Ling3ReasoningParser(OpenThinkParser):
    name = "ling3"

    turn_tokens = ("<role>", "</role>")


class LagunaReasoningParser(ThinkParser):
    name = "poolside_v1"

    form = Form(reasoning="<think>\n$reasoning\n</think>\n", skipped="\n", prompted="<think>")
    turn_tokens = ("</user>", "<assistant>", "</assistant>")
