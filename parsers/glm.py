"""GLM-4.5 and later, and the families that took their format. Newlines between tags are optional.

<tool_call>dim<arg_key>room</arg_key><arg_value>den</arg_value></tool_call>
"""

import regex

from callsift.grammars import TagParser
from callsift.parsers.invoke import InvokeParser
from callsift.parsers.qwen import Qwen3CoderParser
from callsift.parsers.think import OpenThinkParser, ThinkParser

_STOP_TOKENS = ("<|observation|>", "<|user|>", "<|endoftext|>")


class Glm47Parser(TagParser):
    name = "glm47"
    aliases = ("flint",)

    call_start = "<tool_call>"
    call_end = "</tool_call>"
    key_start = "<arg_key>"
    key_closer = "</arg_key>"
    key_end = "<arg_value>"
    value_end = "</arg_value>"
    filler = "\\n"  # a backslash and an n, written where a newline was meant
    stop_tokens = _STOP_TOKENS
    sibling_formats = (Qwen3CoderParser, InvokeParser)

    name_pattern = regex.compile(r"(?P<name>[\w.:/@$-]+)(?:\s|\\n)*")
    key_pattern = regex.compile(r"\s*+(?P<key>[^\n]*\S)\s*+</arg_key>(?:\s|\\n)*")


class Glm45Parser(Glm47Parser):
    name = "glm45"
    aliases = ("glm",)

    name_end = "\n"


class Spark25Parser(Glm47Parser):
    name = "spark25"

    stop_tokens = "<｜end▁of▁sentence｜>"


class Ling3Parser(Glm45Parser):
    name = "ling3"

    stop_tokens = "<|role_end|>"


class LagunaParser(Glm45Parser):
    name = "poolside_v1"

    stop_tokens = "</assistant>"


class IQuestParser(Glm47Parser):
    name = "iquest_q1"

    call_start = "<iquest_tool_call>"
    call_end = "</iquest_tool_call>"


class XingParser(Glm47Parser):
    name = "xing4_0"

    key_start = "<param_key>"
    key_closer = "</param_key>"
    key_end = "<param_value>"
    value_end = "</param_value>"
    accepts_objects = True

    key_pattern = regex.compile(r"\s*+(?P<key>[^\n]*\S)\s*+</param_key>\s*")


class Glm45ReasoningParser(ThinkParser):
    name = "glm45"

    stop_tokens = _STOP_TOKENS


class Glm47ReasoningParser(OpenThinkParser):
    name = "glm47"

    stop_tokens = _STOP_TOKENS


class Ling3ReasoningParser(OpenThinkParser):
    name = "ling3"

    turn_tokens = ("<role>", "</role>")


class LagunaReasoningParser(ThinkParser):
    name = "poolside_v1"

    turn_tokens = ("</user>", "<assistant>", "</assistant>")
