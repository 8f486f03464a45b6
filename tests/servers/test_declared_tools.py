"""Which tool a call is to, wherever the request declares it, and in which shape it goes out."""

import json

import pytest

from callsift import Request
from callsift.servers.openai import Repairer, repair
from tests.support import calls_of, load, tool, written
from tests.wires import CHAT, MESSAGES, RESPONSES, summary


def function(name, **types):
    return {"type": "function", **tool(name, **types)["function"]}


def space(name, *tools):
    return {"type": "namespace", "name": name, "description": "", "tools": list(tools)}


def leak(name, **arguments):
    return "text", written("qwen3_coder", name, arguments)


def own(name, arguments, namespace=None):
    item = {"id": "fc_1", "type": "function_call", "call_id": "own", "status": "completed"}
    item |= {"name": name, "arguments": arguments}
    return "other", item | ({"namespace": namespace} if namespace else {})


def output(body, *blocks, is_cut=False):
    """Return the items and the problems' codes, which must be the same whole and streamed."""
    whole = Repairer(request=body)
    found = [whole.completion(RESPONSES.whole(blocks, is_cut))["output"]]
    for whole_calls in (True, False):
        stream = RESPONSES.stream(blocks, is_cut=is_cut)
        events = list(repair(stream, request=body, whole_calls=whole_calls))
        RESPONSES.read(events)
        found.append(events[-1]["response"]["output"])
    first, *others = ([without_ids(item) for item in items] for items in found)
    assert others == [first, first]
    return found[0], [problem.code for problem in whole.problems]


def without_ids(item):
    return {key: value for key, value in item.items() if key not in ("id", "call_id")}


def calls(body, *blocks):
    items, codes = output(body, *blocks)
    return [(i.get("namespace"), i["name"], json.loads(i["arguments"])) for i in items], codes


DROP = space("prod", function("drop", table="string"))
OTHER_DROP = space("staging", function("drop", table="integer"))
PLACES = {
    "tools": lambda tools: {"tools": tools},
    "additional": lambda tools: {"input": [{"type": "additional_tools", "tools": tools}]},
    "searched": lambda tools: {
        "tools": [function("ping")],
        "input": [{"type": "tool_search_output", "call_id": "s", "tools": tools}],
    },
}
EACH_PLACE = pytest.mark.parametrize("declaring", PLACES.values(), ids=PLACES)


@EACH_PLACE
@pytest.mark.parametrize("name", ["drop", "prod.drop", "prod__drop"])
def test_a_leak_is_typed_by_its_tool_and_gets_its_namespace(declaring, name):
    assert calls(declaring([DROP]), leak(name, table="7")) == (
        [("prod", "drop", {"table": "7"})],
        [],
    )


@EACH_PLACE
def test_a_loaded_tool_is_not_taken_for_one_that_it_resembles(declaring):
    body = declaring([function("readFile", line="string")])
    body["tools"] = [*body.get("tools", ()), function("read_file", line="integer")]
    assert calls(body, own("readFile", '{"line": "7"}')) == (
        [(None, "readFile", {"line": "7"})],
        [],
    )


@EACH_PLACE
@pytest.mark.parametrize("order", [1, -1])
def test_tools_of_one_name_are_told_apart_by_their_namespaces(declaring, order):
    body = declaring([DROP, OTHER_DROP, function("drop", table="boolean")][::order])
    for namespace, written_as, value in (
        ("prod", "7", "7"),
        ("staging", "7", 7),
        (None, "true", True),
    ):
        call = own("drop", json.dumps({"table": written_as}), namespace)
        assert calls(body, call)[0] == [(namespace, "drop", {"table": value})]


