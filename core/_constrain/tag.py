"""From a request's tools and its choice to a structural tag.

A turn with calls is one `grammar` node. xgrammar's other nodes cannot refer to each other, which
recursive schemas need, and each would be compiled apart, where here all tools share their rules.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal

from callsift._constrain.allowed import AllowedCalls
from callsift._constrain.calls import CallsGrammar
from callsift._constrain.messages import MessagesGrammar
from callsift._constrain.turns import Framing, RunningTextGrammar
from callsift._ebnf.notation import ANY_OBJECT, Notation, Setting
from callsift._ebnf.patterns import as_they_are, pattern_expression
from callsift._ebnf.rules import EMPTY, Expression, Rules, TooLarge
from callsift._ebnf.schemas import SchemaSet
from callsift._engine.prompt import Start, prompted_opener
from callsift._request import Request
from callsift._tools.shapes import UnreadableTool, parameters_of, strictness_of
from callsift._tools.tools import Tools
from callsift._write.writer import Writer, lacks_form
from callsift.grammars._base import ToolParser

_PLAIN_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,127}").fullmatch  # which every format holds
_SORT_KEYS: dict[object, Callable[[str], str]] = {True: str, "ignore_case": str.lower}
_NO_ARGUMENTS: dict[str, Any] = {"type": "object", "properties": {}}
# The rules that one object may spend on the order of its keys: fewer, the more tools there are.
_ORDER_RULES_IN_ALL, _FEWEST_ORDER_RULES, _MOST_ORDER_RULES = 1280, 12, 256


def strict_names(
    tools: Tools, allowed: AllowedCalls, strict: bool | Literal["by_default"] | None
) -> set[str]:
    """Return the tools whose arguments must fit their schemas."""
    if strict not in (None, "by_default"):
        return set(allowed.names) if strict else set()
    wanted = (True, None) if strict else (True,)
    return {name for name in allowed.names if strictness_of(tools.declared[name]) in wanted}


def turn_tag(
    writer: Writer,
    tokens: Mapping[str, int],
    request: Request,
    allowed: AllowedCalls,
    strict: set[str],
    answer: Mapping[str, Any] | None,
    start: Start,
) -> dict[str, Any]:
    """Return the tag of an answer, of calls, or of either. `tokens` has the control tokens' ids."""
    turns = []
    if answer is not None and not allowed.is_forced:
        turns.append(_answer_format(writer, tokens, answer, start))
        allowed = replace(allowed, is_forced=True)
    if allowed.names:
        prompted = "" if start is Start.OPEN else prompted_opener(writer.layout, request.prompt)
        turns.append(
            _calls_format(writer, tokens, request._tools, allowed, strict, start, prompted)
        )
    turn = {"type": "or", "elements": turns} if turns[1:] else turns[0]
    return {"type": "structural_tag", "format": turn}


def _answer_format(
    writer: Writer, tokens: Mapping[str, int], answer: Mapping[str, Any], start: Start
) -> dict[str, Any]:
    """Return a turn whose content has the format `answer`."""

    def side(which: int) -> list[dict[str, Any]]:
        layout, forms, rules = writer.layout, writer.forms, Rules(tokens)
        if layout.channels:
            sides = MessagesGrammar(rules, layout.channels, forms.tool, start).around_answer()
        else:
            sides = Framing(rules, layout, forms.style, start).around_answer()
        return [] if sides[which] == EMPTY else [_node(rules, sides[which])]

    return {"type": "sequence", "elements": [*side(0), dict(answer), *side(1)]}


def _calls_format(
    writer: Writer,
    tokens: Mapping[str, int],
    tools: Tools,
    allowed: AllowedCalls,
    strict: set[str],
    start: Start,
    prompted: str,
) -> dict[str, Any]:
    """Return a turn that may hold calls. `prompted` is an opener with which the prompt ends."""
    layout, forms, rules = writer.layout, writer.forms, Rules(tokens)
    tool, body = layout.tool, layout.body
    if not (layout.reads_calls and tool and body):
        raise ValueError("a decoding grammar needs a parser with a tool format")
    if tool in forms.unproven and not writer.can_write(allowed.names[0], {}):
        raise lacks_form(tool)
    for name in allowed.names:
        if not (_PLAIN_WORD(name) or writer.can_write(name, {})):
            raise ValueError(f"the parser {tool.name!r} cannot hold the tool name {name!r}")
    share = _ORDER_RULES_IN_ALL // len(allowed.names)
    setting = Setting(
        rules,
        most_orders=min(max(share, _FEWEST_ORDER_RULES), _MOST_ORDER_RULES),
        holds_key=cache(lambda key: bool(_PLAIN_WORD(key)) or writer.can_write("f", {key: 1})),
        sort_key=_SORT_KEYS.get(forms.tool.sort_keys),
        is_spread=any(form.indent for form in forms.variants),
    )
    notation = body._notation(setting, forms.tool)
    arguments = {
        name: _arguments(body, notation, tools, name, name in strict) for name in allowed.names
    }
    calls = [
        CallsGrammar(rules, tool, form, arguments, is_single=allowed.is_single)
        for form in forms.variants
    ]
    if layout.channels:
        return _node(
            rules, MessagesGrammar(rules, layout.channels, forms.tool, start).turn(calls, allowed)
        )
    framing = Framing(rules, layout, forms.style, start)
    turn = RunningTextGrammar(framing, calls, allowed, has_an_end=notation.has_an_end).turn(
        prompted
    )
    return _node(rules, turn)


def _node(rules: Rules, root: Expression) -> dict[str, Any]:
    assert root is not None
    return {"type": "grammar", "grammar": rules.with_root(root)}


def _arguments(
    body: ToolParser, notation: Notation, tools: Tools, name: str, is_strict: bool
) -> str:
    try:
        if body._has_built_in_reader and body.write_arguments.__module__.startswith("callsift."):
            found = notation.arguments(_schemas_of(tools, name, is_strict, notation.needs_schema))
        else:
            found = _by_plugin(notation.rules, body, tools, name)
    except RecursionError:
        raise TooLarge from None
    except UnreadableTool as error:
        raise ValueError(f"the schema of {name!r} cannot be read: {error}") from None
    if (found := notation.rules.share(found)) is None:
        raise ValueError(f"the schema of {name!r} allows no arguments that this format can hold")
    return found


def _schemas_of(tools: Tools, name: str, is_strict: bool, needs_schema: bool) -> SchemaSet:
    if not (is_strict or needs_schema):
        # Any key will do, but one such as `filter[name]` is no word, and so has to be listed.
        odd = {key: True for key in tools.schema(name).keys if not _PLAIN_WORD(str(key))}
        return (
            SchemaSet(({"properties": odd, "additionalProperties": True},), None)
            if odd
            else ANY_OBJECT
        )
    if (schema := parameters_of(tools.declared[name])) is None:
        return SchemaSet((_NO_ARGUMENTS,), None) if is_strict else ANY_OBJECT
    return SchemaSet((schema,), schema)


def _by_plugin(rules: Rules, body: ToolParser, tools: Tools, name: str) -> Expression:
    if (pattern := body.arguments_pattern(tools.schema(name))) is None:
        raise ValueError(
            f"{type(body).__name__} reads or writes arguments with its own code, so a decoding "
            "grammar needs its `arguments_pattern` method"
        )
    return pattern_expression(pattern, partial(as_they_are, rules), whole=True)
