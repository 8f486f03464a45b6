"""No repair fuses two things into one, or splits one into two.

For each repair, `MENDED` has an input with one reading. `DOUBTFUL` has those in which a repair
might fuse or split, and which therefore give no call.
"""

import json
import re
from itertools import compress, product

import pytest

from callsift import Form, Parser
from callsift._text import repairs
from callsift.grammars import RawBodyParser
from callsift.testing import check_output
from tests.support import built_in, calls_of, codes_of, load, tool, written

TOOLS = [
    tool("erase", table="string", where="string", limit="integer", options="object"),
    tool("ping"),
]
LOGS, OLD = ("erase", {"table": "logs"}), ("erase", {"table": "logs", "where": "old"})
PING = ("ping", {})
TAG = re.compile(
    r"<\|(?:open|close)\|>\w+<\|sep\|>|(?:\]<\]minimax\[>\[)?<[^<>]*>|\[[A-Z_/]+\]|[]{}()]"
)


def hermes(body):
    return "hermes", f"<tool_call>{body}</tool_call>"


def erase(arguments, more=""):
    return f'{{"name": "erase", "arguments": {arguments}{more}}}'


def gemma(body):
    return "gemma4", "<|tool_call>" + body.replace("§", '<|"|>') + "<tool_call|>"


def glm(body):
    tags = {"[k": "<arg_key>", "k]": "</arg_key>", "[v": "<arg_value>", "v]": "</arg_value>"}
    for short, tag in tags.items():
        body = body.replace(short, tag)
    return "glm47", f"<tool_call>{body}</tool_call>"


def qwen(body):
    return "qwen3_coder", f"<tool_call>\n<function=erase>\n{body}</function>\n</tool_call>"


def harmony(header, body='{"table": "logs"}'):
    return "openai", f"<|channel|>commentary to=functions.erase{header}{body}<|call|>"


def without(name, old, new=""):
    text = written(name, *OLD)
    assert old in text
    return name, text.replace(old, new)


