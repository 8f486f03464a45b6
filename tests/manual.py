"""Reading the manual, so that tests run what it says."""

import re
import shlex

from tests.support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return _blocks_in(page.read_text(encoding="utf-8"), language)


def _blocks_in(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def recipe(heading, language, url=None):
    """Return a block of a recipe, for a proxy at `url` and a model named `m`."""
    page = (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    section = page.split(f"\n### {heading}\n")[1].split("\n#")[0]
    (block,) = _blocks_in(section, language)
    if url:
        block = block.replace("http://127.0.0.1:8001/v1", url)
    return re.sub(r"\bMODEL\b", "m", block)


def commands(heading, url=None):
    """Return the words of each command in a recipe."""
    lines = recipe(heading, "shell", url).splitlines()
    return [shlex.split(line.removesuffix("&")) for line in lines]
