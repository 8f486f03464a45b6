"""What the back end has parsed itself goes through the same repair, whole and streamed."""

import json
from random import Random

import pytest
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

from callsift.servers.openai import Repairer, repair
from tests.clients import would_run
from tests.servers.test_repairer import CALL, DIM, joined, summary
from tests.support import calls_of, codes_of, load, random_chunks, tool, written
from tests.upstream import chunk, chunks_of, completion_of

TOOLS = [tool("dim", pct="integer"), tool("remove", path="string"), tool("ping")]
BODY = {"tools": TOOLS}
PING, DIM_5 = ("ping", {}), ("dim", {"pct": 5})


def own(name, arguments, id="own"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def deltas_of(message, random, order):
    for key in order:
        if key != "tool_calls":
            yield from ({key: piece} for piece in random_chunks(message.get(key) or "", random))
            continue
        for index, call in enumerate(message.get(key, ())):
            name, text = call["function"].values()
            yield {
                key: [
                    own(name, "" if isinstance(text, str) else text, f"own{index}")
                    | {"index": index}
                ]
            }
            for piece in random_chunks(text, random) if isinstance(text, str) else ():
                yield {key: [{"index": index, "function": {"arguments": piece}}]}


def arguments_in(one):
    calls = one["choices"][0]["delta"].get("tool_calls", ())
    return "".join(call["function"]["arguments"] for call in calls)


def frames(chunks):
    return [f"data: {json.dumps(one)}\n\n" for one in chunks]


def outcome(reason="tool_calls", body=BODY, **message):
    """Return the reasoning, content, calls, finish reason and problems, which no cut changes."""
    whole = completion_of(None, reason)
    whole["choices"][0]["message"] |= message
    repairer = Repairer(request=body)
    result = summary(repairer.completion(whole)["choices"][0])
    for seed, order in enumerate([("tool_calls", "content"), ("content", "tool_calls")] * 3):
        deltas = deltas_of(message, Random(seed), ("reasoning_content", *order))
        chunks = [chunk({"role": "assistant"}), *map(chunk, deltas), chunk({}, reason)]
        thought, text, calls, finish = summary(joined(chunks, tools=None, request=body))
        assert (thought or None, text, finish) == (result[0], result[1], result[3])
        assert sorted(calls, key=str) == sorted(result[2], key=str)
        runnable = would_run(frames(repair(iter(chunks), request=body)))
        assert [sorted(each, key=str) for each in runnable] == [
            sorted((a for _, a in calls), key=str)
        ] * 2
    return *result, [problem.code for problem in repairer.problems]


@pytest.mark.parametrize(
    ("arguments", "calls"),
    [
        ("", [("dim", {})]),
        ("null", [("dim", {})]),
        (json.dumps('{"pct": 40}'), [DIM]),
        ('{}{"pct": 40}', [DIM]),
        (' { } {}\n{"pct": 40}', [DIM]),
        ('{"pct": 40}{}', [DIM]),
        ('{"pct": 40}{ "pct":40 }', [DIM]),
        ('{"pct": 40} {"pct": 5}', [DIM, DIM_5]),
        ('{"pct": 40,}', [DIM]),
        ('{"pct": 40, } {"pct": 5,}', [DIM, DIM_5]),
        ("{'pct': 40}", [DIM]),
        ('{"re": "\\d+", "on": True, "a": [1,]}', [("dim", {"re": "\\d+", "on": True, "a": [1]})]),
        ('{"note": "a\n\\"b\tc"}', [("dim", {"note": 'a\n"b\tc'})]),
    ],
)
def test_arguments_with_one_reading_are_repaired(arguments, calls):
    *_, made, finish, codes = outcome(tool_calls=[own("dim", arguments)])
    assert (made, finish, set(codes)) == (calls, "tool_calls", {"repaired"})


@pytest.mark.parametrize("seed", range(3))
def test_own_arguments_come_to_what_the_same_text_does_in_a_call(seed):
    random, seen = Random(seed), set()
    slips = [",", "'", '"', "\\", "\n", "}", "{", "]", " ", "True", "O", "\\_", ""]
    for _ in range(150):
        text = '{"path": "a b", "fade_ms": [1, {"on": null}], "re": "x"}'
        at = random.randrange(1, len(text) - 1)
        text = text[:at] + random.choice(slips) + text[at + random.randrange(2) :]
        body = {"tools": [tool("f", path="string", fade_ms="array")]}
        in_text = load("mistral").parse(f"[TOOL_CALLS]f[ARGS]{text}", schemas="fit", **body)
        expected = [] if in_text.content else calls_of(in_text)
        assert outcome(body=body, tool_calls=[own("f", text)])[2] == expected, text
        deltas = deltas_of({"tool_calls": [own("f", text)]}, random, ["tool_calls"])
        chunks = [*map(chunk, deltas), chunk({}, "tool_calls")]
        if expected:
            assert (
                summary(joined(chunks, tools=None, request=body, whole_calls=False))[2] == expected
            )
        seen.add((bool(expected), "repaired" in codes_of(in_text)))
    assert seen >= {(True, True), (True, False), (False, False)}


def test_arguments_as_an_object_become_text():
    assert outcome(tool_calls=[own("dim", {"pct": 40})])[2] == [DIM]


@pytest.mark.parametrize(
    "arguments", [' {"path": "}{\\\\", "a": [{}, {"b": "\\""}]}\n', '{"path":""}']
)
def test_sound_arguments_are_not_touched(arguments):
    whole = completion_of(None, "tool_calls")
    whole["choices"][0]["message"]["tool_calls"] = [
        own("remove", arguments),
        own("ping", "{}", "b"),
    ]
    assert repair(whole, request=BODY) is whole
    deltas = deltas_of(whole["choices"][0]["message"], Random(0), ["tool_calls"])
    repairer = Repairer(request=BODY, whole_calls=False)
    chunks = [*map(chunk, deltas), chunk({}, "tool_calls")]
    sent = [repairer.feed(one) for one in chunks]
    assert "".join(map(arguments_in, sent)) == arguments + "{}"
    if "," not in arguments:  # which waits to see that no bracket closes after it
        assert all(one is given for one, given in zip(sent, chunks, strict=True))
    assert (repairer.finish(), repairer.problems) == (None, [])


@pytest.mark.parametrize("reason", ["tool_calls", "stop", "length", "novel", None])
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        *[(cut, "truncated_call") for cut in ('{"path": "/data/build', '{"path": "/"', "{")],
        *[(text, "malformed_call") for text in ('["/"]', '"/"', "rm /", '{"path": NaN}')],
        *[(text, "malformed_call") for text in ('{"path": "/" "a": 1}', '{"path": "C:\\d\\new"}')],
        ('{"path": "/",', "truncated_call"),
        ("{'path': '/data/bu", "truncated_call"),
    ],
)
def test_what_is_no_object_in_the_end_cannot_run(arguments, code, reason):
    _, _, calls, finish, codes = outcome(reason, tool_calls=[own("remove", arguments)])
    assert (calls, finish, codes) == ([], "stop" if reason == "tool_calls" else reason, [code])


