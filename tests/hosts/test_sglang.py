import json
import sys

import pytest

import callsift
from callsift.testing._walks import Walker
from tests.clients import would_run
from tests.hosts import new_models
from tests.hosts.apis import Ask, Clients, check_a_broken_call, check_signs_of_life
from tests.hosts.sglang_server import Server
from tests.hosts.support import (
    CALL,
    DIM,
    FAMILIES,
    FORCED,
    TOOLS,
    WHOLE_CALL_SETTINGS,
    Script,
    cases_of,
    expected_of,
    prompt_for,
    reply_of,
    stand_in_model,
    template_with,
)
from tests.samples import FORMATS
from tests.serving import serving
from tests.support import ROOT, load, run, written

EITHER_WAY = pytest.mark.parametrize("per_delta", [None, 1], ids=["whole", "streamed"])


def start(folder, parser, reasoning, flags=None, settings=(), **model):
    tokenizer = stand_in_model(folder, parser, reasoning, **model)
    flags = flags or [name and f"callsift_{name}" for name in (parser, reasoning)]
    return Server(folder, tokenizer, *flags, **dict(settings))


def reply(choice):
    return reply_of(choice["message"], "reasoning_content")


@pytest.fixture
def qwen(tmp_path):
    return start(tmp_path, "hermes", "qwen3")


@pytest.mark.parametrize(("parser", "reasoning"), FAMILIES)
def test_fixtures_at_every_delta_size(tmp_path, parser, reasoning):
    server = start(tmp_path, parser, reasoning)
    cases = cases_of(parser, reasoning)
    assert cases
    for case in cases:
        prompt = prompt_for(case, parser, reasoning)
        for per_delta in (1, 4, 10_000, None):
            choice = server.ask(case.text, per_delta, case.finish, prompt, tools=case.tools)
            assert reply(choice) == expected_of(case), (case, per_delta)


@EITHER_WAY
def test_a_plain_answer_is_not_forced_into_reasoning(qwen, per_delta):
    choice = qwen.ask("Hello <tool", per_delta, tools=TOOLS)
    assert reply(choice) == {"content": "Hello <tool", "reasoning": None, "tool_calls": []}


@EITHER_WAY
def test_tool_choice_none_leaves_the_markup(qwen, per_delta):
    choice = qwen.ask(CALL, per_delta, tools=TOOLS, tool_choice="none", skip_special_tokens=False)
    assert reply(choice) == {"content": CALL, "reasoning": None, "tool_calls": []}


def test_every_format_gets_its_own_grammar(qwen):
    from sglang.srt.entrypoints.openai.protocol import Tool
    from sglang.srt.function_call.function_call_parser import FunctionCallParser

    for name in FORMATS:
        parser = FunctionCallParser([Tool(**one) for one in TOOLS], f"callsift_{name}")
        tag = parser.get_structure_constraint("required")[1].model_dump(by_alias=True)
        grammar = Walker(tag, (), is_harsh=False)
        assert grammar.accepts(load(name).write({"tool_calls": [{"function": DIM}]})), name
        assert not grammar.accepts(""), name


@EITHER_WAY
@FORCED
def test_a_back_end_without_a_grammar_of_ours_forces_a_call_with_json(
    tmp_path, per_delta, tool_choice
):
    server = start(tmp_path, "hermes", "qwen3", settings={"grammar_backend": "outlines"})
    text = "<think>Hm</think>" + json.dumps([{"name": "dim", "parameters": DIM["arguments"]}])
    choice = server.ask(text, per_delta, tools=TOOLS, tool_choice=tool_choice)
    assert reply(choice) == {"content": None, "reasoning": "Hm", "tool_calls": [DIM]}
    assert "pct" in server.script.requests[0].sampling_params["json_schema"]


@EITHER_WAY
def test_kimis_ids_count_the_calls_of_the_conversation(tmp_path, per_delta):
    earlier = {"id": "functions.ping:0", "function": {"name": "ping", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "tool_calls": [earlier]},
        {"role": "tool", "tool_call_id": earlier["id"], "content": ""},
    ]
    server, text = start(tmp_path, "kimi_k2", None), written("kimi_k2", **DIM)
    choice = server.ask(text, per_delta, tools=TOOLS, messages=messages)
    assert [call["id"] for call in choice["message"]["tool_calls"]] == ["functions.dim:1"]


