"""PLaMo 3, whose every part stands between a begin and an end tag of several tokens."""

import regex

from callsift import ReasoningParser
from callsift.grammars import HeaderParser


def _begin(part: str) -> str:
    return f"<|plamo:begin_{part}:plamo|>"


def _end(part: str) -> str:
    return f"<|plamo:end_{part}:plamo|>"


class Plamo3Parser(HeaderParser):
    name = "plamo3"

    section_start = _begin("tool_requests")
    section_end = _end("tool_requests")
    call_start = _begin("tool_request")
    call_end = (_end("tool_arguments") + _end("tool_request"), _end("tool_request"))
    stop_tokens = "<|plamo:tag|>"

    name_lead = (_begin("tool_name"),)
    name_pattern = regex.compile(
        rf"{regex.escape(_begin('tool_name'))}\s*(?P<name>[\w.:/@$-]+)\s*"
        rf"{regex.escape(_end('tool_name'))}\s*{regex.escape(_begin('tool_arguments'))}\s*"
        r"(?:<\|plamo:constrain\|>json)?(?:<\|plamo:msg\|>)?\s*"
    )


class Plamo3ReasoningParser(ReasoningParser):
    name = "plamo3"

    start = _begin("think")
    end = _end("think")
    stop_tokens = Plamo3Parser.stop_tokens
