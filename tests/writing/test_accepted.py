"""What a decoding grammar accepts, and what it does not."""

import random
from decimal import Decimal
from itertools import permutations

import jsonschema
import pytest

from tests.ebnf import Recognizer
from tests.samples import FORMATS
from tests.support import load, tool, written
from tests.writing.test_round_trips import message

NOTATIONS = ("hermes", "qwen3_coder", "deepseek_v32", "pythonic", "gemma4", "minimax_m3")
TOOLS = [tool("dim", pct="integer"), tool("ping")]


@pytest.fixture
def recognizer():
    return Recognizer


@pytest.fixture(params=["structural_tag", "gbnf"])
def grammar_of(recognizer, request):
    def made(parser, tools, *options, **named):
        parser = load(parser) if isinstance(parser, str) else parser
        return recognizer(getattr(parser, request.param)(tools, *options, **named))

    return made


def only(schema):
    """One tool, whose one required argument has this schema."""
    return [
        {
            "name": "f",
            "strict": True,
            "parameters": {"properties": {"v": schema}, "required": ["v"]},
        }
    ]


KEYWORDS = [
    ({"type": "integer", "minimum": 7, "exclusiveMaximum": 126}, [7, 99, 125], [6, 126, 7.5, -7]),
    (
        {"type": "number", "exclusiveMinimum": -0.5, "maximum": 2.25},
        [-0.49, 0, 2.25, 1e-09],
        [-0.5, 2.251],
    ),
    ({"type": "integer"}, [10**30, -1], [1.5, "x"]),
    (
        {"type": "string", "pattern": r"^\d{2}-[a-c]+$", "maxLength": 5},
        ["12-ab"],
        ["12-abc", "1-a", "12-d"],
    ),
    ({"type": "string", "pattern": "b.d"}, ['a b"d\n', "bcd"], ["bd", "b\nd"]),
    ({"type": "string", "pattern": r"^a$|^\S\\$"}, ["a", "é\\"], ["ab", " \\"]),
    ({"type": "string", "pattern": "(?i)^(yes|né)$"}, ["YES", "yEs", "NÉ"], ["ye", "NE"]),
    ({"type": "string", "pattern": "^a(?i:[^b][c-d](?-i:e))$"}, ["axDe"], ["Axde", "aBde", "axdE"]),
    ({"type": "string", "pattern": "(?s)^a.b$"}, ["a\nb"], ["ab"]),
    ({"type": "string", "pattern": "^(a*,?)*b$"}, ["b", "aa,,ab"], ["ac"]),
    ({"type": "string", "maxLength": 24}, ["<p>a</p> < <b>" + "a" * 10], ["<p>" * 8 + "a"]),
    (
        {"type": "string", "pattern": "^a{1001,3100}$"},
        ["a" * n for n in (1001, 3001, 3100)],
        ["a" * 1000, "a" * 3101],
    ),
    ({"type": "string", "minLength": 2, "maxLength": 3}, ["ab", 'é"\n'], ["a", "abcd"]),
    ({"type": "string", "maxLength": 50}, ["é" * 50, 'a "b"\n'], ["a" * 51]),
    ({"type": "string", "pattern": "^[^/]{2,40}$"}, ["a" * 40, 'a"'], ["a" * 41, "a", "a/"]),
    ({"type": "string", "minLength": 1}, ["<", "<p>", "</b>"], [""]),
    ({"enum": ["a b", 3, None, [1, "x"]]}, ["a b", 3, None, [1, "x"]], ["a", 4, [1]]),
    ({"type": "STRING", "nullable": True, "enum": ["a"]}, ["a", None], ["b"]),
    (
        {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 3},
        [[1, 2], [1, 2, 3]],
        [[1], [1] * 4],
    ),
    (
        {"type": "array", "prefixItems": [{"type": "integer"}, {"const": "x"}], "items": False},
        [[1], [1, "x"]],
        [["x"], [1, "x", 2]],
    ),
    (
        {"type": "array", "items": {"enum": ["a", "b"]}, "uniqueItems": True},
        [["b", "a"]],
        [["a", "a"]],
    ),
    (
        {
            "allOf": [
                {"properties": {"a": {"type": "integer"}}, "required": ["a"]},
                {"properties": {"a": {"minimum": 5}, "b": {"type": "boolean"}}},
            ]
        },
        [{"b": True, "a": 5}],
        [{"a": 4}, {"b": True}],
    ),
    (
        {"properties": {"ab": {"type": "integer"}}, "additionalProperties": {"type": "boolean"}},
        [{"a": True, "ab": 1, "abc": False}],
        [{"ab": True}, {"c": 1}],
    ),
    (
        {"type": "object", "patternProperties": {"^x_[a-z]$": {"type": "integer"}}},
        [{"x_a": 1}],
        [{"y": 1}],
    ),
    (
        {"type": "object", "propertyNames": {"enum": ["a"]}, "minProperties": 1},
        [{"a": 1}],
        [{}, {"b": 1}],
    ),
    (
        {"type": "object", "minProperties": 2, "maxProperties": 3},
        [dict.fromkeys(keys, 1) for keys in ("ab", "abc")],
        [dict.fromkeys(keys, 1) for keys in ("a", "abcd")],
    ),
    ({"type": "object", "maxProperties": 1}, [{}, {"a": 1}], [{"a": 1, "b": 1}]),
    ({"type": "array", "maxItems": 1}, [[], [1]], [[1, 1]]),
    ({"anyOf": [{"not": {}}, {"type": "boolean"}]}, [True], [1]),
]


