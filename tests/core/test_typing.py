"""Raw values take their type from the tool's schema."""

import json

import pytest

from callsift.testing import check_output
from tests.support import codes_of, load, tool, written

STRING, INTEGER, NULL = ({"type": name} for name in ("string", "integer", "null"))
DEFINITIONS = {
    "Count": INTEGER,
    "a/b": STRING,
    "Loop": {"$ref": "#/$defs/Loop"},
    "Tree": {"anyOf": [STRING, {"$ref": "#/$defs/Tree"}]},
}
LONG = [*range(100)]


def read(schema, text):
    declared = tool("f", v=schema)
    declared["function"]["parameters"]["$defs"] = DEFINITIONS
    return check_output(
        load("qwen3_coder"), written("qwen3_coder", "f", {"v": text}), tools=[declared]
    )


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        *((STRING, text, text) for text in ("007", "null", '{"a": 1}', '"x"', "", " 1 ")),
        (INTEGER, " 40 ", 40),
        (INTEGER, "1" + "0" * 40, 10**40),
        (INTEGER, "NaN", "NaN"),
        ({"type": "number"}, "1.50", 1.5),
        ({"type": "boolean"}, "True", True),
        ({"type": "array"}, "['a', (1, None)]", ["a", [1, None]]),
        ({"type": "array"}, "[a, b]", "[a, b]"),
        ({"type": "array"}, repr([*LONG, "a"]), [*LONG, "a"]),
        ({"type": "object"}, '{"a": "</parameter>"}', {"a": "</parameter>"}),
        ({"type": ["string", "integer"]}, "40", 40),
        ({"type": ["string", "integer"]}, "007", "007"),
        ({"type": ["string", "integer"]}, "4.5", "4.5"),
        ({"type": ["string", "array"]}, "[not an array at all]", "[not an array at all]"),
        ({"anyOf": [STRING, NULL]}, "null", None),
        ({"anyOf": [STRING, NULL]}, "40", "40"),
        ({"oneOf": [INTEGER, NULL]}, "None", None),
        ({"allOf": [{"type": ["string", "integer"]}, STRING, {"description": ""}]}, "40", "40"),
        ({**STRING, "nullable": True}, "null", None),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"enum": ["1", 2]}, "1", "1"),
        ({"enum": ["1", 2]}, "2", 2),
        ({"const": "true"}, "true", "true"),
        ({"$ref": "#/$defs/Count"}, "40", 40),
        ({"$ref": "#/$defs/a~1b"}, "40", "40"),
        ({"$ref": "#/$defs/Tree"}, "40", "40"),
        *(
            (unknown, "40", 40)
            for unknown in ({}, 3, {"type": 3}, {"$ref": "#/x"}, {"$ref": "#/$defs/Loop"})
        ),
        ({}, "forty", "forty"),
        ({"enum": 3, "anyOf": "x", "properties": []}, "{}", {}),
    ],
)
def test_a_value_takes_its_type(schema, text, value):
    assert json.dumps(json.loads(read(schema, text).tool_calls[0].arguments)) == json.dumps(
        {"v": value}
    )


def test_an_array_that_breaks_after_it_began_to_stream_is_malformed():
    message = read({"type": "array"}, repr(LONG)[:-1] + ", oops]")
    assert (message.tool_calls, codes_of(message)) == ([], ["malformed_call"])
