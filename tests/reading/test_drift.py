"""A call that is written a little wrong is still that call, and nothing else becomes one."""

import pytest

from callsift import CallStart, Content
from tests.reading.support import read
from tests.samples import FORMATS, TEXT_FORMATS, TOOLS, call, meant
from tests.support import calls_of, codes_of, load, tool

OBJECT = '{"name": "dim", "arguments": {"room": "den", "pct": 40}}'
GLM_FORMATS = [name for name in FORMATS if getattr(load(name)._layout.tool, "key_closer", "")]


def check(name, text, code, content=None):
    message = read(name, text)
    assert (calls_of(message), message.content) == (meant(), content), text
    assert set(codes_of(message)) == {code}, text


def spelled_in(text, markers):
    return max((marker for marker in markers if marker in text), key=len, default="")


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize(
    "wrapper",
    ["{}", "<tools>\n{}\n</tools>", "<function_call>{}</function_call>", "```json\n{}\n```"],
)
def test_any_format_may_open_its_reply_with_a_json_call(name, wrapper):
    message = read(name, wrapper.format(OBJECT))
    assert (calls_of(message), message.content) == (meant(), None)
    assert "repaired" in codes_of(message) or name in (
        "llama3_json",
        "llama4_json",
        "xlam",
        "granite-20b-fc",
    )


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_reply_may_begin_with_a_body(name):
    tool, text = load(name)._layout.tool, call(name)
    openers = [
        spelled_in(text, markers)
        for markers in (tool.compiled.section_starts, tool.compiled.call_starts)
    ]
    for opener in filter(None, openers):
        if opener.endswith((" ", "=")):  # it is part of the tag that holds the name
            break
        if "$label" in tool.form.call:  # the body does not begin with the name
            break
        text = text.replace(opener, "", 1)
        message = read(name, text)
        assert (calls_of(message), message.content) == (meant(), None), text
        assert "repaired" in codes_of(message) or tool.bare_start


@pytest.mark.parametrize(
    ("name", "sibling"),
    [
        *(("hermes", sibling) for sibling in ("qwen3_coder", "glm47", "glm45", "minimax_m2")),
        *(("qwen3_coder", sibling) for sibling in ("hermes", "seed_oss", "glm47", "minimax_m2")),
        *(("glm47", sibling) for sibling in ("hermes", "qwen3_coder", "iquest_q1")),
        *(("deepseek_v3", "deepseek_v31"), ("deepseek_v31", "deepseek_v3")),
        *(("deepseek_v32", "deepseek_v31"), ("deepseek_v4", "deepseek_v41")),
        *(("gemma4", "functiongemma"), ("functiongemma", "gemma4"), ("gemma4", "hermes")),
        *(("llama3_json", "pythonic"), ("pythonic", "llama3_json"), ("mistral", "granite")),
        *(("minimax_m3", "minimax_m2"), ("minimax_m2", "ernie55"), ("lfm2", "olmo3")),
    ],
)
def test_a_reply_may_begin_with_a_siblings_call(name, sibling):
    check(name, call(sibling), "repaired")


@pytest.mark.parametrize(
    ("name", "sibling"), [("hermes", "qwen3_coder"), ("qwen3_coder", "hermes")]
)
def test_a_siblings_body_after_our_own_opener_counts_anywhere(name, sibling):
    check(name, f"On it.\n{call(sibling)}", "repaired", "On it.")
    check(name, f"On it. {call(sibling)}", "repaired", "On it. ")


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder", "glm47", "gemma4", "olmo3", "apertus"])
@pytest.mark.parametrize(
    "text",
    [
        f"It would be {OBJECT}",
        OBJECT.replace("dim", "undeclared"),
        '{"name": "dim"}',
        '{"name": "dim", "age": 3}',
        '{"dim": "the lights"}',
        '{"name": "dim", "parameters": {"type": "object", "properties": {}}}',
        '<tools>{"type": "function", "function": {"name": "dim", "parameters": {}}}</tools>',
        f"<example>{OBJECT}</example>",
        f"<tool_response>{OBJECT}</tool_response>",
        "dim",
        "ping() tells whether it is up.",
        "dim(the lights), please",
        "call: dim, or not",
    ],
)
def test_what_only_resembles_a_call_is_text(name, text):
    message = read(name, text)
    assert (message.content, message.tool_calls, message.problems) == (text, [], [])


def test_only_a_declared_name_vouches():
    assert read("hermes", OBJECT, tools=None).content == OBJECT
    assert load("hermes").parse(OBJECT, tools=TOOLS, tool_choice="none").content == OBJECT


def test_neither_prose_nor_an_unmarked_call_waits():
    assert load("gemma4").stream(tools=TOOLS).feed("The") == [Content("The")]
    assert type(load("hermes").stream(tools=TOOLS).feed(OBJECT[:-9])[0]) is CallStart


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.sweep(6)
def test_a_stray_closer_costs_no_call_and_is_no_content(name):
    text = call(name)
    for closer in sorted(load(name)._layout.tool.compiled.own_closers - {"</arg_key>"}):
        if closer in text and "`" not in closer:
            before, _, after = text.rpartition(closer)
            if not before.endswith(("room", "pct")):
                check(name, f"{before}{closer}\n{closer}{after}", "stray_marker")
                check(name, text.replace(closer, closer * 2, 1), "stray_marker")
            check(name, f"{text}\n{closer}", "stray_marker")
            check(name, f"{text}Done.{closer}", "stray_marker", "Done.")
    for foreign in ("</function_invocation>", "}", "</invoke>\n</function_calls>"):
        check(name, f"{text}\n{foreign}", "stray_marker")


