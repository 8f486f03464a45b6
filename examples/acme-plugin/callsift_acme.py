"""Acme models: Hermes calls in their own tags.

<plan>Too bright.</plan><acme>{"name": "dim", "arguments": {"pct": 40}}</acme>
"""

from callsift import ReasoningParser
from callsift.parsers.hermes import HermesParser


class AcmeParser(HermesParser):
    name = "acme"

    call_start = "<acme>"
    call_end = "</acme>"


class AcmeReasoningParser(ReasoningParser):
    name = "acme"

    start = "<plan>"
    end = "</plan>"


def callsift_parsers() -> list[type]:
    return [AcmeParser, AcmeReasoningParser]
