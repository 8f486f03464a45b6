"""What `structural_tag` takes and refuses. `test_accepted.py` has what its grammars accept."""

import json
import sys

import pytest

from callsift import Parser
from callsift.parsers.hermes import HermesParser
from tests.samples import FORMATS
from tests.support import load, run, tool

TOOLS = [tool("dim", pct="integer"), tool("ping")]
STRICT = [{"type": "function", "function": {**TOOLS[0]["function"], "strict": True}}, TOOLS[1]]
DIM = {"type": "function", "function": {"name": "dim"}}


def tag(tools, *options, **named):
    return load("hermes").structural_tag(tools, *options, **named)


def with_schema(schema):
    return [{"name": "f", "strict": True, "parameters": schema}]


def test_there_is_none_when_nothing_is_to_be_constrained():
    free = [
        tag(STRICT, "none"),
        tag(TOOLS),
        tag(STRICT, strict=False),
        tag(None),
        tag([], strict=True),
    ]
    assert free == [None] * 5
    assert all([tag(STRICT), tag(TOOLS, strict=True), tag(TOOLS, parallel_tool_calls=False)])


@pytest.mark.parametrize("name", FORMATS)
def test_it_is_plain_data_without_token_nodes(name):
    made = load(name).structural_tag(STRICT, "required")
    assert json.loads(json.dumps(made, ensure_ascii=False).encode()) == made
    assert (made["type"], "Token(" in made["format"]["grammar"]) == ("structural_tag", False)


def test_building_one_imports_no_back_end():
    code = "import callsift, sys; callsift.load('hermes').structural_tag(['f'], 'required')"
    code += "; print(*sys.modules)"
    assert {"xgrammar", "torch", "jsonschema"} & set(
        run(sys.executable, "-c", code).stdout.split()
    ) == set()


@pytest.mark.parametrize(
    "choices",
    [
        [
            DIM,
            "dim",
            {"type": "function", "name": "dim"},
            {"type": "tool", "name": "dim", "disable_parallel_tool_use": True},
        ],
        [{"type": "tool", "name": "dim"}, {"type": "allowed_tools", "mode": "any", "tools": [DIM]}],
        [
            "required",
            {"type": "any"},
            {"type": "allowed_tools", "mode": "required", "tools": TOOLS},
        ],
        ["auto", None, {"type": "auto"}],
        [
            {"type": "allowed_tools", "mode": "auto", "tools": [DIM]},
            {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [DIM]}},
        ],
    ],
)
def test_each_apis_way_to_say_a_choice(choices):
    first, *others = (tag(STRICT, choice) for choice in choices)
    assert first and all(other == first for other in others)


def nested(depth):
    schema = {"type": "string"}
    for _ in range(depth):
        schema = {"type": "object", "properties": {"a": schema}}
    return schema


def doubling(levels):
    """A few lines that stand for 2^levels branches."""
    step = {"anyOf": [{"minimum": 0}, {"maximum": 9}]}
    return {"properties": {"a": {"allOf": [dict(step) for _ in range(levels)]}}}


@pytest.mark.parametrize(
    ("tools", "choice", "error"),
    [
        (TOOLS, "dimm", "'dimm', which is not one of the tools"),
        (TOOLS, {"type": "allowed_tools", "mode": "some", "tools": TOOLS}, "must be 'auto' or"),
        ([], "required", "no tool to call"),
        (with_schema("{"), "auto", "schema of 'f' cannot be read"),
        (
            with_schema({"properties": {"a": False}, "required": ["a"]}),
            "auto",
            "allows no arguments",
        ),
        (with_schema({"$ref": "#"}), "auto", "allows no arguments"),
        (with_schema({"type": "string"}), "auto", "allows no arguments"),
        (with_schema(nested(5000)), "auto", "too large or too deep"),
        (with_schema(doubling(60)), "auto", "too large or too deep"),
        (
            with_schema({"properties": {"a": {"enum": list(map(str, range(10**5)))}}}),
            "auto",
            "too large",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_request_that_cannot_have_a_grammar_says_why(tools, choice, error):
    with pytest.raises(ValueError, match=error):
        tag(tools, choice)


ODD_SCHEMAS = [
    *({"type": 5}, {"type": "file"}, {"enum": "ab"}, {"pattern": "("}, {"pattern": r"(a)\1"}),
    *(
        {"$ref": "other.json"},
        {"$ref": 1},
        {"anyOf": 3},
        {"items": 3},
        {"properties": []},
        None,
    ),
    *(
        {"minimum": "1"},
        {"maximum": 1e308},
        {"minimum": -(10**400)},
        {"maxLength": -1},
        {"required": 1},
    ),
    *(
        {"const": float("nan")},
        {"const": "\ud800"},
        {"maxLength": 10**12},
        {"pattern": "a{1,4000000000}"},
    ),
]


@pytest.mark.parametrize("odd", ODD_SCHEMAS, ids=repr)
@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "pythonic"])
def test_an_odd_schema_costs_no_grammar(name, odd):
    made = load(name).structural_tag(with_schema({"properties": {"a": odd}}))
    assert made["format"]["grammar"].encode()


def test_what_a_format_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="cannot hold the tool name 'two words'"):
        load("qwen3_coder").structural_tag(["two words"], "required")
    with pytest.raises(ValueError, match="that this format can hold"):
        load("gemma4").structural_tag(with_schema({"required": ["a:b"]}))
    with pytest.raises(ValueError, match="needs a parser with a tool format"):
        load(None, "qwen3").structural_tag(STRICT)


def test_a_plugin_with_its_own_reader_is_told_what_to_add():
    class Own(HermesParser):
        def read_call(self, source, call):
            yield from super().read_call(source, call)

    with pytest.raises(ValueError, match=r"^Own .* needs its `arguments_pattern`"):
        Parser(Own).structural_tag(STRICT)
