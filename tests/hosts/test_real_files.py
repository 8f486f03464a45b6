"""The hosts' own parsers are full of tags, and so make hard files to write."""

from importlib.util import find_spec
from pathlib import Path

from tests.reading.real_files import check_files

FOLDERS = {
    "vllm": ("tool_parsers", "parser", "reasoning"),
    "sglang": ("srt/function_call", "srt/parser"),
}


def test_the_hosts_parser_sources_pass_through():
    check_files(
        path
        for package, folders in FOLDERS.items()
        for folder in folders
        for path in (Path(find_spec(package).origin).parent / folder).rglob("*.py")
    )
