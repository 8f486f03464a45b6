"""A line that ends in `# CODE` must get that finding, and no other line any."""

import re
from textwrap import dedent, indent

import pytest

from callsift.lint._check import check_paths
from tests.support import ROOT, write_files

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


@pytest.mark.parametrize(
    "body",
    [
        "self.model_tokenizer.encode(text)  # TOK001",
        "self._hf_tokenizer.tokenizer.decode(  # TOK001\n    ids)",
        "self.tokenizer(text)  # TOK001",
        "self.tokenizer.encode('hex')  # TOK001",
        "other.tokenizer.tokenize(text)  # TOK001",
        "other.batch_decode(ids)  # TOK001",
        "other.decode(ids, skip_special_tokens=True)  # TOK001",
        "self.tokenizer.backend_tokenizer.no_truncation()  # TOK001",
        "self.tokenizer.padding_side = 'left'  # TOK001",
        "t = self.tokenizer\nu, v = t, text\nu.decode(ids)  # TOK001\nv.decode(ids)",
        "read = self.tokenizer.decode\nread(ids)  # TOK001",
        "self.read = self.tokenizer.decode\nself.read(ids)  # TOK001",
        "cast(Any, self.tokenizer.decode)(ids)  # TOK001",
        "getattr(self.tokenizer, 'encode')(text)  # TOK001",
        "t = getattr(self, 'tokenizer', None)\nt.encode(text)  # TOK001",
        "f = functools.partial(self.tokenizer.decode, ids)\nf()  # TOK001",
        "list(map(self.tokenizer.decode, ids))  # TOK001",
        "sorted(ids, key=lambda i: self.tokenizer.decode(i))  # TOK001",
        "[self.tokenizer.decode(i) for i in ids]  # TOK001",
        "try:\n    pass\nexcept TypeError:\n    self.tokenizer.decode(ids)  # TOK001",
        "t: Optional['PreTrainedTokenizerFast'] = other\nt.decode(ids)  # TOK001",
        "if t := self.tokenizer or other:\n    f'{t.decode(ids)}'  # TOK001",
        "def inner(t):\n    t.encode(text)  # TOK001\ninner(self.tokenizer)",
        "for tok in other:\n    tok.encode('utf-8'), tok.decode(), tok.encode(encoding=text)",
        "text.encode().decode('unicode_escape'), base64.b64decode(text), codecs.decode(text, 'a')",
        "json.JSONDecoder().decode(text), self.decoder.raw_decode(text), other.decode(text)",
        "tokenizer = json.JSONDecoder()\ntokenizer.decode(text)",
        "self.tokenizer.get_vocab(), is_mistral_tokenizer(self.tokenizer), other.has_tokenizer()",
        "hasattr(self.tokenizer, 'decode'), callable(self.tokenizer.decode)",
        "'tokenizer.encode(text)'",
        "self.tokenizer.encode(text)  # parser-lint: ignore[TOK001] a private copy",
        "self.tokenizer.encode(text)  # TOK001 # SUP001 # parser-lint: ignore[TOK001]",
        "re.compile('a' + 'b')  # REG001\nre.compile(text), re.compile(f'a{text}')",
        "self.count = 1  # hosts build a parser for each request",
    ],
)
def test_a_host_parsers_method(tmp_path, body):
    check(tmp_path, method(body))


@pytest.mark.parametrize(
    ("body", "before"),
    [
        ("self.count = 1  # MUT001", ""),
        ("type(self).seen[text] = 1  # MUT001\nP.count += 1  # MUT001", ""),
        ("seen = self.seen\nseen.append(text)  # MUT001", ""),
        ("object.__setattr__(self, 'x', 1)  # MUT001", ""),
        ("seen = list(self.seen)\nseen.append(text)\nother.x = self.vocab['a']", ""),
        ("self.kept = other.tokenizer  # MUT001 # TOK002", ""),
        ("pass", "import tokenizers  # TOK002"),
        (
            "pass",
            "from transformers import AutoTokenizer as A  # TOK002\n"
            "T = A.from_pretrained('x')  # TOK002",
        ),
        ("pass", "if TYPE_CHECKING:\n    from transformers import AutoTokenizer"),
        ("re.compile(PATTERN)  # REG001", "PATTERN = 'a+'\nREADY = re.compile(PATTERN)"),
    ],
)
def test_a_callsift_parsers_method(tmp_path, body, before):
    check(tmp_path, method(body, CALLSIFT, before))


def test_only_the_request_path_counts(tmp_path):
    source = """
        from sglang.srt.function_call.base_format_detector import BaseFormatDetector
        IDS = tokenizer.encode("a")
        def offline(tokenizer):
            return tokenizer.encode("a")  # MAYBE
        class Lexer:
            def tokenize(self, text): ...
        class Detector(BaseFormatDetector):
            END = tokenizer.encode("a")
            def __init__(self, tokenizer, decode):
                self.end = tokenizer.encode("a")  # TOK001
                self.sql_tokenizer = Lexer()
                self.sql_tokenizer.tokenize(decode("a"))
    """
    check(tmp_path, {"d.py": source})
    check(tmp_path, {"d.py": source.replace("MAYBE", "TOK001")}, all_functions=True)


PACKAGE = {
    "pkg/__init__.py": "",
    "pkg/base.py": f"""
        {VLLM}
        class Mine(Base):
            def __init__(self, tokenizer):
                self.backend = tokenizer
    """,
    "pkg/parser.py": """
        from . import base
        from pkg.util.scan import Scanner
        class P(base.Mine):
            def run(self, ids):
                return Scanner(self.backend).scan(ids)
    """,
    "pkg/util/__init__.py": "",
    "pkg/util/scan.py": """
        class Scanner:
            def __init__(self, source):
                self._source = source
            def scan(self, ids):
                return text_of(self._source, ids)
            def unused(self):
                return self._source.decode([1])
        def text_of(thing, ids):
            return thing.decode(ids)  # TOK001
    """,
}


@pytest.mark.parametrize("lint", [".", "pkg/parser.py", "pkg/util/scan.py"])
def test_a_helper_is_followed_across_files_from_either_end(tmp_path, lint):
    (finding,) = check(tmp_path, PACKAGE, lint)
    assert "P.run -> Scanner.scan -> text_of" in finding.message
    assert "self.vocab" in finding.message


def test_our_own_parsers_and_adapters_are_clean():
    assert (
        check_paths([ROOT / "parsers", ROOT / "servers", ROOT / "examples" / "acme-plugin"]) == []
    )
