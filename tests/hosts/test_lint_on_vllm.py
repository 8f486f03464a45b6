from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from callsift.lint._check import check_paths


def test_the_21_real_calls_are_found_and_nothing_else():
    vllm = Path(find_spec("vllm").origin).parent
    findings = check_paths([vllm / folder for folder in ("tool_parsers", "reasoning", "parser")])
    assert Counter(Path(f.path).stem for f in findings if f.code == "TOK001") == {
        "adapters": 1,
        "harmony": 1,
        "kimi_k3_reasoning_parser": 3,
        "minimax_m3_reasoning_parser": 4,
        "muse": 2,
        "muse_reasoning_parser": 2,
        "plamo3": 4,
        "response_template": 3,
        "token_id_scanner": 1,
    }
