import pytest

from callsift.lint._check import check_paths
from tests.lint.snippets import CALLSIFT, VLLM, check, method
from tests.support import ROOT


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


@pytest.mark.parametrize("base", [VLLM, CALLSIFT])
@pytest.mark.parametrize(
    "body",
    [
        "if P._re is None:\n    P._re = re.compile('a')",
        "if not hasattr(type(self), '_re'):\n    type(self)._re = re.compile('a')",
        "if self._re is None:\n    object.__setattr__(self, '_re', re.compile('a'))",
        "global RE\nif RE is not None:\n    return RE\nRE = re.compile('a')",
        "global RE\nRE = RE or re.compile('a')",
        "if 'a' not in CACHE:\n    CACHE['a'] = re.compile('a')",
        "found = CACHE.get(1)\nif not found:\n    found = re.compile('a')\n    CACHE[1] = found",
        "try:\n    return CACHE[1]\nexcept KeyError:\n    CACHE[1] = re.compile('a')",
        "def make():\n    return re.compile('a')\nif not CACHE:\n    CACHE[1] = make()",
        "CACHE[1] = re.compile('a')  # REG001",
        "if text:\n    CACHE[1] = re.compile('a')  # REG001",
        "CACHE.setdefault(1, re.compile('a'))  # REG001",
        "if not CACHE:\n    CACHE[1] = re.compile('a').match(text)  # REG001",
        "found = None\nif found is None:\n    found = re.compile('a')  # REG001",
    ],
)
def test_a_regex_counts_unless_it_is_compiled_once(tmp_path, body, base):
    check(tmp_path, method(body, base, "RE, CACHE = None, {}"))


def test_a_regex_that_a_constructor_keeps_is_compiled_once(tmp_path):
    source = f"""
        {VLLM}
        import re
        class Scanner:
            def __init__(self):
                self.word = re.compile("a")  # REG001
        class P(Base):
            def __init__(self, tokenizer):
                self.patterns = [re.compile("a"), re.compile("b")]
                self._prepare()
                self.suffix = suffix_of(tokenizer.get_vocab())
            def _prepare(self):
                self.tag = re.compile("c")
            def feed(self, text):
                return Scanner().word.match(text)
        def suffix_of(vocab):
            tag = re.compile("d")  # REG001
            return any(map(tag.match, vocab))
    """
    check(tmp_path, {"p.py": source})


@pytest.mark.parametrize(
    "before",
    [
        "if __name__ == '__main__':\n    import tokenizers\n    T = tokenizers.Tokenizer(None)",
        "def demo():\n    import tiktoken\ndef main():\n    demo()\n"
        "if '__main__' == __name__:\n    main()",
        "if __name__ == '__main__':\n    pass\nelse:\n    import tokenizers  # TOK002",
        "def f():\n    import tiktoken  # TOK002\nf()\nif __name__ == '__main__':\n    f()",
        "from transformers import AutoProcessor  # TOK002",
        "from openai_harmony import Role\nfrom transformers import AutoConfig",
        "from openai_harmony import load_harmony_encoding  # TOK002",
    ],
)
def test_what_a_plugin_may_import(tmp_path, before):
    check(tmp_path, method("pass", CALLSIFT, before))
