"""The grammars that formats are declared on, and the interface for writing another."""

from callsift._output.call import Call
from callsift._text.faults import Malformed
from callsift._text.source import ENDS, Reading, Source
from callsift.grammars._channels import ChannelParser
from callsift.grammars._elements import ElementParser
from callsift.grammars._gemma import GemmaParser
from callsift.grammars._header import HeaderParser
from callsift.grammars._json import JsonParser
from callsift.grammars._pythonic import PythonCallParser
from callsift.grammars._tags import TagParser
from callsift.grammars._values.json import read_json_arguments

__all__ = [
    "ENDS",
    "Call",
    "ChannelParser",
    "ElementParser",
    "GemmaParser",
    "HeaderParser",
    "JsonParser",
    "Malformed",
    "PythonCallParser",
    "Reading",
    "Source",
    "TagParser",
    "read_json_arguments",
]