def test_another_detector_does_not_disturb_a_request_in_flight(qwen):
    from sglang.srt.function_call.function_call_parser import FunctionCallParser
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    def interrupt(prompt):  # as `/parse_function_call` and `/separate_reasoning` do
        FunctionCallParser([], "callsift_glm47", tokenizer=qwen.manager.tokenizer)
        ReasoningParser("callsift_gemma4", tokenizer=qwen.manager.tokenizer)
        return f"<think>Hm\n{CALL}"

    for per_delta in (None, 1):
        choice = qwen.ask(interrupt, per_delta, tools=TOOLS)
        assert reply(choice) == {"content": None, "reasoning": "Hm", "tool_calls": [DIM]}


def test_calls_and_problems_are_on_sglangs_own_metrics(tmp_path):
    env = {"PROMETHEUS_MULTIPROC_DIR": str(tmp_path)}  # as `--enable-metrics` sets it
    printed = run(sys.executable, "-c", _METRICS, tmp_path, env=env, cwd=ROOT).stdout
    assert 'callsift_calls_total{parser="hermes"} 1.0' in printed
    assert 'callsift_problems_total{code="unknown_tool",parser="hermes"} 1.0' in printed


_METRICS = """
import sys
from fastapi.testclient import TestClient
from tests.hosts.test_sglang import CALL, TOOLS, start
from sglang.srt.entrypoints.server_utils import add_prometheus_middleware

server = start(sys.argv[1], "hermes", "qwen3")
add_prometheus_middleware(app := server.app())
server.ask(CALL, 1, tools=TOOLS[1:])
print(TestClient(app).get("/metrics").text)
"""


@pytest.mark.parametrize(("parser", "text"), [("hermes", CALL), ("glm47", written("glm47", **DIM))])
def test_no_client_runs_a_call_that_was_cut(tmp_path, parser, text):
    server = start(tmp_path, parser, None)
    for size in range(1, len(text) + 1):
        ran = []
        for per_delta in (1, 10_000):
            server.ask(text[:size], per_delta, "length", tools=TOOLS)
            ran += [call for client in would_run(server.frames) for call in client]
        whole = reply(server.ask(text[:size], None, "length", tools=TOOLS))
        ran += [call["arguments"] for call in whole["tool_calls"]]
        assert ran in ([], [DIM["arguments"]] * 5), text[:size]
    assert ran


@pytest.fixture
def qwen_url(qwen):
    with serving(qwen.app()) as url:
        yield url


@pytest.mark.parametrize("setting", ["", "0"])
@pytest.mark.parametrize("finish", ["abort", "length"])
def test_nor_one_whose_request_ends_in_it(qwen, qwen_url, monkeypatch, setting, finish):
    monkeypatch.setenv("CALLSIFT_WHOLE_CALLS", setting)
    qwen.manager.script = Script(written("hermes", "dim", {"room": "den " * 100})[:-30], 1, finish)
    check_a_broken_call(qwen_url, "chat", TOOLS, has_streamed=bool(setting))


@pytest.mark.parametrize(("setting", "sent"), WHOLE_CALL_SETTINGS)
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_broken_call_is_held_or_fails_the_reply(qwen, qwen_url, monkeypatch, setting, sent, api):
    broken = CALL.replace("40", "4O")
    monkeypatch.setenv("CALLSIFT_WHOLE_CALLS", setting)
    for text, is_sent in zip((broken, broken.replace("den", "den " * 80)), sent, strict=True):
        qwen.manager.script = Script(text)
        check_a_broken_call(qwen_url, api, TOOLS, has_streamed=is_sent)


def test_a_problem_is_logged_without_the_models_text(qwen, caplog):
    broken = CALL.replace("40", "4O")
    assert qwen.ask(broken, 1, tools=TOOLS)["message"]["content"] == broken
    assert ("malformed_call" in caplog.text, "den" in caplog.text) == (True, False)


def test_a_held_call_comes_in_one_chunk_after_signs_of_life(qwen, monkeypatch):
    text = CALL.replace("den", room := "den " * 300)
    qwen.ask(text, 1, tools=TOOLS)
    assert len(qwen.frames) < 6
    monkeypatch.setattr("callsift.servers._wires.gate.PULSE_SECONDS", 0)
    (call,) = reply(qwen.ask(text, 1, tools=TOOLS))["tool_calls"]
    assert (call["arguments"]["room"], len(qwen.frames) > 300) == (room, True)


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_so_it_does_on_the_other_wires(qwen, qwen_url, monkeypatch, api):
    check_signs_of_life(qwen_url, api, qwen.manager, monkeypatch)


