"""Tools, in each shape in which users pass them."""

import dataclasses
import enum
import json
import warnings
from functools import partial
from typing import Annotated, Literal, NotRequired, TypedDict

import mcp.types
import pydantic
import pytest
from google.genai import types as gemini
from langchain_core.tools import tool as langchain_tool
from openai.types.responses import FunctionTool

from tests.support import calls_of, codes_of, load, tool, written

FUNCTION = tool("ship", zip="string", boxes="integer")["function"]
SCHEMA = FUNCTION["parameters"]
ARGUMENTS = {"zip": "90210", "boxes": 2}


def ship(zip: str, boxes: int = 1):
    """Ship boxes."""


def _annotated_in_text(zip: "Annotated[str | None, 'code']", boxes: "Undefined"): ...  # noqa: F821


_annotated_in_text.__name__ = "ship"

SHAPES = {
    "chat": {"type": "function", "function": FUNCTION},
    "bare function": FUNCTION,
    "responses": FunctionTool(type="function", **FUNCTION),
    "namespace": {"type": "namespace", "name": "post", "tools": [{"type": "function", **FUNCTION}]},
    "anthropic": {"type": "custom", "name": "ship", "input_schema": SCHEMA},
    "mcp": {"name": "ship", "inputSchema": SCHEMA},
    "mcp object": mcp.types.Tool(name="ship", inputSchema=SCHEMA),
    "gemini": {"functionDeclarations": [{"name": "ship", "parametersJsonSchema": SCHEMA}]},
    "gemini object": gemini.Tool(function_declarations=[FUNCTION]),
    "bedrock": {"toolSpec": {"name": "ship", "inputSchema": {"json": SCHEMA}}},
    "schema as text": {"name": "ship", "parameters": json.dumps(SCHEMA)},
    "tool as text": json.dumps(FUNCTION),
    "function": ship,
    "annotations as text": _annotated_in_text,
    "pydantic": pydantic.create_model("ship", zip=(str, ...), boxes=(int, 1)),
    "langchain": langchain_tool(ship),
}
HOSTED = [
    {"type": "web_search"},
    {"google_search": {}},
    gemini.Tool(code_execution={}),
    {"cachePoint": {"type": "default"}},
]


def read(tools, arguments=ARGUMENTS, name="ship"):
    with warnings.catch_warnings(action="error"):
        message = load("glm47").parse(written("glm47", name, arguments), tools=tools)
    assert codes_of(message) == []
    return calls_of(message)[0][1]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_schema_is_found(shape):
    assert read([*HOSTED, SHAPES[shape]]) == ARGUMENTS


@pytest.mark.parametrize("name", ["post.ship", "post__ship"])
def test_a_namespace_may_prefix_its_names(name):
    assert read([SHAPES["namespace"]], name=name) == ARGUMENTS


@pytest.mark.parametrize(
    "custom", [{"type": "custom", "name": "ship"}, {"type": "custom", "custom": {"name": "ship"}}]
)
def test_a_custom_tool_takes_text(custom):
    assert read([custom], {"input": "[1]"}) == {"input": "[1]"}


def test_a_plain_name_vouches_for_a_call_without_a_marker():
    assert calls_of(load("pythonic").parse("Yes.\n[ship()]", tools=["ship"])) == [("ship", {})]


@pytest.mark.parametrize(
    "schema",
    [
        {"patternProperties": {"^z": {"type": "string"}, "(": {}}},
        {"properties": {"zip": {"anyOf": [{"not": {}}, {"type": "string"}]}}},
        {"properties": {"zip": {"anyOf": [False, {"anyOf": [{"not": {}}, {"type": "string"}]}]}}},
        {"properties": {"zip": {"any_of": [{"type": gemini.Type.STRING}]}}},
    ],
)
def test_schema_keywords(schema):
    assert read([{"name": "ship", "parameters": schema}]) == ARGUMENTS


def test_nested_annotations():
    class Speed(enum.Enum):
        SLOW = "1"

    class Address(TypedDict):
        zip: NotRequired[str]

    @dataclasses.dataclass
    class Box:
        codes: list[str]
        weight: float

    def ship(to: Address, box: Box, speed: Speed, pair: tuple[str, int], **rest: Literal["5"]): ...

    sent = {"to": {"zip": "7"}, "box": {"codes": ["8"], "weight": 1.5}, "speed": "1"}
    sent |= {"pair": ["2", 2], "other": "5"}
    assert calls_of(
        load("minimax_m3").parse(written("minimax_m3", "ship", sent), tools=[ship])
    ) == [("ship", sent)]


@pytest.mark.parametrize(
    "entry", [42, None, {"type": "function"}, {"nmae": "x"}, "{oops", partial(ship), [FUNCTION]]
)
def test_an_entry_that_is_no_tool_is_named_once(entry):
    with pytest.warns(UserWarning, match=r"ignores tools\[1\]") as caught:
        message = load("glm47").parse(
            "Yes." + written("glm47", "ship", ARGUMENTS), tools=[FUNCTION, entry]
        )
    assert (len(caught), calls_of(message)) == (1, [("ship", ARGUMENTS)])


@pytest.mark.parametrize("schema", ["{oops", "[1]", 7])
def test_a_schema_that_cannot_be_read_is_named(schema):
    tools = [{"name": "ship", "parameters": schema}]
    with pytest.warns(UserWarning, match="schema of 'ship'"):
        assert load("glm47").parse(written("glm47", "ship", ARGUMENTS), tools=tools).tool_calls
