"""Acme models: JSON calls in their own tags.

<plan>Too bright.</plan><acme>{"name": "dim", "arguments": {"pct": 40}}</acme>
"""

from callsift import Form, ReasoningParser
from callsift.grammars import JsonParser


class AcmeParser(JsonParser):
    name = "acme"

    form = Form('<acme>{"name": "$name", "arguments": $arguments}</acme>')


class AcmeReasoningParser(ReasoningParser):
    name = "acme"

    form = Form(reasoning="<plan>$reasoning</plan>")


def callsift_parsers() -> list[type]:
    return [AcmeParser, AcmeReasoningParser]
