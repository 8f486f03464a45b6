"""Calls that are checked against their tools' schemas, and made to fit them."""

import json
import pickle
from random import Random

import jsonschema
import pytest
from starlette.responses import JSONResponse

from callsift import CallArguments, Message, Problem, Request
from callsift._filters.mender import Mender
from callsift._schema import model
from tests.servers.test_own_calls import member
from tests.servers.test_repairer import joined, summary
from tests.serving import serving
from tests.support import (
    ONE_OF_EACH,
    calls_of,
    codes_of,
    load,
    random_chunks,
    streamed,
    tool,
    written,
)
from tests.upstream import chunk

ROW = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
NULL, TEXT, NUMBER = {"type": "null"}, {"type": "string"}, {"type": "integer"}
MODE = {"enum": ["eco", "Full"]}


def call(arguments, name="f"):
    return f'<tool_call>{{"name": {json.dumps(name)}, "arguments": {arguments}}}</tool_call>'


def fitted(text, tools, name="hermes", schemas="fit"):
    """Return the message, which is the same whole and however it streams."""
    options = {"tools": tools, "schemas": schemas}
    whole = load(name).parse(text, **options)
    for size, held in ((1, False), (3, "short"), (9, False), (9, True)):
        other = streamed(
            load(name), random_chunks(text, Random(0), size), whole_calls=held, **options
        )
        assert [(c.name, c.arguments) for c in other.tool_calls] == [
            (c.name, c.arguments) for c in whole.tool_calls
        ]
        assert other.problems == whole.problems
    return whole


def with_value(schema, value, **options):
    message = fitted(call(json.dumps({"v": value})), [tool("f", v=schema)], **options)
    return calls_of(message)[0][1]["v"], codes_of(message)


@pytest.mark.parametrize(
    ("schema", "given", "mended"),
    [
        (NUMBER, "90", 90),
        ({"type": "number"}, " -1.5e3\n", -1500.0),
        ({"type": "boolean"}, "false", False),
        ({"anyOf": [NUMBER, NULL]}, "null", None),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": "array", "items": ROW}, '[{"count": 8}]', [{"count": 8}]),
        (
            {"type": "array", "items": ROW},
            [{"count": 1}, {"count": "8"}],
            [{"count": 1}, {"count": 8}],
        ),
        ({"anyOf": [ROW, NULL]}, {"count": "8"}, {"count": 8}),
        ({"type": "array", "prefixItems": [TEXT, NUMBER]}, ["1", "1"], ["1", 1]),
        ({"additionalProperties": NUMBER}, {'a"b': "1", "": "2"}, {'a"b': 1, "": 2}),
        ({"type": "float"}, "0.5", 0.5),
        ({"type": "INTEGER", "nullable": True}, "null", None),
        *[(MODE, text, "eco") for text in ("ECO", " eco\n", '"eco"', "' Eco'")],
        ({"anyOf": [{"const": "Full"}, NULL]}, "full", "Full"),
        ({"enum": ["-D", "m"]}, " -D", "-D"),
        ({"enum": ["A4", "m"]}, "a4", "A4"),
        ({"type": "number"}, "10.000", 10.0),
    ],
    ids=str,
)
def test_what_has_one_reading_is_mended(schema, given, mended):
    assert with_value(schema, given) == (mended, ["repaired"])
    assert with_value(schema, given, schemas="check") == (given, ["invalid_arguments"])
    assert with_value(schema, given, schemas="ignore") == (given, [])


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        *[(NUMBER, text) for text in ("9O", "1.5", "007", "", "NaN", '1, "b": 2', '"1"', "1 2")],
        ({"type": "integer", "maximum": 9}, "90"),
        ({"type": "boolean"}, "True"),
        ({"type": "array", "items": NUMBER}, '["a"]'),
        ({"type": "array"}, "[" * 300 + "]" * 300),
        (TEXT, 90),
        *[(MODE, text) for text in ("ecco", "eco'", "e co")],
        ({"enum": ["on", "ON"]}, "On"),
        *[(NUMBER, text) for text in ("10.000", " -1.000", "9" * 400)],
        *[({"type": "number"}, text) for text in ("1e999", "-1e999")],
        ({"type": "array"}, "[1e999]"),
        *[({"enum": ["-D", "--Force", "m", "5m"]}, text) for text in ("-d", "--force", "M", "5M")],
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_has_not_is_delivered_as_it_is_with_a_problem(schema, given):
    assert with_value(schema, given) == (given, ["invalid_arguments"])


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        ({"type": ["string", "integer"]}, "90"),
        ({}, "true"),
        ({"anyOf": [MODE, TEXT]}, "ECO"),
        ({"properties": {"a": NUMBER}}, '{"a": 1}'),
        ({"anyOf": [ROW, {"type": "object"}]}, {"count": "8"}),
        ({"oneOf": [ROW, {"required": ["b"]}]}, {"count": "8", "b": 1}),
        ({"if": {"properties": {"k": MODE}}, "then": ROW}, {"count": "8", "k": "other"}),
        ({"type": "string", "format": "email"}, "nobody"),
    ],
    ids=str,
)
def test_a_string_that_is_valid_stays(schema, given):
    assert with_value(schema, given) == (given, [])


