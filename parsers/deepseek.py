"""DeepSeek: a name and JSON up to V3.1, and DSML tags from V3.2.

<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>dim<｜tool▁sep｜>{"pct": 40}<｜tool▁call▁end｜>...

<｜DSML｜tool_calls>
<｜DSML｜invoke name="dim">
<｜DSML｜parameter name="pct" string="false">40</｜DSML｜parameter>
</｜DSML｜invoke>
</｜DSML｜tool_calls>
"""

from dataclasses import replace

import regex

from callsift import Form
from callsift.grammars import HeaderParser
from callsift.parsers.invoke import InvokeParser, NamedCallParser
from callsift.parsers.think import PROMPTED_THINKING, SPACED_THINKING, OpenThinkParser, ThinkParser

_END_OF_TURN = "<｜end▁of▁sentence｜>"
_RESULTS = ("<｜tool▁outputs▁begin｜>", "<｜tool▁output▁begin｜>")
_BARS = ("｜", "｜｜", "|", "||", "‖")  # what stands on each side of `DSML`, the written one first
_SPACED_BARS = (" | ", " ｜ ", " | | ", " ｜｜ ")
_PREFIXES = (*(f"{bar}DSML{bar}" for bar in (*_BARS, *_SPACED_BARS)), "| DSML |", "｜ DSML ｜")
# Each is seen in each model.
_SECTIONS = ("tool_calls", "function_calls", "toolcalls", "tool", "tool_use")
# Each generation slips into the others' formats, and into plain tags when it drops its own prefix.
_GENERATIONS = tuple(f"{__name__}:DeepSeek{v}Parser" for v in ("V3", "V31", "V4", "V41"))
_SIBLINGS = (*_GENERATIONS, InvokeParser, NamedCallParser)


def dsml_form(prefix: str, section: str) -> Form:
    """The form of V4, whose tags have a prefix that differs in each generation."""
    return Form(
        f'<{prefix}invoke name="$name">\n$arguments\n</{prefix}invoke>',
        section=f"\n\n<{prefix}{section}>\n$calls\n</{prefix}{section}>",
        between="\n",
        argument=f'<{prefix}parameter name="$key" string="$is_string">$value</{prefix}parameter>',
        between_arguments="\n",
    )


class DeepSeekV31Parser(HeaderParser):
    name = "deepseek_v31"
    aliases = ("deepseekv31",)

    form = Form(
        "<｜tool▁call▁begin｜>$name<｜tool▁sep｜>$arguments<｜tool▁call▁end｜>",
        section="<｜tool▁calls▁begin｜>$calls<｜tool▁calls▁end｜>",
    )
    stop_tokens = _END_OF_TURN
    result_starts = _RESULTS
    sibling_formats = _SIBLINGS


class DeepSeekV3Parser(DeepSeekV31Parser):
    name = "deepseek_v3"
    aliases = ("deepseekv3",)

    form = Form(
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>$name\n```json\n$arguments\n```<｜tool▁call▁end｜>",
        section=DeepSeekV31Parser.form.section,
        between="\n",
    )
    call_end = ("```\n<｜tool▁call▁end｜>", "<｜tool▁call▁end｜>")
    section_end = "```<｜tool▁calls▁end｜>"  # where the last call's own closer is missing
    name_pattern = regex.compile(
        r"function\s*<｜tool▁sep｜>\s*(?P<name>[\w.:/@$-]+)\s*(?:```json\s*|```\s*)?"
    )


class DeepSeekV4Parser(InvokeParser):
    name = "deepseek_v4"
    aliases = ("deepseekv4",)

    form = dsml_form("｜DSML｜", "tool_calls")
    section_start = tuple(f"<｜DSML｜{section}>" for section in _SECTIONS)
    section_end = tuple(f"</｜DSML｜{section}>" for section in _SECTIONS)
    stop_tokens = _END_OF_TURN
    result_starts = _RESULTS
    sibling_formats = _SIBLINGS

    key_pattern = regex.compile(
        r'\s*name="(?P<key>.*?)"(?:\s+string="(?:(?P<text>true)|(?P<json>false))")?\s*'
    )

    def spellings(self, marker: str) -> tuple[str, ...]:
        spelled = (marker.replace("｜DSML｜", prefix).replace("  ", " ") for prefix in _PREFIXES)
        return tuple(dict.fromkeys(spelled))


class DeepSeekV32Parser(DeepSeekV4Parser):
    name = "deepseek_v32"
    aliases = ("deepseekv32",)

    form = replace(
        dsml_form("｜DSML｜", "function_calls"),
        call='<｜DSML｜invoke name="$name">\n$arguments</｜DSML｜invoke>',
        argument=DeepSeekV4Parser.form.argument + "\n",
        between_arguments="",
    )


class DeepSeekV41Parser(DeepSeekV4Parser):
    name = "deepseek_v41"
    aliases = ("deepseekv41",)

    form = dsml_form("｜DSML｜ ", "calls")
    section_start = tuple(f"<｜DSML｜ {section}>" for section in _SECTIONS)
    section_end = tuple(f"</｜DSML｜ {section}>" for section in _SECTIONS)


class DeepSeekV3ReasoningParser(ThinkParser):
    name = "deepseek_v3"
    aliases = ("deepseek-v3",)

    form = PROMPTED_THINKING
    stop_tokens = _END_OF_TURN


class DeepSeekR1ReasoningParser(DeepSeekV3ReasoningParser):
    name = "deepseek_r1"
    aliases = ("deepseek-r1", "step3", "step3p5", "step5", "qwen3-thinking", "gigachat35")

    form = SPACED_THINKING
    starts_inside = "always"


class DeepSeekV4ReasoningParser(DeepSeekV3ReasoningParser):
    name = "deepseek_v4"
    aliases = ("deepseek-v4",)


class DeepSeekV41ReasoningParser(OpenThinkParser):
    name = "deepseek_v41"
    aliases = ("deepseek-v41",)

    stop_tokens = _END_OF_TURN
