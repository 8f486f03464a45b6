"""A model whose format no registered parser reads, in vLLM."""

import pytest

from tests.hosts.apis import Ask, Clients
from tests.hosts.new_models import CASES, MEANT, OUTPUT, TEMPLATE, new_model
from tests.hosts.support import TOOLS, Script
from tests.hosts.vllm_engine import vllm_serve
from tests.hosts.vllm_server import vllm_server

FUNCTIONS = [tool["function"] for tool in TOOLS]


@pytest.mark.parametrize(("name", "is_described"), CASES)
def test_it_is_read_and_constrained(tmp_path, caplog, name, is_described):
    new_model(tmp_path, is_described)
    with vllm_server(tmp_path, name, name) as (url, engine):
        origin = "response template" if is_described else "derived from the chat template"
        assert (origin in caplog.text) == (name == "callsift_auto")
        for stream in (False, True):
            engine.script = Script(OUTPUT, is_enforced=True)
            assert Clients(url).chat(Ask(FUNCTIONS), stream)[0] == MEANT
            assert Clients(url).chat(Ask(FUNCTIONS, "required"), stream)[0] == MEANT
        engine.script = Script(OUTPUT.replace("40", '"x"'), is_enforced=True)
        Clients(url).chat(Ask(FUNCTIONS, "required"), False)
        assert engine.script.is_refused


def test_a_checkpoint_without_a_response_template_stops_the_server(tmp_path):
    new_model(tmp_path, False)
    with pytest.raises((TypeError, ValueError), match="needs a `response_template`"):
        vllm_server(tmp_path, "callsift_hf", None).__enter__()


def test_the_engines_process_derives_from_the_template_that_the_flag_gives(tmp_path):
    new_model(tmp_path, False, "{{ messages[-1].content }}")
    (file := tmp_path / "given.jinja").write_text(TEMPLATE, encoding="utf-8")
    flags = ["--enable-auto-tool-choice", "--chat-template", file]
    flags += ["--tool-call-parser", "callsift_auto", "--reasoning-parser", "callsift_auto"]
    with vllm_serve(tmp_path, *flags) as url:
        extra = {"vllm_xargs": {"wishes": ["No.", OUTPUT]}, "thinking_token_budget": 50}
        assert Clients(url).chat(Ask(FUNCTIONS, "required", extra=extra), True)[0] == MEANT