def fitted_text(arguments, parameters):
    message = fitted(call(arguments), [{"name": "f", "parameters": parameters}])
    return message.tool_calls[0].arguments, codes_of(message)


@pytest.mark.parametrize(
    ("schema", "given", "mended"),
    [
        *[(NUMBER, text, "45") for text in ("45.0", "45.00", "4.5e1", "45E0", '"45.0"')],
        (NUMBER, "-1e+3", "-1000"),
        (NUMBER, "9007199254740993.0", "9007199254740993"),
        ({"enum": [1, 2]}, "2.0", "2"),
        ({"type": ["integer", "string"], "nullable": True}, "0.0", "0"),
        ({"items": ROW}, '[{"count": 1.0 , "a": 1.0}]', '[{"count": 1 , "a": 1.0}]'),
        ({"type": "array", "items": NUMBER}, '"[1.0, 2]"', "[1, 2]"),
        ({"prefixItems": [{"type": "number"}, NUMBER]}, "[1.0,1.0]", "[1.0,1]"),
    ],
    ids=str,
)
def test_a_whole_float_becomes_the_integer_that_is_asked_for(schema, given, mended):
    text, codes = fitted_text(f'{{"v": {given}}}', {"properties": {"v": schema}})
    assert (text, set(codes)) == (f'{{"v": {mended}}}', {"repaired"})


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        *[(one, "45.0") for one in ({"type": "number"}, {}, {"anyOf": [NUMBER, {"minimum": 0}]})],
        *[(NUMBER, text) for text in ("10.000", "1e300", "45", "450e-1")],
        ({"anyOf": [ROW, {"type": "object"}]}, '{"count": 8.0}'),
        (TEXT, '"45.0, 1e5 "'),
    ],
    ids=str,
)
def test_no_other_valid_number_changes(schema, given):
    arguments = f'{{"v": {given}}}'
    assert fitted_text(arguments, {"properties": {"v": schema}}) == (arguments, [])


def test_a_raw_value_is_made_whole_too():
    message = fitted(written("qwen3_coder", "f", {"v": 45.0}), [tool("f", v=NUMBER)], "qwen3_coder")
    assert message.tool_calls[0].arguments == '{"v": 45}'


def test_a_valid_call_that_is_held_meets_no_mender(monkeypatch):
    monkeypatch.setattr(Mender, "__init__", None)
    rows = {"rows": [{"count": n, "price": 1.0} for n in range(50)]}
    tools, text = [tool("f", rows={"items": ROW})], written("hermes", "f", rows)
    message = streamed(load("hermes"), text, tools=tools, schemas="fit", whole_calls=True)
    assert calls_of(message) == [("f", rows)]
    pieces = [member(None, char) for char in json.dumps(rows)]
    chunks = [member("f", "", id="a"), *pieces, chunk({}, "tool_calls")]
    assert summary(joined(chunks, tools=tools))[2] == [("f", rows)]


# Keys

OPEN = {
    "properties": {"filePath": TEXT, "max_lines": NUMBER, "rows": {"items": ROW}},
    "required": ["filePath"],
}


@pytest.mark.parametrize(
    ("given", "mended"),
    [
        *[
            (f'{{"{key}": "a"}}', '{"filePath": "a"}')
            for key in ("file_path", "FilePath", "file-path", "_filepath", r"file\\_path")
        ],
        (r'{"\u0046ilePath" : "a"}', '{"filePath" : "a"}'),
        ('{"max_lines": "1", "filepath": "a"}', '{"max_lines": 1, "filePath": "a"}'),
        ('{"maxLines": "1", "FILEPATH": "a"}', '{"max_lines": 1, "filePath": "a"}'),
        (
            '{"Rows": [{"count": 1}, {"Count": 2.0}], "filepath": ""}',
            '{"rows": [{"count": 1}, {"count": 2}], "filePath": ""}',
        ),
    ],
)
def test_a_near_key_becomes_the_declared_one(given, mended):
    text, codes = fitted_text(given, OPEN)
    assert (text, set(codes)) == (mended, {"repaired"})


