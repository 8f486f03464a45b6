"""`any` reads an output whose format nobody has named."""

import os
import pickle
import re
import sys
from importlib.metadata import distributions

import pytest

from callsift import Content
from callsift.testing import check_output
from tests.registry.test_plugins import distribution
from tests.support import ROOT, all_cases, calls_of, codes_of, load, run, tool, write_files, written

TOOLS = [tool("get_weather", city="string"), tool("dim", pct="integer")]
WEATHER = [("get_weather", {"city": "Paris"})]
JSON_CALL = '{"name": "get_weather", "arguments": {"city": "Paris"}}'
UNMARKED = [
    JSON_CALL,
    f"[{JSON_CALL}]",
    f"```json\n{JSON_CALL}\n```",
    '{"name": "get_weather", "parameters": {"city": "Paris"}}',
    '{"type": "function", "function": ' + JSON_CALL + "}",
    '```tool_code\nget_weather(city="Paris")\n```',
    '```tool_code\nprint(default_api.get_weather(city="Paris"))\n```',
    '[get_weather(city="Paris")]',
    'get_weather(city="Paris")',
    'get_weather{"city": "Paris"}',
    'functions.get_weather:0{"city": "Paris"}',
    "call:get_weather{city:Paris}",
]
# Cases that only the format's name can decide, or whose markers could be prose.
NEED_A_NAME = {
    *("deepseek_r1-no-opener-anywhere", "ernie45-response", "granite-split", "hunyuan_a13b-answer"),
    *("laguna-rendered", "llama3_json-tools-unknown", "llama4_json.vllm-rendered"),
    *("mimo-newlines-are-data", "musespark-no-recipient", "openai-doubled-header"),
    *("openai-opened-by-prompt", "qwen4-only-closer-ends", "trinity-call-in-think"),
    *("draft-in-unnamed-style", "apriel-opened-by-prompt", "cohere_command_r-after-a-plan"),
    *("functionary_v32-opens-with-a-call", "functionary_v32-content-first"),
}
MAJOR = re.compile(
    "hermes|qwen|llama|pythonic|deepseek|glm|kimi|mistral|gemma|openai|minimax"
).search
# MiMo's calls look like Qwen's, in which the newlines around a value are framing.
MISREAD = {"mimo-newlines-are-data"}


def read(text, **request):
    return check_output(load("any"), list(text), **{"tools": TOOLS} | request)


def meaning(message):
    return message.content, message.reasoning, calls_of(message)


def clean_cases():
    """Those with calls or reasoning that their own parser reads with no problem."""
    for case in all_cases():
        parser = load(case.parser, case.reasoning)
        request = {"tools": case.tools, "prompt": case.prompt_tail, "thinking": case.thinking}
        own = parser.parse(case.text, finish_reason=case.finish, **request)
        if (own.tool_calls or own.reasoning) and not own.problems:
            # A prompt may leave the block open without showing it. The caller must then say so.
            is_open = parser.stream(**request).in_reasoning and not case.prompt_tail
            yield case, request | {"thinking": is_open or None}, own


def test_the_clean_fixtures_need_no_name():
    cases, missed = list(clean_cases()), set()
    for case, request, own in cases:
        found = load("any").parse(case.text, finish_reason=case.finish, **request)
        if meaning(found) != meaning(own):
            missed.add(case.id)
            assert all(call in calls_of(own) for call in calls_of(found)) or case.id in MISREAD
    assert missed == NEED_A_NAME
    major = [case.id not in missed for case, *_ in cases if MAJOR(case.parser or case.reasoning)]
    print(f"{len(cases) - len(missed)} of {len(cases)}; major: {sum(major)} of {len(major)}")
    assert sum(major) >= len(major) * 0.95


@pytest.mark.parametrize("text", UNMARKED)
def test_without_a_marker_only_a_declared_tool_makes_a_call(text):
    assert meaning(read(text)) == (None, None, WEATHER)
    for tools in ([tool("dim")], []):
        assert meaning(read(text, tools=tools)) == (text, None, [])


