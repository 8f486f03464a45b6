"""Every example in the docs runs, and the format tables name every parser."""

import re
import shutil
import sys

import pytest

import callsift
from callsift.lint._rules import RULES
from tests.support import ROOT, run

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# These build environments, start servers or need a GPU. The host tests and CI cover them.
NOT_RUN = ("make ", "pip ", "vllm ", "python -m sglang", "python -m examples.server", "pytest")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name
)
def test_python_examples(page, tmp_path):
    examples = [block for block in blocks(page, "python") if not block.startswith("# Needs torch")]
    (tmp_path / "example.py").write_text("\n".join(examples), encoding="utf-8")
    run(sys.executable, "example.py", cwd=tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda p: p.name
)
def test_shell_examples(page, tmp_path):
    for folder in ("examples", "fixtures", "parsers"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line and not line.startswith(NOT_RUN):
            run("bash", "-o", "pipefail", "-c", line, cwd=tmp_path)


def test_the_readme_shows_what_the_demo_prints():
    printed = re.sub(
        r"call_\w{24}", "call_…", run(sys.executable, ROOT / "examples" / "demo.py").stdout
    )
    for line in blocks(PAGES[0], "text")[0].splitlines():
        assert line == "..." or line in printed


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"(?<!\(\))\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_parser_and_rule_is_documented():
    formats, lint = (
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("formats.md", "lint.md")
    )
    tools, reasoning = formats.split("## Reasoning parsers")
    assert [name for name in callsift.available() if f"`{name}`" not in tools] == []
    assert [name for name in callsift.available_reasoning() if f"`{name}`" not in reasoning] == []
    assert [code for code in RULES if code not in lint] == []
