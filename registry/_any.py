"""`any`: every registered format and style at once, for a model that nobody has named."""

from typing import Any

from callsift._declare.form import Form
from callsift.grammars._any import AnyFormat, AnyStyle
from callsift.parsers import leaks
from callsift.registry._catalog import Kind
from callsift.registry._discovery import catalog


def _registered(kind: Kind) -> list[Any]:
    """Return the built-in ones first, so that a plugin's copy of a format changes nothing."""
    known = catalog()
    entries = sorted(known.loadable(kind), key=lambda entry: entry.owner != "callsift")
    return [entry.parser for entry in entries]


class AnyReasoningParser(AnyStyle):
    name = "any"

    form = Form(reasoning="<think>$reasoning</think>")

    def members(self) -> list[Any]:
        return _registered("reasoning")


class AnyParser(AnyFormat):
    name = "any"

    form = Form('{"name": "$name", "arguments": $arguments}', between="\n")
    bare_start = ('{"', "{'", "{ ", "{\n", "{\r", "{\t", "[{", "[ ", "[\n")
    name_keys = ("name", "tool", "tool_name", "function")
    argument_keys = ("arguments", "parameters", "args", "input")
    wrapper_keys = ("function",)
    list_keys = ("tool_calls",)
    label_keys = ("index",)
    string_arguments = True
    separators = (",", ";")
    writes_fences = True
    sibling_formats = leaks.WITHOUT_ONE
    reasoning = AnyReasoningParser

    def members(self) -> list[Any]:
        registered = (one for one in _registered("tool") if one not in leaks.COULD_BE_PROSE)
        return [*registered, *leaks.WITH_AN_OPENER]