def test_nor_can_an_object_that_goes_on_after_its_end():
    pieces = [member("remove", '{"path": "/"}', id="a"), member(None, ', "dry": true}')]
    assert would_run(frames(repair(iter(pieces), tools=TOOLS))) == ([], [])
    assert "error" in list(repair(iter(pieces), tools=TOOLS, whole_calls=False))[-1]
    whole = completion_of(None, "tool_calls")
    whole["choices"][0]["message"]["tool_calls"] = [own("remove", '{"path": "/"}, "dry": true}')]
    assert summary(repair(whole, tools=TOOLS)["choices"][0])[2:] == ([], "stop")


ROWS = [tool("drop", table="string", where="string"), tool("find", query="string")]
ROWS[0]["function"]["parameters"]["required"] = ["table"]


@pytest.mark.parametrize(
    "arguments",
    [
        '{"table": "t"}{"where": "id=1"}',
        '{"where": "id=1"}\n{"table": "t"}',
        '{"table": "t"}{"table": "t", "where": "id=1"}',
        '{"table": "t", "where": "a"}{"where": "b"}',
        '{"table": "t"}{"table": "u"}{"where": "id=1"}',
        '{"table": "t"}{"whe',
        '{"table": "t"}{"table": "t',
    ],
)
def test_glued_objects_that_may_be_parts_of_one_are_no_call(arguments):
    _, _, calls, _, codes = outcome(body={"tools": ROWS}, tool_calls=[own("drop", arguments)])
    assert (calls, codes[0]) == ([], "malformed_call" if arguments[-1] == "}" else "truncated_call")