@pytest.mark.parametrize(
    ("tools", "namespace"),
    [
        ([OTHER_DROP], "prod"),
        ([function("drop", table="integer")], "prod"),
        ([DROP, OTHER_DROP, function("Drop", table="integer")], None),
    ],
)
def test_a_call_is_never_fitted_to_another_namespaces_tool(tools, namespace):
    assert calls({"tools": tools}, own("drop", '{"table": "7"}', namespace)) == (
        [(namespace, "drop", {"table": "7"})],
        ["unknown_tool"],
    )


@pytest.mark.parametrize(
    ("tools", "namespace"),
    [
        ([function("drop", table="integer")], "drop"),
        ([function("drop", table="integer")], "functions"),
        ([DROP, space("functions", function("drop", table="integer"))], None),
    ],
)
def test_the_namespaces_that_mean_none(tools, namespace):
    assert calls({"tools": tools}, own("drop", '{"table": "7"}', namespace)) == (
        [(namespace, "drop", {"table": 7})],
        ["repaired"],
    )


def test_a_leak_under_another_of_its_names_is_the_back_ends_call_again():
    found, _ = calls(
        {"tools": [DROP]}, leak("drop", table="t"), own("drop", '{"table": "t"}', "prod")
    )
    assert found == [("prod", "drop", {"table": "t"})]


def test_a_choice_names_a_namespace_too():
    choice = {"type": "function", "name": "drop", "namespace": "prod"}
    body = {"tools": [DROP, OTHER_DROP], "tool_choice": choice}
    assert calls(body, own("drop", "{}", "staging")) == ([], ["refused_call"])
    assert calls(body, own("drop", "{}", "prod")) == ([("prod", "drop", {})], [])


READ = function("read_file", line="integer")


@pytest.mark.parametrize(
    "stored",
    [
        {"prompt": {"id": "pmpt_1"}},
        {"previous_response_id": "resp_0"},
        {"conversation": "conv_1"},
        {"input": [{"type": "item_reference", "id": "tso_1"}]},
    ],
    ids=str,
)
def test_no_call_is_renamed_where_the_back_end_may_know_more_tools(stored):
    call = own("readFile", '{"line": "7"}')
    assert calls({"tools": [READ]}, call)[0] == [(None, "read_file", {"line": 7})]
    assert calls({"tools": [READ], **stored}, call) == ([(None, "readFile", {"line": "7"})], [])


def test_a_stored_prompt_may_have_other_schemas_or_all_the_tools():
    body = {"prompt": {"id": "pmpt_1"}}
    found, _ = calls(body | {"tools": [READ]}, own("read_file", '{"line": "7"}'))
    assert found == [(None, "read_file", {"line": "7"})]
    assert calls(body, leak("ping"))[0] == [(None, "ping", {})]


