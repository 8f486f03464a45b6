"""What is settled, and what is refused, before vLLM serves its first request."""

import json
import shutil
from importlib.resources import files

import pytest

import callsift
from tests.hosts.apis import Ask, Clients
from tests.hosts.support import (
    CALL,
    DIM,
    TOOLS,
    Script,
    gpt_oss_stand_in,
    reply_of,
    stand_in_model,
    template_with,
)
from tests.hosts.vllm_server import Server, running, vllm_server
from tests.support import load

AUTO = ["callsift_auto"] * 2
HERMES = template_with("<tool_call>", "</tool_call>")
LONGCAT = template_with("<longcat_tool_call>", "</longcat_tool_call>")


@pytest.mark.parametrize("is_flagged", [False, True], ids=["the tokenizer's", "--chat-template"])
def test_auto_reads_the_template_in_use(tmp_path, caplog, is_flagged):
    (file := tmp_path / "given.jinja").write_text(LONGCAT, encoding="utf-8")
    flags, template = (["--chat-template", str(file)], HERMES) if is_flagged else ([], LONGCAT)
    with running(tmp_path, "longcat", "qwen3", AUTO, flags, template=template) as server:
        assert ("chose tool parser longcat" in caplog.text, "hermes" in caplog.text) == (
            True,
            False,
        )
        caplog.clear()
        for stream in (False, True):
            choice = server.ask(Script(CALL.replace("tool_call", "longcat_tool_call")), stream)
            assert reply_of(choice["message"])["tool_calls"] == [DIM]
    assert "chose" not in caplog.text  # it was settled at start-up


@pytest.mark.parametrize("flags", [[], ["--chat-template", "{{ messages[-1].content }}"]])
def test_auto_stops_on_a_template_without_calls(tmp_path, flags):
    model = {"template": HERMES} if flags else {}
    with pytest.raises((TypeError, ValueError), match=r"give a --chat-template .* or name the"):
        running(tmp_path, "hermes", None, AUTO, flags, **model).__enter__()


@pytest.mark.parametrize(
    ("mode", "name"), [("deepseek_v32", "deepseek_v32"), ("mistral", "mistral")]
)
def test_auto_knows_the_tokenizer_modes_that_have_no_template(tmp_path, mode, name):
    stand_in_model(tmp_path, name, None)
    shutil.copy(files("mistral_common") / "data/tekken_240911.json", tmp_path / "tekken.json")
    flags = ["--tokenizer-mode", mode, "--hf-overrides", '{"vocab_size": 131072}']
    with vllm_server(tmp_path, *AUTO, *flags) as started:
        server, text = Server(*started), load(name).write({"tool_calls": [{"function": DIM}]})
        tokenizer, script = server.engine.tokenizer, Script(text)
        if mode == "mistral":  # which never encodes text as a control token
            body = json.dumps([DIM])
            script.ids = [
                tokenizer.get_vocab()["[TOOL_CALLS]"],
                *tokenizer.encode(body, add_special_tokens=False),
            ]
        for stream in (False, True):
            assert reply_of(server.ask(script, stream, "Hi")["message"])["tool_calls"] == [DIM]


def test_and_every_other_mode_whose_prompts_are_built_in_code():
    from vllm.renderers.registry import _VLLM_RENDERERS

    from callsift.servers.vllm._auto import _MODES

    in_code = {mode for mode, (module, _) in _VLLM_RENDERERS.items() if module != "hf"}
    with_a_template_or_no_chat = {"cohere", "hy_v4", "terratorch", "unlimited_ocr2"}
    assert in_code - set(_MODES) <= with_a_template_or_no_chat
    for names in _MODES.values():
        assert load(*names).reads_calls


@pytest.fixture(scope="module")
def gpt_oss(tmp_path_factory):
    gpt_oss_stand_in(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.mark.parametrize("flags", [["callsift_openai", "callsift_openai_gptoss"], AUTO], ids=str)
def test_gpt_oss_is_served_on_every_api(gpt_oss, flags):
    meant = {"content": None, "reasoning": "Hm", "tool_calls": [DIM]}
    text = load("openai").write({"reasoning": "Hm", "tool_calls": [{"function": DIM}]})
    with vllm_server(gpt_oss, *flags) as (url, engine):
        engine.script, clients = Script(text, is_enforced=True), Clients(url)
        for api in (clients.chat, clients.responses, clients.messages):
            for stream in (False, True):
                assert api(Ask([TOOLS[0]["function"]]), stream)[0] == meant
        assert clients.chat(Ask([TOOLS[0]["function"]], "required"), True)[0] == meant


def test_gpt_oss_with_another_format_says_what_to_do(gpt_oss):
    with pytest.raises(ValueError, match="use --tool-call-parser callsift_openai"):
        vllm_server(gpt_oss, "callsift_hermes", None).__enter__()


def test_every_name_is_offered_and_vllms_own_are_untouched(tmp_path):
    from vllm.tool_parsers import ToolParserManager

    with running(tmp_path, "hermes", None):
        names = set(ToolParserManager.list_registered())
    assert {f"callsift_{name}" for name in callsift.available()} < names
    assert ToolParserManager.get_tool_parser("hermes").__module__.startswith("vllm.")
