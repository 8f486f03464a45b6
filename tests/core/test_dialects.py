"""The readers, the grammars and the validator take a schema alike, whatever its dialect."""

import dataclasses
import json
from datetime import date
from random import Random
from typing import NotRequired, TypedDict

import jsonschema
import pydantic
import pytest
from google.genai import types as gemini

from tests.ebnf import Recognizer
from tests.random_schemas import Schemas, value_for
from tests.support import calls_of, codes_of, load, written

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
ROW = {"type": "object", "properties": {"n": NUMBER}, "required": ["n"]}
TO_ROW = {"$ref": "#/$defs/row"}
AHEAD = {"pattern": "^(?=.*x)"}  # which is not checked

pytestmark = pytest.mark.filterwarnings("error")


def codes(tools, arguments):
    return codes_of(
        load("hermes").parse(written("hermes", "f", arguments), tools=tools, schemas="check")
    )


def only(schema):
    parameters = {"properties": {"v": schema}, "required": ["v"], "$defs": {"row": ROW}}
    return [{"name": "f", "parameters": parameters}]


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        *[
            ({"nullable": True, **inner}, [None, {"n": 1}], [{}, 1])
            for inner in (TO_ROW, {"allOf": [TO_ROW]}, {"oneOf": [TO_ROW, TEXT]}, ROW)
        ],
        ({"nullable": True, "const": 1}, [None, 1], [2]),
        ({"nullable": True, "type": "string", "enum": ["a"]}, [None, "a"], ["b"]),
        # Data that looks like a schema
        ({"const": {"type": "dict"}, "nullable": True}, [{"type": "dict"}], [{"type": "object"}]),
        ({"enum": [{"required": True, "any_of": []}]}, [{"required": True, "any_of": []}], [{}]),
        (
            {"type": "dict", "properties": {"nullable": TEXT, "type": NUMBER, "$ref": TEXT}},
            [{"nullable": "a", "type": 1, "$ref": "b"}],
            [{"type": "a"}, None],
        ),
        # What is not checked, where its failing counts
        ({**TEXT, "not": AHEAD}, ["a"], [1]),
        ({**TEXT, "not": {"allOf": [{"format": "date"}]}}, ["a"], [1]),
        ({"oneOf": [{**TEXT, **AHEAD}, {**TEXT, "pattern": "^(?!.*x)"}]}, ["x", "a"], [1]),
        ({"oneOf": [{**TEXT, "format": "date"}, {**TEXT, "format": "email"}]}, ["a@b.c"], [1]),
        (
            {"if": AHEAD, "then": {"minLength": 4}, "else": {"maxLength": 1}},
            ["a", "xxxx"],
            ["xx"],
        ),
        ({"contains": AHEAD, "maxContains": 1}, [["x", "a"]], [[]]),
        (
            {**ROW, "patternProperties": {"^(?=x)": TEXT}, "additionalProperties": False},
            [{"n": 1, "x": "a"}],
            [{"x": "a"}],
        ),
        ({"oneOf": [NUMBER, {"minimum": 5}], "description": "(?=x)"}, [1, 5.5], [7]),
        # Gemini
        ({"type": "INTEGER", "format": "enum", "enum": ["101", "201"]}, [101], [102, "101"]),
        ({"type": gemini.Type.NUMBER, "enum": ["0.5"], "nullable": True}, [0.5, None], [1]),
        ({"type": "STRING", "enum": ["101"]}, ["101"], [101]),
        # Older drafts
        ({"maximum": 5, "exclusiveMaximum": True, "required": True}, [4], [5]),
        ({"items": [TEXT], "additionalItems": NUMBER}, [["a", 1]], [[1], ["a", "b"]]),
        ({"dependencies": {"a": ["b"], "c": ROW}}, [{"a": 1, "b": 1}], [{"a": 1}, {"c": 1}]),
        # References
        (
            {"nullable": True, "allOf": [ROW, {"items": {"$ref": "#/properties/v/allOf/0"}}]},
            [None, {"n": 1}],
            [[]],
        ),
        ({"$id": "Tree", "type": "array", "items": {"$ref": "Tree"}}, [[[], [[]]]], [[[1]]]),
        ({"$anchor": "tree", "type": "array", "items": {"$ref": "#tree"}}, [[[]]], [[1]]),
        ({"$id": "own", "$defs": {"row": TEXT}, "items": TO_ROW}, [["a"]], [[{"n": 1}]]),
        # As a program that leaves nothing out writes it
        ({**TEXT, "enum": None, "items": None, "default": date(2027, 1, 1)}, ["a"], [1]),
    ],
    ids=lambda value: str(value)[:50],
)
def test_only_what_is_invalid_is_flagged(schema, valid, invalid):
    assert [codes(only(schema), {"v": value}) for value in valid] == [[]] * len(valid)
    for value in invalid:
        assert codes(only(schema), {"v": value}) == ["invalid_arguments"], value