@pytest.mark.parametrize(
    ("text", "field", "held"),
    [("Hello <tool", "content", "Hello <tool"), (f"<think>Hm {CALL}", "reasoning", f"Hm {CALL}")],
)
def test_an_aborted_request_loses_no_held_text(qwen, text, field, held):
    choice = qwen.ask(text, 1, "abort", tools=TOOLS)
    assert reply(choice) == {"content": None, "reasoning": None, "tool_calls": [], field: held}
    assert choice["finish_reason"] == "abort"


@EITHER_WAY
@pytest.mark.parametrize(("stop", "calls"), [("</tool_call>", [DIM]), ("<arg_key>pct", [])])
def test_a_stop_string_ends_a_call_only_if_it_is_its_closer(tmp_path, per_delta, stop, calls):
    server = start(tmp_path, "glm47", None)
    choice = server.ask(written("glm47", **DIM), per_delta, tools=TOOLS, stop=[stop])
    assert reply(choice)["tool_calls"] == calls


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("finish", "calls"), [("stop", [DIM]), ("length", [])])
def test_in_responses_a_draft_is_made_only_if_the_turn_stops(qwen, qwen_url, stream, finish, calls):
    qwen.manager.script = Script(f"<think>Perhaps\n{CALL}", finish=finish)
    ask = Ask([one["function"] for one in TOOLS])
    assert Clients(qwen_url).responses(ask, stream)[0]["tool_calls"] == calls


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("allowed", "calls"), [("dim", [DIM]), ("ping", [])])
def test_a_call_outside_the_allowed_tools_is_refused(qwen, qwen_url, stream, allowed, calls):
    qwen.manager.script = Script(CALL)
    ask = Ask([one["function"] for one in TOOLS], [allowed])
    assert Clients(qwen_url).responses(ask, stream)[0]["tool_calls"] == calls


@EITHER_WAY
def test_with_only_a_tool_parser_a_draft_does_not_run(tmp_path, per_delta):
    text = f"Perhaps {CALL} No.</think>I will not."
    choice = start(tmp_path, "hermes", None).ask(text, per_delta, prompt="<think>", tools=TOOLS)
    assert reply(choice) == {"content": text, "reasoning": None, "tool_calls": []}


@EITHER_WAY
@pytest.mark.parametrize("is_flagged", [False, True], ids=["the tokenizer's", "--chat-template"])
def test_auto_reads_the_template_in_use(tmp_path, per_delta, is_flagged):
    template, settings = template_with("<tool_call>", "</tool_call>"), {}
    if is_flagged:
        (file := tmp_path / "given.jinja").write_text(template, encoding="utf-8")
        template, settings = (
            template.replace("<tool_", "<longcat_tool_").replace("</tool_", "</longcat_tool_"),
            {"chat_template": str(file)},
        )
    server = start(tmp_path, "hermes", "qwen3", ["callsift_auto"] * 2, settings, template=template)
    choice = server.ask(f"<think>Hm</think>{CALL}", per_delta, tools=TOOLS)
    assert reply(choice) == {"content": None, "reasoning": "Hm", "tool_calls": [DIM]}
    assert choice["finish_reason"] == "tool_calls"


@EITHER_WAY
@pytest.mark.parametrize(("name", "is_described"), new_models.CASES)
def test_a_format_that_no_registered_parser_reads(tmp_path, per_delta, name, is_described):
    server = Server(tmp_path, new_models.new_model(tmp_path, is_described), name, name)
    for tool_choice in ("auto", "required"):
        choice = server.ask(new_models.OUTPUT, per_delta, tools=TOOLS, tool_choice=tool_choice)
        assert reply(choice) == new_models.MEANT


def test_auto_stops_on_a_template_without_calls(tmp_path):
    with pytest.raises(ValueError, match=r"give a --chat-template .* or name the parser"):
        start(tmp_path, "hermes", None, ["callsift_auto"] * 2)


def test_every_reasoning_parser_gives_the_grammar_back_end_a_closer(qwen):
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    for name in callsift.available_reasoning():
        detector = ReasoningParser(f"callsift_{name}").detector
        assert detector.get_think_end_token_ids(qwen.manager.tokenizer), name