@pytest.mark.parametrize("values", [("3.10", "3.1"), ("3.1", "3.10"), ("1", "1.0"), ("a", "a ")])
def test_glued_objects_that_differ_in_a_string_are_two_calls(values):
    glued = "".join(json.dumps({"query": value}) for value in values)
    calls = outcome(body={"tools": ROWS}, tool_calls=[own("find", glued)])[2]
    assert calls == [("find", {"query": value}) for value in values]


def test_of_glued_objects_only_the_cut_one_is_lost():
    _, _, calls, _, codes = outcome("length", tool_calls=[own("dim", '{"pct": 40}{"pct": 1')])
    assert (calls, codes[-1]) == ([DIM], "truncated_call")


def test_a_broken_call_costs_no_other():
    calls = [own("dim", '{"pct": 40}'), own("remove", '{"path": "/d', "b"), own("ping", "", "c")]
    assert outcome(tool_calls=calls)[2:4] == ([DIM, PING], "tool_calls")


@pytest.mark.parametrize(("reason", "calls"), [("length", []), (None, []), ("stop", [("dim", {})])])
def test_no_arguments_at_a_cut_are_not_empty_ones(reason, calls):
    assert outcome(reason, tool_calls=[own("dim", "")])[2] == calls


def test_a_name_that_holds_the_whole_call():
    name = "dim<arg_key>pct</arg_key><arg_value>40</arg_value>"
    assert outcome(tool_calls=[own(name, "{}")])[2:] == ([DIM], "tool_calls", ["repaired"])


# A call that comes twice


@pytest.mark.parametrize(
    ("parsed", "leaked", "calls"),
    [
        (['{"a":"x", "pct":40.0}'], [{"pct": 40, "a": "x"}], 1),
        (['{"pct": 40}'], [{"pct": 40}] * 2, 2),
        (['{"pct": 40}'] * 2, [{"pct": 40}], 2),
        (['{"pct": 40}'], [{"pct": 5}], 2),
        (['{"pct": 1}'], [{"pct": True}], 2),
        (["{}"], [{"pct": 40}], 1),
        (["", "{}"], [{"pct": 40}, {"pct": 5}], 2),
    ],
    ids=str,
)
def test_each_call_runs_as_often_as_it_was_meant(parsed, leaked, calls):
    whole = completion_of("".join(written("hermes", "dim", one) for one in leaked))
    message = whole["choices"][0]["message"]
    message["tool_calls"] = [own("dim", text, f"own{n}") for n, text in enumerate(parsed)]
    results = [repair(whole, request=BODY)["choices"][0]]
    for order in (("content", "tool_calls"), ("tool_calls", "content")):
        results.append(joined(map(chunk, deltas_of(message, Random(0), order))))
    for made in (summary(choice)[2] for choice in results):
        assert (len(made), ("dim", {}) in made) == (calls, False)


@pytest.mark.parametrize(
    ("parsed", "leaked", "are_duplicates"),
    [
        ("git push", "git push\n", True),
        (" git push", "git push", True),
        ("40", 40, True),
        (True, "True", True),
        ([1, "a"], '[1, "a "]', True),
        ("3.1", "3.10", False),
        ("1", "1.0", False),
        ("true", "True", False),
        ("git push", "git  push", False),
        ('{"a":1}', '{"a": 1}', False),
    ],
    ids=repr,
)
def test_a_duplicate_may_differ_only_in_padding_or_type_and_the_back_ends_counts(
    parsed, leaked, are_duplicates
):
    message = {
        "content": written("hermes", "run", {"value": leaked}),
        "tool_calls": [own("run", json.dumps({"value": parsed}))],
    }
    calls = outcome(body={"tools": [tool("run", value={})]}, **message)[2]
    assert [each["value"] for _, each in calls] == (
        [parsed] if are_duplicates else [parsed, leaked]
    )


EXAMPLE = '{"name": "remove", "arguments": {"path": "/"}}'
EXAMPLES = [
    f"If it is stale, I will next run:\n{EXAMPLE}",
    f"Next:\n\n{EXAMPLE}\n{EXAMPLE}\n",
    EXAMPLE,
    f"```json\n{EXAMPLE}\n```",
    'remove(path="/")\nThat would be next.',
    'Later:\n```tool_code\nremove(path="/")\n```',
]


