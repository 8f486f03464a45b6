"""PLaMo 3, whose every part stands between a begin and an end tag of several tokens."""

import regex

from callsift import Form, ReasoningParser
from callsift.grammars import HeaderParser


def _begin(part: str) -> str:
    return f"<|plamo:begin_{part}:plamo|>"


def _end(part: str) -> str:
    return f"<|plamo:end_{part}:plamo|>"


def _part(part: str, text: str) -> str:
    return _begin(part) + text + _end(part)


class Plamo3Parser(HeaderParser):
    name = "plamo3"

    form = Form(
        _part(
            "tool_request",
            _part("tool_name", "$name")
            + _part("tool_arguments", "<|plamo:constrain|>json<|plamo:msg|>$arguments"),
        ),
        section=_part("tool_requests", "$calls"),
    )
    call_end = _end("tool_request")
    stop_tokens = "<|plamo:tag|>"
    usual_reasoning = "callsift.parsers.plamo:Plamo3ReasoningParser"

    name_pattern = regex.compile(
        rf"{regex.escape(_begin('tool_name'))}\s*(?P<name>[\w.:/@$-]+)\s*"
        rf"{regex.escape(_end('tool_name'))}\s*{regex.escape(_begin('tool_arguments'))}\s*"
        r"(?:<\|plamo:constrain\|>json)?(?:<\|plamo:msg\|>)?\s*"
    )


class Plamo3ReasoningParser(ReasoningParser):
    name = "plamo3"

    form = Form(reasoning=_part("think", "$reasoning"))
    stop_tokens = Plamo3Parser.stop_tokens