@pytest.mark.parametrize(
    ("parameters", "given", "codes"),
    [
        (OPEN, '{"filePath": "a", "maxLines": 1}', []),
        (OPEN, '{"file_path": "a", "filePath": 1}', ["invalid_arguments"]),
        (OPEN, '{"file_path": "a", "filepath": "b"}', ["invalid_arguments"]),
        (OPEN, '{"file_paths": "a", "file path": "a"}', ["invalid_arguments"]),
        (OPEN | {"patternProperties": {"_": {}}}, '{"file_path": "a"}', ["invalid_arguments"]),
        (
            {"properties": {"a_b": {}, "aB": {}}, "required": ["aB"]},
            '{"ab": 1}',
            ["invalid_arguments"],
        ),
    ],
)
def test_a_key_stays_if_the_call_is_valid_or_there_are_two_ways(parameters, given, codes):
    assert fitted_text(given, parameters) == (given, codes)


def test_a_key_stays_if_mending_a_value_makes_the_call_valid():
    given = '{"filePath": "a", "Rows": [], "max_lines": "1"}'
    assert fitted_text(given, OPEN) == (given.replace('"1"', "1"), ["repaired"])


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_declared_key_types_the_value(name):
    text = written(name, "f", {"file_path": "2027"})
    message = fitted(text, [{"name": "f", "parameters": OPEN}], name)
    assert (calls_of(message), codes_of(message)) == ([("f", {"filePath": "2027"})], ["repaired"])


def test_all_else_keeps_its_bytes():
    text = '{ "a" :1.50,"pct":\t"\\u00340" , "b":"\\u00e9"}'
    (made,) = fitted(call(text), [tool("f", pct=NUMBER)]).tool_calls
    assert made.arguments == text.replace('"\\u00340"', "40")


def test_only_a_string_at_such_a_place_is_held():
    tools = [tool("f", pct=NUMBER, mode={"anyOf": [MODE, TEXT]}, text=TEXT, n=NUMBER)]
    stream, sent = load("hermes").stream(tools=tools, schemas="fit"), []

    def feed(text):
        sent.extend(e.text for char in text for e in stream.feed(char) if type(e) is CallArguments)
        return "".join(sent)

    assert feed('<tool_call>{"name": "f", "arguments": {"pct": "4') == '{"pct": '
    assert feed('0", "text": "a \\"b') == '{"pct": 40, "text": "a \\"b'
    assert feed('\\\\", "mode": "' + "x" * 200).endswith("x" * 200)
    assert feed('", "n": "1"').endswith('x", "n": 1')


def test_calls_that_wait_for_their_line_to_end_are_each_fitted():
    one = written("llama3_json", "f", {"v": "1", "text": "x" * 20})
    message = fitted(f"{one}; {one}\n{one}", [tool("f", v=NUMBER)], "llama3_json")
    assert calls_of(message) == [("f", {"v": 1, "text": "x" * 20})] * 3


def test_a_call_that_is_cut_in_a_held_string_is_no_call():
    message = streamed(
        load("hermes"),
        call('{"v": "90"}')[:-15],
        "length",
        tools=[tool("f", v=NUMBER)],
        schemas="fit",
    )
    assert (message.tool_calls, codes_of(message)) == ([], ["truncated_call"])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, 'fail `required` at /, which lacks "rows"'),
        ({"rows": [{"count": 1}, {"count": "secret"}]}, "fail `type` at /rows/1/count"),
        ({"rows": [], "row": {"count": []}}, "fail `type` at /row/count"),
        ({"rows": [], "secret": "secret"}, "fail `type` at /*"),
    ],
)
def test_the_problem_gives_the_place_and_the_keyword_and_none_of_the_models_words(arguments, said):
    properties = {"rows": {"items": {"$ref": "#/$defs/row"}}, "row": {"anyOf": [ROW, NULL]}}
    schema = {"properties": properties, "required": ["rows"], "additionalProperties": NUMBER}
    message = fitted(
        call(json.dumps(arguments)), [{"name": "f", "parameters": schema | {"$defs": {"row": ROW}}}]
    )
    assert message.problems == [
        Problem("invalid_arguments", f"the arguments {said}", json.dumps(arguments))
    ]
    assert message.problems[0].call_id == message.tool_calls[0].id