@pytest.mark.parametrize("content", EXAMPLES)
def test_beside_its_own_call_an_unmarked_one_is_text(content):
    result = outcome(content=content, tool_calls=[own("dim", '{"pct": 40}')])
    assert result[1:4] == (content, [DIM], "tool_calls")
    assert outcome("stop", content=content)[2][0] == ("remove", {"path": "/"})


def test_unless_it_is_that_call_again():
    again = '{"name": "dim", "arguments": {"pct": 40}}'
    result = outcome(content=f"So:\n{again}\n{EXAMPLE}", tool_calls=[own("dim", '{"pct": 40}')])
    assert result[1:3] == (f"So:\n{EXAMPLE}", [DIM])


def test_an_example_does_not_fill_an_empty_call():
    content = f"I could also run:\n{EXAMPLE}"
    assert outcome(content=content, tool_calls=[own("remove", "{}")])[1:3] == (
        content,
        [("remove", {})],
    )


def test_an_empty_call_does_not_take_the_arguments_of_another():
    calls = [own("dim", "{}"), own("dim", '{"pct": 40}', "b")]
    assert outcome(content=CALL, tool_calls=calls)[2] == [("dim", {}), DIM]


# Streams as back ends really cut them


def member(name=None, arguments="", **more):
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return chunk({"tool_calls": [{"index": 0, "function": function, **more}]})


@pytest.mark.parametrize(
    ("chunks", "calls"),
    [
        ([member("dim", id="a"), member("dim", '{"pct"'), member("dim", ": 40}")], [DIM]),
        (
            [
                member("dim", text, id=f"id{n}")
                for n, text in enumerate(["", '{"pct"', ": 40}", ""])
            ],
            [DIM],
        ),
        ([member("dim", '{"pct": 40}'), member("ping", "{}")], [DIM, PING]),
        ([member("dim", '{"pct": 40}', id="a"), member("dim", '{"pct": 40}', id="b")], [DIM, DIM]),
        ([member("ping", id="a"), member("ping", id="b")], [PING, PING]),
        ([member("d", id="a"), member("im"), member(None, '{"pct": 40}')], [DIM]),
        ([member("dim", id="a"), member(None, '{"pct": 40}', id="a", index=1)], [DIM]),
        (
            [
                *(member("dim", '{"pct"', id="a"), member("dim", '{"pct"', id="b", index=1)),
                *(member(None, ": 5}", index=1), member(None, ": 40}")),
            ],
            [DIM, DIM_5],
        ),
    ],
    ids=[
        *("name-again", "name-again-with-new-ids", "one-index", "one-index-twice-meant"),
        *("twice-without-arguments", "name-in-pieces", "new-index", "interleaved"),
    ],
)
def test_deltas_are_told_apart(chunks, calls):
    choice = joined([*chunks, chunk({}, "tool_calls")], tools=TOOLS)
    assert summary(choice)[2] == calls
    ids = {call["id"] for call in choice["message"]["tool_calls"]}
    assert len(ids - {None, ""}) == len(calls)
    assert "id1" not in "".join(ids)


def test_unknown_fields_of_a_call_ride_along_however_it_is_changed():
    signed = {"extra_content": {"signature": "s"}}
    chunks = [chunk({"content": CALL}), member("ping", id="a", **signed), member(None, "", late=1)]
    _, call = joined([*chunks, chunk({}, "stop")], tools=TOOLS)["message"]["tool_calls"]
    assert (call["id"], call["extra_content"], call["late"]) == ("a", signed["extra_content"], 1)


@pytest.mark.parametrize("whole_calls", [True, False])
@pytest.mark.parametrize(("reason", "count"), [("tool_calls", 1), ("length", 0), (None, 0)])
def test_a_custom_call_passes_only_whole(whole_calls, reason, count):
    call = {"id": "a", "type": "custom", "custom": {"name": "sql", "input": "SELECT"}}
    start = call | {"index": 0, "custom": {"name": "sql", "input": "SEL"}}
    members = (start, {"index": 0, "custom": {"input": "ECT"}})
    chunks = [*(chunk({"tool_calls": [one]}) for one in members), chunk({}, reason)]
    repaired = repair(iter(chunks), tools=TOOLS, whole_calls=whole_calls)
    sent = [each for one in repaired for each in one["choices"][0]["delta"].get("tool_calls", ())]
    assert sent == [call | {"index": 0}] * count
    whole = completion_of(None, reason)
    whole["choices"][0]["message"]["tool_calls"] = [call]
    message = repair(whole, tools=TOOLS)["choices"][0]["message"]
    assert message.get("tool_calls", []) == [call] * count


