"""DeepSeek: a name and JSON up to V3.1, and DSML tags from V3.2.

<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>dim<｜tool▁sep｜>{"pct": 40}<｜tool▁call▁end｜>...

<｜DSML｜tool_calls>
<｜DSML｜invoke name="dim">
<｜DSML｜parameter name="pct" string="false">40</｜DSML｜parameter>
</｜DSML｜invoke>
</｜DSML｜tool_calls>
"""

import regex

from callsift.grammars import HeaderParser
from callsift.parsers.invoke import InvokeParser
from callsift.parsers.think import OpenThinkParser, ThinkParser

_END_OF_TURN = "<｜end▁of▁sentence｜>"
_SECTIONS = ("tool_calls", "function_calls", "toolcalls", "tool")  # each is seen in each model
# Each generation slips into the others' forms, and into plain tags when it drops its own prefix.
_FORMS = (*(f"{__name__}:DeepSeek{v}Parser" for v in ("V3", "V31", "V4", "V41")), InvokeParser)


class DeepSeekV31Parser(HeaderParser):
    name = "deepseek_v31"
    aliases = ("deepseekv31",)

    section_start = "<｜tool▁calls▁begin｜>"
    section_end = "<｜tool▁calls▁end｜>"
    call_start = "<｜tool▁call▁begin｜>"
    call_end = "<｜tool▁call▁end｜>"
    header_tokens = "<｜tool▁sep｜>"
    stop_tokens = _END_OF_TURN
    sibling_formats = _FORMS

    name_pattern = regex.compile(r"(?P<name>[\w.:/@$-]+)\s*<｜tool▁sep｜>\s*")


class DeepSeekV3Parser(DeepSeekV31Parser):
    name = "deepseek_v3"
    aliases = ("deepseekv3",)

    call_end = ("```<｜tool▁call▁end｜>", "```\n<｜tool▁call▁end｜>", "<｜tool▁call▁end｜>")

    name_lead = ("function<｜tool▁sep｜>",)
    name_pattern = regex.compile(
        r"function\s*<｜tool▁sep｜>\s*(?P<name>[\w.:/@$-]+)\s*(?:```json\s*|```\s*)?"
    )


class DeepSeekV4Parser(InvokeParser):
    name = "deepseek_v4"
    aliases = ("deepseekv4",)

    section_start = tuple(f"<｜DSML｜{section}>" for section in _SECTIONS)
    section_end = tuple(f"</｜DSML｜{section}>" for section in _SECTIONS)
    call_start = "<｜DSML｜invoke "
    call_end = "</｜DSML｜invoke>"
    key_start = "<｜DSML｜parameter "
    value_end = "</｜DSML｜parameter>"
    stop_tokens = _END_OF_TURN
    sibling_formats = _FORMS

    key_pattern = regex.compile(
        r'\s*name="(?P<key>.*?)"(?:\s+string="(?:(?P<text>true)|(?P<json>false))")?\s*'
    )


class DeepSeekV32Parser(DeepSeekV4Parser):
    name = "deepseek_v32"
    aliases = ("deepseekv32",)

    section_start = ("<｜DSML｜function_calls>", *DeepSeekV4Parser.section_start)


class DeepSeekV41Parser(DeepSeekV4Parser):
    name = "deepseek_v41"
    aliases = ("deepseekv41",)

    section_start = tuple(f"<｜DSML｜ {section}>" for section in ("calls", *_SECTIONS))
    section_end = tuple(f"</｜DSML｜ {section}>" for section in ("calls", *_SECTIONS))
    call_start = "<｜DSML｜ invoke "
    call_end = "</｜DSML｜ invoke>"
    key_start = "<｜DSML｜ parameter "
    value_end = "</｜DSML｜ parameter>"


class DeepSeekV3ReasoningParser(ThinkParser):
    name = "deepseek_v3"
    aliases = ("deepseek-v3",)

    stop_tokens = _END_OF_TURN


class DeepSeekR1ReasoningParser(DeepSeekV3ReasoningParser):
    name = "deepseek_r1"
    aliases = ("deepseek-r1", "step3", "step3p5", "step5", "qwen3-thinking", "gigachat35")

    starts_inside = "always"


class DeepSeekV4ReasoningParser(DeepSeekV3ReasoningParser):
    name = "deepseek_v4"
    aliases = ("deepseek-v4",)


class DeepSeekV41ReasoningParser(OpenThinkParser):
    name = "deepseek_v41"
    aliases = ("deepseek-v41",)

    stop_tokens = _END_OF_TURN
