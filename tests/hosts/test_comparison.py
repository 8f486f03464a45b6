"""Each family's replies are right, and differ from the host's own only as the manual says."""

import os
import re

import pytest

from tests.conversations import ORACLES
from tests.hosts.comparison import HOSTS, TEMPLATES, differences, observe, own_flags, requests_for
from tests.hosts.scenarios import SCENARIOS
from tests.support import ROOT, templates_folder

IS_THOROUGH = os.environ.get("CALLSIFT_COMPARE") == "thorough"
# One for each way of writing calls and reasoning. All the families take ten minutes.
SAMPLE = ["deepseek_v3_1", "gemma4", "glm4_7", "llama3_1", "mistral_v11", "qwen3", "qwen3_5"]
# The host's own parser needs `sgl-deepseek-recipe`, which the tests do not install.
NOT_INSTALLED = {("SGLang", "deepseek_v4"), ("SGLang", "deepseek_v4_1")}


def listed(host, family):
    """Return the differences that the manual lists for a family, each of which has a reason."""
    page = (ROOT / "docs" / "hosts-compared.md").read_text(encoding="utf-8")
    head, _, *rows = [
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in re.search(r"^\| The host's own.*?\n\n", page, re.S | re.M)[0]
        .strip()
        .split("\n")
    ]
    assert all(row[1] for row in rows)
    return {row[0] for row in rows if _names(row[head.index(host)], family)}


def _names(cell, family):
    return (family in re.findall(r"`(.+?)`", cell)) != cell.startswith("All")


def is_right(request, seen):
    scenario = SCENARIOS[request[0]]
    if isinstance(seen.reply, str):  # there, SGLang cannot switch some templates' thinking off
        return (request[1], scenario.thinking, seen.reply[:10]) == ("messages", "off", "BadRequest")
    if seen.is_refused:
        return scenario.is_forbidden or scenario.budget == 1
    return seen.reply == seen.meant and not scenario.is_forbidden


@pytest.mark.parametrize("template", TEMPLATES if IS_THOROUGH else SAMPLE)
@pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
def test_a_family(tmp_path, host, template):
    file, family = templates_folder() / f"{template}.jinja", template.partition(".")[0]
    requests = list(requests_for(host, template, IS_THOROUGH))
    flags = [name and f"callsift_{name}" for name in ORACLES[template]]
    ours = observe(host, tmp_path / "ours", file, flags, requests)
    read_by_us = {r: seen for r, seen in ours.items() if not host.reads_itself(template, r[1])}
    assert {r: seen for r, seen in read_by_us.items() if not is_right(r, seen)} == {}

    if (flags := own_flags(host, template)) and (host.name, family) not in NOT_INSTALLED:
        theirs = observe(host, tmp_path / "theirs", file, flags, requests)
        found = {kind: r for r in requests for kind in differences(ours[r], theirs[r])}
        allowed = listed(host.name, family)
        assert {
            kind: (r, ours[r], theirs[r]) for kind, r in found.items() if kind not in allowed
        } == {}
        assert not IS_THOROUGH or allowed == set(found)
        assert [r for r in ours.keys() - read_by_us if any(differences(ours[r], theirs[r]))] == []
