"""A line that ends in `# CODE` must get that finding, and no other line any."""

import re
from textwrap import dedent, indent

from callsift.lint._check import check_paths
from tests.support import write_files

VLLM = "from vllm.tool_parsers import ToolParser as Base"
CALLSIFT = "from callsift.parsers.hermes import HermesParser as Base"
IMPORTS = "import base64, codecs, functools, json, re\nfrom typing import Any, Optional, cast\n"


def check(folder, files, lint=".", **options):
    write_files(folder, files)
    expected = {
        (name, number, code)
        for name, text in files.items()
        for number, line in enumerate(dedent(text).split("\n"), 1)
        for code in re.findall(r"# ([A-Z]{3}\d{3})", line)
    }
    found = check_paths([folder / lint], **options)
    assert {(f.path.removeprefix(f"{folder}/"), f.line, f.code) for f in found} == expected
    return found


def method(body, base=VLLM, before=""):
    head = (
        f"{base}\n{IMPORTS}{dedent(before)}\nclass P(Base):\n    def run(self, text, ids, other):\n"
    )
    return {"p.py": head + indent(dedent(body), " " * 8)}