# Names

NAMED = ["read_file", "Dim", "get-time", "get_time", "v_2", "v"]


@pytest.mark.parametrize(
    "name",
    [
        *(
            "Read_File",
            " read_file ",
            "read_file\n",
            "read-file",
            "readFile",
            "functions.read_file",
        ),
        *("functions.read_file:0", "functions_read_file_2", "read_file:1", "read_file</name>"),
        *("read_file<|channel|>commentary", "read_file()", "functions.READ_FILE<|end|>"),
    ],
)
def test_a_near_name_becomes_the_declared_one(name):
    message = fitted(call("{}", name), NAMED)
    assert (calls_of(message), codes_of(message)) == ([("read_file", {})], ["repaired"])
    assert "read_file" not in dict(calls_of(fitted(call("{}", name), NAMED, schemas="check")))


@pytest.mark.parametrize(
    "name",
    [
        *("read_files", "red_file", "read_file_2", "os.read_file", "read file", "functions"),
        *("getTime", "functions_v_2", "read_file<path>/</path>", "read_file(path='/')"),
        *("functions_read_file", "functions-read-file", "functionsReadFile"),
    ],
)
def test_no_other_does(name):
    message = fitted(call("{}", name), NAMED)
    assert (calls_of(message), codes_of(message)) == ([(name, {})], ["unknown_tool"])


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_declared_tool_types_the_values_and_meets_the_choice(name):
    tools, arguments = (
        [tool("save_note", path=TEXT, n=NUMBER), tool("ping")],
        {"path": "2027", "n": 1},
    )
    text = written(name, "Save_Note", arguments)
    message = load(name).parse(text, request=Request(tools, "save_note"), schemas="fit")
    has_marker = name not in ("llama3_json", "pythonic")  # without one, only the exact name counts
    assert calls_of(message) == ([("save_note", arguments)] if has_marker else [])


# Schemas that cannot be trusted


def test_a_remote_reference_is_never_fetched_and_warns_once():
    asked = []

    async def app(scope, receive, send):
        asked.append(scope["path"])
        await JSONResponse(NUMBER)(scope, receive, send)

    with serving(app) as url, pytest.warns(UserWarning, match="schema of 'f'") as warned:
        assert with_value({"$ref": f"{url}/schema.json"}, "90") == ("90", [])
    assert (asked, len(warned)) == ([], 1)


def circle():
    schema = {}
    schema["items"] = schema["not"] = schema
    return schema


@pytest.mark.parametrize(
    "schema",
    [{"type": "banana"}, {"minimum": "x"}, {"enum": [object()]}, circle()],
    ids=lambda _: "",
)
def test_the_calls_of_a_schema_that_cannot_be_read_pass(schema):
    model._kept.cache_clear()
    with pytest.warns(UserWarning, match="so its calls pass") as warned:
        assert with_value(schema, "90") == ("90", [])
    assert len(warned) == 1


@pytest.mark.parametrize("pattern", ["^(a+)+$", "(?=.*x)y", r"^(a*)*\1b$"])
def test_no_pattern_stalls_a_call_or_costs_the_rest_of_its_schema(pattern):
    tools = [tool("f", v={"type": "string", "pattern": pattern}, n=NUMBER)]
    message = load("hermes").parse(
        call(json.dumps({"v": "a" * 400_000 + "!", "n": "1"})), tools=tools, schemas="fit"
    )
    assert calls_of(message)[0][1]["n"] == 1
    assert ("invalid_arguments" in codes_of(message)) == (pattern == "^(a+)+$")


@pytest.mark.parametrize(("depth", "code"), [(3, "repaired"), (40, "invalid_arguments")])
def test_no_tree_of_unions_stalls_a_call(depth, code):
    inner = {"n": NUMBER, "inner": {"$ref": "#"}}
    schema = {
        "anyOf": [{"type": "object", "properties": inner | {"kind": {"const": k}}} for k in "abc"]
    }
    arguments = '{"kind": "a", "inner": ' * depth + '{"kind": "a", "n": "1"}' + "}" * depth
    assert codes_of(fitted(call(arguments), [{"name": "f", "parameters": schema}])) == [code]


def test_the_cache_of_validators_is_bounded():
    for number in range(300):
        load("hermes").parse(call("{}"), tools=[tool("f", v={"const": number})], schemas="check")
    assert model._kept.cache_info().currsize <= 256
    model._kept.cache_clear()
    large = [tool("f", v={"type": "integer", "description": "x" * 200_000})]
    assert codes_of(load("hermes").parse(call('{"v": []}'), tools=large, schemas="check")) == [
        "invalid_arguments"
    ]
    assert model._kept.cache_info().currsize == 0