@pytest.mark.parametrize("call", [JSON_CALL, '<function=get_weather>{"city": "Paris"}</function>'])
def test_a_call_may_follow_a_sentence(call):
    assert meaning(read(f"<think>Hm.</think>One moment.\n{call}")) == (
        "One moment.",
        "Hm.",
        WEATHER,
    )


@pytest.mark.parametrize(
    "name", ["hermes", "qwen3_coder", "glm47", "mistral", "kimi_k2", "gemma4", "deepseek_v31"]
)
def test_the_format_is_named_and_an_example_of_it_stays_text(name):
    call = written(name, *WEATHER[0])
    stream = load("any").stream(tools=TOOLS)
    stream.feed(call), stream.finish()
    assert calls_of(load(stream.format_found).parse(call, tools=TOOLS)) == WEATHER
    example = f"Do not run this:\n```\n{call}\n```\nThanks."
    assert meaning(read(example)) == (example, None, [])


def test_each_call_may_have_a_format_of_its_own():
    text = "\n".join(written(name, *WEATHER[0]) for name in ("hermes", "glm47", "qwen3_coder"))
    assert meaning(read(text)) == (None, None, WEATHER * 3)


def test_a_style_that_opens_anywhere_does_so_and_no_other():
    assert meaning(read("Hi<|channel>thought\nHm<channel|>!")) == ("Hi!", "Hm", [])
    assert meaning(read(text := "Hi<think>Hm</think>!")) == (text, None, [])


def test_messages_whose_first_header_the_prompt_wrote_leave_no_markers():
    call = written("inkling", *WEATHER[0])
    assert meaning(read(call.removeprefix("<|message_model|>"))) == (None, None, WEATHER)
    assert meaning(read(f"Hi<|end_message|>{call}")) == ("Hi", None, WEATHER)
    assert meaning(read(text := "It ends in <|end_message|>.")) == (text, None, [])


def test_a_cut_call_does_not_run():
    message = read(written("qwen3_coder", *WEATHER[0]).partition("ris")[0], finish="length")
    assert (message.tool_calls, codes_of(message)) == ([], ["truncated_call"])


def test_real_readmes_pass_unchanged():
    readmes = {one.name: one.metadata.json.get("description", "") for one in distributions()}
    readmes = {name: text for name, text in readmes.items() if text[300:] and name != "callsift"}
    assert len(readmes) >= 100
    for name, text in readmes.items():
        for tools in (TOOLS, None):
            message = load("any").parse(text, tools=tools)
            assert (message.content, message.problems) == (text, []), name


def test_prose_is_not_delayed():
    stream = load("any").stream(tools=TOOLS)
    sentence = "Paris is mild: about 14 degrees (57 F), so a light coat will do."
    for word in sentence.split():
        assert stream.feed(f"{word} ") == [Content(f"{word} ")]


def test_it_pickles_and_only_reads():
    parser = pickle.loads(pickle.dumps(load("any")))
    assert calls_of(parser.parse(written("glm47", *WEATHER[0]))) == WEATHER
    with pytest.raises(ValueError, match="only reads"):
        parser.write({"content": "Hi"})


def test_plugins_join_in(tmp_path):
    write_files(tmp_path, distribution("acme", "acme = callsift_acme"))
    folders = os.pathsep.join(map(str, (tmp_path, ROOT / "examples" / "acme-plugin")))
    text = f"<plan>Hm.</plan><acme>{JSON_CALL}</acme>"
    code = (
        f"import callsift; stream = callsift.load('any').stream(); events = stream.feed({text!r});"
        "print(events[0].text, events[1].name, stream.format_found)"
    )
    printed = run(sys.executable, "-c", code, env={"PYTHONPATH": folders}).stdout
    assert printed == "Hm. get_weather acme\n"
