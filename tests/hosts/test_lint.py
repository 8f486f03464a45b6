"""`parser-lint` on the hosts' own source."""

import re
import shutil
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path

import pytest
from transformers import AutoTokenizer

from callsift.lint import main
from callsift.lint._check import check_paths
from callsift.testing import forbid_tokenizers
from tests.support import SMOL

VLLM, SGLANG = (Path(find_spec(name).origin).parent for name in ("vllm", "sglang"))
FOLDERS = ("tool_parsers", "reasoning", "parser")


def count(findings, code):
    return Counter(Path(finding.path).stem for finding in findings if finding.code == code)


def test_vllms_calls_are_found_and_nothing_else():
    findings = check_paths([VLLM])
    assert count(findings, "REG001") == {"hy_v4_reasoning_parser": 1, "hy_v4_tool_parser": 1}
    assert len(findings) == 25
    assert count(findings, "TOK001") == {
        "adapters": 1,
        "harmony": 1,
        "kimi_k3_reasoning_parser": 5,
        "minimax_m3_reasoning_parser": 4,
        "muse": 2,
        "muse_reasoning_parser": 2,
        "plamo3": 4,
        "response_template": 3,
        "token_id_scanner": 1,
    }


def test_sglangs_calls_are_found_in_folders_without_init_files():
    findings = check_paths([SGLANG / "srt" / "parser", SGLANG / "srt" / "function_call"])
    assert count(findings, "TOK001") == {
        "deepseek_recipe_output": 8,
        "inkling_output": 6,
        "reasoning_parser": 2,
        "response_template": 2,
    }


@pytest.fixture
def copy(tmp_path):
    package = tmp_path / "vllm"
    for folder in FOLDERS:
        shutil.copytree(VLLM / folder, package / folder, ignore=shutil.ignore_patterns("*.pyc"))
    (package / "__init__.py").touch()
    return package


def test_no_marker_that_vllm_encodes_is_one_token_so_none_is_fixed(copy, capsys):
    assert main(["--diff", str(copy)]) == 0
    assert capsys.readouterr().err.startswith("parser-lint: would fix 0 of 25 findings\n")


def test_vllms_look_ups_come_back_when_they_are_written_as_encodes(copy, capsys):
    look_up = re.compile(r"self\.vocab\.get\(([\w.]+)\)")
    encode = r"self.model_tokenizer.encode(\1, add_special_tokens=False)[0]"
    for file in copy.rglob("*.py"):
        file.write_text(look_up.sub(encode, file.read_text()))
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    tokenizer.add_tokens(["<|tool_call_start|>", "<|tool_call_end|>"])

    def lfm2():
        return run_path(str(copy / "tool_parsers" / "lfm2_tool_parser.py"))["Lfm2ToolParser"]

    encoding = lfm2()
    with pytest.raises(AssertionError, match="encode"), forbid_tokenizers():
        encoding(tokenizer)
    main(["--fix", str(copy)])
    assert capsys.readouterr().err.startswith("parser-lint: fixed 25 of 58 findings\n")
    looking_up = lfm2()
    with forbid_tokenizers():
        found = looking_up(tokenizer).tool_call_end_token_id
    assert found == encoding(tokenizer).tool_call_end_token_id == len(tokenizer) - 1


def test_harmony_is_guarded_too():
    from openai_harmony import load_harmony_encoding

    harmony = load_harmony_encoding("HarmonyGptOss")
    with pytest.raises(AssertionError, match="HarmonyEncoding"), forbid_tokenizers():
        harmony.encode("a")