def test_the_given_schema_is_not_changed_and_a_change_to_it_counts():
    schema = {"type": ["INTEGER"], "enum": ["1"], "nullable": True}
    tools, before = only(schema), json.dumps(schema)
    assert (codes(tools, {"v": 1}), json.dumps(schema)) == ([], before)
    schema["enum"] = ["2"]
    assert codes(tools, {"v": 1}) == ["invalid_arguments"]


@pytest.mark.parametrize("name", ["qwen3_coder", "glm47", "minimax_m3"])
def test_all_of_narrows_a_property(name):
    parts = [{"properties": {"zip": {"type": kind}}} for kind in (["string", "integer"], "string")]
    tools = [{"name": "f", "parameters": {"allOf": parts}}]
    message = load(name).parse(written(name, "f", {"zip": "12345"}), tools=tools, schemas="check")
    assert (calls_of(message), message.problems) == ([("f", {"zip": "12345"})], [])


def test_a_reader_types_by_a_schema_with_too_many_branches_as_by_none():
    either = {"anyOf": [{"minLength": 1}, {"maxLength": 9}]}
    tools = only({"allOf": [TEXT, *[dict(either) for _ in range(40)]]})
    text = written("qwen3_coder", "f", {"v": "40"})
    assert calls_of(load("qwen3_coder").parse(text, tools=tools)) == [("f", {"v": 40})]


# Python functions


class Address(TypedDict):
    zip: str
    floor: "NotRequired[int]"


@dataclasses.dataclass
class Box:
    weight: float
    codes: list[str] = dataclasses.field(default_factory=list)


class Order(pydantic.BaseModel):
    order_id: int = pydantic.Field(alias="id")
    note: str = ""


def f(pct: int, room: str = "den", *, to: Address = None, box: Box = None, order: Order = None): ...


@pytest.mark.parametrize(
    ("arguments", "is_valid"),
    [
        ({"pct": 1}, True),
        ({"pct": 1, "to": {"zip": "7"}, "box": {"weight": 1}, "order": {"id": 1, "x": 1}}, True),
        ({}, False),
        ({"pct": 1, "bogus": 1}, False),
        *[({"pct": 1, key: {}}, False) for key in ("to", "box", "order")],
        ({"pct": 1, "box": {"weight": 1, "bogus": 1}}, False),
    ],
    ids=str,
)
def test_a_function_takes_what_python_would_let_it(arguments, is_valid):
    text = written("hermes", "f", arguments)
    (attempt,) = load("hermes").trace(text, tools=[f]).attempts
    assert (codes([f], arguments) == []) == (attempt.status == "ok") == is_valid
    if not is_valid:
        assert not Recognizer(load("hermes").gbnf([f], "required", strict=True)).accepts(text)


def test_a_function_with_keywords_takes_any_and_a_method_needs_no_self():
    def f(self, a: int, b: str = pydantic.Field(description="Needed"), **rest: str): ...

    assert codes([f], {"a": 1, "b": "x", "c": "y"}) == []
    assert codes([f], {"a": 1}) == codes([f], {"a": 1, "b": "x", "c": 1}) == ["invalid_arguments"]


# The three agree


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.sweep(2)
def test_what_the_grammar_allows_is_read_and_is_valid(seed):
    random, allowed = Random(seed), 0
    for _ in range(25):
        tool, twin = Schemas(random).tool(depth=2)
        oracle = jsonschema.Draft202012Validator(twin)
        values = [value_for(twin, random) for _ in range(8)]
        for value in values:
            assert (codes([tool], {"v": value}) == []) == oracle.is_valid(value), (tool, value)
        for name in ("hermes", "qwen3_coder", "gemma4", "pythonic"):
            grammar = Recognizer(load(name).gbnf([tool], "required"))
            for value in values:
                text, about = written(name, "f", {"v": value}), (name, tool, value)
                if not grammar.accepts(text):
                    assert not oracle.is_valid(value), about
                    continue
                allowed += 1
                message = load(name).parse(text, tools=[tool], schemas="check")
                ((_, read),) = calls_of(message)
                assert (message.problems, oracle.is_valid(read["v"])) == ([], True), about
                # Only raw text has no type of its own.
                assert name == "qwen3_coder" or read == {"v": value}, about
    assert allowed > 100