def test_what_a_validator_cannot_read_passes():
    assert with_value(TEXT, "\ud800") == ("\ud800", [])


def test_misuse_is_explained():
    with pytest.raises(ValueError, match="schemas must be one of"):
        load("hermes").parse("Hi", schemas=True)


# Properties

_LEAVES = [NUMBER, TEXT, MODE, {"type": "boolean"}, {}, {"type": "number", "maximum": 5}, NULL]
_SCALARS = [1, 7, 0.5, 2.0, True, None, "eco", "ECO", "full", "1", "true", "null", "[]", '\\"', "x"]


def random_schema(random, depth):
    if depth == 0:
        return random.choice(_LEAVES)
    one, other = (random_schema(random, random.randrange(depth)) for _ in range(2))
    return random.choice(
        [
            {"type": "object", "properties": {"a": one, "b": other}, "required": ["a"]},
            {"properties": {"a": one}, "additionalProperties": random.choice([other, False])},
            {"type": "array", "items": one},
            {"prefixItems": [one], "items": other},
            {random.choice(["anyOf", "oneOf", "allOf"]): [one, other]},
            {"if": one, "then": other},
            {"not": one},
        ]
    )


def random_value(random, depth):
    match random.randrange(4) if depth else 0:
        case 0:
            return random.choice(_SCALARS)
        case 1:
            return [random_value(random, depth - 1) for _ in range(random.randrange(3))]
    return {
        key: random_value(random, depth - 1) for key in random.sample("abA", random.randint(1, 2))
    }


def stringified(value, random):
    """Return a value in which some parts that are no strings are given as their JSON."""
    if not isinstance(value, str) and random.random() < 0.3:
        return json.dumps(value)
    if isinstance(value, dict):
        return {key: stringified(inner, random) for key, inner in value.items()}
    return [stringified(inner, random) for inner in value] if isinstance(value, list) else value


@pytest.mark.sweep(2)
@pytest.mark.parametrize("seed", range(30))
@pytest.mark.sweep(1)
def test_a_valid_call_never_changes_and_the_verdict_is_another_validators(seed):
    random, seen = Random(seed), set()
    for _ in range(300):
        schema, value = random_schema(random, 3), random_value(random, 3)
        oracle = jsonschema.Draft202012Validator(schema)
        for given in (value, stringified(value, random)):
            result, codes = with_value(schema, given)
            about = schema, given
            assert ("invalid_arguments" not in codes) == oracle.is_valid(result), about
            assert ("repaired" in codes) == (json.dumps(result) != json.dumps(given)), about
            assert result == given or not oracle.is_valid(given), about  # as 2 == 2.0
            seen.add(tuple(dict.fromkeys(codes)))
    assert seen >= {(), ("invalid_arguments",)}


def plain_pair(random, depth):
    """Return a schema with no choices in it, and a value that fits it."""
    if depth == 0:
        return random.choice(
            [(NUMBER, 7), (TEXT, "7"), ({"type": "boolean"}, False), (MODE, "eco")]
        )
    (one, first), (other, second) = (plain_pair(random, random.randrange(depth)) for _ in range(2))
    if random.random() < 0.5:
        return {"type": "array", "items": one}, [first] * random.randrange(3)
    schema = {"type": "object", "properties": {"a": one, "b": other}, "required": ["a", "b"]}
    return {"anyOf": [schema, NULL]} if random.random() < 0.3 else schema, {"b": second, "a": first}


def test_a_valid_call_whose_values_came_as_strings_is_valid_again():
    random = Random(0)
    for _ in range(200):
        schema, value = plain_pair(random, 3)
        result, codes = with_value(schema, stringified(value, random))
        assert (json.dumps(result), set(codes) - {"repaired"}) == (json.dumps(value), set())


# Which call a problem is about


def test_a_problem_names_its_call():
    text = call("{}", "other") + call('{"a": 1,}') + call('{"a": "b" 1}')
    stream = load("hermes").stream(tools=["f"])
    events = stream.feed(text) + stream.finish()
    ids = [event.id for event in events if hasattr(event, "id")]
    problems = Message.from_events(events).problems
    assert [(p.code, p.call_id) for p in problems] == [
        *zip(("unknown_tool", "repaired", "malformed_call"), ids, strict=True)
    ]
    assert [p.call_id for p in pickle.loads(pickle.dumps(problems))] == ids