@pytest.mark.parametrize(
    "message",
    [
        {"role": "system", "tools": [READ]},
        {
            "role": "system",
            "content": [
                {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": READ}}
            ],
        },
    ],
    ids=["chat", "messages"],
)
def test_the_other_wires_declare_tools_in_their_messages(message):
    request = Request.from_body({"messages": [message]})
    found = load("qwen3_coder").parse(leak("read_file", line=7)[1], request=request)
    assert calls_of(found) == [("read_file", {"line": 7})]


def test_tools_that_the_provider_runs_are_not_taken_from_the_input():
    listed = {"type": "mcp_list_tools", "tools": [{"name": "drop", "input_schema": {}}]}
    assert Request.from_body({"input": [listed, {"role": "user", "tools": [READ]}]}).tools == ()


@pytest.mark.parametrize("name", ["left_click", "zoom"])
def test_a_member_of_a_toolset_keeps_its_name_and_its_arguments(name):
    body = MESSAGES.body([tool("leftClick", x="integer"), tool("zoom", x="integer")])
    body["tools"].append({"type": "computer_toolset_20260801"})
    whole = MESSAGES.whole([("call", name, '{"x": "7"}')])
    events = MESSAGES.stream([("call", name, '{"x": "7"}')])
    whole["content"][0]["toolset_name"] = events[1]["content_block"]["toolset_name"] = "computer"
    assert repair(whole, request=body) is whole
    assert MESSAGES.read(list(repair(events, request=body))) == [("call", name, {"x": "7"})]


@pytest.mark.parametrize(("more", "count"), [({}, 2), ({"disable_parallel_tool_use": True}, 1)])
def test_anthropics_named_choice_allows_several_calls(more, count):
    body = MESSAGES.body([tool("dim", pct="integer")])
    body["tool_choice"] = {"type": "tool", "name": "dim", **more}
    blocks = [("call", "dim", '{"pct": 1}'), ("call", "dim", '{"pct": 2}')]
    whole = MESSAGES.blocks(repair(MESSAGES.whole(blocks), request=body))
    assert whole == MESSAGES.read(list(repair(MESSAGES.stream(blocks), request=body)))
    assert len(summary(whole)[2]) == count


# Custom tools

PATCH = "*** Begin Patch\n+{}\n*** End Patch"
CUSTOM = {"tools": [{"type": "custom", "name": "patch"}]}
INPUTS = [
    (PATCH, PATCH),
    (json.dumps(PATCH), PATCH),
    (json.dumps({"input": PATCH}), PATCH),
    (json.dumps({"text": PATCH}), PATCH),
    (json.dumps({"input": PATCH, "workdir": "."}), PATCH),
    ("{ const a = 1; }", "{ const a = 1; }"),
    ('{"a": 1, "b": 2}', '{"a": 1, "b": 2}'),
]


@pytest.mark.parametrize(("arguments", "text"), INPUTS)
def test_a_function_call_to_a_custom_tool_gives_its_input(arguments, text):
    (item,), _ = output(CUSTOM, ("call", "patch", arguments))
    assert (item["type"], item["call_id"], item["input"]) == ("custom_tool_call", "own_0", text)


@pytest.mark.parametrize(("arguments", "text"), INPUTS)
def test_and_so_it_does_on_chat(arguments, text):
    tools, blocks = (
        [{"type": "custom", "custom": {"name": "patch"}}],
        [("call", "patch", arguments)],
    )
    expected = {"id": "own_0", "type": "custom", "custom": {"name": "patch", "input": text}}
    whole = repair(CHAT.whole(blocks), tools=tools)["choices"][0]["message"]
    chunks = repair(CHAT.stream(blocks), tools=tools, whole_calls=False)
    streamed = [
        m for one in chunks for c in one["choices"] for m in c["delta"].get("tool_calls", ())
    ]
    assert (whole["tool_calls"], streamed) == ([expected], [expected | {"index": 0}])


def test_a_key_that_a_custom_tool_cannot_take_is_reported():
    assert output(CUSTOM, ("call", "patch", INPUTS[4][0]))[1] == ["invalid_arguments"]


@pytest.mark.parametrize(
    ("arguments", "is_cut"),
    [
        (PATCH, True),
        ('{"input": "*** Beg', False),
        ('{"input": "say "hi""}', False),
        ("{input: a", False),
        ('"{\\"input\\": \\"a', False),
    ],
)
def test_but_no_cut_text_or_broken_json_is_an_input(arguments, is_cut):
    items, codes = output(CUSTOM, ("call", "patch", arguments), is_cut=is_cut)
    assert (items, len(codes)) == ([], 1)


@pytest.mark.parametrize(
    ("declared", "name", "prefix"),
    [
        ({"type": "custom", "name": "patch"}, "patch", "ctc_"),
        ({"type": "tool_search", "execution": "client"}, "tool_search", "tsc_"),
        (function("patch"), "patch", "fc_"),
    ],
)
def test_each_kind_of_item_has_its_own_kind_of_id(declared, name, prefix):
    (item,), _ = output({"tools": [declared]}, leak(name, input="a"))
    assert (item["id"].startswith(prefix), item["status"]) == (True, "completed")