ONE = '{"table": "logs"}'
QWEN_LOGS = "<parameter=table>\nlogs\n</parameter>\n"
MENDED = {
    repairs.NO_CALL_CLOSER: (("hermes", f"<tool_call>{erase(ONE)}" * 2), [LOGS, LOGS]),
    repairs.NO_SECTION_OPENER: (without("qwen3_coder", "<tool_call>"), [OLD]),
    repairs.NO_SECTION_CLOSER: (without("qwen3_coder", "</tool_call>"), [OLD]),
    repairs.NO_KEY_OPENER: (glm("erase[ktablek][vlogsv]wherek][voldv]"), [OLD]),
    repairs.NO_KEY_CLOSER: (glm("erase[ktable[vlogsv][kwherek][voldv]"), [OLD]),
    repairs.NO_VALUE_OPENER: (glm("erase[ktablek]logsv][kwherek][voldv]"), [OLD]),
    repairs.NO_VALUE_CLOSER: (without("minimax_m2", "</parameter>"), [OLD]),
    repairs.NO_HEADER_END: (harmony(" "), [LOGS]),
    repairs.REPEATED_CALL_OPENER: (hermes("<tool_call>" + erase(ONE)), [LOGS]),
    repairs.REPEATED_SECTION_OPENER: (without("qwen3_coder", "<t", "<tool_call><t"), [OLD]),
    repairs.UNKNOWN_IN_HEADER: (harmony(" ??<|message|>"), [LOGS]),
    repairs.OTHER_NAME_IN_HEADER: (without("muse", "to=erase", "to=ping"), [OLD]),
    repairs.SHARED_BLOCK: (gemma("call:erase{table:§logs§}call:ping{}"), [LOGS, PING]),
    repairs.FENCED: (("hermes", f"```\n{erase(ONE)}\n{erase(ONE)}\n```"), [LOGS, LOGS]),
    repairs.DRIFTED: (("hermes", erase(ONE)), [LOGS]),
    repairs.OTHER_WRAPPER: (("qwen3_coder", f"<tools>{erase(ONE)}</tools>"), [LOGS]),
    repairs.PYTHON_DICT: (("llama3_json", erase(ONE).replace('"', "'")), [LOGS]),
    repairs.PYTHON_LITERAL: (hermes(erase("{\"table\": 'logs', 'where': 'old'}")), [OLD]),
    repairs.NO_HEADER: (("muse", written("muse", *OLD).partition("<|message|>")[2]), [OLD]),
    repairs.JSON_ARGUMENTS: (qwen(ONE), [LOGS]),
    repairs.IN_PARENTHESES: (gemma("call:erase(table:§logs§,where:§old§)"), [OLD]),
    repairs.TRAILING_COMMA: (hermes(erase('{"table": "logs",}')), [LOGS]),
    repairs.NO_COMMA: (gemma("call:erase{table:§logs§where:§old§}"), [OLD]),
    repairs.DOUBLED_BRACES: (hermes(f"{{{erase(ONE)}}}"), [LOGS]),
    repairs.NO_OBJECT_END: (
        hermes(erase('{"table": "logs", "options": {"a": 1, "b": 2}')),
        [("erase", {"table": "logs", "options": {"a": 1, "b": 2}})],
    ),
    repairs.NO_FINAL_BRACE: (gemma("call:erase{table:§logs§"), [LOGS]),
    repairs.NO_ARRAY_END: (without("hunyuan_a13b", "]"), [OLD]),
    repairs.NO_LIST_END: (("pythonic", '[erase(table="logs"), ping()'), [LOGS, PING]),
    repairs.NO_LIST: (("lfm2", '<|tool_call_start|>erase(table="logs")<|tool_call_end|>'), [LOGS]),
    repairs.QUOTED_NAME: (glm('"erase"[ktablek][vlogsv]'), [LOGS]),
    repairs.QUOTED_KEY: (glm('erase[k"table"k][vlogsv]'), [LOGS]),
    repairs.KEY_IN_ORDINARY_QUOTES: (gemma('call:erase{"table":§logs§}'), [LOGS]),
    repairs.STRING_IN_ORDINARY_QUOTES: (gemma('call:erase{table:"logs",where:"old"}'), [OLD]),
    repairs.NO_DELIMITERS: (
        gemma("call:erase{table:a at http://b, c,where:old}"),
        [("erase", {"table": "a at http://b, c", "where": "old"})],
    ),
    repairs.UNESCAPED_QUOTE: (
        ("pythonic", """[erase(table='it's', where="f("a") or g(",")")]"""),
        [("erase", {"table": "it's", "where": 'f("a") or g(",")'})],
    ),
    repairs.RAW_CONTROL: (hermes(erase('{"table": "a\nb"}')), [("erase", {"table": "a\nb"})]),
    repairs.INVALID_ESCAPE: (hermes(erase(r'{"table": "\d"}')), [("erase", {"table": r"\d"})]),
    repairs.ENCODED_ARGUMENTS: (hermes(erase(json.dumps(ONE))), [LOGS]),
    repairs.NO_ARGUMENTS: (("kimi_k2", written("kimi_k2", *PING).replace("{}", "")), [PING]),
    repairs.NULL_ARGUMENTS: (hermes('{"name": "ping", "arguments": null}'), [PING]),
    repairs.OTHER_KEY: (hermes(erase(ONE, ', "why": "it is full"')), [LOGS]),
    repairs.NO_VALUE: (glm("erase[kwherek][ktablek][vlogsv]"), [LOGS]),
    repairs.REPEATED_KEY: (("pythonic", '[erase(table="logs", where="old", table="logs")]'), [OLD]),
    repairs.ENDING_IN_VALUE: (
        glm("erase[ktablek][va v]</tool_call> bv]"),
        [("erase", {"table": "a </arg_value></tool_call> b"})],
    ),
}
# These need other tools or a plugin, and have tests of their own.
APART = {repairs.MARKDOWN_KEY, repairs.NO_NAME, repairs.FORBIDDEN_KEY, repairs.CLOSER_IN_BODY}

