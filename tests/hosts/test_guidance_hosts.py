"""The comparison's requests, with each host's `guidance` back end."""

import pytest

from tests.conversations import ORACLES
from tests.hosts.comparison import TEMPLATES, Sglang, Vllm, observe, requests_for
from tests.hosts.scenarios import SCENARIOS
from tests.hosts.test_comparison import IS_THOROUGH, is_right
from tests.support import templates_folder

SAMPLE = ["cohere2_moe", "deepseek_v3_2.llamacpp", "gemma4", "mistral_v11", "qwen3"]


@pytest.mark.parametrize("template", TEMPLATES if IS_THOROUGH else SAMPLE)
@pytest.mark.parametrize("host", [Vllm("guidance"), Sglang("llguidance")], ids=lambda one: one.name)
def test_a_family(tmp_path, host, template):
    requests = [
        request
        for request in requests_for(host, template, False)
        if SCENARIOS[request[0]].ask.tools and not host.reads_itself(template, request[1])
        if host.name == "vLLM" or not SCENARIOS[request[0]].budget  # which needs xgrammar there
    ]
    flags = [name and f"callsift_{name}" for name in ORACLES[template]]
    seen = observe(host, tmp_path, templates_folder() / f"{template}.jinja", flags, requests)
    assert {request: one for request, one in seen.items() if not is_right(request, one)} == {}