@pytest.mark.parametrize("name", NOTATIONS)
@pytest.mark.parametrize(("schema", "valid", "invalid"), KEYWORDS, ids=lambda one: "")
@pytest.mark.sweep(35)
def test_each_keyword_is_enforced(grammar_of, name, schema, valid, invalid):
    grammar = grammar_of(name, only(schema), "required")
    assert [v for v in valid if not grammar.accepts(written(name, "f", {"v": v}))] == []
    assert [v for v in invalid if grammar.accepts(written(name, "f", {"v": v}))] == []


def test_bounds_are_exact(grammar_of):
    chooser = random.Random(0)

    def decimal():
        return Decimal(chooser.randint(-1200, 1200)).scaleb(-chooser.randrange(3))

    for _ in range(60):
        low = decimal()
        high = low + abs(decimal()) + 2
        kind, (below, above) = (
            chooser.choice(("integer", "number")),
            (
                chooser.choice(pair)
                for pair in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"))
            ),
        )
        schema = {"type": kind, below: float(low), above: float(high)}
        grammar, validator = (
            grammar_of("hermes", only(schema), "required"),
            jsonschema.Draft202012Validator(schema),
        )
        near = [
            float(bound + Decimal(step))
            for bound in (low, high)
            for step in ("0", "0.001", "-0.001")
        ]
        for value in [
            *near,
            *(int(bound) + step for bound in (low, high) for step in (-1, 0, 1)),
            float(decimal()),
        ]:
            value = int(value) if value % 1 == 0 else value
            assert grammar.accepts(written("hermes", "f", {"v": value})) == validator.is_valid(
                value
            ), (schema, value)


@pytest.mark.parametrize("name", ["hermes", "glm47", "pythonic"])
def test_keys_come_in_any_order_but_once_and_none_that_is_required_is_missing(grammar_of, name):
    schema = {"properties": {key: {"type": "integer"} for key in "abcde"}, "required": ["b", "d"]}
    grammar = grammar_of(name, [{"name": "f", "parameters": schema}], "required", strict=True)
    for size in range(6):
        for keys in permutations("abcde", size):
            assert grammar.accepts(written(name, "f", dict.fromkeys(keys, 1))) == (
                {"b", "d"} <= set(keys)
            )
    assert not grammar.accepts(written(name, "f", {"b": 1, "d": 1, "X": 1}).replace("X", "b"))


def test_many_keys_keep_the_schemas_order_apart_from_a_few(grammar_of):
    keys = [f"k{n}" for n in range(40)]
    schema = {"properties": {key: {"type": "integer"} for key in keys}, "required": ["k30"]}
    grammar = grammar_of("hermes", [{"name": "f", "parameters": schema}], "required", strict=True)
    orders = {
        (*keys,): True,
        ("k30", "k5", "k39"): True,
        ("k5", "k39"): False,
        ("k30", "k39", "k20"): False,
    }
    assert {
        order: grammar.accepts(written("hermes", "f", dict.fromkeys(order, 1))) for order in orders
    } == orders


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.sweep(8)
def test_each_choice(grammar_of, name):
    parser, dim, ping = load(name), ("dim", {"pct": 4}), ("ping", {})
    replies = {
        "text": message(content="Hi."),
        "dim": message(dim),
        "ping": message(ping),
        "both": message(dim, ping),
        "invalid": message(("dim", {"pct": "many"})),
    }
    only_ping = {
        "type": "allowed_tools",
        "mode": "auto",
        "tools": [{"type": "function", "name": "ping"}],
    }
    choices = [
        (("auto", True, True), "text dim ping both"),
        (("auto", False, True), "text dim ping"),
        (("required", True, True), "dim ping both"),
        (({"type": "function", "function": {"name": "dim"}}, True, True), "dim"),
        ((only_ping, True, None), "text ping"),
    ]
    if name != "minimax_m3":  # whose elements only a schema can type
        choices.append((("required", True, None), "dim ping both invalid"))
    for options, accepted in choices:
        grammar = grammar_of(parser, TOOLS, *options)
        assert [
            label for label, reply in replies.items() if grammar.accepts(parser.write(reply))
        ] == accepted.split()
