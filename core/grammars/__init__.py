"""The grammars that formats are declared on, and the interface for writing another."""

from importlib import import_module
from typing import TYPE_CHECKING

from callsift._declare.fields import Flag, Marker, Strings
from callsift._schema.schema import Schema
from callsift._text.faults import Malformed, Truncated
from callsift._text.markers import Markers
from callsift._text.source import CUT, ENDS, STOP, Reading
from callsift.grammars._interface import PluginCall as Call
from callsift.grammars._interface import PluginSource as Source
from callsift.grammars._values.json import read_json_arguments

if TYPE_CHECKING:
    from callsift.grammars._channels import ChannelParser
    from callsift.grammars._elements import ElementParser
    from callsift.grammars._gemma import GemmaParser
    from callsift.grammars._header import HeaderParser
    from callsift.grammars._json import JsonParser
    from callsift.grammars._pythonic import PythonCallParser
    from callsift.grammars._raw_body import RawBodyParser
    from callsift.grammars._tags import TagParser
    from callsift.grammars._values.raw import read_raw_value

__all__ = [
    "CUT",
    "ENDS",
    "STOP",
    "Call",
    "ChannelParser",
    "ElementParser",
    "Flag",
    "GemmaParser",
    "HeaderParser",
    "JsonParser",
    "Malformed",
    "Marker",
    "Markers",
    "PythonCallParser",
    "RawBodyParser",
    "Reading",
    "Schema",
    "Source",
    "Strings",
    "TagParser",
    "Truncated",
    "read_json_arguments",
    "read_raw_value",
]

# A program mostly needs one grammar, so each is imported when it is first asked for.
_MODULES = {
    "ChannelParser": "_channels",
    "ElementParser": "_elements",
    "GemmaParser": "_gemma",
    "HeaderParser": "_header",
    "JsonParser": "_json",
    "PythonCallParser": "_pythonic",
    "RawBodyParser": "_raw_body",
    "TagParser": "_tags",
    "read_raw_value": "_values.raw",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