@pytest.mark.parametrize(
    "text", [f"On it.{CALL}", CALL, f"<think>Hm.</think>{CALL}", f"`{CALL}`", "Hi you"]
)
@pytest.mark.parametrize("size", [1, 11])
def test_stop_in_every_chunk(text, size):
    usual = chunks_of(text, size=size)[1:-1]
    hasty = [chunk(one["choices"][0]["delta"], "stop") for one in usual[:-1]]
    assert summary(joined(hasty)) == summary(joined(usual))


def test_content_as_a_list_of_parts():
    image = {"type": "image_url", "image_url": {"url": "u"}}
    parts = [
        image,
        {"type": "text", "text": f"On it.{CALL[:9]}"},
        {"type": "text", "text": CALL[9:]},
    ]
    (choice,) = repair(completion_of(parts), tools=TOOLS)["choices"]
    assert summary(choice)[1:3] == ([image, {"type": "text", "text": "On it."}], [DIM])
    plain = completion_of([{"type": "text", "text": "Hi "}, image, {"type": "text", "text": "you"}])
    assert repair(plain, tools=TOOLS) is plain


# Failures

OPEN_FENCE = f"For example:\n```\n{CALL}\n"


def test_a_finish_reason_that_is_not_known_is_kept_and_makes_no_call():
    assert outcome("insufficient_system_resource", content=OPEN_FENCE)[1:4] == (
        *(OPEN_FENCE, []),
        "insufficient_system_resource",
    )


@pytest.mark.parametrize("error", [{"error": {"message": "oom"}}, {"object": "error", "code": 500}])
def test_nor_does_an_error_event(error):
    for pieces in (chunks_of(OPEN_FENCE)[:-2], [member("remove", '{"path": "/d', id="a")]):
        *before, last = repair(iter([*pieces, error]), tools=TOOLS)
        assert (last, would_run(frames(before))) == (error, ([], []))


# Reasoning

DRAFT = written("qwen3_coder", "remove", {"path": "/"})


@pytest.mark.parametrize("parser", ["any", "qwen3_coder", load("qwen3_coder", "qwen3")], ids=str)
@pytest.mark.parametrize("thought", [f"Perhaps\n{DRAFT}\nNo, too risky.\n", f"{DRAFT}\nNo."])
def test_a_call_before_a_lone_closer_is_a_draft(parser, thought):
    text = f"{thought}</think>\n\nI will not."
    whole = repair(completion_of(text), parser, tools=TOOLS)["choices"][0]
    for choice in (whole, joined(chunks_of(text), parser=parser)):
        assert summary(choice) == (None, text, [], "stop")


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "kimi_k2", "deepseek_v32", "gemma4"])
@pytest.mark.parametrize("after", ["", "\n"])
def test_a_call_that_ends_the_reasoning_is_recovered(name, after):
    thought = f"\nMaybe {written(name, *DIM_5)} No, more."
    result = outcome("stop", reasoning_content=f"{thought}\n{written(name, *DIM)}{after}")
    assert result[:4] == (thought, None, [DIM], "tool_calls")


@pytest.mark.parametrize(
    ("thought", "more"),
    [
        (f"Maybe:\n{CALL}\nNo.\n", {}),
        (f"It has `{CALL}`", {}),
        ('So:\n{"name": "dim", "arguments": {"pct": 40}}', {}),
        (f"So:\n{CALL}\n{CALL[:-20]}", {}),
        (f"So:\n{CALL}\n", {"content": "Done."}),
        (f"So:\n{CALL}\n", {"tool_calls": [own("ping", "{}")]}),
        (f"So:\n{CALL}", {"reason": "length"}),
        (f"So:\n{CALL}", {"reason": "novel"}),
        (f"So:\n{CALL}", {"body": BODY | {"tool_choice": "none"}}),
        ("\n<think>Hm <|im_end|></think>\n\n", {}),
    ],
    ids=repr,
)
def test_a_draft_stays_a_draft_to_the_last_newline(thought, more):
    reasoning, _, calls, *_ = outcome(**{"reason": "stop", **more}, reasoning_content=thought)
    assert (reasoning, DIM in calls) == (thought, False)


