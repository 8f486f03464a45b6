"""The manual's example in lmdeploy's own classes, and the linter on the hosts' parsers."""

import json
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import pytest
from transformers import AutoTokenizer

from callsift.lint._check import check_paths
from callsift.testing import forbid_tokenizers
from tests.support import GRANITE, ROOT

LMDEPLOY, MLX_LM = (Path(find_spec(name).origin).parent for name in ("lmdeploy", "mlx_lm"))
RECORDED = (ROOT / "fixtures" / "recorded_granite.jsonl").read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="module")
def parser_class():
    for name in ("lmdeploy", "lmdeploy.serve"):  # whose own modules import the engines for GPUs
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(LMDEPLOY.parent.joinpath(*name.split(".")))]
    from lmdeploy.serve.parsers import ResponseParserManager

    import examples.lmdeploy_parser  # noqa: F401

    found = ResponseParserManager.get("default")
    found.set_parsers(tokenizer=AutoTokenizer.from_pretrained(GRANITE))
    return found


@pytest.mark.parametrize("line", RECORDED, ids=range(len(RECORDED)))
def test_the_example_reads_what_granite_wrote(parser_class, line):
    from lmdeploy.serve.openai.protocol import ChatCompletionRequest

    case = json.loads(line)
    request = ChatCompletionRequest(model="m", messages=[], tools=case["tools"])
    expected = parser_class.parser.parse(case["text"], tools=case["tools"], schemas="fit")
    with forbid_tokenizers():
        content, calls, _ = parser_class(request).parse_complete(case["text"])
        streaming = parser_class(request)
        deltas = [one for char in case["text"] for one, _ in streaming.stream_chunk(char, [])]
        deltas += [one for one, _ in streaming.stream_chunk("", [], final=True)]
    members = [member for delta in deltas for member in delta.tool_calls or ()]
    arguments = [call.arguments for call in expected.tool_calls]
    assert (content, [call.function.arguments for call in calls or ()]) == (
        expected.content,
        arguments,
    )
    assert "".join(member.function.arguments for member in members) == "".join(arguments)


@pytest.mark.parametrize(
    ("package", "folder", "function"),
    [
        (LMDEPLOY, "serve/parsers/tool_parser", r"_consume_stream_payload|get_tool_open_tag"),
        (LMDEPLOY, "serve/parsers/reasoning_parser", r"starts_in_reasoning_mode"),
        (LMDEPLOY, "serve/parsers", r"stream_chunk"),
        (MLX_LM, "tool_parsers", r"parse_tool_call"),
    ],
    ids=["tools", "reasoning", "responses", "mlx"],
)
def test_an_encode_that_is_planted_in_each_parser_is_found(tmp_path, package, folder, function):
    whole = "serve/parsers" if package is LMDEPLOY else folder
    copy = tmp_path / package.name
    shutil.copytree(package / whole, copy / whole)
    (copy / "__init__.py").touch()
    before = [finding for finding in check_paths([copy]) if finding.code == "TOK001"]
    head = re.compile(rf"^( *)def (?:{function})\((?s:.*?)\)[^\n]*:\n", re.MULTILINE)
    planted = 0
    for file in (copy / folder).glob("*.py"):
        text, count = head.subn(
            r'\g<0>\1    tokenizer.encode("a", add_special_tokens=False)\n', file.read_text()
        )
        file.write_text(text)
        planted += count
    after = [finding for finding in check_paths([copy]) if finding.code == "TOK001"]
    assert len(after) - len(before) == planted > 1
