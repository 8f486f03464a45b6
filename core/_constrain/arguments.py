"""The rules for each tool's arguments, in the notation of one format."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, partial

from callsift._ebnf.notation import ANY_OBJECT, Notation, Setting
from callsift._ebnf.order import order_budget
from callsift._ebnf.patterns import as_they_are, pattern_expression
from callsift._ebnf.rules import Expression, Rules
from callsift._schema.branches import SchemaSet
from callsift._schema.model import model_of
from callsift._tools.shapes import UnreadableTool, parameters_of
from callsift._tools.tools import Tools
from callsift._write.writer import Writer, lacks_form
from callsift.grammars._base import ToolParser

_PLAIN_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,127}").fullmatch  # which every format holds
_SORT_KEYS: dict[object, Callable[[str], str]] = {True: str, "ignore_case": str.lower}
_NO_ARGUMENTS = SchemaSet.of({"type": ["object"], "properties": {}})


class ArgumentsGrammar:
    """`by_name` has a rule for each of `names`. Those in `strict` are held to their schemas."""

    def __init__(
        self,
        rules: Rules,
        writer: Writer,
        tools: Tools,
        names: tuple[str, ...],
        strict: Collection[str],
    ) -> None:
        layout, forms = writer.layout, writer.forms
        if not (layout.reads_calls and layout.tool and layout.body):
            raise ValueError("a decoding grammar needs a parser with a tool format")
        _check_names(writer, layout.tool, names)
        setting = Setting(
            rules,
            most_orders=order_budget(readable_schemas(tools, names)),
            holds_key=cache(lambda key: bool(_PLAIN_WORD(key)) or writer.can_write("f", {key: 1})),
            sort_key=_SORT_KEYS.get(forms.tool.sort_keys),
            is_spread=any(form.indent for form in forms.variants),
        )
        self.tool, body = layout.tool, layout.body
        notation = body.notation_for(setting, forms.tool)
        self.has_an_end = notation.has_an_end
        self.by_name = {
            name: _arguments(body, notation, tools, name, name in strict) for name in names
        }


def readable_schemas(tools: Tools, names: Iterable[str]) -> list[object]:
    """Return each tool's schema, or in its place why that cannot be read."""

    def read(name: str) -> object:
        try:
            return parameters_of(tools.declared[name])
        except UnreadableTool as error:
            return str(error)

    return list(map(read, names))


def _check_names(writer: Writer, tool: ToolParser, names: tuple[str, ...]) -> None:
    if tool in writer.forms.unproven and not writer.can_write(names[0], {}):
        raise lacks_form(tool)
    for name in names:
        if not (_PLAIN_WORD(name) or writer.can_write(name, {})):
            raise ValueError(f"the parser {tool.name!r} cannot hold the tool name {name!r}")


def _arguments(
    body: ToolParser, notation: Notation, tools: Tools, name: str, is_strict: bool
) -> str:
    try:
        if body.compiled.has_built_in_notation:
            found = notation.arguments(_schemas_of(tools, name, is_strict, notation.needs_schema))
        else:
            found = _by_plugin(notation.rules, body, tools, name)
    except UnreadableTool as error:
        raise ValueError(f"the schema of {name!r} cannot be read: {error}") from None
    found = notation.rules.share(found)
    if found is None:
        raise ValueError(f"the schema of {name!r} allows no arguments that this format can hold")
    return found


def _schemas_of(tools: Tools, name: str, is_strict: bool, needs_schema: bool) -> SchemaSet:
    if not (is_strict or needs_schema):
        # Any key will do, but one such as `filter[name]` is no word, and so has to be listed.
        odd = {key: True for key in tools.schema(name).keys if not _PLAIN_WORD(key)}
        if not odd:
            return ANY_OBJECT
        return SchemaSet.of({"properties": odd, "additionalProperties": True})
    schema = parameters_of(tools.declared[name])
    if schema is not None:
        return model_of(name, schema).for_grammars
    if is_strict:
        return _NO_ARGUMENTS
    return ANY_OBJECT


def _by_plugin(rules: Rules, body: ToolParser, tools: Tools, name: str) -> Expression:
    pattern = body.arguments_pattern(tools.schema(name))
    if pattern is None:
        raise ValueError(
            f"{type(body).__name__} reads or writes arguments with its own code, so a decoding "
            "grammar needs its `arguments_pattern` method"
        )
    return pattern_expression(pattern, partial(as_they_are, rules), whole=True)
