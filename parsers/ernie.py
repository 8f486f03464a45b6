"""ERNIE 4.5, with Hermes blocks and a wrapped answer, and ERNIE 5.5, with attribute tags."""

from callsift import ReasoningParser
from callsift.parsers.hermes import HermesParser
from callsift.parsers.invoke import InvokeParser
from callsift.parsers.think import OpenThinkParser

_RESPONSE = ("<response>", "</response>")


class Ernie45Parser(HermesParser):
    name = "ernie45"

    content_wrappers = _RESPONSE


class Ernie55Parser(InvokeParser):
    name = "ernie55"

    section_start = "<ernie:tool_call>"
    section_end = "</ernie:tool_call>"
    section_optional = False


class Ernie45ReasoningParser(OpenThinkParser):
    name = "ernie45"

    content_wrappers = _RESPONSE


class Ernie55ReasoningParser(ReasoningParser):
    name = "ernie55"

    start = "<ernie:think>"
    end = "</ernie:think>"
    starts_inside = "by_default"
