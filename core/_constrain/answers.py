"""An answer's format, which is given as one of xgrammar's nodes, as rules of our own."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from callsift._ebnf.notation import Notation, Setting
from callsift._ebnf.order import order_budget
from callsift._ebnf.patterns import as_they_are, pattern_expression
from callsift._ebnf.rules import Expression, Rules, either, quoted, row
from callsift._schema.dialects import STANDARD_TYPES
from callsift._schema.model import model_of


def answer_expression(rules: Rules, answer: Mapping[str, Any]) -> Expression:
    """A JSON schema may stand for its node."""
    match kind := answer.get("type"):
        case "json_schema":
            return _json(rules, answer["json_schema"])
        case "const_string":
            return quoted(answer["value"])
        case "regex":
            return pattern_expression(answer["pattern"], partial(as_they_are, rules), whole=True)
        case "or" | "sequence":
            parts = (answer_expression(rules, one) for one in answer["elements"])
            return (either if kind == "or" else row)(*parts)
        case str() if kind not in STANDARD_TYPES:
            raise ValueError(f"GBNF cannot hold an answer of the type {kind!r}; give a JSON schema")
    return _json(rules, answer)


def _json(rules: Rules, schema: object) -> Expression:
    setting = Setting(rules, order_budget([schema]), holds_key=bool, is_spread=True)
    return Notation(setting).value(model_of("the answer", schema).for_grammars)