DOUBTFUL = {
    # An argument stands just outside its call.
    "glued object": hermes(erase(ONE) + '{"where": "old"}'),
    "glued arguments": ("mistral", f'[TOOL_CALLS]erase[ARGS]{ONE}{{"where": "old"}}'),
    "on the next line": ("mistral", f'[TOOL_CALLS]erase[ARGS]{ONE}\n{{"where": "old"}}'),
    "closed early": ("mistral", f'[TOOL_CALLS]erase[ARGS]{ONE}, "where": "old"}}'),
    "in a message": harmony("<|message|>", ONE + '{"where": "old"}'),
    "after an element": ("granite", f'<|tool_call|>[{erase(ONE)}, {{"where": "old"}}]'),
    "after an array": ("granite", f'<|tool_call|>[{erase(ONE)}], "where": "old"}}]'),
    "beside the arguments": hermes(erase(ONE, ', "where": "old"')),
    "apart from the name": hermes(f'{{"name": "erase"}}{{"arguments": {ONE}}}'),
    "in the place of arguments": hermes(f'{{"name": "erase"}}\n{ONE}'),
    "after null": hermes(erase("null", ', "table": "logs"')),
    "in an encoded string": hermes(erase(json.dumps(ONE + '{"where": "old"}'))),
    "after JSON in tags": qwen(ONE + '{"where": "old"}'),
    "after parentheses": ("pythonic", '[erase(table="logs"), where="old")]'),
    "after Gemma's brace": gemma("call:erase{limit:5}{where:§old§}"),
    "after a closer": qwen(f"{QWEN_LOGS}</function>\n<parameter=where>\nold\n</parameter>\n"),
    "without a marker": ("any", f'erase{ONE}\n{{"where": "old"}}'),
    # A quote is missing, or is the string's real end.
    "swallowed key": ("pythonic", "[erase(table='logs, where='old')]"),
    "swallowed key in JSON": hermes(erase("""{"table": 'logs, 'where': 'old'}""")),
    "swallowed item": ("pythonic", "[erase(options={'a': ['b, 'c']})]"),
    "operator": ("pythonic", "[erase(table='logs' or 'old')]"),
    "two strings": ("pythonic", '[erase(table="logs""old")]'),
    "split string": ("pythonic", '[erase(table="f(a="x", where="y")")]'),
    "Gemma's ordinary quotes": gemma('call:erase{table:"logs,where:"old"}'),
    "newline for a quote": hermes(erase('{"table": "logs,\n"where": "old"}')),
    "backslash before a quote": hermes(erase(r'{"table": "C:\d\", "where": "old"}')),
    # Delimiters or tags are missing.
    "no comma": gemma("call:erase{table:logs where:old}"),
    "comma in a bare string": gemma("call:erase{table:see a, note: b}"),
    "another Gemma's delimiters": ("any", "call:erase{table:<escape>logs<escape>}"),
    "name and key": glm("erase[ktablek][vlogsv]erasetablek][voldv]"),
    "key and value": glm("erase[ktable logs where[voldv]"),
    "attribute": qwen('<parameter=table string="true">\nlogs\n</parameter>\n'),
    "unknown attribute": without("minimax_m2", '"table"', '"table" value="x"'),
    "two quoted keys": glm('erase[k"table" "where"k][voldv]'),
    "all between two calls": glm("erase[ktablek][vlogs\nerase[ktablek][voldv]"),
    "inner brace": hermes(erase('{"table": "logs", "options": {"a": 1, "where": "old"}')),
    "Gemma's inner brace": gemma("call:erase{options:{a:1,limit:5}"),
    "call as arguments": hermes('{"name": "ping", "arguments": ' + erase(ONE)),
    "arguments begin again": ("pythonic", '[erase(table="a", where="b", table="c")]'),
}


def read(name, text, tools=TOOLS):
    return check_output(load(name), text, tools=tools, thinking=False)


def test_every_repair_has_been_asked():
    assert {*MENDED, *APART} == set(repairs.CODES)


@pytest.mark.parametrize("repair", MENDED)
def test_a_slip_with_one_reading_is_mended(repair):
    output, calls = MENDED[repair]
    message = read(*output)
    assert calls_of(message) == calls
    assert repair in [problem.message for problem in message.problems]