def test_a_stray_closer_may_come_before_the_call():
    text = call("qwen3_coder")
    check("qwen3_coder", f"</tool_call>{text}", "stray_marker")
    check("qwen3_coder", text.replace("<function", "</function>\n<function"), "stray_marker")


def test_a_stray_brace_costs_no_call():
    check("hermes", call("hermes").replace("}}", "}}}"), "stray_marker")
    check("gemma4", call("gemma4").replace("}", "}}"), "stray_marker")
    check("gemma4", '<|tool_call>call:dim{pct:40,room:<|"|>den<|"|>}}<tool_call|>', "stray_marker")
    assert not read("hermes", call("hermes").replace('"den",', '"den"}},')).tool_calls


def test_a_closer_in_an_answer_without_calls_stays_and_is_reported():
    message = read("hermes", "Done.</tool_call>")
    assert (message.content, codes_of(message)) == ("Done.</tool_call>", ["stray_marker"])


@pytest.mark.parametrize("name", GLM_FORMATS)
def test_a_key_may_lose_any_one_of_its_tags(name):
    tool, text = load(name)._layout.tool, call(name)
    opener = spelled_in(text, tool.compiled.key_starts)
    changes = [
        (spelled_in(text, tags), "") for tags in (tool.compiled.key_closers, tool.compiled.key_ends)
    ]
    for old, new in [*changes, (opener, ""), (opener, spelled_in(text, tool.compiled.call_starts))]:
        check(name, text.replace(old, new, 1), "repaired")
        check(name, new.join(text.rsplit(old, 1)), "repaired")


@pytest.mark.parametrize("name", ["deepseek_v32", "deepseek_v4", "deepseek_v41"])
@pytest.mark.parametrize("bar", ["｜｜", "|", "||", "‖"])
def test_dsml_may_have_other_bars(name, bar):
    text = call(name).replace("｜", bar)
    for reader in (name, "any"):
        message = read(reader, f"On it.\n{text}")
        assert (message.content, calls_of(message)) == ("On it.", meant())
        assert read(reader, quoted := f"It is `{text}`.").content == quoted


@pytest.mark.parametrize("before", ["", "On it. ", "I will dim it "])
def test_a_section_is_repaired_whatever_precedes_it(before):
    section, call_opener = "<|tool_calls_section_begin|>", "<|tool_call_begin|>"
    text = call("kimi_k2").replace(call_opener, f"now{call_opener}")
    check("kimi_k2", before + text, "stray_marker", f"{before}now")
    message = read("kimi_k2", f"{before}{section}<|tool_calls_section_end|>")
    assert (message.content, codes_of(message)) == (before or None, ["stray_marker"])


@pytest.mark.parametrize("sequel", [" and then <|tool_call_begin|> for each.", "{end}, if empty."])
def test_a_section_that_is_only_mentioned_stays(sequel):
    text = "It writes <|tool_calls_section_begin|>" + sequel.format(
        end="<|tool_calls_section_end|>"
    )
    assert read("kimi_k2", text).content == text


def test_a_name_is_not_split_from_a_key_in_two_ways():
    tools = [tool("dim", room="string"), tool("dimr", oom="string")]
    assert not read("glm47", call("glm47").replace("<arg_key>", "", 1), tools=tools).tool_calls


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("word", ["dim", "room", "pct"])
def test_a_name_or_key_may_stand_in_quotes(name, word):
    if f'"{word}"' not in (text := call(name)):
        message = read(name, text.replace(word, f'"{word}"'))
        is_bare = name in ("pythonic", "functionary_v32") and word == "dim"  # that is Python
        assert calls_of(message) == ([] if is_bare else meant())


def test_quotes_that_the_schema_names_are_part_of_the_key():
    text = call("glm47").replace("room", '"room"')
    message = read("glm47", text, tools=[tool("dim", **{'"room"': "string", "pct": "integer"})])
    assert calls_of(message) == [("dim", {'"room"': "den", "pct": 40})]


@pytest.mark.parametrize(
    "header",
    [
        "commentary?",
        "??",
        "commentaryy",
        "comment",
        "final…",
        "?? or what",
        "commentary to=functions.ping?",
    ],
)
def test_a_garbled_header_is_no_content(header):
    check("openai", f"<|channel|>{header}<|end|>{call('openai')}", "stray_marker")


@pytest.mark.parametrize(("key", "is_read"), [("colour", True), ("room", False)])
def test_any_name_closes_an_element_only_if_the_schema_leaves_its_key_open(key, is_read):
    schema = {"properties": {"room": {"type": "string"}}, "additionalProperties": True}
    parser = load("minimax_m3")
    text = parser.write({"tool_calls": [{"function": {"name": "set", "arguments": {key: "a"}}}]})
    text = text.replace(f"</{key}>", "</other>")
    message = parser.parse(text, tools=[{"name": "set", "parameters": schema}])
    assert calls_of(message) == [("set", {key: "a"})] * is_read
