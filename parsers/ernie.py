"""ERNIE 4.5, with Hermes blocks and a wrapped answer, and ERNIE 5.5, with attribute tags."""

from dataclasses import replace

from callsift import Form, ReasoningParser
from callsift.parsers.hermes import HermesParser
from callsift.parsers.invoke import InvokeParser
from callsift.parsers.think import OpenThinkParser


class Ernie45Parser(HermesParser):
    name = "ernie45"

    content_wrappers = ("<response>", "</response>")


class Ernie55Parser(InvokeParser):
    name = "ernie55"

    form = replace(InvokeParser.form, section="<ernie:tool_call>\n$calls\n</ernie:tool_call>")
    usual_reasoning = "callsift.parsers.ernie:Ernie55ReasoningParser"
    section_optional = False


class Ernie45ReasoningParser(OpenThinkParser):
    name = "ernie45"

    form = Form(
        reasoning="<think>\n$reasoning\n</think>\n", answer="<response>\n$content\n</response>"
    )


class Ernie55ReasoningParser(ReasoningParser):
    name = "ernie55"

    form = Form(reasoning="<ernie:think>$reasoning</ernie:think>")
    starts_inside = "by_default"
