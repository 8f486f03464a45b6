"""Calls that leak into the content of other servers, in ways that are no family's own format.

Only `any` reads these. Where a server strips the special tokens, a call is left with no marker:

    dim{"pct": 40}        functions.dim:0{"pct": 40}        call:dim{pct:40,room:den}
"""

from dataclasses import replace

import regex

from callsift import Form
from callsift.grammars import HeaderParser, JsonParser, PythonCallParser
from callsift.parsers.cohere import CommandRParser
from callsift.parsers.functionary import FunctionaryV32Parser
from callsift.parsers.gemma import Gemma4Parser
from callsift.parsers.glm import Glm47Parser
from callsift.parsers.harmony import StrippedHarmony
from callsift.parsers.invoke import InvokeParser, NamedCallParser
from callsift.parsers.muse import MuseBody


class FunctionCallsParser(InvokeParser):
    name = "function_calls"

    form = replace(InvokeParser.form, section="<function_calls>\n$calls\n</function_calls>")
    section_optional = False


class NameAttributeParser(NamedCallParser):
    name = "name_attribute"


class HeadlessMuseParser(MuseBody):
    name = "muse"


class StrippedHarmonyParser(StrippedHarmony):
    name = "openai"


class ToolRequestParser(JsonParser):
    """What LM Studio asks of a model that has no format of its own."""

    name = "tool_request"

    form = Form('[TOOL_REQUEST]{"name": "$name", "arguments": $arguments}[END_TOOL_REQUEST]')
    result_starts = ("[TOOL_RESULT]",)


class ToolCodeParser(PythonCallParser):
    name = "tool_code"

    form = Form(
        "$name($arguments)", section="```tool_code\n$calls\n```", between="\n", values="python"
    )
    opener_is_a_word = True
    result_starts = ("```tool_output",)

    name_pattern = regex.compile(r"(?:default_api\.)?(?P<name>[\w.:/-]+)")


class PrintedToolCodeParser(ToolCodeParser):
    name = "tool_code"

    form = replace(ToolCodeParser.form, section="```tool_code\nprint($calls)\n```")


class _StrippedHeader(HeaderParser):
    name_lead = ("functions.",)

    name_pattern = regex.compile(
        r"functions\.(?P<name>[\w./@$-]+)(?::[0-9]+)?\s*|(?P<name>[\w.:/@$-]+)\s*"
    )


class _PlainPython(PythonCallParser):
    form = Form("$name($arguments)", between="\n")


WITH_AN_OPENER = (
    FunctionCallsParser,
    NameAttributeParser,
    HeadlessMuseParser,
    StrippedHarmonyParser,
    ToolRequestParser,
    ToolCodeParser,
    PrintedToolCodeParser,
)
WITHOUT_ONE = (_StrippedHeader, Gemma4Parser, _PlainPython, Glm47Parser)
COULD_BE_PROSE = (CommandRParser, FunctionaryV32Parser)
"""Left out of `any`: `Action:` before a fence may begin an example, and `>>>` a line of Python."""