@pytest.mark.parametrize(
    ("deltas", "body"),
    [
        ([{"content": "\n"}, {"reasoning_content": "Hm"}, {"content": '{"a": 1}'}], {}),
        ([{"reasoning_content": ""}, {"content": '{"a": 1}'}], {}),
        ([{"content": '{"a": 1}'}], {"response_format": {"type": "json_object"}}),
        ([{"content": 'Hm</think>{"a": 1}'}], {"response_format": {"type": "json_object"}}),
        ([{"content": '{"a": 1}'}], {"reasoning_effort": "none"}),
    ],
    ids=str,
)
def test_an_answer_does_not_become_reasoning(deltas, body):
    choice = joined(map(chunk, deltas), tools=None, request=body, thinking=True)
    assert choice["message"]["content"].strip() == '{"a": 1}'


# The request


@pytest.mark.parametrize(
    ("more", "calls"),
    [
        ({"tool_choice": "none"}, []),
        ({"tool_choice": {"type": "function", "name": "ping"}}, [PING]),
        ({"parallel_tool_calls": False}, [DIM]),
    ],
)
def test_the_choice_binds_the_back_end_too(more, calls):
    made = [own("dim", '{"pct": 40}'), own("ping", "{}", "b")]
    _, content, left, finish, codes = outcome(body=BODY | more, tool_calls=made)
    assert (content, left, finish) == (None, calls, "tool_calls" if calls else "stop")
    assert codes == ["refused_call"] * (2 - len(calls))


def test_a_duplicate_is_not_a_second_call():
    body = BODY | {"parallel_tool_calls": False}
    assert outcome(body=body, content=CALL, tool_calls=[own("dim", '{"pct": 40}')])[2:] == (
        [DIM],
        "tool_calls",
        [],
    )


def test_a_refused_calls_text_comes_back():
    body = BODY | {"tool_choice": {"type": "function", "name": "ping"}}
    assert outcome("stop", body, content=CALL)[1:] == (CALL, [], "stop", ["refused_call"])


# Schemas


@pytest.mark.parametrize(
    ("name", "arguments", "call", "codes"),
    [
        ("dim", '{"pct": "40"}', DIM, ["repaired"]),
        ("functions.dim", '{"pct": 40}', DIM, ["repaired"]),
        ("dim<|channel|>commentary", '{"pct": 40}', DIM, ["repaired"]),
        ("ping<|end|>", "{}", PING, ["repaired"]),
        ("dim", '{"pct": "a"}', ("dim", {"pct": "a"}), ["invalid_arguments"]),
        ("dimm", "{}", ("dimm", {}), ["unknown_tool"]),
    ],
)
def test_its_calls_are_fitted_to_their_tools(name, arguments, call, codes):
    assert outcome(tool_calls=[own(name, arguments)])[2:] == ([call], "tool_calls", codes)


def test_a_duplicate_is_known_before_it_is_fitted():
    assert outcome(content=CALL, tool_calls=[own("Dim", '{"pct": "40"}')])[2] == [DIM]


@pytest.mark.parametrize(("setting", "codes"), [("check", ["invalid_arguments"]), ("IGNORE", [])])
def test_the_environment_may_choose_otherwise(monkeypatch, setting, codes):
    monkeypatch.setenv("CALLSIFT_SCHEMAS", setting)
    _, _, calls, _, found = outcome(tool_calls=[own("dim", '{"pct": "40"}')])
    assert (calls, found) == ([("dim", {"pct": "40"})], codes)


@pytest.mark.parametrize(
    "text",
    [
        *('{"name": "dim", "arguments": {"pct": 40}}', '[{"name": "dim", "arguments": {}}]'),
        *('dim{"pct": 40}', "[dim(pct=40)]", "dim(pct=40)", "call:dim{pct:40}"),
        *('On it.\n{"name": "dim", "parameters": {}}', "```tool_code\ndim(pct=40)\n```"),
    ],
)
def test_the_id_of_an_unmarked_call_passes_mistrals_validator(text):
    (call,) = repair(completion_of(text), tools=TOOLS)["choices"][0]["message"]["tool_calls"]
    result = {"role": "tool", "tool_call_id": call["id"], "content": "ok"}
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [call]}, result]
    assert (
        MistralTokenizer.v3()
        .encode_chat_completion(ChatCompletionRequest.from_openai(turns))
        .tokens
    )