@pytest.mark.parametrize("case", DOUBTFUL)
def test_one_that_might_fuse_or_split_is_malformed(case):
    message = read(*DOUBTFUL[case])
    assert message.tool_calls == []
    assert {"malformed_call", "truncated_call"} & set(codes_of(message))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mistral", f'[TOOL_CALLS]erase[ARGS]{ONE}\n{{"rows": 3}}'),
        ("mistral", f"[TOOL_CALLS]erase[ARGS]{ONE} (note: the old ones)"),
        ("granite", f'<|tool_call|>[{erase(ONE)}, {{"arguments": {{}}, "name": "ping"}}]'),
        ("pythonic", '[erase(table="logs")]\nwhere: the old ones'),
    ],
)
def test_what_only_follows_a_call_does_not_cost_it(name, text):
    assert calls_of(read(name, text))[0] == LOGS


def test_a_missing_name_is_supplied_only_if_there_is_one_tool():
    text = written("kimi_k2", *LOGS).replace("functions.erase:", "")
    assert calls_of(read("kimi_k2", text, TOOLS[:1])) == [LOGS]
    assert not read("kimi_k2", text).tool_calls


def test_a_forbidden_key_is_an_argument_only_where_its_tags_stand_as_the_form_writes_them():
    strict = [tool("erase", table="string")]
    strict[0]["function"]["parameters"]["additionalProperties"] = False
    other = "<parameter=why>\nfull\n</parameter>\n"
    message = read(*qwen(QWEN_LOGS + other), strict)
    assert calls_of(message) == [("erase", {"table": "logs", "why": "full"})]
    assert [problem.message for problem in message.problems] == [repairs.FORBIDDEN_KEY]
    inline = "a </parameter> b <parameter=why> c"
    message = read(*qwen(QWEN_LOGS.replace("logs", inline)), strict)
    assert calls_of(message) in ([], [("erase", {"table": inline})])


def test_a_raw_body_that_holds_its_closer_is_not_split_there():
    class Shell(RawBodyParser):
        form = Form("<run name=$name>$arguments</run>")

    parser, tools = Parser(Shell), [tool("sh", cmd="string")]
    message = check_output(parser, "<run name=sh>a </run> b</run>", tools=tools)
    assert calls_of(message) == [("sh", {"cmd": "a </run> b"})]
    assert [problem.message for problem in message.problems] == [repairs.CLOSER_IN_BODY]


@pytest.mark.parametrize("name", [parser.name for parser in built_in("tool")])
@pytest.mark.sweep(8)
def test_whichever_tags_are_missing_between_two_calls_they_do_not_merge(name):
    calls = [{"function": {"name": "erase", "arguments": {"table": one}}} for one in ("aa", "bb")]
    text = load(name).write({"tool_calls": calls})
    start = text.index("aa") + 2
    tags = [*TAG.finditer(text, start, text.index("erase", start))][:7]
    for missing in product([False, True], repeat=len(tags)):
        damaged = text
        for tag in reversed([*compress(tags, missing)]):
            damaged = damaged[: tag.start()] + damaged[tag.end() :]
        for reader in (name, "any"):
            message = load(reader).parse(damaged, tools=TOOLS, thinking=False)
            made = [[value.strip() for value in each.values()] for _, each in calls_of(message)]
            assert all(values in (["aa"], ["bb"]) for values in made), damaged


@pytest.mark.parametrize("value", ["x = 1\n", "x = 1\n\n", "\n", "a\nb"])
@pytest.mark.parametrize("name", ["mimo", "qwen3_coder"])
def test_any_tells_a_values_last_newline_from_padding(name, value):
    arguments = {"table": "logs", "where": value}
    message = read("any", written(name, "erase", arguments))
    if name == "mimo" and value == "\n":  # there it is Qwen's empty value too
        assert codes_of(message) == ["malformed_call"]
    else:
        assert (calls_of(message), message.problems) == ([("erase", arguments)], [])
