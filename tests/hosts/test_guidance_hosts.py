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
    def is_asked(name, api, stream):
        """With llguidance, SGLang itself fails on a budget, and on `none` for Kimi K3."""
        scenario = SCENARIOS[name]
        is_served = host.name == "vLLM" or not (scenario.budget or name == "none")
        return is_served and scenario.ask.tools and not host.reads_itself(template, api)

    requests = [request for request in requests_for(host, template, False) if is_asked(*request)]
    flags = [name and f"callsift_{name}" for name in ORACLES[template]]
    seen = observe(host, tmp_path, templates_folder() / f"{template}.jinja", flags, requests)
    assert {request: one for request, one in seen.items() if not is_right(request, one)} == {}
